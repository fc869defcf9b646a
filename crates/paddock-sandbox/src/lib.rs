//! The three walls. Launches a process tree on a Landlock floor and behind a seccomp filter, turns
//! its trapped syscalls into actions, and carries out the verdicts.

mod bpf;
mod broker;
mod floor;
mod freeze;
#[cfg(fuzzing)]
pub mod fuzzing;
mod keeper;
mod launch;
mod locks;
pub mod overlays;
pub mod probe;
pub mod procfs;
mod syscalls;

use std::fs::File;
use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use paddock_policy::code::CodeFile;
use paddock_policy::{HostService, Judge, Target};
use paddock_sys::Result;

pub use crate::broker::Broker;
pub use crate::launch::{Event, Freeze, Launch, LaunchError, Terminal, Tree};

/// In a user namespace, root and all other users and groups appear under this id.
const NOBODY: u32 = 65534;

/// What the broker needs from the session, besides verdicts.
pub trait Overseer: Judge {
    /// The format of `path`, if changes to it are judged by content.
    fn code_file(&self, path: &Path) -> Option<CodeFile>;
    /// Whether the session sees `path` otherwise than it is, so that what it writes is not what is stored.
    fn is_substituted(&self, path: &Path) -> bool;
    /// Such a file as the session sees it.
    fn as_seen(&self, path: &Path) -> io::Result<Vec<u8>>;
    /// Whether `path` belongs to the agent's own state.
    fn is_agent_state(&self, path: &Path) -> bool;

    /// Whether the session may change the file at `path` under each of its other names too.
    fn may_change_all_names(&self, path: &Path) -> bool;
    /// What a file that is judged by content held when the session last removed it.
    fn removed_content(&self, path: &Path) -> Option<Vec<u8>>;
    /// Whether an overlay lies on the folder `path`.
    fn is_private_folder(&self, path: &Path) -> bool;
    /// Whether a new entry at `path` could change the verdict on its neighbours.
    fn bears_on_neighbours(&self, path: &Path) -> bool;
    /// Whether `path` may be read without a question, but not changed.
    fn is_read_only(&self, path: &Path) -> bool;
    /// Saves what `change` destroys, and then runs `act`, which makes it and says whether it did.
    /// If nothing can be saved, it says why instead, unless the change is to go ahead `anyway`.
    fn change(
        &self,
        change: Change,
        anyway: bool,
        act: &mut dyn FnMut() -> bool,
    ) -> std::result::Result<(), String>;
    /// The program that `file` is a copy of, if that one hands work outside the session.
    fn real_name(&self, target: &mut Target, file: &File) -> Option<&'static str>;
    /// Whether a wildcard listener on `port` is to stay one.
    fn listens_widely(&self, port: u16) -> bool;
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
    /// How dialling the host went, if that is known within `patience`.
    fn dialled(&mut self, patience: Duration) -> Option<Result<()>>;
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
