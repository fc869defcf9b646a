//! Writing a line to a stream that a process of the session holds.

use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

use paddock_sys::{Errno, Result};
use rustix::fs::{FileType, OFlags, Stat};
use rustix::net::{AddressFamily, SendFlags, sockopt};
use rustix::termios::{self, LocalModes};

use crate::broker::callers;
use crate::broker::files::{link_to, reopen};

/// A copy of a descriptor that is open for writing.
pub struct Stream {
    fd: OwnedFd,
    stat: Stat,
}

/// What a stream leads to.
pub enum StreamKind {
    /// Another process, by a pipe or a Unix socket.
    Pipe,
    /// A terminal. One that is not `by_line` shows a program's own screen.
    #[allow(missing_docs)]
    Terminal { by_line: bool },
    /// The file with this name.
    File(PathBuf),
    /// Anything else.
    Other,
}

impl Stream {
    /// The descriptor `number` of the process `pid`.
    pub fn of(pid: i32, number: i32) -> Option<Self> {
        Self::new(callers::descriptor(pid, number).ok()?)
    }

    /// One of our own.
    pub fn new(fd: OwnedFd) -> Option<Self> {
        // Opening it anew must give no right that its holder lacks.
        rustix::fs::fcntl_getfl(&fd).ok().filter(|flags| flags.intersects(OFlags::RWMODE))?;
        Some(Self { stat: rustix::fs::fstat(&fd).ok()?, fd })
    }

    /// Tells it from any other that is open.
    pub fn id(&self) -> (u64, u64) {
        (self.stat.st_dev, self.stat.st_ino)
    }

    /// What it leads to.
    pub fn kind(&self) -> StreamKind {
        match FileType::from_raw_mode(self.stat.st_mode) {
            FileType::Fifo => StreamKind::Pipe,
            FileType::Socket if sockopt::socket_domain(&self.fd) == Ok(AddressFamily::UNIX) => {
                StreamKind::Pipe
            }
            FileType::RegularFile => {
                std::fs::read_link(link_to(&self.fd)).map_or(StreamKind::Other, StreamKind::File)
            }
            // A master reports its other side's modes too, and what is written to it is typed there.
            _ if rustix::pty::ptsname(&self.fd, Vec::new()).is_ok() => StreamKind::Other,
            _ => termios::tcgetattr(&self.fd).map_or(StreamKind::Other, |modes| {
                StreamKind::Terminal { by_line: modes.local_modes.contains(LocalModes::ICANON) }
            }),
        }
    }

    /// Fails where it would have to wait.
    pub fn write(&self, line: &str) -> Result<()> {
        let bytes = line.as_bytes();
        let written = match FileType::from_raw_mode(self.stat.st_mode) {
            FileType::RegularFile => rustix::io::write(&self.fd, bytes),
            FileType::Socket => {
                rustix::net::send(&self.fd, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL)
            }
            // The copy shares its flags with the holder, who may rely on blocking.
            _ => {
                let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
                rustix::io::write(reopen(self.fd.as_fd(), flags)?, bytes)
            }
        };
        if written? == bytes.len() { Ok(()) } else { Err(Errno::AGAIN) }
    }
}
