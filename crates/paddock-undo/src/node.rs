//! Everything about a file, folder or link except a file's content.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::time::{Duration, SystemTime};

use paddock_base::Trace;
use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, StatxFlags, StatxTimestamp, Uid};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::place::{self, Unlocked};

/// Nanoseconds since 1970.
pub(crate) type Time = i128;
pub(crate) const SECOND: Time = 1_000_000_000;

pub(crate) fn time_of(time: SystemTime) -> Time {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as Time
}

pub(crate) fn now() -> Time {
    time_of(SystemTime::now())
}

pub(crate) fn system_time(time: Time) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(time.try_into().unwrap_or_default())
}

/// Follows a file through renames and hard links. Inode numbers are reused, hence the birth time,
/// which is 0 where the file system has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FileId {
    pub device: u64,
    pub inode: u64,
    pub born: Time,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    File,
    Folder,
    Symlink(Vec<u8>),
    Fifo,
    /// A socket or a device: it can be moved or removed, but not made again.
    Special,
}

type Xattrs = Vec<(Vec<u8>, Vec<u8>)>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Node {
    pub id: FileId,
    pub kind: Kind,
    pub mode: u32,
    pub owner: (u32, u32),
    pub links: u32,
    pub size: u64,
    pub modified: Time,
    pub changed: Time,
    pub xattrs: Xattrs,
    /// For git's index, a digest of what is staged.
    pub staged: Option<u64>,
}

impl Node {
    /// What is at `path`, and a read-only descriptor if it is a file or folder that we can read.
    pub fn open(path: &Path) -> io::Result<Option<(Self, Option<File>)>> {
        place::if_present(place::at(path, Self::open_in))
    }

    pub fn open_in(folder: BorrowedFd, name: &OsStr) -> io::Result<(Self, Option<File>)> {
        let mut node = Self::stat_in(folder, name)?;
        if !matches!(node.kind, Kind::File | Kind::Folder) {
            return Ok((node, None));
        }
        match place::open_in(folder, name, OFlags::RDONLY) {
            Ok((file, _unlocked)) => {
                node.xattrs = read_xattrs(&file)?;
                Ok((node, Some(file)))
            }
            Err(error) if place::is(&error, Errno::ACCESS) => Ok((node, None)),
            Err(error) => Err(error),
        }
    }

    /// What is at `path`, without its extended attributes.
    pub fn stat(path: &Path) -> io::Result<Option<Self>> {
        place::if_present(place::at(path, Self::stat_in))
    }

    fn stat_in(folder: BorrowedFd, name: &OsStr) -> io::Result<Self> {
        let wanted = StatxFlags::BASIC_STATS | StatxFlags::BTIME;
        let stat = fs::statx(folder, name, AtFlags::SYMLINK_NOFOLLOW, wanted)?;
        let time = |at: StatxTimestamp| Time::from(at.tv_sec) * SECOND + Time::from(at.tv_nsec);
        let kind = match FileType::from_raw_mode(stat.stx_mode.into()) {
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Folder,
            FileType::Symlink => Kind::Symlink(fs::readlinkat(folder, name, [])?.into_bytes()),
            FileType::Fifo => Kind::Fifo,
            _ => Kind::Special,
        };
        let device = fs::makedev(stat.stx_dev_major, stat.stx_dev_minor);
        Ok(Self {
            id: FileId { device, inode: stat.stx_ino, born: time(stat.stx_btime) },
            kind,
            mode: u32::from(stat.stx_mode) & 0o7777,
            owner: (stat.stx_uid, stat.stx_gid),
            links: stat.stx_nlink,
            size: stat.stx_size,
            modified: time(stat.stx_mtime),
            changed: time(stat.stx_ctime),
            xattrs: Vec::new(),
            staged: None,
        })
    }

    pub fn is_folder(&self) -> bool {
        self.kind == Kind::Folder
    }

    pub fn is_file(&self) -> bool {
        self.kind == Kind::File
    }

    /// Whether this is a file with several names.
    pub fn is_shared(&self) -> bool {
        !self.is_folder() && self.links > 1
    }

    /// The best evidence of when somebody last changed this.
    pub fn last_edit(&self) -> Time {
        match self.kind {
            // A folder's times move with every entry.
            Kind::Folder => self.id.born,
            // Reading such a file takes a `chmod`, so we move its change time ourselves.
            _ if self.mode & 0o400 == 0 => self.modified.min(self.changed),
            _ => self.changed,
        }
    }

    /// Compares what an undo brings back. A folder's size and time only echo its entries.
    pub fn looks_like(&self, other: &Self) -> bool {
        (&self.kind, self.mode, &self.xattrs) == (&other.kind, other.mode, &other.xattrs)
            && (self.is_folder() || (self.size, self.modified) == (other.size, other.modified))
    }

    /// Gives the object at `path` this node's owner, attributes, mode and time.
    pub fn impose(&self, path: &Path) -> io::Result<()> {
        place::at(path, |folder, name| {
            let (now, file) = Self::open_in(folder, name)?;
            let pinned = match file {
                Some(file) => file.into(),
                None => place::pin(folder, name)?,
            };
            if now.owner != self.owner {
                // Only root can give a file away. For anyone else the content matters more.
                let user = Uid::from_raw(self.owner.0);
                let group = Gid::from_raw(self.owner.1);
                fs::chownat(&pinned, "", Some(user), Some(group), AtFlags::EMPTY_PATH)
                    .or_trace("restoring an owner");
            }
            if now.xattrs != self.xattrs {
                let _unlocked = Unlocked::new(pinned.as_fd(), Mode::WUSR);
                for (key, _) in &now.xattrs {
                    fs::fremovexattr(&pinned, key.as_slice())?;
                }
                for (key, value) in &self.xattrs {
                    fs::fsetxattr(&pinned, key.as_slice(), value, fs::XattrFlags::empty())?;
                }
            }
            let mode = Mode::from_raw_mode(self.mode);
            if !matches!(now.kind, Kind::Symlink(_)) && fs::fchmod(&pinned, mode).is_err() {
                fs::chmod(place::pinned_path(pinned.as_fd()), mode)?;
            }
            if !self.is_folder() {
                let times = fs::Timestamps {
                    last_access: fs::Timespec { tv_sec: 0, tv_nsec: fs::UTIME_OMIT },
                    last_modification: fs::Timespec {
                        tv_sec: self.modified.div_euclid(SECOND) as _,
                        tv_nsec: self.modified.rem_euclid(SECOND) as _,
                    },
                };
                fs::utimensat(folder, name, &times, AtFlags::SYMLINK_NOFOLLOW)?;
            }
            Ok(())
        })
    }
}

/// Whether two states of a name look the same, absence included.
pub(crate) fn alike(one: Option<&Node>, other: Option<&Node>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => one.looks_like(other),
        (one, other) => one.is_none() && other.is_none(),
    }
}

/// The attributes that an ordinary user can set again, sorted.
fn read_xattrs(file: &File) -> io::Result<Xattrs> {
    const XATTR_MAX: usize = 65536;
    // Most files have none, and any other answer than 0 takes the large buffers.
    if matches!(fs::flistxattr(file, &mut [0u8; 1][..]), Ok(0) | Err(Errno::NOTSUP)) {
        return Ok(Vec::new());
    }
    let mut keys = vec![0u8; XATTR_MAX];
    let mut value = vec![0u8; XATTR_MAX];
    let length = fs::flistxattr(file, &mut keys[..])?;
    let mut xattrs = Vec::new();
    for key in keys[..length].split(|byte| *byte == 0) {
        if key.starts_with(b"user.") || key.starts_with(b"system.posix_acl_") {
            let length = fs::fgetxattr(file, key, &mut value[..])?;
            xattrs.push((key.to_vec(), value[..length].to_vec()));
        }
    }
    xattrs.sort();
    Ok(xattrs)
}
