//! Unix sockets, by path and by abstract name.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};

use paddock_base::text::{from_bytes, from_path};
use paddock_policy::{Action, Connection, Details, FileUse, HostService};
use paddock_sys::{Errno, Result};
use rustix::fs::{AtFlags, FileType};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, sockopt};

use super::Socket;
use super::address::{self, UnixName};
use super::served::Endpoint;
use crate::Change;
use crate::broker::files::{kind, link_to, names};
use crate::broker::{Call, Outcome, Reply, Stop};

/// A destination that has been judged.
pub struct Peer {
    /// Leads to the very socket that was judged.
    pub address: Vec<u8>,
    pub pin: Option<OwnedFd>,
    /// Set if traffic must pass a relay.
    service: Option<HostService>,
}

pub fn connect(call: &Call, socket: Socket, bytes: Vec<u8>) -> Outcome {
    let peer = permit(call, &socket, bytes)?;
    let Some(service) = peer.service else { return socket.connect(peer.address, peer.pin) };

    let fresh = || {
        rustix::net::socket_with(
            AddressFamily::UNIX,
            SocketType::STREAM,
            SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
            None,
        )
    };
    let server = UnixStream::from(fresh()?);
    paddock_sys::socket::connect(server.as_fd(), &peer.address)?;
    server.set_nonblocking(false)?;
    // The caller is connected to a name that exists only for this moment.
    let listener = UnixListener::from(fresh()?);
    rustix::net::bind(&listener, &SocketAddrUnix::new_unnamed())?;
    rustix::net::listen(&listener, 8)?;
    let name = SocketAddrUnix::try_from(rustix::net::getsockname(&listener)?)?;
    socket.start_connect(&address::encode_path(
        &[&[0], name.abstract_name().ok_or(Errno::INVAL)?].concat(),
    )?)?;
    loop {
        let (client, _) = listener.accept()?;
        if sockopt::socket_peercred(&client)?.pid == rustix::process::getpid() {
            call.broker.hooks.network.relay(service, client, server, call.tid());
            return Ok(Reply::Value(0));
        }
    }
}

/// Has the destination of a connection or datagram judged.
pub fn permit(call: &Call, socket: &Socket, bytes: Vec<u8>) -> Outcome<Peer> {
    let (name, endpoint, address, pin) = match address::unix(&bytes)? {
        UnixName::None => return Err(Errno::INVAL.into()),
        UnixName::Abstract(name) => (
            format!("@{}", from_bytes(name)),
            Endpoint::Abstract(socket.kind, name.into()),
            bytes.clone(),
            None,
        ),
        UnixName::Path(path) => {
            let _names = call.broker.names.read();
            let file = call.resolve(libc::AT_FDCWD, path, 0)?.pin()?;
            let name = file
                .path
                .filter(|_| kind(&file.stat) == FileType::Socket)
                .ok_or(Errno::CONNREFUSED)?;
            let address = address::encode_path(link_to(&file.fd).as_bytes())?;
            (
                from_path(&name).into_owned(),
                Endpoint::File(file.stat.st_dev, file.stat.st_ino),
                address,
                Some(file.fd),
            )
        }
    };
    let inside = call.broker.sockets.lock().holds(&endpoint);
    if !inside && !is_bound(&endpoint, &address)? {
        return Err(Errno::CONNREFUSED.into());
    }
    let service = call
        .broker
        .hooks
        .network
        .relayed_service(&name)
        .filter(|_| !inside && socket.kind == SocketType::STREAM);
    let action = Action::NetConnect { address: format!("unix:{name}"), port: 0 };
    let connection =
        Connection { is_inside: inside, is_raw: service.is_none(), ..Connection::default() };
    call.permit(&action, Details::Connection(connection))?;
    Ok(Peer { address, pin, service })
}

/// Whether anybody is there. Nobody need be asked about a socket that a dead server left behind.
fn is_bound(endpoint: &Endpoint, address: &[u8]) -> Result<bool> {
    if let Endpoint::Abstract(_, name) = endpoint {
        let listed: Vec<u8> =
            b" @".iter().chain(name).map(|&byte| if byte == 0 { b'@' } else { byte }).collect();
        let all = std::fs::read("/proc/net/unix");
        return Ok(all.map_or(true, |all| all.windows(listed.len()).any(|window| window == listed)));
    }
    // Connecting a datagram socket tells the other end nothing.
    let probe = rustix::net::socket_with(
        AddressFamily::UNIX,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        None,
    )?;
    match paddock_sys::socket::connect(probe.as_fd(), address) {
        Err(Errno::ACCESS) => Err(Errno::ACCESS),
        outcome => Ok(outcome != Err(Errno::CONNREFUSED)),
    }
}

pub fn bind(call: &Call, socket: &Socket, bytes: &[u8]) -> Outcome {
    let UnixName::Path(path) = address::unix(bytes)? else {
        paddock_sys::socket::bind(socket.as_fd(), bytes)?;
        let bound = SocketAddrUnix::try_from(rustix::net::getsockname(socket)?)?;
        let name = bound.abstract_name().unwrap_or_default().to_vec();
        call.broker.sockets.lock().add(Endpoint::Abstract(socket.kind, name), socket)?;
        return Ok(Reply::Value(0));
    };
    // The path becomes the socket's name, so the kernel must walk it again. No name moves meanwhile.
    let _names = call.broker.names.write();
    let bound = names::vacant(&call.entry_for(libc::AT_FDCWD, path)?, |entry| {
        let by_descriptor = || {
            address::encode_path(
                &[link_to(&entry.folder).as_bytes(), b"/", entry.name().as_bytes()].concat(),
            )
        };
        let address =
            address::encode_path(entry.path.as_os_str().as_bytes()).or_else(|_| by_descriptor())?;
        let mode = rustix::fs::fstat(socket)?.st_mode;
        rustix::fs::fchmod(socket, call.creation_mode(entry.parent(), mode.into())?)?;
        let action = Action::FileWrite { path: entry.path.clone() };
        let file = FileUse { is_socket: true, ..FileUse::default() };
        call.alter(&action, file, Change::Create(&entry.path), || {
            paddock_sys::socket::bind(socket.as_fd(), &address)?;
            let file = rustix::fs::statat(&entry.folder, entry.name(), AtFlags::SYMLINK_NOFOLLOW)?;
            call.broker.sockets.lock().add(Endpoint::File(file.st_dev, file.st_ino), socket)
        })?;
        Ok(Reply::Value(0))
    });
    bound.map_err(|stop| {
        if matches!(stop, Stop::Fail(Errno::EXIST)) { Errno::ADDRINUSE.into() } else { stop }
    })
}
