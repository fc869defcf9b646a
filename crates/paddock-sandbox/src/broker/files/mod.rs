//! Calls that open or change files.

pub mod attributes;
mod hard_links;
pub mod names;
pub mod open;
pub mod release;
pub mod resolve;
pub mod staged;
pub mod terminals;

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use paddock_policy::{Action, Attempt, Details, FileUse, Permit};
use paddock_sys::{Errno, Result};
use rustix::fs::{Access, AtFlags, FileType, Mode, OFlags, Stat};

use self::resolve::Entry;
use super::{Broker, Call, Outcome};
use crate::Change;

impl Call<'_> {
    /// Has a change decided and saved, and makes it.
    pub(super) fn alter<T>(
        &self,
        action: &Action,
        file: FileUse,
        change: Change,
        act: impl FnOnce() -> Result<T>,
    ) -> Outcome<T> {
        self.alter_all(&[self.attempt(action, Details::File(file))], change, |_| act())
    }

    /// The same for several attempts, of which the last makes the change.
    pub(super) fn alter_all<T>(
        &self,
        attempts: &[Attempt],
        change: Change,
        act: impl FnOnce(Permit) -> Result<T>,
    ) -> Outcome<T> {
        self.confirm()?;
        alter(self.broker, attempts, change, act)
    }

    /// Runs `make` on the entry for a new name. It runs alone if that bears on the names beside it.
    fn with_new_name(
        &self,
        dirfd: i32,
        address: u64,
        make: impl FnOnce(Entry) -> Outcome,
    ) -> Outcome {
        let names = self.broker.names.read();
        let entry = self.entry(dirfd, address)?;
        if !self.broker.hooks.files.bears_on_neighbours(&entry.path) {
            return make(entry);
        }
        drop(names);
        let _names = self.broker.names.write();
        make(self.entry(dirfd, address)?)
    }

    /// The mode for something new in `folder`. The broker's own umask is 0.
    pub(super) fn creation_mode(&self, folder: &Path, mode: u64) -> Result<Mode> {
        let mode = mode as u32 & 0o1777;
        let umask = super::callers::umask(self.tid())?;
        // Where a folder has a default access list, that applies instead.
        let has_list =
            || rustix::fs::getxattr(folder, "system.posix_acl_default", &mut [0u8; 0]).is_ok();
        Ok(Mode::from_bits_retain(if mode & umask == 0 || has_list() {
            mode
        } else {
            mode & !umask
        }))
    }
}

fn alter<T>(
    broker: &Broker,
    attempts: &[Attempt],
    change: Change,
    act: impl FnOnce(Permit) -> Result<T>,
) -> Outcome<T> {
    let mut act = Some(act);
    let mut result = Err(Errno::IO);
    broker.hooks.journal.change(attempts, change, &mut |permit| {
        if let Some(act) = act.take() {
            result = act(permit);
        }
        result.is_ok()
    })?;
    Ok(result?)
}

impl Entry {
    /// Fails as the kernel would if the folder cannot be changed, so that nobody is asked in vain.
    fn require_writable_folder(&self) -> Result<()> {
        rustix::fs::accessat(
            &self.folder,
            ".",
            Access::WRITE_OK | Access::EXEC_OK,
            AtFlags::empty(),
        )
    }
}

/// The path under which the broker reaches the very object that `fd` refers to.
pub fn link_to(fd: impl AsFd) -> String {
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd())
}

/// Opens the object behind `fd` afresh.
pub fn reopen(fd: impl AsFd, flags: OFlags) -> Result<OwnedFd> {
    let flags = flags.difference(OFlags::NOFOLLOW | OFlags::CREATE | OFlags::EXCL);
    rustix::fs::open(link_to(fd), flags | OFlags::CLOEXEC | OFlags::NOCTTY, Mode::empty())
}

pub fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

/// The device would not do: on an overlay, a file may report another one than its folder.
fn mount_of(fd: &OwnedFd) -> Result<u64> {
    Ok(rustix::fs::statx(fd, "", AtFlags::EMPTY_PATH, rustix::fs::StatxFlags::MNT_ID)?.stx_mnt_id)
}

pub fn is_same(one: &Stat, other: &Stat) -> bool {
    (one.st_dev, one.st_ino) == (other.st_dev, other.st_ino)
}

fn entry_kind(kind: FileType) -> paddock_policy::Entry {
    match kind {
        FileType::Directory => paddock_policy::Entry::Folder,
        FileType::Symlink => paddock_policy::Entry::Link,
        _ => paddock_policy::Entry::File,
    }
}
