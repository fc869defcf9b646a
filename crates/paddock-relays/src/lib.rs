//! Relays between a contained program and the host's D-Bus, ssh-agent and gpg-agent.
//!
//! Each relay serves one connection on the calling thread, over blocking streams. It copies a
//! request, has a judge decide on the copy, and forwards that copy or refuses. The client is
//! hostile; the service is trusted.

#![forbid(unsafe_code)]

pub mod dbus;
pub mod gpg;
mod line;
pub mod ssh;

use std::io;

fn invalid(what: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what.into())
}

/// A peer that leaves with data unread shows as a reset.
fn is_hang_up(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset)
}
