//! The three walls. Launches a process tree on a Landlock floor and behind a seccomp filter, turns
//! its trapped syscalls into actions, and carries out the verdicts.

mod bpf;
mod broker;
mod floor;
mod freeze;
#[cfg(fuzzing)]
pub mod fuzzing;
mod hooks;
mod keeper;
mod launch;
mod locks;
pub mod overlays;
pub mod probe;
pub mod procfs;
pub mod resources;
mod stream;
mod syscalls;

pub use crate::broker::Broker;
pub use crate::hooks::{Change, Files, Hooks, Journal, Network, Route, Staging, Unmade};
pub use crate::launch::{Event, Freeze, Launch, LaunchError, Terminal, Tree};
pub use crate::stream::{Stream, StreamKind};

/// In a user namespace, root and all other users and groups appear under this id.
const NOBODY: u32 = 65534;
