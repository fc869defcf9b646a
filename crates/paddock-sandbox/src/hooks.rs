//! What the broker needs from the session. It knows no agent, no git and no policy itself.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use paddock_policy::{Attempt, Decider, Halt, HostService, Permit, Version};
use paddock_sys::Errno;
use rustix::fs::Stat;

/// The session, as the broker sees it.
pub struct Hooks {
    /// Rules on all that changes no file.
    pub decider: Arc<dyn Decider>,
    /// Rules on changes to files.
    pub journal: Arc<dyn Journal>,
    /// Knows which files need special care.
    pub files: Arc<dyn Files>,
    /// Carries allowed traffic.
    pub network: Arc<dyn Network>,
}

/// Decides on changes to files, and keeps what they destroy.
pub trait Journal: Send + Sync {
    /// Decides as [`Decider::decide`] does, with the last attempt making `change`. If they are
    /// allowed it saves the old state and runs `act`, which says whether it made the change.
    fn change(
        &self,
        attempts: &[Attempt],
        change: Change,
        act: &mut dyn FnMut(Permit) -> bool,
    ) -> Result<(), Unmade>;
}

/// Why a change has not been made.
pub enum Unmade {
    /// It is refused, or waits for an answer.
    Halt(Halt),
    /// It is to be tried again after this work, which takes long and needs no lock.
    After(Box<dyn FnOnce()>),
}

impl From<Halt> for Unmade {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

/// What the session knows about paths.
pub trait Files: Send + Sync {
    /// Whether what is written to `path` is judged as a whole, and then installed as a copy.
    fn is_judged_by_content(&self, path: &Path) -> bool;
    /// How the thread `caller` is to write `path` in place. It `rewrites` all of it, or only a part.
    fn staging(&self, path: &Path, caller: i32, exists: bool, rewrites: bool) -> Staging;
    /// A file that is substituted, as the session sees it.
    fn as_seen(&self, path: &Path) -> io::Result<Vec<u8>>;
    /// What a file that runs later was when the session last removed it.
    fn removed(&self, path: &Path) -> Option<Version>;
    /// Whether the session may change the file at `path` under each of its other names too.
    fn may_change_all_names(&self, path: &Path) -> bool;
    /// Whether an overlay lies on the folder `path`.
    fn is_private_folder(&self, path: &Path) -> bool;
    /// If the file `shown` at `path` lies in a store of packages under an overlay: what
    /// [`Overlays::beneath`](crate::overlays::Overlays::beneath) gives for it and `folder`.
    fn beneath_store(&self, path: &Path, shown: &Stat, folder: &Path) -> Option<[OwnedFd; 2]>;
    /// Whether `path` lies in a folder that got its overlay after the start.
    fn became_private(&self, path: &Path) -> bool;
    /// Whether a new entry at `path` could change the verdict on its neighbours.
    fn bears_on_neighbours(&self, path: &Path) -> bool;
    /// Whether `path` may be read without a question, but not changed.
    fn is_read_only(&self, path: &Path) -> bool;
    /// Whether a new file at `path` is a lock that must not outlive the session.
    fn is_lock(&self, path: &Path) -> bool;
}

/// Why a program is to write to a stand-in, if either holds.
#[derive(Clone, Copy)]
pub struct Staging {
    /// The verdict waits until the content is complete.
    pub is_deferred: bool,
    /// The session sees the file otherwise than it is, so what it writes is not what is stored.
    pub is_substituted: bool,
}

/// The ways out of the session.
pub trait Network: Send + Sync {
    /// Whether a wildcard listener on `port` is to stay one.
    fn listens_widely(&self, port: u16) -> bool;
    /// A server that has asked for `port` listens on `real`.
    fn has_moved(&self, port: u16, real: u16);
    /// Where the server listens that another session in the same fork has on `port`.
    fn moved_by_another(&self, port: u16) -> Option<u16>;
    /// Whether the user has asked that traffic with this address be left unread.
    fn passes_unread(&self, to: SocketAddr) -> bool;
    /// The name that a synthetic address stands for.
    fn name_of(&self, address: IpAddr) -> Option<String>;
    /// Starts to open a way to an allowed host.
    fn route(&self, host: &str, port: u16, caller: i32) -> io::Result<Box<dyn Route>>;
    /// The loopback address that stands in for the datagram destination `to`.
    fn flow(&self, to: SocketAddr, caller: i32) -> io::Result<SocketAddr>;
    /// The destination that `flow` stands in for.
    fn behind_flow(&self, flow: SocketAddr) -> Option<SocketAddr>;
    /// The service behind `socket`, if its traffic is judged request by request.
    fn relayed_service(&self, socket: &str) -> Option<HostService>;
    /// Takes over a connection to such a service.
    fn relay(&self, service: HostService, client: UnixStream, server: UnixStream, caller: i32);
}

/// A way through the gateway.
pub trait Route: Send {
    /// How dialling the host went, if that is known within `timeout`.
    fn dialled(&mut self, timeout: Duration) -> Option<Result<(), Errno>>;
    /// Hands over the far end of the caller's socket.
    fn attach(&mut self, client: TcpStream);
}

/// A change to the file system, by canonical path.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Change<'a> {
    Create(&'a Path),
    Write(&'a Path),
    Metadata(&'a Path),
    Remove(&'a Path),
    Rename { old: &'a Path, new: &'a Path, exchange: bool },
    Link { old: &'a Path, new: &'a Path },
}

impl<'a> Change<'a> {
    /// The same change with other [`paths`](Self::paths).
    pub fn at(self, [old, new]: [&Path; 2]) -> Change<'_> {
        match self {
            Self::Create(_) => Change::Create(new),
            Self::Write(_) => Change::Write(new),
            Self::Metadata(_) => Change::Metadata(new),
            Self::Remove(_) => Change::Remove(new),
            Self::Rename { exchange, .. } => Change::Rename { old, new, exchange },
            Self::Link { .. } => Change::Link { old, new },
        }
    }

    /// The path that it starts from, and the one that it ends at. For most changes they are one.
    pub fn paths(self) -> [&'a Path; 2] {
        match self {
            Self::Create(path) | Self::Write(path) | Self::Metadata(path) | Self::Remove(path) => {
                [path; 2]
            }
            Self::Rename { old, new, .. } | Self::Link { old, new } => [old, new],
        }
    }
}
