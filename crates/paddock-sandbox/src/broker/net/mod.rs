//! Calls on sockets. The broker performs each on its own copy of the caller's socket.

pub mod address;
pub mod bind;
pub mod connect;
pub mod datagram;
pub mod ports;
pub mod send;
pub mod served;
mod unix;

use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use paddock_sys::{Errno, Result};
use rustix::fs::OFlags;
use rustix::net::{AddressFamily, SocketType, sockopt};

use super::{Call, Outcome, Reply, Stop};

/// Our copy of one of the caller's sockets.
pub struct Socket {
    fd: OwnedFd,
    family: AddressFamily,
    kind: SocketType,
}

impl Socket {
    fn of(call: &Call, fd: i32) -> Result<Self> {
        let fd = call.descriptor(fd)?;
        Ok(Self { family: sockopt::socket_domain(&fd)?, kind: sockopt::socket_type(&fd)?, fd })
    }

    fn is_inet(&self) -> bool {
        self.family == AddressFamily::INET || self.family == AddressFamily::INET6
    }

    fn is_blocking(&self) -> Result<bool> {
        Ok(!rustix::fs::fcntl_getfl(&self.fd)?.contains(OFlags::NONBLOCK))
    }

    fn local_address(&self) -> Result<SocketAddr> {
        SocketAddr::try_from(rustix::net::getsockname(&self.fd)?)
            .map(address::canonical)
            .map_err(|_| Errno::AFNOSUPPORT)
    }

    /// Starts to connect, and never waits, whatever the socket's own mode.
    fn start_connect(&self, address: &[u8]) -> Result<()> {
        let flags = rustix::fs::fcntl_getfl(&self.fd)?;
        if flags.contains(OFlags::NONBLOCK) {
            return paddock_sys::socket::connect(self.as_fd(), address);
        }
        rustix::fs::fcntl_setfl(&self.fd, flags | OFlags::NONBLOCK)?;
        let started = paddock_sys::socket::connect(self.as_fd(), address);
        rustix::fs::fcntl_setfl(&self.fd, flags).and(started)
    }

    /// Connects as the caller asked. `pin` keeps alive whatever `address` refers to.
    fn connect(self, address: Vec<u8>, pin: Option<OwnedFd>) -> Outcome {
        let mut outcome = self.start_connect(&address);
        if outcome == Err(Errno::INPROGRESS) && self.is_blocking()? {
            // On loopback the handshake is usually over already.
            outcome = self.start_connect(&address);
        }
        match outcome {
            Err(Errno::ALREADY | Errno::AGAIN) if self.is_blocking()? => {
                Err(Stop::Block(Box::new(move |_| {
                    let _pinned = &pin;
                    paddock_sys::socket::connect(self.as_fd(), &address).map(|()| Reply::Value(0))
                })))
            }
            outcome => Ok(outcome.map(|()| Reply::Value(0))?),
        }
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}
