//! Copying folders on several threads, by reflink where the file system has them.
//!
//! Modes and times of modification are kept, since build tools go by them.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::{Condvar, Mutex};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, SeekFrom, Stat, Timespec, Timestamps};
use rustix::io::Errno;

use crate::folder::{self, Folder, open_file};

const MAX_THREADS: usize = 8;
const REPORT_INTERVAL: Duration = Duration::from_millis(200);

/// How far a copy has got.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Files and links.
    pub files: u64,
    /// Their length.
    pub bytes: u64,
}

/// What a copy has met.
#[derive(Default)]
pub struct Copied {
    /// What the user may not read.
    pub unreadable: Vec<PathBuf>,
    /// The folders that look like git's, with an index in them.
    pub git_dirs: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Copier {
    lacks_reflinks: AtomicBool,
    files: AtomicU64,
    bytes: AtomicU64,
    pub copied: Mutex<Copied>,
    queue: Mutex<Queue>,
    has_news: Condvar,
}

#[derive(Default)]
struct Queue {
    /// Folders that are made, and still empty.
    waiting: Vec<PathBuf>,
    under_way: usize,
    failure: Option<anyhow::Error>,
}

impl Copier {
    /// Copies what is in `from` into `to`, but for the paths that `skips` picks.
    pub fn copy_all(
        &self,
        [from, to]: [&Folder; 2],
        skips: &(dyn Fn(&Path) -> bool + Sync),
        report: &mut dyn FnMut(Progress),
    ) -> Result<()> {
        self.queue.lock().waiting.push(PathBuf::new());
        // Half of them wait for the disk, if the files are not in memory.
        let threads = std::thread::available_parallelism().map_or(2, |cores| 2 * cores.get());
        let (alive, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            for alive in vec![alive; threads.min(MAX_THREADS)] {
                scope.spawn(move || {
                    self.work([from, to], skips);
                    drop(alive);
                });
            }
            while ended.recv_timeout(REPORT_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                report(Progress {
                    files: self.files.load(Relaxed),
                    bytes: self.bytes.load(Relaxed),
                });
            }
        });
        self.queue.lock().failure.take().map_or(Ok(()), Err)
    }

    /// The same for the files and links at `paths` alone.
    pub fn copy_listed(
        &self,
        folders: [&Folder; 2],
        paths: &BTreeSet<PathBuf>,
        report: &mut dyn FnMut(Progress),
    ) -> Result<()> {
        let wanted: HashSet<_> = paths.iter().flat_map(|path| path.ancestors()).collect();
        self.copy_all(folders, &|path| !wanted.contains(path), report)
    }

    /// Copies single files and links, with the folders above them.
    pub fn copy_each<'a>(
        &self,
        [from, to]: [&Folder; 2],
        paths: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<()> {
        let mut open: Option<(&Path, [OwnedFd; 2])> = None;
        for path in paths {
            let Some((folder, name)) = path.parent().zip(path.file_name()) else { continue };
            let mut copy = || -> io::Result<()> {
                let folders = match open.take().filter(|(known, _)| *known == folder) {
                    Some((_, folders)) => folders,
                    None => {
                        std::fs::create_dir_all(to.path.join(folder))?;
                        [from.parent(path)?.0, to.parent(path)?.0]
                    }
                };
                self.leaf(&open.insert((folder, folders)).1, name)
            };
            copy().with_context(|| from.cannot("copy", path))?;
        }
        Ok(())
    }

    fn work(&self, folders: [&Folder; 2], skips: &dyn Fn(&Path) -> bool) {
        let mut queue = self.queue.lock();
        loop {
            self.has_news
                .wait_while(&mut queue, |queue| queue.waiting.is_empty() && queue.under_way > 0);
            let Some(path) = queue.waiting.pop().filter(|_| queue.failure.is_none()) else {
                queue.waiting.clear();
                self.has_news.notify_all();
                return;
            };
            queue.under_way += 1;
            let filled =
                parking_lot::MutexGuard::unlocked(&mut queue, || self.fill(folders, &path, skips));
            queue.under_way -= 1;
            if let Err(error) = filled {
                queue.failure.get_or_insert(error);
            }
        }
    }

    fn fill(
        &self,
        [from, to]: [&Folder; 2],
        path: &Path,
        skips: &dyn Fn(&Path) -> bool,
    ) -> Result<()> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY;
        let source = from.open(path, flags).and_then(|source| Ok((folder::list(&source)?, source)));
        let Some((entries, source)) = self.unless_closed(from, path, source.map_err(Into::into))?
        else {
            return Ok(());
        };
        let folders = [source, to.open(path, flags).with_context(|| to.cannot("open", path))?];
        let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        if has("HEAD") && has("index") {
            self.copied.lock().git_dirs.push(path.into());
        }
        let (inner, leaves): (Vec<_>, Vec<_>) = entries.iter().partition(|(_, kind)| kind.is_dir());
        // Folders first, so that the other threads have work.
        for (name, kind) in inner.into_iter().chain(leaves) {
            let path = path.join(name);
            let made = match kind {
                _ if skips(&path) => continue,
                FileType::Directory => self.folder(&folders[1], name, &path),
                FileType::RegularFile => self.file(&folders, name),
                FileType::Symlink => self.leaf(&folders, name),
                // These lead to the programs that use the original.
                _ => continue,
            };
            self.unless_closed(from, &path, made)?;
        }
        let finish = |stat: Stat| {
            fs::fchmod(&folders[1], Mode::from_raw_mode(stat.st_mode) | Mode::RUSR | Mode::XUSR)?;
            fs::futimens(&folders[1], &times(&stat))
        };
        fs::fstat(&folders[0]).and_then(finish).with_context(|| from.cannot("copy", path))
    }

    /// What has just gone, or may not be read, is left out.
    fn unless_closed<T>(
        &self,
        from: &Folder,
        path: &Path,
        result: io::Result<T>,
    ) -> Result<Option<T>> {
        match result.as_ref().err().and_then(Errno::from_io_error) {
            Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => {}
            Some(Errno::ACCESS) => self.copied.lock().unreadable.push(path.into()),
            _ => return result.map(Some).with_context(|| from.cannot("copy", path)),
        }
        Ok(None)
    }

    fn folder(&self, to: &OwnedFd, name: &OsStr, path: &Path) -> io::Result<()> {
        fs::mkdirat(to, name, Mode::RWXU)?;
        self.queue.lock().waiting.push(path.into());
        self.has_news.notify_one();
        Ok(())
    }

    fn leaf(&self, folders: &[OwnedFd; 2], name: &OsStr) -> io::Result<()> {
        let [from, to] = folders;
        let Ok(target) = fs::readlinkat(from, name, []) else { return self.file(folders, name) };
        let stat = fs::statat(from, name, AtFlags::SYMLINK_NOFOLLOW)?;
        fs::symlinkat(OsStr::from_bytes(target.as_bytes()), to, name)?;
        self.files.fetch_add(1, Relaxed);
        Ok(fs::utimensat(to, name, &times(&stat), AtFlags::SYMLINK_NOFOLLOW)?)
    }

    fn file(&self, [from, to]: &[OwnedFd; 2], name: &OsStr) -> io::Result<()> {
        let (source, stat) = open_file(from, name)?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let copy = File::from(fs::openat(to, name, flags, Mode::RUSR | Mode::WUSR)?);
        if stat.st_size > 0 && !self.clones(&source, &copy) {
            self.content(&source, &copy, &stat)?;
        }
        fs::fchmod(&copy, Mode::from_raw_mode(stat.st_mode & 0o777))?;
        self.files.fetch_add(1, Relaxed);
        Ok(fs::futimens(&copy, &times(&stat))?)
    }

    fn clones(&self, source: &File, copy: &File) -> bool {
        if self.lacks_reflinks.load(Relaxed) {
            return false;
        }
        let cloned = fs::ioctl_ficlone(copy, source);
        // Other errors are about this one file.
        self.lacks_reflinks.store(matches!(cloned, Err(Errno::OPNOTSUPP | Errno::NOTTY)), Relaxed);
        cloned.is_ok()
    }

    fn content(&self, source: &File, mut copy: &File, stat: &Stat) -> io::Result<()> {
        let size = stat.st_size as u64;
        if stat.st_blocks as u64 * 512 >= size {
            return self.range(source, copy, size);
        }
        // Holes stay holes.
        let mut end = 0;
        loop {
            let start = match fs::seek(source, SeekFrom::Data(end)) {
                Err(Errno::NXIO) => return copy.set_len(size),
                start => start?,
            };
            end = fs::seek(source, SeekFrom::Hole(start))?;
            fs::seek(source, SeekFrom::Start(start))?;
            copy.seek(io::SeekFrom::Start(start))?;
            self.range(source, copy, end - start)?;
        }
    }

    fn range(&self, source: &File, mut copy: &File, mut left: u64) -> io::Result<()> {
        const PIECE: u64 = 64 << 20;
        while left > 0 {
            let length = left.min(PIECE);
            let copied = match fs::copy_file_range(source, None, copy, None, length as usize) {
                Ok(copied) => copied as u64,
                // As between two kinds of file system.
                Err(_) => io::copy(&mut source.take(length), &mut copy)?,
            };
            if copied == 0 {
                break;
            }
            left -= copied;
            self.bytes.fetch_add(copied, Relaxed);
        }
        Ok(())
    }
}

fn times(stat: &Stat) -> Timestamps {
    Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: fs::UTIME_OMIT },
        last_modification: Timespec { tv_sec: stat.st_mtime, tv_nsec: stat.st_mtime_nsec as _ },
    }
}
