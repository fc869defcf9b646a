//! Modes, owners, times and extended attributes, none of which Landlock covers.

use std::os::fd::OwnedFd;

use paddock_policy::{Action, Details, FileUse, private_process};
use paddock_sys::{Errno, Result};
use rustix::fs::{AtFlags, FileType, Gid, Mode, OFlags, Timespec, Timestamps, XattrFlags};

use super::resolve::Held;
use super::{hard_links, kind, link_to};
use crate::Change;
use crate::broker::{Call, Outcome, Reply};

const MAX_XATTR: u64 = 64 << 10;

/// What a call is about.
#[derive(Clone, Copy)]
pub enum Subject {
    Fd(i32),
    /// A directory descriptor, the address of a path, and `AT_*` flags.
    At(i32, u64, i32),
}

impl Subject {
    /// The calls that set times take a null path to mean the descriptor.
    pub fn at_or_fd(dirfd: i32, address: u64, flags: i32) -> Self {
        if address == 0 && dirfd != libc::AT_FDCWD {
            Self::Fd(dirfd)
        } else {
            Self::At(dirfd, address, flags)
        }
    }
}

/// The unit of the fraction in a call's pair of times.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub enum Clock {
    /// There is no fraction.
    Seconds,
    Micros,
    Nanos,
}

pub fn chmod(call: &Call, subject: Subject, mode: u64) -> Outcome {
    let mode = mode as u32 & 0o7777;
    let describe = |held: &Held, path| match kind(&held.stat) {
        FileType::Symlink => Err(Errno::OPNOTSUPP),
        _ => Ok(Action::FileChmod { path, mode }),
    };
    // A file with no name yet could be given one with the bits still set.
    let safe = |held: &Held| {
        Mode::from_bits_retain(if held.path.is_none() { mode & 0o1777 } else { mode })
    };
    change(call, subject, describe, |held| match rustix::fs::fchmod(&held.fd, safe(held)) {
        // It is only pinned, and not open.
        Err(Errno::BADF) => rustix::fs::chmod(link_to(&held.fd), safe(held)),
        changed => changed,
    })
}

pub fn chown(call: &Call, subject: Subject, uid: i32, gid: i32) -> Outcome {
    let gives_away = |held: &Held| uid != -1 && uid as u32 != held.stat.st_uid;
    let describe = |held: &Held, path| {
        if gives_away(held) {
            drop(call.permit(&Action::FileChown { path, uid: uid as u32 }, Details::None));
            return Err(Errno::PERM);
        }
        Ok(Action::FileWrite { path })
    };
    change(call, subject, describe, |held| match gives_away(held) {
        true => Err(Errno::PERM),
        false => rustix::fs::chownat(
            &held.fd,
            "",
            None,
            (gid != -1).then(|| Gid::from_raw(gid as u32)),
            AtFlags::EMPTY_PATH,
        ),
    })
}

pub fn times(call: &Call, subject: Subject, address: u64, clock: Clock) -> Outcome {
    let now = libc::UTIME_NOW as u64;
    let [a, a_fraction, m, m_fraction] = match clock {
        _ if address == 0 => [0, now, 0, now],
        Clock::Seconds => call.words(address).map(|[a, m]| [a, 0, m, 0])?,
        Clock::Micros => call
            .words(address)
            .map(|[a, af, m, mf]| [a, af.saturating_mul(1000), m, mf.saturating_mul(1000)])?,
        Clock::Nanos => call.words(address)?,
    };
    let time =
        |seconds: u64, nanos: u64| Timespec { tv_sec: seconds as i64, tv_nsec: nanos as i64 };
    let times =
        Timestamps { last_access: time(a, a_fraction), last_modification: time(m, m_fraction) };
    write(call, subject, |fd| rustix::fs::utimensat(fd, "", &times, AtFlags::EMPTY_PATH))
}

pub fn set_xattr(call: &Call, subject: Subject) -> Outcome {
    if call.arg(3) > MAX_XATTR {
        return Err(Errno::TOOBIG.into());
    }
    let name = call.path(call.arg(1))?;
    let value = call.read(call.arg(2), call.arg(3) as usize)?;
    let flags = XattrFlags::from_bits_retain(call.int(4) as u32);
    write(call, subject, |fd| rustix::fs::setxattr(link_to(fd), &name[..], &value, flags))
}

pub fn remove_xattr(call: &Call, subject: Subject) -> Outcome {
    let name = call.path(call.arg(1))?;
    write(call, subject, |fd| rustix::fs::removexattr(link_to(fd), &name[..]))
}

fn write(call: &Call, subject: Subject, act: impl FnOnce(&OwnedFd) -> Result<()>) -> Outcome {
    change(call, subject, |_, path| Ok(Action::FileWrite { path }), |held| act(&held.fd))
}

fn change(
    call: &Call,
    subject: Subject,
    describe: impl FnOnce(&Held, std::path::PathBuf) -> Result<Action>,
    act: impl FnOnce(&Held) -> Result<()>,
) -> Outcome {
    let _names = call.broker.names.read();
    let held = match subject {
        Subject::Fd(fd) => {
            let fd = call.descriptor(fd)?;
            if rustix::fs::fcntl_getfl(&fd)?.contains(OFlags::PATH) {
                return Err(Errno::BADF.into());
            }
            call.hold(fd)?
        }
        Subject::At(_, _, flags)
            if flags & !(libc::AT_SYMLINK_NOFOLLOW | libc::AT_EMPTY_PATH) != 0 =>
        {
            return Err(Errno::INVAL.into());
        }
        Subject::At(dirfd, address, flags) => {
            call.resolve(dirfd, &call.path(address)?, flags)?.pin()?
        }
    };
    let Some(path) = &held.path else {
        if held.lives_elsewhere() {
            return Err(Errno::PERM.into());
        }
        act(&held)?;
        return Ok(Reply::Value(0));
    };
    let action = describe(&held, path.clone())?;
    // The kernel lets only the owner change a mode, so nobody need be asked about another's file.
    let is_foreign = || held.stat.st_uid != rustix::process::geteuid().as_raw();
    if matches!(action, Action::FileChmod { .. }) && is_foreign() || private_process(path).is_some()
    {
        return Err(Errno::PERM.into());
    }
    let is_inside = call.broker.terminals.lock().contains(&held.stat);
    let file = FileUse { is_metadata: true, is_inside, ..FileUse::default() };
    let keeps_mode =
        matches!(action, Action::FileChmod { mode, .. } if mode == held.stat.st_mode & 0o7777);
    call.alter(&action, file, Change::Metadata(path), || {
        let copy = if keeps_mode { None } else { hard_links::own_copy(call, &held)? };
        act(copy.as_ref().unwrap_or(&held))
    })?;
    Ok(Reply::Value(0))
}
