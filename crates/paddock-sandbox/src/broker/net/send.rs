//! Sends that can name a destination: `sendto`, `sendmsg` and `sendmmsg`.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use paddock_sys::{Errno, Result};
use rustix::net::{AddressFamily, SocketType};

use super::{Socket, address, datagram, unix};
use crate::broker::{Call, Outcome, Reply, Stop};
use crate::floor::SCOPED_SOCKETS;
use crate::procfs;

/// Of a longer message, a stream takes this much and reports a short write.
const MAX_DATA: u64 = 8 << 20;
const MAX_CONTROL: u64 = 20 << 10;
const MAX_BUFFERS: u64 = 1024;
const CONTROL_HEADER: usize = size_of::<libc::cmsghdr>();

/// Our copy of one message.
#[derive(Default)]
struct Message {
    address: Vec<u8>,
    data: Vec<u8>,
    control: Vec<u8>,
    /// What `address` and `control` refer to.
    pins: Vec<OwnedFd>,
}

pub fn send_to(call: &Call) -> Outcome {
    let Some(socket) = emulated(call)? else { return Ok(Reply::Continue) };
    let address = address::read(call, call.arg(4), call.int(5))?;
    let data = gather(call, &socket, &[(call.arg(1), call.arg(2))])?;
    let message = aim(call, &socket, Message { address, data, ..Message::default() })?;
    deliver(call, socket, message, call.int(3), |_, sent| Ok(sent as i64))
}

pub fn send_message(call: &Call) -> Outcome {
    let Some(socket) = emulated(call)? else { return Ok(Reply::Continue) };
    // The receiver is told who sent it. If a name appears after this look, the floor refuses it.
    let [name] = call.words(call.arg(1))?;
    if name == 0 && socket.family == AddressFamily::UNIX && call.broker.abi >= SCOPED_SOCKETS {
        return Ok(Reply::Continue);
    }
    let message = aim(call, &socket, copy(call, &socket, call.arg(1))?)?;
    deliver(call, socket, message, call.int(2), |_, sent| Ok(sent as i64))
}

pub fn send_messages(call: &Call) -> Outcome {
    let Some(socket) = emulated(call)? else { return Ok(Reply::Continue) };
    let first = call.arg(1);
    let flags = call.int(3);
    let note = |call: &Call, header: u64, sent: usize| {
        call.write(header + size_of::<libc::msghdr>() as u64, &(sent as u32).to_ne_bytes())
    };
    let mut done = 0;
    while done < u64::from(call.int(2) as u32).min(MAX_BUFFERS) {
        let header = first.wrapping_add(done * size_of::<libc::mmsghdr>() as u64);
        // Only the first message may wait or fail. After it, the count says how far the call got.
        let message = match copy(call, &socket, header)
            .map_err(Stop::from)
            .and_then(|m| aim(call, &socket, m))
        {
            Err(_) if done > 0 => break,
            message => message?,
        };
        match send(call, &socket, &message, 0, flags | libc::MSG_DONTWAIT) {
            Ok(sent) if sent < message.data.len() => {
                return Ok(note(call, header, sent).map(|()| Reply::Value(done as i64 + 1))?);
            }
            Ok(sent) => note(call, header, sent)?,
            Err(_) if done > 0 => break,
            Err(Errno::AGAIN) => {
                return deliver(call, socket, message, flags, move |call, sent| {
                    note(call, header, sent).map(|()| 1)
                });
            }
            Err(errno) => return Err(errno.into()),
        }
        done += 1;
    }
    Ok(Reply::Value(done as i64))
}

/// The caller's socket, unless the kernel can be left to send on it.
///
/// A connected stream ignores any address. That holds if no other thread can swap the descriptor,
/// or if the floor would stop a datagram socket that took its place.
fn emulated(call: &Call) -> Result<Option<Socket>> {
    let is_safe = call.broker.abi >= SCOPED_SOCKETS || call.is_alone();
    let socket = Socket::of(call, call.int(0))?;
    Ok((!(is_safe && socket.is_connected_kind())).then_some(socket))
}

impl Socket {
    fn is_connected_kind(&self) -> bool {
        self.kind == SocketType::STREAM
            || self.kind == SocketType::SEQPACKET && self.family == AddressFamily::UNIX
    }
}

fn copy(call: &Call, socket: &Socket, header: u64) -> Result<Message> {
    let [name, name_length, vector, count, control, control_length] = call.words(header)?;
    if control_length > MAX_CONTROL {
        return Err(Errno::NOBUFS);
    }
    let mut message = Message {
        address: if name == 0 {
            Vec::new()
        } else {
            address::read(call, name, name_length as i32)?
        },
        data: gather(call, socket, &buffers(call, vector, count)?)?,
        control: call.read(control, control_length as usize)?,
        pins: Vec::new(),
    };
    let mut rest = &mut message.control[..];
    while let Some(head) = rest.first_chunk::<CONTROL_HEADER>() {
        let (words, _) = head.as_chunks::<4>();
        let [length, high, level, kind] = [0, 1, 2, 3].map(|at| i32::from_ne_bytes(words[at]));
        let length = usize::try_from(length)
            .ok()
            .filter(|n| high == 0 && (CONTROL_HEADER..=rest.len()).contains(n));
        let length = length.ok_or(Errno::INVAL)?;
        let (control, after) = rest.split_at_mut(length.next_multiple_of(8).min(rest.len()));
        let (values, _) = control[CONTROL_HEADER..length].as_chunks_mut::<4>();
        match (level, kind, values) {
            // These numbers would otherwise name the broker's own descriptors.
            (libc::SOL_SOCKET, libc::SCM_RIGHTS, numbers) => {
                for number in numbers {
                    let fd = call.descriptor(i32::from_ne_bytes(*number))?;
                    *number = fd.as_raw_fd().to_ne_bytes();
                    message.pins.push(fd);
                }
            }
            (libc::SOL_SOCKET, libc::SCM_CREDENTIALS, [pid, ..]) => {
                *pid = std::process::id().to_ne_bytes()
            }
            // Source routes.
            (libc::IPPROTO_IP, libc::IP_RETOPTS, _)
            | (libc::IPPROTO_IPV6, libc::IPV6_RTHDR | libc::IPV6_2292RTHDR, _) => {
                return Err(Errno::PERM);
            }
            _ => {}
        }
        rest = after;
    }
    Ok(message)
}

/// Reads an array of `struct iovec`.
pub fn buffers(call: &Call, vector: u64, count: u64) -> Result<Vec<(u64, u64)>> {
    if count > MAX_BUFFERS {
        return Err(Errno::MSGSIZE);
    }
    let bytes = call.read(vector, count as usize * 16)?;
    let (pairs, _) = bytes.as_chunks::<8>().0.as_chunks::<2>();
    Ok(pairs
        .iter()
        .map(|&[base, length]| (u64::from_ne_bytes(base), u64::from_ne_bytes(length)))
        .collect())
}

fn gather(call: &Call, socket: &Socket, buffers: &[(u64, u64)]) -> Result<Vec<u8>> {
    let mut data = Vec::new();
    for &(base, length) in buffers {
        let known = data.len();
        let room = MAX_DATA - data.len() as u64;
        if length > room && socket.kind != SocketType::STREAM {
            return Err(Errno::MSGSIZE);
        }
        data.resize(known + length.min(room) as usize, 0);
        call.read_into(base, &mut data[known..])?;
    }
    call.confirm().map(|()| data)
}

/// Has the message's destination judged, and replaces it with one that cannot change.
fn aim(call: &Call, socket: &Socket, mut message: Message) -> Outcome<Message> {
    let named = std::mem::take(&mut message.address);
    message.address = match socket.family {
        _ if named.is_empty() || socket.is_connected_kind() => Vec::new(),
        AddressFamily::NETLINK => named,
        AddressFamily::UNIX => {
            let peer = unix::permit(call, socket, named)?;
            message.pins.extend(peer.pin);
            peer.address
        }
        _ if socket.is_inet() => datagram::permit(call, socket, address::destination(&named)?)?,
        _ => return Err(Errno::ACCESS.into()),
    };
    Ok(message)
}

/// Sends, and waits for room on another thread if the caller would have.
fn deliver(
    call: &Call,
    socket: Socket,
    message: Message,
    flags: i32,
    result: impl Fn(&Call, usize) -> Result<i64> + Send + 'static,
) -> Outcome {
    let waits = flags & libc::MSG_DONTWAIT == 0 && socket.is_blocking()?;
    let done = match send(call, &socket, &message, 0, flags | libc::MSG_DONTWAIT) {
        Err(Errno::AGAIN) if waits => 0,
        Ok(sent) if waits && sent < message.data.len() => sent,
        sent => return Ok(Reply::Value(result(call, sent?)?)),
    };
    Err(Stop::Block(Box::new(move |call| match send(call, &socket, &message, done, flags) {
        // What was sent must be reported, or the caller would send it again.
        Err(_) if done > 0 => result(call, done).map(Reply::Value),
        sent => result(call, done + sent?).map(Reply::Value),
    })))
}

fn send(call: &Call, socket: &Socket, message: &Message, from: usize, flags: i32) -> Result<usize> {
    let control = if from == 0 { &message.control[..] } else { &[] };
    let sent = paddock_sys::socket::send(
        socket.as_fd(),
        &message.address,
        &message.data[from..],
        control,
        flags,
    );
    if sent == Err(Errno::PIPE)
        && flags & libc::MSG_NOSIGNAL == 0
        && socket.kind == SocketType::STREAM
    {
        let process = procfs::process_of(call.tid())?;
        call.confirm().and_then(|()| {
            paddock_sys::signal::send_to_thread(process, call.tid(), libc::SIGPIPE)
        })?;
    }
    sent
}
