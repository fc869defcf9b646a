//! The `fleet` folder of the state: explicit modes, locks, atomic replacement, format headers.

use std::fs::{self, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use paddock_base::{Replace, Trace, make_private};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Context, Error, Result};

pub const PRIVATE: u32 = 0o600;
pub const PUBLIC: u32 = 0o644;

/// Longer than one request may take. A stopped process must not hang us for good.
const LOCK_TIMEOUT: Duration = Duration::from_secs(45);

pub struct Folder(PathBuf);

impl Folder {
    pub fn of(state_dir: &Path) -> Self {
        Self(state_dir.join("fleet"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Creates the folder and takes one of its locks. Only writers need one.
    pub fn lock(&self, name: &str) -> Result<Lock> {
        make_private(&self.0).cannot("create", &self.0)?;
        let path = self.path(name);
        let file = OpenOptions::new().append(true).create(true).mode(PRIVATE).open(&path);
        file.and_then(Lock::take).cannot("lock", &path)
    }

    /// Reads a note: a line with its name and format, then JSON.
    pub fn read_note<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.path(name);
        let Some(content) = read(&path)? else { return Ok(None) };
        let json = content.strip_prefix(note_header(name).as_bytes());
        let note = json.and_then(|json| serde_json::from_slice(json).ok());
        note.map(Some).ok_or(Error::Damaged { path })
    }

    pub fn write_note(&self, name: &str, note: &impl Serialize) -> Result<()> {
        let path = self.path(name);
        let json = serde_json::to_string(note).map_err(io::Error::from).cannot("write", &path)?;
        replace(&path, format!("{}{json}\n", note_header(name)).as_bytes(), PRIVATE)
    }
}

fn note_header(name: &str) -> String {
    format!("paddock-fleet-{name} 1\n")
}

pub struct Lock(File);

impl Lock {
    fn take(file: File) -> io::Result<Self> {
        let start = Instant::now();
        while start.elapsed() < LOCK_TIMEOUT {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Err(io::Error::new(ErrorKind::TimedOut, "another Paddock process is still at work"))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing would not do: a child forked meanwhile shares the lock.
        self.0.unlock().or_trace("unlocking a file");
    }
}

/// A file's content, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some).cannot("read", path),
    }
}

/// Replaces a file atomically and durably.
pub fn replace(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    Replace::file(path).mode(mode).durable().write(content).cannot("write", path)
}

/// Writes a file that must not exist yet, with exactly this mode whatever the umask.
pub fn create(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?;
    let written = file
        .set_permissions(Permissions::from_mode(mode))
        .and_then(|()| file.write_all(content))
        .and_then(|()| file.sync_all());
    if written.is_err() {
        fs::remove_file(path).or_trace("removing an unfinished file");
    }
    written
}
