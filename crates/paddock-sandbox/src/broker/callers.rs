//! Descriptors for the threads that called last, since opening them costs more than using them.
//!
//! Each is bound to a thread and not to its id. Once that thread is gone, using it fails.

use std::cell::RefCell;
use std::os::fd::OwnedFd;

use paddock_sys::{Errno, Result};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use crate::procfs;

const KEPT: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Pidfd,
    Folder,
    Status,
}

thread_local! {
    static RECENT: RefCell<Vec<(i32, Kind, OwnedFd)>> = const { RefCell::new(Vec::new()) };
}

/// Our own copy of a thread's descriptor.
pub fn descriptor(tid: i32, fd: i32) -> Result<OwnedFd> {
    let copy = |pidfd: &OwnedFd| pidfd_getfd(pidfd, fd, PidfdGetfdFlags::empty());
    match with(tid, Kind::Pidfd, copy) {
        // Before Linux 6.9 only a process has a pidfd.
        Err(Errno::INVAL | Errno::NOENT) => copy(&open_pidfd(procfs::process_of(tid)?, 0)?),
        copied => copied,
    }
}

/// Where a link in a thread's `/proc` folder leads.
pub fn link(tid: i32, name: &str) -> Result<Vec<u8>> {
    let read = |folder: &OwnedFd| rustix::fs::readlinkat(folder, name, Vec::with_capacity(256));
    Ok(with(tid, Kind::Folder, read)?.into_bytes())
}

/// A thread's umask, as it is now.
pub fn umask(tid: i32) -> Result<u32> {
    let mut start = [0u8; 128];
    with(tid, Kind::Status, |status| rustix::io::pread(status, &mut start[..], 0))?;
    let digits = start.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(b"Umask:\t"));
    digits
        .and_then(|digits| u32::from_str_radix(str::from_utf8(digits).ok()?, 8).ok())
        .ok_or(Errno::SRCH)
}

fn with<T>(tid: i32, kind: Kind, mut work: impl FnMut(&OwnedFd) -> Result<T>) -> Result<T> {
    RECENT.with_borrow_mut(|recent| {
        if let Some(at) =
            recent.iter().position(|(thread, what, _)| (*thread, *what) == (tid, kind))
        {
            match work(&recent[at].2) {
                Err(Errno::SRCH | Errno::NOENT) => drop(recent.remove(at)),
                outcome => return outcome,
            }
        }
        let open = |name: &str, flags| {
            rustix::fs::open(format!("/proc/{tid}/{name}"), flags | OFlags::CLOEXEC, Mode::empty())
        };
        let fd = match kind {
            Kind::Pidfd => open_pidfd(tid, libc::PIDFD_THREAD).or_else(|_| open_pidfd(tid, 0))?,
            Kind::Folder => open("", OFlags::PATH)?,
            Kind::Status => open("status", OFlags::RDONLY)?,
        };
        let outcome = work(&fd);
        recent.truncate(KEPT - 1);
        recent.insert(0, (tid, kind, fd));
        outcome
    })
}

fn open_pidfd(pid: i32, flags: u32) -> Result<OwnedFd> {
    pidfd_open(Pid::from_raw(pid).ok_or(Errno::SRCH)?, PidfdFlags::from_bits_retain(flags))
}
