//! The ports and Unix sockets that the session itself serves.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use paddock_sys::{Errno, Result};
use rustix::event::{Timespec, epoll};
use rustix::net::{AddressFamily, SocketFlags, SocketType, netlink, sockopt};

use super::address;
use crate::procfs::Fields;

/// Where a socket can be reached.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Endpoint {
    Port(SocketType, SocketAddr),
    /// The device and inode of a socket's file.
    File(u64, u64),
    Abstract(SocketType, Vec<u8>),
}

/// Who is behind a loopback port.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Server {
    Session,
    Outsider,
    Nobody,
}

#[derive(Default)]
pub struct Served {
    sockets: HashMap<Endpoint, Vec<Weak>>,
    /// How many there were after the last sweep.
    swept_at: usize,
    added: usize,
}

/// Tells whether a socket is still open, without keeping it open: an epoll set forgets a file when
/// its last descriptor is closed.
struct Weak(OwnedFd);

impl Weak {
    fn is_open(&self) -> bool {
        let about = Fields::read(&format!("/proc/self/fdinfo/{}", self.0.as_raw_fd()));
        about.is_ok_and(|about| about.word("tfd").is_some())
    }

    /// A TCP socket that does not listen reports a hang-up.
    fn has_hung_up(&self) -> bool {
        let mut events = [std::mem::MaybeUninit::uninit()];
        epoll::wait(&self.0, &mut events, Some(&Timespec::default()))
            .map_or(true, |(ready, _)| !ready.is_empty())
    }
}

impl Served {
    pub fn add(&mut self, endpoint: Endpoint, socket: impl AsFd) -> Result<()> {
        self.added += 1;
        if self.added > 2 * self.swept_at + 32 {
            self.sockets.values_mut().for_each(|sockets| sockets.retain(Weak::is_open));
            self.sockets.retain(|_, sockets| !sockets.is_empty());
            self.swept_at = self.sockets.values().map(Vec::len).sum();
            self.added = self.swept_at;
        }
        let set = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        epoll::add(&set, socket, epoll::EventData::new_u64(0), epoll::EventFlags::empty())?;
        self.sockets.entry(endpoint).or_default().push(Weak(set));
        Ok(())
    }

    /// Whether one of the session's sockets is bound there.
    pub fn holds(&self, endpoint: &Endpoint) -> bool {
        self.sockets.get(endpoint).is_some_and(|sockets| sockets.iter().any(Weak::is_open))
    }

    /// Who would get a connection or datagram that is sent to the loopback address `to`.
    pub fn server(&self, kind: SocketType, to: SocketAddr) -> Server {
        let serves = |socket: &Weak| {
            socket.is_open() && !(kind == SocketType::STREAM && socket.has_hung_up())
        };
        let mut candidates = [to, any(to.port())]
            .into_iter()
            .filter_map(|at| self.sockets.get(&Endpoint::Port(kind, at)));
        if candidates.any(|sockets| sockets.iter().any(serves)) {
            return Server::Session;
        }
        if self.holds(&Endpoint::Port(kind, to))
            || self.holds(&Endpoint::Port(kind, any(to.port())))
        {
            return Server::Nobody;
        }
        if kind == SocketType::STREAM && has_listener(to) == Ok(true) {
            return Server::Outsider;
        }
        match try_bind(kind, to) {
            Ok(()) | Err(Errno::ADDRNOTAVAIL | Errno::AFNOSUPPORT) => Server::Nobody,
            Err(_) => Server::Outsider,
        }
    }
}

/// The key for a socket that takes every loopback address of both families.
pub fn any(port: u16) -> SocketAddr {
    (std::net::Ipv6Addr::UNSPECIFIED, port).into()
}

/// Asks the kernel's socket diagnostics, which may be absent. A trial bind gives the same answer,
/// but looks at every connection that has lingered on the port in the last minute.
fn has_listener(at: SocketAddr) -> Result<bool> {
    const BY_FAMILY: u16 = 20;
    let (family, address) = match at.ip() {
        IpAddr::V4(address) => (libc::AF_INET, [&address.octets()[..], &[0; 12]].concat()),
        IpAddr::V6(address) => (libc::AF_INET6, address.octets().to_vec()),
    };
    // `struct nlmsghdr`, and `struct inet_diag_req_v2` with no peer and no cookie.
    let request = [
        &72u32.to_ne_bytes()[..],
        &BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 8],
        &[family as u8, libc::IPPROTO_TCP as u8, 0, 0],
        &[0xff; 4],
        &at.port().to_be_bytes(),
        &[0; 2],
        &address,
        &[0; 20],
        &[0xff; 8],
    ];
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let protocol = netlink::SOCK_DIAG;
    let socket =
        rustix::net::socket_with(AddressFamily::NETLINK, SocketType::DGRAM, flags, Some(protocol))?;
    let mut reply = [0; 6];
    rustix::io::write(&socket, &request.concat()).and(rustix::io::read(&socket, &mut reply))?;
    Ok(reply[4..] == BY_FAMILY.to_ne_bytes())
}

/// Whether a fresh socket could serve `at`. It is not told to share, so it fails if anybody does.
pub fn try_bind(kind: SocketType, at: SocketAddr) -> Result<()> {
    let family = if at.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let socket = rustix::net::socket_with(family, kind, SocketFlags::CLOEXEC, None)?;
    // For TCP this only looks past connections that linger.
    sockopt::set_socket_reuseaddr(&socket, kind == SocketType::STREAM)?;
    paddock_sys::socket::bind(socket.as_fd(), &address::encode(at, family))
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_port_has_a_server_only_while_one_listens() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let at = listener.local_addr().unwrap();
        let server = || Served::default().server(SocketType::STREAM, at);
        let client = TcpStream::connect(at).unwrap();
        assert!(server() == Server::Outsider);
        // The connection lingers on the port.
        drop((listener.accept().unwrap(), client, listener));
        assert!(server() == Server::Nobody);
    }
}
