//! Package managers fill a project with hard links into their stores. A change to such a file would
//! reach every other project, so it gets content of its own first.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;

use paddock_base::Trace;
use paddock_sys::{Errno, Result};
use parking_lot::Mutex;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat, Timespec, Timestamps};

use super::resolve::{Entry, Found, Held};
use super::{is_same, kind, mount_of, reopen};
use crate::broker::Call;

pub fn has_several_names(stat: &Stat) -> bool {
    stat.st_nlink > 1 && kind(stat) == FileType::RegularFile
}

/// A link cannot cross an overlay, and to copy every package would make an install many times
/// slower. So this gives `old` and the folder of `new` as they lie beneath it.
pub fn out_of_store(call: &Call, old: &Held, new: &Entry) -> Option<[OwnedFd; 2]> {
    let path = old.path.as_ref().filter(|_| kind(&old.stat) == FileType::RegularFile)?;
    let [file, folder] = call.broker.hooks.files.beneath_store(path, &old.stat, new.parent())?;
    let [found, judged] = [&folder, &new.folder].map(rustix::fs::fstat);
    let can_link =
        is_same(&found.ok()?, &judged.ok()?) && mount_of(&file).ok()? == mount_of(&folder).ok()?;
    can_link.then_some([file, folder])
}

/// The file that has taken the place of `held`, if a change to that would show elsewhere too.
pub fn own_copy(call: &Call, held: &Held) -> Result<Option<Held>> {
    static COPYING: Mutex<()> = Mutex::new(());
    let Some(path) = held.path.as_ref().filter(|_| has_several_names(&held.stat)) else {
        return Ok(None);
    };
    if call.broker.hooks.files.may_change_all_names(path) {
        return Ok(None);
    }
    let _turn = COPYING.lock();
    let entry = Entry::at(path.clone())?;
    // Another thread may have been first.
    if entry.stat.is_some_and(|now| is_same(&now, &held.stat)) {
        replace(&entry, held)?;
    }
    let copy = Found::Entry(entry).pin()?;
    if kind(&copy.stat) != FileType::RegularFile || has_several_names(&copy.stat) {
        return Err(Errno::AGAIN);
    }
    Ok(Some(copy))
}

fn replace(entry: &Entry, held: &Held) -> Result<()> {
    let mut old = File::from(reopen(&held.fd, OFlags::RDONLY)?);
    let draft = format!(".paddock-{}.copy", std::process::id());
    let create = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mode = Mode::from_raw_mode(held.stat.st_mode & 0o777);
    let mut new = File::from(rustix::fs::openat(&entry.folder, &draft, create, mode)?);
    let times = Timestamps {
        last_access: Timespec { tv_sec: held.stat.st_atime, tv_nsec: 0 },
        last_modification: Timespec {
            tv_sec: held.stat.st_mtime,
            tv_nsec: held.stat.st_mtime_nsec as i64,
        },
    };
    let replaced = io::copy(&mut old, &mut new)
        .map_err(|error| paddock_sys::errno(&error))
        .and_then(|_| rustix::fs::futimens(&new, &times))
        .and_then(|()| rustix::fs::renameat(&entry.folder, &draft, &entry.folder, entry.name()));
    if replaced.is_err() {
        rustix::fs::unlinkat(&entry.folder, &draft, AtFlags::empty()).or_trace("removing a draft");
    }
    replaced
}
