//! `open`, `truncate`, and the locks that belong to an open file.

use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use paddock_policy::{Action, Details, FileUse, Refusal, Rule, private_process};
use paddock_sys::{Errno, Result};
use rustix::fs::{
    Access, AtFlags, CWD, FileType, MemfdFlags, Mode, OFlags, ResolveFlags, SealFlags,
};
use rustix::path::Arg;

use super::resolve::{Ending, Entry, Found, Held};
use super::{hard_links, kind, reopen, staged, terminals};
use crate::Change;
use crate::broker::{Call, Outcome, Reply, Stop};

/// `open` ignores bits that it does not know, and `openat2` does not.
const KNOWN: i32 = libc::O_ACCMODE
    | libc::O_CREAT
    | libc::O_EXCL
    | libc::O_TRUNC
    | libc::O_APPEND
    | libc::O_NONBLOCK
    | libc::O_SYNC
    | libc::O_DIRECT
    | libc::O_NOFOLLOW
    | libc::O_NOATIME
    | libc::O_TMPFILE;

pub fn open(call: &Call, dirfd: i32, address: u64, raw_flags: i32, mode: u64) -> Outcome {
    let path = call.path(address)?;
    let flags = OFlags::from_bits_retain((raw_flags & KNOWN) as u32) | OFlags::NOCTTY;
    let cloexec = raw_flags & libc::O_CLOEXEC != 0;
    let exclusive = flags.contains(OFlags::CREATE | OFlags::EXCL);
    let at_flags =
        if exclusive || flags.contains(OFlags::NOFOLLOW) { libc::AT_SYMLINK_NOFOLLOW } else { 0 };
    let opening = Opening { call, flags, mode, cloexec };
    if flags.contains(OFlags::CREATE) && path.ends_with(b"/") {
        return call.entry_for(dirfd, &path).and(Err(Errno::ISDIR.into()));
    }

    let _writer = opening.writes().then(|| call.broker.writers.read());
    let mut names = Some(call.broker.names.read());
    let mut alone = None;
    let mut attempts = 0;
    let fd = loop {
        if let Some(fd) = opening.plain_read(dirfd, &path)? {
            break fd;
        }
        attempts += 1;
        let opened = match call.resolve(dirfd, &path, at_flags)? {
            Found::Held(held) => break opening.held(held)?,
            Found::Entry(entry) if entry.stat.is_none() => {
                if alone.is_none() && call.broker.hooks.files.bears_on_neighbours(&entry.path) {
                    drop(names.take());
                    alone = Some(call.broker.names.write());
                    continue;
                }
                staged::or_put_back(call, &entry.path, opening.create(&entry))
            }
            Found::Entry(_) if exclusive => return Err(Errno::EXIST.into()),
            Found::Entry(entry) => opening.existing(entry),
        };
        match opened {
            // Another process made or removed the name meanwhile, so the verdict may be another.
            Err(Stop::Fail(Errno::EXIST | Errno::NOENT))
                if flags.contains(OFlags::CREATE) && !exclusive && attempts < 16 => {}
            opened => break opened?,
        }
    };
    drop((names, alone));
    call.reply(Ok(Reply::File { fd, cloexec }));
    Ok(Reply::Sent)
}

pub fn truncate(call: &Call, address: u64, length: u64) -> Outcome {
    let path = call.path(address)?;
    let _names = call.broker.names.read();
    let held = call.resolve(libc::AT_FDCWD, &path, 0)?.pin()?;
    match kind(&held.stat) {
        FileType::Directory => return Err(Errno::ISDIR.into()),
        FileType::RegularFile if length as i64 >= 0 => {}
        _ => return Err(Errno::INVAL.into()),
    }
    let flags = OFlags::WRONLY;
    let file = Opening { call, flags, mode: 0, cloexec: true }.held(held)?;
    rustix::fs::ftruncate(file, length)?;
    Ok(Reply::Value(0))
}

/// A lock that does not wait must not fail for a file that only the broker has yet to close.
pub fn try_lock(call: &Call) -> Outcome {
    drop(call.broker.fd_handoff.write());
    Ok(Reply::Continue)
}

struct Opening<'a> {
    call: &'a Call<'a>,
    flags: OFlags,
    mode: u64,
    cloexec: bool,
}

impl Opening<'_> {
    fn writes(&self) -> bool {
        self.flags.intersects(OFlags::RWMODE | OFlags::TRUNC)
    }

    fn reads(&self) -> bool {
        let emptied = self.flags.contains(OFlags::RDWR | OFlags::TRUNC);
        self.flags & OFlags::RWMODE != OFlags::WRONLY && !emptied
    }

    /// Most opens read a regular file by a path without links, or look for one in vain. That needs
    /// no pinned folder: the kernel confirms that the path is canonical as it opens it.
    fn plain_read(&self, dirfd: i32, path: &[u8]) -> Outcome<Option<OwnedFd>> {
        let is_plain = (OFlags::NOCTTY | OFlags::NOFOLLOW | OFlags::NONBLOCK).contains(self.flags);
        let path = is_plain.then(|| self.call.as_it_stands(dirfd, path)).flatten();
        let Some(path) = path.filter(|path| private_process(path).is_none()) else {
            return Ok(None);
        };
        match without_waiting(self.flags, |flags| open_regular(&path, flags | OFlags::CLOEXEC)) {
            Ok(fd) => {
                let file = File::from(fd);
                let details = Details::File(FileUse {
                    opened: Some(&file),
                    is_inheritable: !self.cloexec,
                    ..FileUse::default()
                });
                let permit = self.call.permit(&Action::FileRead { path: path.clone() }, details)?;
                Ok(Some(match permit.substitute {
                    Some(content) => serve(&content, &path)?,
                    None => file.into(),
                }))
            }
            Err(Errno::NOENT) => Err(Errno::NOENT.into()),
            Err(_) => Ok(None),
        }
    }

    fn create(&self, entry: &Entry) -> Outcome<OwnedFd> {
        if !self.flags.contains(OFlags::CREATE) {
            return Err(Errno::NOENT.into());
        }
        if entry.ending != Ending::Name {
            return Err(Errno::ISDIR.into());
        }
        entry.require_writable_folder()?;
        let mode = self.call.creation_mode(entry.parent(), self.mode)?;
        if let Some(stand_in) = staged::open(self.call, entry, self.flags, mode)? {
            return Ok(stand_in);
        }
        let action = Action::FileWrite { path: entry.path.clone() };
        let create = || {
            let file = entry.open(self.flags | OFlags::EXCL, mode)?;
            if self.call.broker.hooks.files.is_lock(&entry.path) {
                self.call.broker.locks.note(&entry.path, &file);
            }
            Ok(file)
        };
        self.call.alter(&action, FileUse::default(), Change::Create(&entry.path), create)
    }

    fn existing(&self, entry: Entry) -> Outcome<OwnedFd> {
        let call = self.call;
        let flags = self.flags.difference(OFlags::CREATE | OFlags::EXCL);
        match entry.kind() {
            Some(FileType::Symlink) => Err(Errno::LOOP.into()),
            Some(FileType::Socket) => Err(Errno::NXIO.into()),
            Some(FileType::Directory) if flags.contains(OFlags::TMPFILE) => {
                let action = Action::FileWrite { path: entry.path.join("(unnamed)") };
                call.permit(&action, Details::None)?;
                Ok(entry.open(self.flags, call.creation_mode(&entry.path, self.mode)?)?)
            }
            Some(FileType::Directory) if self.writes() || self.flags.contains(OFlags::CREATE) => {
                Err(Errno::ISDIR.into())
            }
            Some(FileType::Directory) => {
                call.permit(&Action::DirList { path: entry.path.clone() }, Details::None)?;
                Ok(entry.open(flags | OFlags::DIRECTORY, Mode::empty())?)
            }
            _ if flags.contains(OFlags::DIRECTORY) => Err(Errno::NOTDIR.into()),
            Some(FileType::RegularFile) if private_process(&entry.path).is_none() => {
                if self.writes() {
                    rustix::fs::accessat(
                        &entry.folder,
                        entry.name(),
                        Access::WRITE_OK,
                        AtFlags::empty(),
                    )?;
                    let mode = Mode::from_raw_mode(entry.stat.map_or(0, |stat| stat.st_mode));
                    if let Some(stand_in) = staged::open(call, &entry, flags, mode)? {
                        return Ok(stand_in);
                    }
                    if entry.stat.as_ref().is_some_and(hard_links::has_several_names) {
                        return self.special(Found::Entry(entry).pin()?);
                    }
                }
                // A FIFO may have taken the file's place, and a lease may be held on it.
                match self.judged(&entry.path, false, || {
                    without_waiting(flags, |f| entry.open(f, Mode::empty()))
                }) {
                    Err(Stop::Fail(Errno::AGAIN)) if !flags.contains(OFlags::NONBLOCK) => {
                        Err(self.later(Found::Entry(entry).pin()?.fd))
                    }
                    opened => opened,
                }
            }
            _ => self.special(Found::Entry(entry).pin()?),
        }
    }

    /// Reopens what the caller already holds. Asking for no more than it has needs no verdict.
    fn held(&self, held: Held) -> Outcome<OwnedFd> {
        let has = rustix::fs::fcntl_getfl(&held.fd)?;
        let mode = has & OFlags::RWMODE;
        let is_open = !has.contains(OFlags::PATH);
        let can_read = is_open && (mode == OFlags::RDONLY || mode == OFlags::RDWR);
        let can_write = is_open && (mode == OFlags::WRONLY || mode == OFlags::RDWR);
        let covered = match held.path {
            Some(_) => (can_read || !self.reads()) && (can_write || !self.writes()),
            // A file that has lost its name may be one that undo or the judge still relies on.
            None if kind(&held.stat) == FileType::RegularFile => {
                is_open && (can_write || !self.writes())
            }
            None => true,
        };
        match (covered, &held.path) {
            (true, _) => self.pinned(held.fd, kind(&held.stat)),
            (false, Some(_)) => self.special(held),
            (false, None) => {
                let reason = "A file that has lost its name cannot be opened anew for more.";
                let refusal = Refusal::new(Rule::UnnamedFile, reason);
                let action = Action::FileWrite { path: "(unnamed)".into() };
                self.call.refuse_with(&action, Details::Refused(&refusal), Errno::ACCESS)
            }
        }
    }

    /// Devices, FIFOs and `/proc` files, for which the name alone does not say whose they are.
    fn special(&self, held: Held) -> Outcome<OwnedFd> {
        let path = held.path.as_deref().ok_or(Errno::NOENT)?;
        let kind = kind(&held.stat);
        if kind == FileType::CharacterDevice
            && let Some(fd) = terminals::open(self.call, &held, self.flags)?
        {
            return Ok(fd);
        }
        // Checked after pinning, so the id cannot have passed to another process unnoticed.
        let process = private_process(path);
        if let Some(pid) = process {
            self.call.require_inside(pid, path)?;
        }
        if kind == FileType::RegularFile {
            return self.judged(path, process.is_some(), || {
                let copy =
                    self.writes().then(|| hard_links::own_copy(self.call, &held)).transpose()?;
                let file = copy.as_ref().and_then(Option::as_ref).unwrap_or(&held);
                without_waiting(self.flags, |flags| reopen(&file.fd, flags))
            });
        }
        let file = Details::File(FileUse { needs_original: true, ..FileUse::default() });
        let write = self.writes().then(|| Action::FileWrite { path: path.to_owned() });
        let read = self.reads().then(|| Action::FileRead { path: path.to_owned() });
        let attempts: Vec<_> =
            write.iter().chain(&read).map(|action| self.call.attempt(action, file)).collect();
        self.call.permit_all(&attempts)?;
        self.pinned(held.fd, kind)
    }

    /// Opens a regular file by `open`, if it may be.
    fn judged(
        &self,
        path: &Path,
        is_inside: bool,
        open: impl FnOnce() -> Result<OwnedFd>,
    ) -> Outcome<OwnedFd> {
        let file = FileUse {
            is_inside,
            needs_original: self.writes(),
            is_inheritable: !self.cloexec,
            ..FileUse::default()
        };
        let read = Action::FileRead { path: path.to_owned() };
        if !self.writes() {
            return Ok(match self.call.permit(&read, Details::File(file))?.substitute {
                Some(content) => serve(&content, path)?,
                None => open()?,
            });
        }
        let write = Action::FileWrite { path: path.to_owned() };
        let both = [&read, &write].map(|action| self.call.attempt(action, Details::File(file)));
        let attempts = if self.reads() { &both[..] } else { &both[1..] };
        self.call.alter_all(attempts, Change::Write(path), |_| open())
    }

    fn pinned(&self, fd: OwnedFd, kind: FileType) -> Outcome<OwnedFd> {
        let waits =
            !self.flags.contains(OFlags::NONBLOCK) && self.flags & OFlags::RWMODE != OFlags::RDWR;
        if kind == FileType::Fifo && waits {
            return Err(self.later(fd));
        }
        Ok(without_waiting(self.flags, |flags| reopen(&fd, flags))?)
    }

    fn later(&self, pinned: OwnedFd) -> Stop {
        let Self { flags, cloexec, .. } = *self;
        Stop::Block(Box::new(move |_| Ok(Reply::File { fd: reopen(&pinned, flags)?, cloexec })))
    }
}

/// Opens a path that holds no link, unless it is a device or FIFO, which would notice.
pub fn open_regular(path: &Path, flags: OFlags) -> Result<OwnedFd> {
    static IS_OLD_KERNEL: AtomicBool = AtomicBool::new(false);
    if !IS_OLD_KERNEL.load(Relaxed) {
        match path.into_with_c_str(|path| paddock_sys::file::open_regular(path, flags)) {
            Err(Errno::INVAL) => IS_OLD_KERNEL.store(true, Relaxed),
            opened => return opened,
        }
    }
    let open =
        |flags| rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
    match rustix::fs::lstat(path) {
        Ok(stat) if kind(&stat) == FileType::RegularFile => open(flags),
        // Behind a link, the name may be missing only for the broker.
        Err(Errno::NOENT) => open(OFlags::PATH | OFlags::CLOEXEC).and(Err(Errno::AGAIN)),
        _ => Err(Errno::AGAIN),
    }
}

/// Opens without blocking, and then leaves the descriptor as the caller asked for it.
pub fn without_waiting(
    flags: OFlags,
    open: impl FnOnce(OFlags) -> Result<OwnedFd>,
) -> Result<OwnedFd> {
    let fd = open(flags | OFlags::NONBLOCK)?;
    rustix::fs::fcntl_setfl(&fd, flags).map(|()| fd)
}

/// A read-only file that holds `content`, in place of the one at `path`.
fn serve(content: &[u8], path: &Path) -> Result<OwnedFd> {
    let mut file = File::from(rustix::fs::memfd_create(
        "paddock",
        MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING,
    )?);
    file.write_all(content).map_err(|error| paddock_sys::errno(&error))?;
    // Git gives the config that it writes the mode of the one that it has read.
    let mode = rustix::fs::stat(path).map_or(0o600, |stat| stat.st_mode & 0o777);
    rustix::fs::fchmod(&file, Mode::from_raw_mode(mode) | Mode::RUSR)?;
    rustix::fs::fcntl_add_seals(&file, SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK)?;
    reopen(&file, OFlags::RDONLY)
}
