//! UDP. Every socket is tied to loopback, and outside destinations have stand-ins at the gateway.
//!
//! Resolvers check where a reply came from. So datagram sockets get numbers in a few ranges,
//! receives are trapped only there, and the stand-in's address is swapped for the real one.

use std::net::SocketAddr;
use std::ops::Range;
use std::os::fd::AsFd;

use paddock_policy::{Action, Connection, Details};
use paddock_sys::{Errno, Result};
use rustix::net::{AddressFamily, RecvFlags, SocketFlags, SocketType};

use super::served::Server;
use super::{Socket, address};
use crate::broker::callers;
use crate::broker::{Call, Outcome, Reply, Stop};

/// Just under the usual limits on descriptors, which are those of `select` too. The filter tests
/// each by a mask, so each starts at a multiple of its length.
pub const RANGES: [Range<i32>; 3] = [768..1024, 704..768, 448..512];
/// Numbers from here lie below all of them.
const LOWEST_ROOM: i32 = 444;
const DNS: u16 = 53;
const MAX_DATAGRAM: usize = 1 << 16;

/// Every `socket` call that the filter does not know to be harmless.
pub fn socket(call: &Call) -> Outcome {
    let family = call.int(0);
    let kind = call.int(1) & 0xf;
    let protocol = call.int(2);
    let is_inet = matches!(family, libc::AF_INET | libc::AF_INET6);
    if !(is_inet && kind == libc::SOCK_DGRAM && matches!(protocol, 0 | libc::IPPROTO_UDP)) {
        let (operation, errno) = match family {
            libc::AF_NETLINK => {
                (format!("a netlink socket of protocol {protocol}"), Errno::PROTONOSUPPORT)
            }
            libc::AF_PACKET => ("a packet socket".into(), Errno::PERM),
            _ if is_inet && kind == libc::SOCK_RAW => ("a raw socket".into(), Errno::PERM),
            _ if is_inet => {
                (format!("a socket of type {kind} and protocol {protocol}"), Errno::PROTONOSUPPORT)
            }
            _ => (format!("a socket of family {family}"), Errno::AFNOSUPPORT),
        };
        let details =
            if family == libc::AF_NETLINK { Details::Netlink(protocol) } else { Details::None };
        return call.refuse_with(&Action::Privileged { operation }, details, errno);
    }
    let flags = SocketFlags::from_bits_retain((call.int(1) & libc::SOCK_NONBLOCK) as u32)
        | SocketFlags::CLOEXEC;
    let fd = rustix::net::socket_with(
        AddressFamily::from_raw(family as u16),
        SocketType::DGRAM,
        flags,
        None,
    )?;
    paddock_sys::socket::tie_to_loopback(fd.as_fd())?;

    // Taking a number closes what it held. The kernel hands out the lowest free one, so a number is
    // safe while there is room well below it, and while no other thread of ours picks it too.
    let _alone = call.broker.sockets.lock();
    let is_free =
        |number: &i32| matches!(callers::descriptor(call.tid(), *number), Err(Errno::BADF));
    let listener = &call.broker.listener;
    let cloexec = call.int(1) & libc::SOCK_CLOEXEC != 0;
    for range in RANGES {
        let has_room_below = || (range.start - 4..range.start).all(|number| is_free(&number));
        let Some(at) = range.clone().rev().find(is_free) else { continue };
        // This fails if the caller's limit on descriptors is lower.
        if (has_room_below() || (LOWEST_ROOM..LOWEST_ROOM + 4).all(|number| is_free(&number)))
            && listener.give(call.notification.id, fd.as_fd(), cloexec, Some(at)).is_ok()
        {
            return Ok(Reply::Sent);
        }
    }
    Ok(Reply::File { fd, cloexec })
}

/// Resolvers connect just to sort addresses, so the gateway judges the first datagram instead.
pub fn connect(call: &Call, socket: Socket, to: SocketAddr) -> Outcome {
    let via = route(call, to, server(call, to))?;
    socket.start_connect(&address::encode(via, socket.family))?;
    remember(call, &socket)?;
    Ok(Reply::Value(0))
}

/// Has a datagram's destination judged, and gives the address to send it to.
pub fn permit(call: &Call, socket: &Socket, to: SocketAddr) -> Outcome<Vec<u8>> {
    let server = server(call, to);
    if to.port() != DNS && server != Server::Nobody {
        let action = Action::NetConnect { address: call.host_at(to), port: to.port() };
        let is_inside = server == Server::Session;
        let connection = Connection { is_inside, is_raw: true, ..Connection::default() };
        call.permit(&action, Details::Connection(connection))?;
    }
    if socket.local_address()?.port() == 0 {
        paddock_sys::socket::bind(
            socket.as_fd(),
            &address::encode(socket.local_address()?, socket.family),
        )?;
    }
    remember(call, socket)?;
    Ok(address::encode(route(call, to, server)?, socket.family))
}

/// Only what reaches a program outside needs a stand-in. At a vacant port the kernel tells the sender.
fn route(call: &Call, to: SocketAddr, server: Server) -> Outcome<SocketAddr> {
    match server {
        Server::Outsider => Ok(call.broker.hooks.network.flow(to, call.tid())?),
        Server::Session | Server::Nobody => Ok(to),
    }
}

fn server(call: &Call, to: SocketAddr) -> Server {
    if to.ip().is_loopback() && to.port() != DNS {
        call.broker.sockets.lock().server(SocketType::DGRAM, to)
    } else {
        Server::Outsider
    }
}

/// A client's port is the session's too, so that the session's servers can reply to it.
fn remember(call: &Call, socket: &Socket) -> Result<()> {
    let endpoint = socket.endpoint()?;
    let mut sockets = call.broker.sockets.lock();
    if sockets.holds(&endpoint) { Ok(()) } else { sockets.add(endpoint, socket) }
}

/// Where a received datagram goes in the caller's memory.
struct Slots {
    buffers: Vec<(u64, u64)>,
    name: u64,
    /// Where the room for the name is stated, and its real length is put.
    name_length: u64,
    /// The `struct msghdr`, if there is one.
    header: Option<u64>,
}

pub fn receive_from(call: &Call) -> Outcome {
    let slots = Slots {
        buffers: vec![(call.arg(1), call.arg(2))],
        name: call.arg(4),
        name_length: call.arg(5),
        header: None,
    };
    receive(call, call.int(3), slots)
}

pub fn receive_message(call: &Call) -> Outcome {
    let header = call.arg(1);
    let [name, _, vector, count] = call.words(header)?;
    if name == 0 {
        return Ok(Reply::Continue);
    }
    let buffers = super::send::buffers(call, vector, count)?;
    receive(
        call,
        call.int(2),
        Slots { buffers, name, name_length: header + 8, header: Some(header) },
    )
}

/// No verdict rests on this, so the kernel can do whatever needs no other source address.
fn receive(call: &Call, flags: i32, slots: Slots) -> Outcome {
    let socket = Socket::of(call, call.int(0))?;
    if !socket.is_inet() || socket.kind != SocketType::DGRAM || flags & libc::MSG_ERRQUEUE != 0 {
        return Ok(Reply::Continue);
    }
    let waits = socket.is_blocking()? && flags & libc::MSG_DONTWAIT == 0;
    match take(call, &socket, flags, RecvFlags::DONTWAIT, &slots) {
        Err(Errno::AGAIN) if waits => Err(Stop::Block(Box::new(move |call| {
            take(call, &socket, flags, RecvFlags::empty(), &slots)
        }))),
        taken => Ok(taken?),
    }
}

fn take(
    call: &Call,
    socket: &Socket,
    flags: i32,
    patience: RecvFlags,
    slots: &Slots,
) -> Result<Reply> {
    let (_, _, source) = rustix::net::recvfrom(socket, &mut [0u8; 0], RecvFlags::PEEK | patience)?;
    let source =
        source.and_then(|source| SocketAddr::try_from(source).ok()).map(address::canonical);
    let Some(real) = source.and_then(|source| call.broker.hooks.network.behind_flow(source)) else {
        return Ok(Reply::Continue);
    };
    let mut data = vec![0; MAX_DATAGRAM];
    let peek = RecvFlags::from_bits_retain((flags & libc::MSG_PEEK) as u32);
    let (length, _) = rustix::net::recv(socket, &mut data[..], peek | RecvFlags::DONTWAIT)?;
    let mut rest = &data[..length];
    for &(at, room) in &slots.buffers {
        let (part, after) = rest.split_at(rest.len().min(room as usize));
        call.write(at, part)?;
        rest = after;
    }
    address::write(call, slots.name, slots.name_length, &address::encode(real, socket.family))?;
    if let Some(header) = slots.header {
        let flags = if rest.is_empty() { 0 } else { libc::MSG_TRUNC };
        call.write(header + std::mem::offset_of!(libc::msghdr, msg_controllen) as u64, &[0; 8])?;
        call.write(
            header + std::mem::offset_of!(libc::msghdr, msg_flags) as u64,
            &flags.to_ne_bytes(),
        )?;
    }
    Ok(Reply::Value(if flags & libc::MSG_TRUNC != 0 { length } else { length - rest.len() } as i64))
}
