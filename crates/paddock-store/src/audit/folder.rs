//! The log's folder: creating it, quarantining it and setting it aside.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use paddock_base::Trace;
use rusqlite::ErrorCode;
use rustix::fs::{Mode, OFlags};

use super::chain::{Key, Link};
use super::witness::Witness;
use super::{row, store};
use crate::error::{Context, Error, Result};
use crate::files::{self, Format};
use crate::sqlite;

pub const DATABASE: &str = "log.db";
pub const WITNESS: &str = "head";
const KEY: &str = "key";
const QUARANTINE: &str = "quarantine";

// These three are in the state folder.
pub const FOLDER: &str = "audit";
const LOCK: &str = "audit.lock";
/// Tells a log that was removed from one that was never started.
const STARTED: &str = "audit.started";

const KEY_FORMAT: Format = Format("audit-key", 1);

/// Held by descriptor, so that a process which outlives `set_aside` cannot touch the new log.
pub struct Folder {
    fd: OwnedFd,
    pub path: PathBuf,
}

impl Folder {
    pub fn open(state_dir: &Path) -> Result<Self> {
        let path = state_dir.join(FOLDER);
        let open = || rustix::fs::open(&path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        let fd = match files::if_present(open()).cannot("open", &path)? {
            Some(fd) => fd,
            None => files::with_lock(&state_dir.join(LOCK), || {
                create(state_dir)?;
                open().cannot("open", &path)
            })?,
        };
        Ok(Self { fd, path })
    }

    /// Opens one of the files that every log has.
    pub fn file(&self, name: &str, flags: OFlags) -> Result<File> {
        self.open_at(name, flags)?.ok_or_else(|| self.missing(name))
    }

    pub fn key(&self) -> Result<Key> {
        let path = self.path.join(KEY);
        let mut content = [0; 256];
        let length = self.file(KEY, OFlags::RDONLY)?.read(&mut content).cannot("read", &path)?;
        Key::new(KEY_FORMAT.body(&path, &content[..length])?)
            .ok_or_else(|| Error::damaged(&path, "not a key"))
    }

    pub fn database(&self) -> Result<rusqlite::Connection> {
        let path = self.path.join(DATABASE);
        sqlite::open(&path, row::VERSION).map_err(|error| match path.try_exists() {
            Ok(false) => self.missing(DATABASE),
            _ => error,
        })
    }

    pub fn refuse_if_quarantined(&self) -> Result<()> {
        let Some(mut note) = self.open_at(QUARANTINE, OFlags::RDONLY)? else { return Ok(()) };
        let mut damage = String::new();
        if note.read_to_string(&mut damage).is_err() || damage.is_empty() {
            damage = "an earlier check failed".into();
        }
        Err(Error::Quarantined { damage })
    }

    /// Quarantines the log if `error` shows that it was altered, and not just out of reach.
    pub fn quarantine_on(&self, error: Error) -> Error {
        let damage = match error {
            Error::Quarantined { damage } => damage,
            Error::Damaged { path, problem } => format!("{} is {problem}", path.display()),
            Error::Database(cause) if shows_damage(&cause) => {
                format!("its database is damaged ({cause})")
            }
            other => return other,
        };
        // The first finding stays. If it cannot be noted, the caller still gets the error.
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        if let Some(Some(mut note)) = self.open_at(QUARANTINE, flags).or_trace("making the note") {
            note.write_all(damage.as_bytes()).or_trace("noting the damage");
        }
        Error::Quarantined { damage }
    }

    fn open_at(&self, name: &str, flags: OFlags) -> Result<Option<File>> {
        let mode = Mode::RUSR | Mode::WUSR;
        let opened = rustix::fs::openat(&self.fd, name, flags | OFlags::CLOEXEC, mode);
        Ok(files::if_present(opened).cannot("open", &self.path.join(name))?.map(File::from))
    }

    fn missing(&self, name: &str) -> Error {
        Error::Quarantined { damage: format!("{} is gone", self.path.join(name).display()) }
    }
}

pub fn set_aside(state_dir: &Path) -> Result<Option<PathBuf>> {
    files::with_lock(&state_dir.join(LOCK), || {
        let path = state_dir.join(FOLDER);
        let started = state_dir.join(STARTED);
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.6fZ");
        let kept = state_dir.join(format!("audit-set-aside-{time}"));
        files::if_present(fs::remove_file(&started)).cannot("remove", &started)?;
        let moved = files::if_present(fs::rename(&path, &kept)).cannot("move", &path)?;
        files::sync_parent(&path)?;
        Ok(moved.map(|()| kept))
    })
}

/// Builds the folder under another name, so that a crash leaves a whole log or none.
fn create(state_dir: &Path) -> Result<()> {
    let path = state_dir.join(FOLDER);
    let started = state_dir.join(STARTED);
    if path.exists() {
        return Ok(());
    }
    if started.exists() {
        return Err(Error::Quarantined { damage: format!("{} is gone", path.display()) });
    }
    let draft = path.with_extension("new");
    let secret = crate::random::<{ Key::LENGTH }>();
    let key = Key::new(&secret).expect("the secret has a key's length");
    files::replace(&draft.join(KEY), &KEY_FORMAT.wrap(&secret))?;
    files::replace(&draft.join(WITNESS), &Witness::default().encode(&key))?;
    sqlite::create(&draft.join(DATABASE), |db| {
        // Smaller pages make start-up faster and scans slower.
        db.execute_batch("PRAGMA page_size = 2048; PRAGMA auto_vacuum = INCREMENTAL")?;
        db.pragma_update(None, "user_version", row::VERSION)?;
        db.execute_batch(&row::SCHEMA.join(";"))?;
        store::put_mark(db, &key, store::BASE, &Link::default())?;
        store::put_mark(db, &key, store::HEAD, &Link::default())
    })?;
    fs::rename(&draft, &path).cannot("create", &path)?;
    files::sync_parent(&path)?;
    files::open_or_create(&started).map(drop)
}

/// Our statements are fixed, so one that does not compile or finds the wrong type of value
/// means that the database was edited.
fn shows_damage(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code().is_none_or(|code| {
        use ErrorCode::{ConstraintViolation, DatabaseCorrupt, NotADatabase, Unknown};
        matches!(code, ConstraintViolation | DatabaseCorrupt | NotADatabase | Unknown)
    })
}
