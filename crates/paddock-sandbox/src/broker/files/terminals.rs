//! Terminals: the session may use its own, and no others.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use paddock_policy::{Action, Details};
use paddock_sys::{Errno, Result};
use rustix::fs::{Mode, OFlags, Stat};
use rustix::pty::OpenptFlags;

use super::open::without_waiting;
use super::resolve::Held;
use super::{is_same, link_to, reopen};
use crate::broker::{Call, Outcome, Reply};
use crate::procfs;

/// `TIOCGPTPEER`, which opens a file and so would meet the floor.
pub const OPEN_PEER: u32 = 0x5441;
const CONTROLLING: u64 = libc::makedev(5, 0);
const MULTIPLEXER: u64 = libc::makedev(5, 2);

/// The session's terminals. Each is pinned, because its number is reused once it is closed.
pub struct Terminals(Vec<OwnedFd>);

impl Terminals {
    pub fn with(private: Option<BorrowedFd>) -> Result<Self> {
        private.map(|slave| pin(link_to(slave))).into_iter().collect::<Result<_>>().map(Self)
    }

    pub fn contains(&self, terminal: &Stat) -> bool {
        terminal.st_rdev != 0 && self.find(|known| is_same(known, terminal)).is_some()
    }

    fn find(&self, test: impl Fn(&Stat) -> bool) -> Option<&OwnedFd> {
        self.0.iter().find(|known| is_live(known).is_some_and(|stat| test(&stat)))
    }
}

fn is_live(terminal: &OwnedFd) -> Option<Stat> {
    rustix::fs::fstat(terminal).ok().filter(|stat| stat.st_nlink > 0)
}

fn pin(path: impl rustix::path::Arg) -> Result<OwnedFd> {
    rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
}

/// Opens `device` if it is the caller's controlling terminal, a new terminal, or one of the session's.
pub fn open(call: &Call, device: &Held, flags: OFlags) -> Outcome<Option<OwnedFd>> {
    let open = |fd: BorrowedFd| without_waiting(flags, |flags| reopen(fd, flags)).map(Some);
    let mut terminals = call.broker.terminals.lock();
    Ok(match device.stat.st_rdev {
        CONTROLLING => {
            let number = procfs::stat(call.tid())?.terminal;
            open(terminals.find(|known| known.st_rdev == number).ok_or(Errno::NXIO)?.as_fd())?
        }
        MULTIPLEXER => {
            // The kernel finds the terminals' file system from this name.
            let flags = flags.difference(OFlags::CREATE | OFlags::NOFOLLOW) | OFlags::CLOEXEC;
            let master = rustix::fs::open("/dev/ptmx", flags, Mode::empty())?;
            terminals.0.retain(|known| is_live(known).is_some());
            terminals.0.push(pin(rustix::pty::ptsname(&master, Vec::new())?)?);
            Some(master)
        }
        _ if terminals.contains(&device.stat) => open(device.fd.as_fd())?,
        _ => None,
    })
}

pub fn ioctl(call: &Call) -> Outcome {
    if call.int(1) as u32 != OPEN_PEER {
        let action = Action::Privileged { operation: "terminal injection".into() };
        drop(call.permit(&action, Details::None));
        return Err(Errno::PERM.into());
    }
    let flags =
        OpenptFlags::from_bits_retain((call.int(2) | libc::O_NOCTTY | libc::O_CLOEXEC) as u32);
    let fd = rustix::pty::ioctl_tiocgptpeer(call.descriptor(call.int(0))?, flags)?;
    Ok(Reply::File { fd, cloexec: call.int(2) & libc::O_CLOEXEC != 0 })
}
