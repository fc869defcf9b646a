//! `bind` and `listen`. Unless the user says otherwise, servers are reachable on loopback only.

use std::net::SocketAddr;
use std::os::fd::AsFd;

use paddock_policy::{Action, Details};
use paddock_sys::{Errno, socket::tie_to_loopback};
use rustix::net::{AddressFamily, SocketType, sockopt};

use super::served::{self, Endpoint};
use super::{Socket, address, unix};
use crate::broker::{Call, Outcome, Reply};

pub fn bind(call: &Call) -> Outcome {
    let socket = Socket::of(call, call.int(0))?;
    let bytes = address::read(call, call.arg(1), call.int(2))?;
    match socket.family {
        AddressFamily::UNIX => return unix::bind(call, &socket, &bytes),
        AddressFamily::NETLINK => paddock_sys::socket::bind(socket.as_fd(), &bytes)?,
        AddressFamily::INET6 if bytes.len() < address::SHORTEST_V6 => {
            return Err(Errno::INVAL.into());
        }
        family if socket.is_inet() && address::family(&bytes)? != family => {
            return Err(Errno::AFNOSUPPORT.into());
        }
        _ if socket.is_inet() => bind_port(call, &socket, address::inet(&bytes)?)?,
        _ => return Err(Errno::ACCESS.into()),
    }
    Ok(Reply::Value(0))
}

fn bind_port(call: &Call, socket: &Socket, mut at: SocketAddr) -> Outcome<()> {
    let stays_wide =
        socket.kind == SocketType::STREAM && call.broker.hooks.network.listens_widely(at.port());
    // A socket for both families has no one loopback address. `listen` ties it to the interface.
    let both = at.is_ipv6() && !sockopt::ipv6_v6only(socket)?;
    if at.ip().is_unspecified() && !both && !stays_wide {
        at = address::loopback(at, at.port());
    }
    let mut sockets = call.broker.sockets.lock();
    // Sockets of one user can agree to share a port, and the session must not share an outsider's.
    let is_taken = |at: SocketAddr| {
        let is_own = [at, served::any(at.port())]
            .iter()
            .any(|&at| sockets.holds(&Endpoint::Port(socket.kind, at)));
        at.port() != 0 && !is_own && served::try_bind(socket.kind, at) == Err(Errno::ADDRINUSE)
    };
    if let Some(ports) = call.broker.ports.as_ref().filter(|_| socket.kind == SocketType::STREAM) {
        let real = ports.lock().for_server(at.port(), || is_taken(at))?;
        at.set_port(real);
    }
    if is_taken(at) {
        return Err(Errno::ADDRINUSE.into());
    }
    paddock_sys::socket::bind(socket.as_fd(), &address::encode(at, socket.family))?;
    Ok(sockets.add(socket.endpoint()?, socket)?)
}

pub fn listen(call: &Call) -> Outcome {
    let is_alone = call.is_alone();
    let socket = Socket::of(call, call.int(0))?;
    // Clients are told who called `listen`, so where possible that is the server itself.
    if socket.family == AddressFamily::UNIX && is_alone {
        return Ok(Reply::Continue);
    }
    if socket.is_inet() && socket.kind == SocketType::STREAM {
        if socket.local_address()?.port() == 0 {
            bind_port(call, &socket, socket.local_address()?)?;
        }
        let at = socket.local_address()?;
        let network = &call.broker.hooks.network;
        let ports = call.broker.ports.as_ref();
        let port = ports.map_or(at.port(), |ports| ports.lock().asked_for(at.port()));
        call.permit(&Action::NetListen { address: at.ip().to_string(), port }, Details::None)?;
        if port != at.port() && ports.is_some_and(|ports| ports.lock().listens_on(port)) {
            network.has_moved(port, at.port());
        }
        let is_wide = at.ip().is_unspecified() && network.listens_widely(port);
        // This also holds if the socket forgets its address before the next line, as it can.
        if at.ip().is_loopback() || at.ip().is_unspecified() && !is_wide {
            tie_to_loopback(socket.as_fd())?;
        }
    }
    rustix::net::listen(&socket, call.int(1))?;
    Ok(Reply::Value(0))
}

impl Socket {
    /// Where this Internet socket can be reached on loopback.
    pub(super) fn endpoint(&self) -> paddock_sys::Result<Endpoint> {
        let at = self.local_address()?;
        let both = at.is_ipv6() && !sockopt::ipv6_v6only(self)?;
        Ok(Endpoint::Port(
            self.kind,
            match at.ip().is_unspecified() && !both {
                true => address::loopback(at, at.port()),
                false => at,
            },
        ))
    }
}
