//! Listening, for a bounded number of clients.

use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use axum::Router;
use paddock_base::Trace;
use paddock_session::Dirs;
use tokio::net::{TcpListener, UnixListener, UnixStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use crate::line::serve_client;

/// Further clients wait in the kernel's queue.
const MAX_CLIENTS: usize = 512;
/// For a client that takes none of its reply.
const STALL_MILLISECONDS: u32 = 60_000;

pub enum Listener {
    Port(TcpListener),
    Socket { listener: UnixListener, path: PathBuf, state: PathBuf },
}

impl Listener {
    /// `setting` is the key that chose the port.
    pub fn on_port(port: u16, setting: &str) -> Result<Self> {
        let listener = match std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => {
                bail!(
                    "port {port} is already in use; end the program that has it, or change `{setting}`"
                )
            }
            bound => {
                bound.with_context(|| format!("cannot listen on port {port} (`{setting}`)"))?
            }
        };
        listener.set_nonblocking(true)?;
        // Clients' sockets inherit these.
        rustix::net::sockopt::set_tcp_nodelay(&listener, true)?;
        rustix::net::sockopt::set_tcp_user_timeout(&listener, STALL_MILLISECONDS)?;
        rustix::net::listen(&listener, 1024)?;
        Ok(Self::Port(TcpListener::from_std(listener)?))
    }

    pub fn on_socket(path: &Path, dirs: &Dirs) -> Result<Self> {
        if let Ok(about) = path.symlink_metadata() {
            let is_dead = std::os::unix::net::UnixStream::connect(path)
                .is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused);
            ensure!(
                about.file_type().is_socket() && is_dead,
                "{} is already in use; change `listen.socket`",
                path.display()
            );
            fs::remove_file(path)?;
        }
        let bind = || {
            crate::presence::make_parent(path)?;
            let listener = UnixListener::bind(path)?;
            fs::set_permissions(path, fs::Permissions::from_mode(0o600)).map(|()| listener)
        };
        let listener = bind()
            .with_context(|| format!("cannot listen on {} (`listen.socket`)", path.display()))?;
        Ok(Self::Socket { listener, path: path.into(), state: dirs.state.clone() })
    }

    pub fn port(&self) -> Option<u16> {
        match self {
            Self::Port(listener) => Some(listener.local_addr().ok()?.port()),
            Self::Socket { .. } => None,
        }
    }

    /// Takes clients until the daemon stops.
    pub async fn serve(self, router: Router, mut stopping: watch::Receiver<bool>) {
        let permits = Arc::new(Semaphore::new(MAX_CLIENTS));
        let accept = async {
            while let Ok(permit) = Arc::clone(&permits).acquire_owned().await {
                if self.accept(permit, router.clone()).await.or_trace("taking a client").is_none() {
                    // Most likely descriptors have run out, and trying at once would spin.
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            }
        };
        tokio::select! {
            () = accept => {}
            _ = stopping.wait_for(|stopping| *stopping) => {}
        }
    }

    async fn accept(&self, permit: OwnedSemaphorePermit, router: Router) -> io::Result<()> {
        match self {
            Self::Port(listener) => serve_client(listener.accept().await?.0, permit, router),
            Self::Socket { listener, state, .. } => {
                let stream = listener.accept().await?.0;
                if is_welcome(&stream, state) {
                    serve_client(stream, permit, router)
                } else {
                    Ok(())
                }
            }
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Self::Socket { path, .. } = self {
            fs::remove_file(path).or_trace("removing the proxy's socket");
        }
    }
}

impl fmt::Display for Listener {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Port(_) => write!(f, "http://127.0.0.1:{}", self.port().unwrap_or_default()),
            Self::Socket { path, .. } => write!(f, "unix:{}", path.display()),
        }
    }
}

/// Only the user, and no session. One that began under other settings does not know the socket
/// for Paddock's own, but its connections are made by its supervisor.
fn is_welcome(stream: &UnixStream, state: &Path) -> bool {
    let Ok(peer) = stream.peer_cred() else { return false };
    let is_supervisor = |pid: u32| pid != 0 && peer.pid() == Some(pid as i32);
    peer.uid() == rustix::process::geteuid().as_raw()
        && paddock_store::seats::list(state)
            .is_ok_and(|seats| !seats.iter().any(|seat| is_supervisor(seat.pid)))
}
