//! `connect`. TCP is pointed at the gateway, unless it goes to the session's own servers or to a
//! local one under `network.passthrough`.

use std::net::{SocketAddr, TcpListener};
use std::time::{Duration, Instant};

use paddock_policy::{Action, Connection, Details};
use paddock_sys::{Errno, Result};
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{AddressFamily, SocketType};

use super::served::Server;
use super::{Socket, address, datagram, unix};
use crate::Route;
use crate::broker::{Call, Outcome, Reply, Stop};

/// How long a caller that did not want to wait is held up to learn whether the host answers.
const BRIEF_WAIT: Duration = Duration::from_secs(2);
const DNS: u16 = 53;

pub fn connect(call: &Call) -> Outcome {
    let socket = Socket::of(call, call.int(0))?;
    let bytes = address::read(call, call.arg(1), call.int(2))?;
    match socket.family {
        _ if address::family(&bytes)? == AddressFamily::UNSPEC => socket.connect(bytes, None),
        AddressFamily::UNIX => unix::connect(call, socket, bytes),
        AddressFamily::NETLINK => socket.connect(bytes, None),
        _ if !socket.is_inet() => Err(Errno::ACCESS.into()),
        _ if socket.kind == SocketType::STREAM => {
            stream(call, socket, address::destination(&bytes)?)
        }
        _ => datagram::connect(call, socket, address::destination(&bytes)?),
    }
}

fn stream(call: &Call, socket: Socket, mut to: SocketAddr) -> Outcome {
    // Callers ask again to learn whether they are connected. The kernel then ignores the address.
    if rustix::net::getpeername(&socket).is_ok() {
        let nowhere = address::encode(address::loopback(to, 0), socket.family);
        return socket.connect(nowhere, None);
    }
    if socket.family == AddressFamily::INET && to.is_ipv6() {
        return Err(Errno::AFNOSUPPORT.into());
    }
    let host = call.host_at(to);
    let is_local = to.ip().is_loopback();
    if let Some(ports) = call.broker.ports.as_ref().filter(|_| is_local) {
        let own = ports.lock().for_client(to.port());
        let moved = own.or_else(|| call.broker.hooks.network.moved_by_another(to.port()));
        to.set_port(moved.unwrap_or(to.port()));
    }
    let action = Action::NetConnect { address: host.clone(), port: to.port() };
    if to.port() != DNS {
        // Programs poll for their own server before it is up, and nobody need be asked about that.
        let server = if is_local {
            call.broker.sockets.lock().server(SocketType::STREAM, to)
        } else {
            Server::Outsider
        };
        if server == Server::Nobody {
            return Err(Errno::CONNREFUSED.into());
        }
        let inside = server == Server::Session;
        // The gateway would only copy the bytes of a local server that it is not to read.
        let raw = !inside && is_local && call.broker.hooks.network.passes_unread(to);
        let connection = Connection { is_inside: inside, is_raw: raw, ..Connection::default() };
        call.permit(&action, Details::Connection(connection))?;
        if inside || raw {
            let bytes = address::encode(to, socket.family);
            return socket.connect(bytes, None);
        }
    }

    let mut route = call.broker.hooks.network.route(&host, to.port(), call.tid())?;
    // Web clients open many connections at once, and the gateway can tell them of a failure later.
    if is_local || matches!(to.port(), DNS | 80 | 443) {
        return Ok(join(call, &socket, to, &mut *route)?);
    }
    let deadline = (!socket.is_blocking()?).then(|| Instant::now() + BRIEF_WAIT);
    Err(Stop::Block(Box::new(move |call| match route.dialled(Duration::from_millis(20)) {
        None if deadline.is_none_or(|deadline| Instant::now() < deadline) => Err(Errno::INTR),
        Some(Err(errno)) => Err(errno),
        _ => join(call, &socket, to, &mut *route),
    })))
}

/// Loopback listeners that nobody is joining through just now.
#[derive(Default)]
pub struct ListenerPool(Mutex<Vec<(TcpListener, SocketAddr)>>);

impl ListenerPool {
    /// Binding a port for each connection would cost more than the connection.
    fn with<T>(
        &self,
        at: SocketAddr,
        work: impl FnOnce(&TcpListener, SocketAddr) -> Result<T>,
    ) -> Result<T> {
        let idle = self.0.lock().extract_if(.., |(_, address)| address.ip() == at.ip()).next();
        let open = || {
            let listener = TcpListener::bind(at)?;
            listener
                .set_nonblocking(true)
                .and(listener.local_addr())
                .map(|address| (listener, address))
        };
        let (listener, address) =
            idle.map_or_else(open, Ok).map_err(|error| paddock_sys::errno(&error))?;
        // What has waited there could come from the port that the caller's socket is about to get.
        listener.incoming().map_while(std::io::Result::ok).take(1024).for_each(drop);
        let done = work(&listener, address)?;
        self.0.lock().push((listener, address));
        Ok(done)
    }
}

/// Connects the caller's socket to the gateway. Any other connection to that port is closed unread.
fn join(call: &Call, socket: &Socket, to: SocketAddr, route: &mut dyn Route) -> Result<Reply> {
    call.broker.listeners.with(address::loopback(to, 0), |listener, local_gateway| {
        let gateway = address::encode(local_gateway, socket.family);
        let started = socket.start_connect(&gateway);
        if started != Err(Errno::INPROGRESS) {
            started?;
        }
        let local = socket.local_address()?;
        let deadline = Instant::now() + BRIEF_WAIT;
        loop {
            match listener.accept() {
                Ok((client, peer)) if peer == local => break route.attach(client),
                _ if Instant::now() > deadline => return Err(Errno::TIMEDOUT),
                Ok(_) => {}
                Err(_) => drop(poll(
                    &mut [PollFd::new(&listener, PollFlags::IN)],
                    Some(&Timespec { tv_sec: 0, tv_nsec: 10_000_000 }),
                )),
            }
        }
        if socket.is_blocking()? && started.is_err() {
            socket.start_connect(&gateway)
        } else {
            started
        }
        .map(|()| Reply::Value(0))
    })
}

impl Call<'_> {
    /// The name that the caller looked up to get this address, or else the address.
    pub(super) fn host_at(&self, to: SocketAddr) -> String {
        self.broker.hooks.network.name_of(to.ip()).unwrap_or_else(|| to.ip().to_string())
    }
}
