//! Private files: explicit modes whatever the umask, locks, atomic replacement, format headers.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use paddock_base::{Replace, Trace, make_private};

use crate::error::{Context, Error, Result};

/// How long to wait for another process. A stopped one must not hang us for good.
pub const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

pub fn make_dir(path: &Path) -> Result<()> {
    make_private(path).cannot("create", path)
}

/// Opens a file to read and write, creating it and its folders if need be.
pub fn open_or_create(path: &Path) -> Result<File> {
    let open = || {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
    };
    match (open(), path.parent()) {
        (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => {
            make_dir(parent)?;
            open().cannot("open", path)
        }
        (result, _) => result.cannot("open", path),
    }
}

/// Turns "no such file" into `None`.
pub fn if_present<T>(result: Result<T, impl Into<io::Error>>) -> io::Result<Option<T>> {
    match result.map_err(Into::into) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Replaces a file atomically and durably, creating its folders if need be.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    if let Some(parent) = path.parent() {
        make_dir(parent)?;
    }
    Replace::file(path).durable().write(content).cannot("write", path)
}

pub fn sync_parent(path: &Path) -> Result<()> {
    let parent = path.with_file_name(".");
    File::open(&parent).and_then(|folder| folder.sync_all()).cannot("sync", &parent)
}

/// Runs `work` under the lock file at `path`.
pub fn with_lock<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let file = open_or_create(path)?;
    let _lock = Lock::take(&file).cannot("lock", path)?;
    work()
}

/// An exclusive lock on an open file.
pub struct Lock<'a>(&'a File);

impl<'a> Lock<'a> {
    pub fn take(file: &'a File) -> io::Result<Self> {
        let start = Instant::now();
        let mut pause = Duration::from_micros(20);
        while !try_lock(file)? {
            if start.elapsed() > LOCK_TIMEOUT {
                let message = "another Paddock process holds it and may be stopped";
                return Err(io::Error::new(ErrorKind::TimedOut, message));
            }
            std::thread::sleep(pause);
            // On a slow machine, many who ask often would leave the holder no time to finish.
            pause = (pause * 2).min(Duration::from_millis(2).max(start.elapsed() / 16));
        }
        Ok(Self(file))
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        // Closing would not do: a child forked meanwhile shares the lock.
        self.0.unlock().or_trace("unlocking a file");
    }
}

/// Locks `file` until its last copy is closed, or reports that someone else has.
pub fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// A kind of file and its version, which make its first line: `paddock-seat 1`.
pub struct Format(pub &'static str, pub u32);

impl Format {
    /// A file's whole content.
    pub fn wrap(&self, body: &[u8]) -> Vec<u8> {
        [format!("paddock-{} {}\n", self.0, self.1).as_bytes(), body].concat()
    }

    /// What follows the first line of the file at `path`, unless its version is a later one.
    pub fn body<'a>(&self, path: &Path, content: &'a [u8]) -> Result<&'a [u8]> {
        let parse = || {
            let (line, body) = content.split_at(content.iter().position(|&byte| byte == b'\n')?);
            let version = str::from_utf8(line).ok()?.strip_prefix("paddock-")?;
            let version = version.strip_prefix(self.0)?.strip_prefix(' ')?;
            Some((version.parse().ok()?, &body[1..]))
        };
        let (found, body) = parse().ok_or_else(|| Error::damaged(path, "unknown header"))?;
        check_version(path, found, self.1)?;
        Ok(body)
    }
}

pub fn check_version(path: &Path, found: u32, supported: u32) -> Result<()> {
    if found > supported {
        return Err(Error::NewerFormat { path: path.into(), found, supported });
    }
    Ok(())
}

/// A socket's path may take only 108 bytes, and the state folder's may be longer.
pub fn by_short_name<T>(
    socket: &Path,
    use_it: impl FnOnce(std::path::PathBuf) -> std::io::Result<T>,
) -> std::io::Result<T> {
    let (folder, name) =
        socket.parent().zip(socket.file_name()).ok_or(std::io::ErrorKind::InvalidInput)?;
    let folder = File::open(folder)?;
    use_it(
        Path::new(&format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&folder)))
            .join(name),
    )
}
