//! From the caller's path to the real object: a canonical path, and a descriptor that pins it.
//!
//! Links are followed here and never by the kernel, because `/proc/self` and its like must mean the
//! caller. The result is then opened with `RESOLVE_NO_SYMLINKS`, so path and object agree.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use paddock_policy::{Action, pattern, private_process};
use paddock_sys::{Errno, Result};
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, ResolveFlags, Stat};

use super::{is_same, kind, link_to, mount_of};
use crate::broker::call::PATH_MAX;
use crate::broker::callers;
use crate::broker::{Call, Outcome};
use crate::{NOBODY, procfs};

const MAX_LINKS: usize = 40;
/// Bounds the work for a folder that lies deeper than `PATH_MAX`.
const MAX_PATH: usize = 1 << 20;
const FOLDER: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

static SUPERVISOR: std::sync::LazyLock<i32> =
    std::sync::LazyLock::new(|| std::process::id() as i32);

/// What a path leads to.
pub enum Found {
    Entry(Entry),
    /// An open descriptor, named as `/dev/fd/N` or by an empty path.
    Held(Held),
}

/// A name in a pinned folder. It need not exist.
pub struct Entry {
    pub folder: OwnedFd,
    pub path: PathBuf,
    pub stat: Option<Stat>,
    pub ending: Ending,
}

/// How the caller's path ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Name,
    Slash,
    /// In `.` or `..`, or it was the root.
    Dots,
}

pub struct Held {
    pub fd: OwnedFd,
    pub stat: Stat,
    /// Absent for pipes, sockets, and files whose name was removed.
    pub path: Option<PathBuf>,
}

impl Entry {
    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or(OsStr::new("."))
    }

    pub fn parent(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn kind(&self) -> Option<FileType> {
        self.stat.as_ref().map(kind)
    }

    pub fn open(&self, flags: OFlags, mode: Mode) -> Result<OwnedFd> {
        let flags = flags | OFlags::CLOEXEC;
        rustix::fs::openat2(&self.folder, self.name(), flags, mode, ResolveFlags::NO_SYMLINKS)
    }

    /// Looks up a canonical path.
    pub fn at(path: PathBuf) -> Result<Self> {
        let folder = open_folder(path.parent().unwrap_or(&path).as_os_str().as_bytes())?;
        let mut entry = Self { folder, path, stat: None, ending: Ending::Name };
        entry.stat =
            match rustix::fs::statat(&entry.folder, entry.name(), AtFlags::SYMLINK_NOFOLLOW) {
                Err(Errno::NOENT) => None,
                stat => Some(stat?),
            };
        Ok(entry)
    }
}

impl Found {
    /// Pins the object itself, which must exist.
    pub fn pin(self) -> Result<Held> {
        match self {
            Self::Held(held) => Ok(held),
            Self::Entry(entry) => {
                let fd = entry.open(OFlags::PATH | OFlags::NOFOLLOW, Mode::empty())?;
                Ok(Held { stat: rustix::fs::fstat(&fd)?, fd, path: Some(entry.path) })
            }
        }
    }
}

impl Held {
    /// Whether it has lost its name but has others, of which nothing is known. One may be undo's.
    pub fn lives_elsewhere(&self) -> bool {
        self.path.is_none() && kind(&self.stat) == FileType::RegularFile && self.stat.st_nlink > 0
    }

    pub fn new(fd: OwnedFd) -> Result<Self> {
        let stat = rustix::fs::fstat(&fd)?;
        let name = name_behind(*SUPERVISOR, &format!("fd/{}", fd.as_raw_fd()))?;
        let is_live = || rustix::fs::lstat(&name[..]).is_ok_and(|named| is_same(&named, &stat));
        let is_named = name.starts_with(b"/") && (!name.ends_with(b" (deleted)") || is_live());
        Ok(Self { fd, stat, path: is_named.then(|| into_path(name)) })
    }
}

impl Call<'_> {
    /// Names a copy of one of the caller's descriptors. One from before its folder became private
    /// leads to the real file, while its name now means the private one.
    pub fn hold(&self, fd: OwnedFd) -> Result<Held> {
        let held = Held::new(fd)?;
        if let Some(path) = &held.path
            && self.broker.hooks.files.became_private(path)
            && mount_of(&held.fd)? != mount_of(&Found::Entry(Entry::at(path.clone())?).pin()?.fd)?
        {
            return Err(Errno::STALE);
        }
        Ok(held)
    }

    /// Resolves a path that is about to be made, moved or removed. A final link is not followed.
    pub fn entry(&self, dirfd: i32, address: u64) -> Outcome<Entry> {
        self.entry_for(dirfd, &self.path(address)?)
    }

    pub fn entry_for(&self, dirfd: i32, path: &[u8]) -> Outcome<Entry> {
        match self.walk(dirfd, path, false)? {
            Found::Entry(entry) => Ok(entry),
            Found::Held(_) => Err(Errno::PERM.into()),
        }
    }

    /// Resolves a path as the `*at` calls do, honouring `AT_SYMLINK_NOFOLLOW` and `AT_EMPTY_PATH`.
    pub fn resolve(&self, dirfd: i32, path: &[u8], flags: i32) -> Outcome<Found> {
        if path.is_empty() && flags & libc::AT_EMPTY_PATH != 0 {
            return match dirfd {
                libc::AT_FDCWD => self.walk(dirfd, b".", true),
                _ => Ok(Found::Held(self.hold(self.descriptor(dirfd)?)?)),
            };
        }
        let wants_folder = ending(path) != Ending::Name;
        let found =
            self.walk(dirfd, path, wants_folder || flags & libc::AT_SYMLINK_NOFOLLOW == 0)?;
        let found_kind = match &found {
            Found::Entry(entry) => entry.kind(),
            Found::Held(held) => Some(kind(&held.stat)),
        };
        if wants_folder && found_kind.is_some_and(|kind| kind != FileType::Directory) {
            return Err(Errno::NOTDIR.into());
        }
        Ok(found)
    }

    /// The folder that a relative path starts from.
    pub fn base(&self, dirfd: i32) -> Result<Vec<u8>> {
        let link = if dirfd == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{dirfd}") };
        match name_behind(self.tid(), &link) {
            Err(Errno::NOENT) => Err(Errno::BADF),
            Ok(name) if !name.starts_with(b"/") => Err(Errno::NOTDIR),
            name => name,
        }
    }

    /// The absolute form of a path that ends in a name. It is canonical unless it holds links.
    pub fn as_it_stands(&self, dirfd: i32, path: &[u8]) -> Option<PathBuf> {
        (ending(path) == Ending::Name).then_some(())?;
        join(self.start_of(dirfd, path).ok()?, parts(path)).ok()
    }

    fn start_of(&self, dirfd: i32, path: &[u8]) -> Result<Vec<u8>> {
        match path.first() {
            None => Err(Errno::NOENT),
            Some(b'/') => Ok(Vec::with_capacity(path.len())),
            Some(_) => self.base(dirfd),
        }
    }

    fn walk(&self, dirfd: i32, path: &[u8], follow: bool) -> Outcome<Found> {
        let base = self.start_of(dirfd, path)?;
        let found = |entry: Entry| Ok(Found::Entry(Entry { ending: ending(path), ..entry }));
        // Most paths hold no link, or one near their start.
        let directly = |joined: Result<PathBuf>| match joined.and_then(Entry::at) {
            Err(Errno::LOOP) => None,
            Ok(entry) if follow && entry.kind() == Some(FileType::Symlink) => None,
            entry => Some(entry),
        };
        if let Some(entry) = directly(join(base.clone(), parts(path))) {
            return found(entry?);
        }

        let mut done = base;
        let mut links = 0;
        let mut rest: Vec<Vec<u8>> = parts(path).rev().map(Vec::from).collect();
        while let Some(part) = rest.pop() {
            if matches!(&part[..], b"." | b"..") {
                rustix::fs::accessat(
                    open_folder(&done)?,
                    ".",
                    rustix::fs::Access::EXISTS,
                    AtFlags::empty(),
                )?;
                let parent = done.iter().rposition(|&byte| byte == b'/').unwrap_or(0);
                done.truncate(if part == b".." { parent } else { done.len() });
                continue;
            }
            let folder = done.len();
            push(&mut done, &part);
            if rest.is_empty() && !follow {
                break;
            }
            let target = match self.link_target(&done) {
                Err(super::super::Stop::Fail(Errno::NOENT)) if rest.is_empty() => break,
                Ok(Link::None) => continue,
                Ok(Link::Held(held)) if rest.is_empty() => return Ok(Found::Held(held)),
                Ok(Link::Held(held)) => held.path.ok_or(Errno::NOTDIR)?.into_os_string().into_vec(),
                Ok(Link::Text(target)) => target,
                Err(stop) => return Err(stop),
            };
            links += 1;
            if links > MAX_LINKS {
                return Err(Errno::LOOP.into());
            }
            done.truncate(if target.starts_with(b"/") { 0 } else { folder });
            rest.extend(parts(&target).rev().map(Vec::from));
            if let Some(entry) = directly(join(done.clone(), rest.iter().rev().map(Vec::as_slice)))
            {
                return found(entry?);
            }
        }
        found(Entry::at(into_path(done))?)
    }

    fn link_target(&self, link: &[u8]) -> Outcome<Link> {
        let tid = self.tid();
        match link {
            b"/proc/self" => return Ok(Link::Text(procfs::process_of(tid)?.to_string().into())),
            b"/proc/thread-self" => {
                return Ok(Link::Text(format!("{}/task/{tid}", procfs::process_of(tid)?).into()));
            }
            _ => {}
        }
        let path = Path::new(OsStr::from_bytes(link));
        let folder = path.parent().unwrap_or(path);
        let name = path.file_name().unwrap_or_default();
        if let Some(pid) = private_process(path) {
            self.require_inside(pid, path)?;
            let number =
                name.to_str().and_then(|n| n.parse().ok()).filter(|_| folder.ends_with("fd"));
            let held = match number {
                Some(fd) => Some(callers::descriptor(pid, fd)),
                // A program that has been updated still runs itself by this name.
                None if name == "exe" => {
                    Some(rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()))
                }
                None => None,
            };
            if let Some(copy) = held {
                let copy = copy.map_err(|_| Errno::NOENT)?;
                self.require_inside(pid, path)?;
                return Ok(Link::Held(self.hold(copy)?));
            }
        }
        let target = match link.len() {
            ..PATH_MAX => rustix::fs::readlink(link, Vec::new()),
            _ => rustix::fs::readlinkat(
                open_folder(folder.as_os_str().as_bytes())?,
                name,
                Vec::new(),
            ),
        };
        match target {
            Err(Errno::INVAL) => Ok(Link::None),
            Ok(_) if is_planted(path, folder) => Err(Errno::ACCESS.into()),
            target => Ok(Link::Text(target?.into_bytes())),
        }
    }

    /// Fails unless `path` lies in the `/proc` folder of one of the session's processes.
    pub fn require_inside(&self, pid: i32, path: &Path) -> Outcome<()> {
        match self.broker.contains(pid) {
            Ok(true) => Ok(()),
            Ok(false) => self.refuse(&Action::FileRead { path: path.to_owned() }, Errno::ACCESS),
            Err(_) => Err(Errno::NOENT.into()),
        }
    }
}

enum Link {
    None,
    Text(Vec<u8>),
    Held(Held),
}

/// Whether another user left this link in a shared folder. The kernel would not follow it either.
fn is_planted(link: &Path, folder: &Path) -> bool {
    let is_system = ["/usr/", "/etc/"]
        .iter()
        .any(|root| link.as_os_str().as_bytes().starts_with(root.as_bytes()));
    let shared = (!is_system)
        .then(|| rustix::fs::stat(folder).ok())
        .flatten()
        .filter(|folder| folder.st_mode & 0o1002 == 0o1002);
    shared.is_some_and(|folder| {
        let owner = rustix::fs::lstat(link).map(|link| link.st_uid);
        let is_folders = owner == Ok(folder.st_uid) && owner != Ok(NOBODY);
        !is_folders && owner != Ok(rustix::process::geteuid().as_raw())
    })
}

/// Opens a canonical path of any length, failing with `ELOOP` if it holds a link.
fn open_folder(mut path: &[u8]) -> Result<OwnedFd> {
    let mut folder: Option<OwnedFd> = None;
    loop {
        let end = match path.get(..PATH_MAX) {
            Some(most) => most
                .iter()
                .rposition(|&byte| byte == b'/')
                .filter(|&end| end > 0)
                .ok_or(Errno::NAMETOOLONG)?,
            None => path.len(),
        };
        let from = folder.as_ref().map_or(CWD, AsFd::as_fd);
        let piece = if end == 0 { b"/" } else { &path[..end] };
        let opened =
            rustix::fs::openat2(from, piece, FOLDER, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
        match path.get(end + 1..) {
            Some(rest) if !rest.is_empty() => (folder, path) = (Some(opened), rest),
            _ => return Ok(opened),
        }
    }
}

/// Where a link in `/proc` leads. The kernel tells only up to `PATH_MAX`; past that, climb.
fn name_behind(tid: i32, link: &str) -> Result<Vec<u8>> {
    match callers::link(tid, link) {
        Err(Errno::NAMETOOLONG) => {}
        name => return name,
    }
    let read = |link: &str| rustix::fs::readlink(link, Vec::new()).map(|name| name.into_bytes());
    let mut folder = rustix::fs::open(format!("/proc/{tid}/{link}"), FOLDER, Mode::empty())?;
    let mut tail = Vec::new();
    while tail.len() < MAX_PATH {
        let about = rustix::fs::fstat(&folder)?;
        let parent =
            rustix::fs::openat(&folder, "..", FOLDER.difference(OFlags::PATH), Mode::empty())?;
        let entry = Dir::read_from(&parent)?.flatten().find(|entry| entry.ino() == about.st_ino);
        tail = [b"/", entry.ok_or(Errno::NOENT)?.file_name().to_bytes(), &tail].concat();
        match read(&link_to(&parent)) {
            Err(Errno::NAMETOOLONG) => folder = parent,
            head => return Ok([head?, tail].concat()),
        }
    }
    Err(Errno::NAMETOOLONG)
}

/// `parts` beneath `base`, without `.` and `..`. Fails with `ELOOP` if only a walk can tell.
fn join<'a>(mut base: Vec<u8>, parts: impl Iterator<Item = &'a [u8]>) -> Result<PathBuf> {
    let mut last = &b"."[..];
    let mut climbed = None;
    for part in parts {
        push(&mut base, part);
        match part {
            b"." => base.truncate(base.len() - 2),
            b".." => climbed = Some(base.len()),
            _ => {}
        }
        last = part;
    }
    match climbed {
        _ if matches!(last, b"." | b"..") => Err(Errno::LOOP),
        None => Ok(into_path(base)),
        // Without a link on the way, `..` means what it seems to.
        Some(end) => open_folder(&base[..end])
            .map(|_| pattern::normalize(Path::new("/"), Path::new(OsStr::from_bytes(&base)))),
    }
}

fn parts(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|part| !part.is_empty())
}

fn ending(path: &[u8]) -> Ending {
    match parts(path).next_back() {
        None | Some(b"." | b"..") => Ending::Dots,
        _ if path.ends_with(b"/") => Ending::Slash,
        _ => Ending::Name,
    }
}

fn push(path: &mut Vec<u8>, part: &[u8]) {
    if !path.ends_with(b"/") {
        path.push(b'/');
    }
    path.extend_from_slice(part);
}

fn into_path(bytes: Vec<u8>) -> PathBuf {
    if bytes.is_empty() { "/".into() } else { OsString::from_vec(bytes).into() }
}
