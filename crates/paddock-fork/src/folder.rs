//! A folder whose content is not trusted. Paths are relative to it, and pass through no link.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

/// Longer files are compared and copied, but neither merged nor shown.
const MAX_TEXT: u64 = 16 << 20;

/// An open folder.
pub struct Folder {
    /// Where it was opened.
    pub path: PathBuf,
    fd: OwnedFd,
}

/// What has a name in a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its type and permissions, as `stat` gives them.
    pub mode: u32,
    pub(crate) size: u64,
    pub(crate) modified: (i64, u64),
    /// Unlike `modified`, no program can set this.
    pub(crate) changed: (i64, u64),
}

impl Entry {
    pub(crate) fn of(stat: &fs::Stat) -> Self {
        Self {
            mode: stat.st_mode,
            size: stat.st_size as u64,
            modified: (stat.st_mtime, stat.st_mtime_nsec),
            changed: (stat.st_ctime, stat.st_ctime_nsec),
        }
    }

    pub(crate) fn kind(self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }

    /// Whether it is a symbolic link.
    pub fn is_link(self) -> bool {
        self.kind().is_symlink()
    }

    /// Whether it is what a merge deals with: a file or a link.
    pub(crate) fn is_leaf(self) -> bool {
        self.kind().is_file() || self.is_link()
    }

    /// Its permissions, without the set-id bits.
    pub fn permissions(self) -> u32 {
        self.mode & 0o777
    }
}

impl Folder {
    pub(crate) fn at(path: &Path) -> Result<Self> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let fd = fs::open(path, flags, Mode::empty())
            .with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self { path: path.into(), fd })
    }

    pub(crate) fn open(&self, path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        let within = ResolveFlags::NO_SYMLINKS | ResolveFlags::BENEATH;
        fs::openat2(&self.fd, path, flags | OFlags::CLOEXEC, Mode::empty(), within)
    }

    /// The folder that holds `path`, and its name there.
    pub(crate) fn parent<'a>(&self, path: &'a Path) -> rustix::io::Result<(OwnedFd, &'a OsStr)> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        Ok((self.open(folder, OFlags::PATH | OFlags::DIRECTORY)?, name))
    }

    /// What lies behind a link or a file counts as absent.
    pub(crate) fn entry(&self, path: &Path) -> Result<Option<Entry>> {
        let stat = self.open(path, OFlags::PATH | OFlags::NOFOLLOW).and_then(fs::fstat);
        match stat {
            Ok(stat) => Ok(Some(Entry::of(&stat))),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            Err(errno) => Err(errno).with_context(|| self.cannot("read", path)),
        }
    }

    /// The same, if that is a file or a link.
    pub(crate) fn leaf(&self, path: &Path) -> Result<Option<Entry>> {
        Ok(self.entry(path)?.filter(|entry| entry.is_leaf()))
    }

    pub(crate) fn list(&self, folder: &Path) -> rustix::io::Result<Vec<(OsString, FileType)>> {
        list(&self.open(folder, OFlags::RDONLY | OFlags::DIRECTORY)?)
    }

    /// A file's content, or a link's target.
    pub(crate) fn reader(&self, path: &Path) -> Result<Box<dyn Read>> {
        let open = || -> io::Result<Box<dyn Read>> {
            let (folder, name) = self.parent(path)?;
            match fs::readlinkat(&folder, name, []) {
                Ok(target) => Ok(Box::new(io::Cursor::new(target.into_bytes()))),
                Err(_) => Ok(Box::new(open_file(&folder, name)?.0)),
            }
        };
        open().with_context(|| self.cannot("read", path))
    }

    /// The same as bytes, unless it is too long for text.
    pub fn content(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let mut content = Vec::new();
        let read = self.reader(path)?.take(MAX_TEXT + 1).read_to_end(&mut content);
        let length = read.with_context(|| self.cannot("read", path))?;
        Ok((length as u64 <= MAX_TEXT).then_some(content))
    }

    /// Whether the file or link at `path` has the same content here and in `other`, or is in neither.
    pub(crate) fn has_same_content(&self, other: &Self, path: &Path) -> Result<bool> {
        const PIECE: u64 = 256 << 10;
        let shape = |entry: Entry| (entry.kind(), entry.size);
        let entry = self.leaf(path)?.map(shape);
        if entry != other.leaf(path)?.map(shape) {
            return Ok(false);
        }
        if entry.is_none() {
            return Ok(true);
        }
        let mut readers = [self.reader(path)?, other.reader(path)?];
        loop {
            let mut pieces = [Vec::new(), Vec::new()];
            for (reader, piece) in readers.iter_mut().zip(&mut pieces) {
                reader
                    .take(PIECE)
                    .read_to_end(piece)
                    .with_context(|| self.cannot("compare", path))?;
            }
            if pieces[0] != pieces[1] || pieces[0].is_empty() {
                return Ok(pieces[0] == pieces[1]);
            }
        }
    }

    /// Whether it also has the same mode.
    pub(crate) fn has_same(&self, other: &Self, path: &Path) -> Result<bool> {
        let [ours, theirs] = [self.leaf(path)?, other.leaf(path)?];
        Ok(ours.map(Entry::permissions) == theirs.map(Entry::permissions)
            && self.has_same_content(other, path)?)
    }

    pub(crate) fn cannot(&self, verb: &str, path: &Path) -> String {
        format!("cannot {verb} {}", self.path.join(path).display())
    }
}

/// Opens a regular file. A FIFO that has taken its name cannot make this wait.
pub(crate) fn open_file(folder: &OwnedFd, name: &OsStr) -> rustix::io::Result<(File, fs::Stat)> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = fs::openat(folder, name, flags, Mode::empty())?;
    let stat = fs::fstat(&file)?;
    if !FileType::from_raw_mode(stat.st_mode).is_file() {
        return Err(Errno::NOENT);
    }
    Ok((file.into(), stat))
}

pub(crate) fn list(folder: &OwnedFd) -> rustix::io::Result<Vec<(OsString, FileType)>> {
    let mut entries = Vec::new();
    for entry in Dir::read_from(folder)? {
        let entry = entry?;
        let name = OsString::from_vec(entry.file_name().to_bytes().into());
        if matches!(name.as_bytes(), b"." | b"..") {
            continue;
        }
        let kind = match entry.file_type() {
            FileType::Unknown => fs::statat(folder, &name, AtFlags::SYMLINK_NOFOLLOW)
                .map_or(FileType::Unknown, |stat| FileType::from_raw_mode(stat.st_mode)),
            kind => kind,
        };
        entries.push((name, kind));
    }
    Ok(entries)
}
