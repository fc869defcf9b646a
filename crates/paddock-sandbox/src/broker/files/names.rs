//! Calls that make, move and remove names.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use paddock_policy::{Action, Details, FileUse};
use paddock_sys::{Errno, Result};
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, RenameFlags, ResolveFlags, Stat};

use super::resolve::{Ending, Entry};
use super::{entry_kind, hard_links, is_same, kind, link_to, mount_of, reopen, staged};
use crate::Change;
use crate::broker::{Call, Outcome, Reply};

const DONE: Outcome = Ok(Reply::Value(0));
/// A folder that is nested more deeply than this cannot be moved.
const MAX_DEPTH: usize = 2048;

/// A directory descriptor, and the address of a path that is relative to it.
type At = (i32, u64);

pub fn mkdir(call: &Call, dirfd: i32, address: u64, mode: u64) -> Outcome {
    let make = |entry: &Entry| {
        let mode = call.creation_mode(entry.parent(), mode)?;
        let action = Action::DirCreate { path: entry.path.clone() };
        call.create(&action, entry, || rustix::fs::mkdirat(&entry.folder, entry.name(), mode))
    };
    call.with_new_name(dirfd, address, |entry| {
        vacant(&Entry { ending: Ending::Name, ..entry }, make)
    })
}

pub fn mknod(call: &Call, dirfd: i32, address: u64, mode: u64) -> Outcome {
    let kind = match mode as u32 & libc::S_IFMT {
        libc::S_IFCHR | libc::S_IFBLK => {
            return call.refuse(
                &Action::Privileged { operation: "a new device file".into() },
                Errno::PERM,
            );
        }
        0 => FileType::RegularFile,
        kind => FileType::from_raw_mode(kind),
    };
    let make = |entry: &Entry| {
        let mode = call.creation_mode(entry.parent(), mode)?;
        let action = Action::FileWrite { path: entry.path.clone() };
        call.create(&action, entry, || {
            rustix::fs::mknodat(&entry.folder, entry.name(), kind, mode, 0)
        })
    };
    call.with_new_name(dirfd, address, |entry| vacant(&entry, make))
}

pub fn symlink(call: &Call, target: u64, dirfd: i32, address: u64) -> Outcome {
    let target = PathBuf::from(OsStr::from_bytes(&call.path(target)?));
    let make = |entry: &Entry| {
        let action = Action::FileLink {
            target: target.clone(),
            link_path: entry.path.clone(),
            symbolic: true,
        };
        call.create(&action, entry, || rustix::fs::symlinkat(&target, &entry.folder, entry.name()))
    };
    call.with_new_name(dirfd, address, |entry| vacant(&entry, make))
}

pub fn unlink(call: &Call, dirfd: i32, address: u64, flags: i32) -> Outcome {
    let _names = call.broker.names.read();
    let path = call.path(address)?;
    let entry = call.entry_for(dirfd, &path)?;
    let is_folder = entry.kind().ok_or(Errno::NOENT)? == FileType::Directory;
    match (flags, is_folder, entry.ending) {
        (0, false, Ending::Name) | (libc::AT_REMOVEDIR, true, Ending::Name | Ending::Slash) => {}
        (0, true, _) => return Err(Errno::ISDIR.into()),
        (0 | libc::AT_REMOVEDIR, false, _) => return Err(Errno::NOTDIR.into()),
        (libc::AT_REMOVEDIR, ..) if Path::new(OsStr::from_bytes(&path)).ends_with("..") => {
            return Err(Errno::NOTEMPTY.into());
        }
        _ => return Err(Errno::INVAL.into()),
    }
    entry.require_writable_folder()?;
    let is_emptied_cache = || {
        call.broker.hooks.files.is_private_folder(&entry.path)
            && std::fs::read_dir(&entry.path).is_ok_and(|mut names| names.next().is_none())
    };
    let flags = AtFlags::from_bits_retain(flags as u32);
    let unlink = || rustix::fs::unlinkat(&entry.folder, entry.name(), flags);
    let remove = || match call.broker.release.after(&entry, unlink) {
        // Tools clear a cache by removing it, and a mount cannot go.
        Err(Errno::BUSY) if is_emptied_cache() => Ok(()),
        removed => removed,
    };
    let action = Action::FileDelete { path: entry.path.clone() };
    call.alter(&action, FileUse::default(), Change::Remove(&entry.path), remove).and(DONE)
}

pub fn link(call: &Call, from: At, to: At, flags: i32) -> Outcome {
    if flags & !(libc::AT_SYMLINK_FOLLOW | libc::AT_EMPTY_PATH) != 0 {
        return Err(Errno::INVAL.into());
    }
    let follow = if flags & libc::AT_SYMLINK_FOLLOW == 0 { libc::AT_SYMLINK_NOFOLLOW } else { 0 };
    let _names = call.broker.names.write();
    let old =
        call.resolve(from.0, &call.path(from.1)?, flags & libc::AT_EMPTY_PATH | follow)?.pin()?;
    vacant(&call.entry(to.0, to.1)?, |new| {
        let link = |file: &OwnedFd, folder: &OwnedFd| {
            rustix::fs::linkat(CWD, link_to(file), folder, new.name(), AtFlags::SYMLINK_FOLLOW)
        };
        // The kernel links a file with no name only if it was made to be linked, by `O_TMPFILE`.
        let Some(target) = &old.path else {
            if old.stat.st_nlink > 0 {
                return Err(Errno::NOENT.into());
            }
            let action = Action::FileWrite { path: new.path.clone() };
            return call.create(&action, new, || link(&old.fd, &new.folder));
        };
        if kind(&old.stat) == FileType::Directory {
            return Err(Errno::PERM.into());
        }
        // Tools that link out of a read-only store copy instead when told this.
        if call.broker.hooks.files.is_read_only(target) {
            return Err(Errno::XDEV.into());
        }
        let beneath;
        let [source, folder] = if mount_of(&old.fd)? == mount_of(&new.folder)? {
            [&old.fd, &new.folder]
        } else {
            beneath = hard_links::out_of_store(call, &old, new).ok_or(Errno::XDEV)?;
            beneath.each_ref()
        };
        let action = Action::FileLink {
            target: target.clone(),
            link_path: new.path.clone(),
            symbolic: false,
        };
        let file = FileUse { moved: Some(entry_kind(kind(&old.stat))), ..FileUse::default() };
        // Some programs make a new file this way. As with a rename, a copy is installed.
        if kind(&old.stat) == FileType::RegularFile
            && call.broker.hooks.files.is_judged_by_content(&new.path)
            && let Some(content) = reopen(&old.fd, OFlags::RDONLY).ok().and_then(staged::read)
        {
            let attempt = call.attempt(
                &action,
                Details::File(FileUse { content: Some(&content), mode: old.stat.st_mode, ..file }),
            );
            let mode = Mode::from_raw_mode(old.stat.st_mode);
            let install = |permit| {
                staged::install_permitted(new, permit, &content, mode, RenameFlags::NOREPLACE)
            };
            return call.alter_all(&[attempt], Change::Create(&new.path), install).and(DONE);
        }
        let change = Change::Link { old: target, new: &new.path };
        call.alter(&action, file, change, || link(source, folder)).and(DONE)
    })
}

pub fn rename(call: &Call, from: At, to: At, flags: i32) -> Outcome {
    let flags = RenameFlags::from_bits_retain(flags as u32);
    let exchange = flags == RenameFlags::EXCHANGE;
    let _names = call.broker.names.write();
    let old = call.entry(from.0, from.1)?;
    let new = call.entry(to.0, to.1)?;
    let stat = old.stat.ok_or(Errno::NOENT)?;
    let is_folder = kind(&stat) == FileType::Directory;
    let early = match new.stat {
        _ if !(flags.is_empty() || exchange || flags == RenameFlags::NOREPLACE) => {
            Some(Errno::INVAL)
        }
        _ if old.ending == Ending::Dots || new.ending == Ending::Dots => Some(Errno::BUSY),
        _ if !is_folder
            && (old.ending == Ending::Slash || new.ending == Ending::Slash && !exchange) =>
        {
            Some(Errno::NOTDIR)
        }
        None if exchange => Some(Errno::NOENT),
        Some(_) if flags == RenameFlags::NOREPLACE => Some(Errno::EXIST),
        Some(other) if is_same(&stat, &other) => return DONE,
        _ if new.path.starts_with(&old.path) => Some(Errno::INVAL),
        _ => (mount_of(&old.folder)? != mount_of(&new.folder)?).then_some(Errno::XDEV),
    };
    early.map_or(Ok(()), Err)?;
    old.require_writable_folder().and(new.require_writable_folder())?;

    move_entry(call, &old, &new, flags)
}

fn move_entry(call: &Call, old: &Entry, new: &Entry, flags: RenameFlags) -> Outcome {
    let exchange = flags == RenameFlags::EXCHANGE;
    let moving = |old: &Entry, new: &Entry| -> Outcome<Action> {
        if old.kind() == Some(FileType::Directory) {
            permit_beneath(call, old, &new.path)?;
        }
        Ok(Action::FileRename { old_path: old.path.clone(), new_path: new.path.clone() })
    };
    let back = exchange.then(|| moving(new, old)).transpose()?;
    let forth = moving(old, new)?;

    // A copy of the judged content is installed, since the caller may still hold the original open.
    let by_content = !exchange
        && old.kind() == Some(FileType::RegularFile)
        && call.broker.hooks.files.is_judged_by_content(&new.path);
    let content = by_content
        .then(|| staged::read(old.open(OFlags::RDONLY | OFlags::NONBLOCK, Mode::empty()).ok()?))
        .flatten();
    let details = |moved: &Entry| {
        let mode = moved.stat.map_or(0, |stat| stat.st_mode);
        let moved = moved.kind().map(entry_kind);
        Details::File(FileUse { moved, mode, content: content.as_deref(), ..FileUse::default() })
    };
    let mut attempts = Vec::from_iter(back.as_ref().map(|back| call.attempt(back, details(new))));
    attempts.push(call.attempt(&forth, details(old)));
    let change = Change::Rename { old: &old.path, new: &new.path, exchange };
    let act = |permit| match &content {
        Some(content) => {
            let mode = Mode::from_raw_mode(old.stat.map_or(0, |stat| stat.st_mode));
            staged::install_permitted(new, permit, content, mode, flags)?;
            rustix::fs::unlinkat(&old.folder, old.name(), AtFlags::empty())
        }
        None => rustix::fs::renameat_with(&old.folder, old.name(), &new.folder, new.name(), flags),
    };
    call.alter_all(&attempts, change, act).and(DONE)
}

/// A folder is judged by all the names beneath it, where they are and where they would be.
fn permit_beneath(call: &Call, old: &Entry, new: &Path) -> Outcome<()> {
    let top = Dir::new(old.open(OFlags::RDONLY | OFlags::DIRECTORY, Mode::empty())?)?;
    let mut folders = vec![top];
    let mut old = old.path.clone();
    let mut new = new.to_owned();
    while let Some(listing) = folders.last_mut() {
        let Some(entry) = listing.read().transpose()? else {
            folders.pop();
            old.pop();
            new.pop();
            continue;
        };
        let folder = listing.fd()?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name == "." || name == ".." {
            continue;
        }
        let stat = || rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW);
        let kind = match entry.file_type() {
            FileType::Unknown => kind(&stat()?),
            known => known,
        };
        call.permit(
            &Action::FileRename { old_path: old.join(name), new_path: new.join(name) },
            Details::File(FileUse {
                moved: Some(entry_kind(kind)),
                is_carried: true,
                ..FileUse::default()
            }),
        )?;
        if kind != FileType::Directory {
            continue;
        }
        let is_foreign = |stat: Stat| {
            stat.st_uid != rustix::process::geteuid().as_raw() && stat.st_mode & 0o077 == 0
        };
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        match rustix::fs::openat2(folder, name, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            // The session can neither have put anything into another user's private folder, nor read it.
            Err(Errno::ACCESS) if stat().is_ok_and(is_foreign) => continue,
            inner => folders.push(Dir::new(inner?)?),
        }
        if folders.len() > MAX_DEPTH {
            return Err(Errno::NAMETOOLONG.into());
        }
        old.push(name);
        new.push(name);
    }
    Ok(())
}

/// Goes on if a new name can be made at `entry`.
pub fn vacant(entry: &Entry, then: impl FnOnce(&Entry) -> Outcome) -> Outcome {
    match (entry.stat, entry.ending) {
        (Some(_), _) => Err(Errno::EXIST.into()),
        (None, Ending::Name) => {
            entry.require_writable_folder().map_err(Into::into).and_then(|()| then(entry))
        }
        (None, _) => Err(Errno::NOENT.into()),
    }
}

impl Call<'_> {
    pub fn create(
        &self,
        action: &Action,
        entry: &Entry,
        act: impl FnOnce() -> Result<()>,
    ) -> Outcome {
        let made = self.alter(action, FileUse::default(), Change::Create(&entry.path), act);
        staged::or_put_back(self, &entry.path, made).and(DONE)
    }
}
