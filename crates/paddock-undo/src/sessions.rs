//! The journals in a state folder: finding, listing and evicting them.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::error::{Context, Error};
use crate::node::system_time;
use crate::place::if_present;
use crate::record::Reader;
use crate::store::{self, LOG};

/// A session, or an undo, that has a journal.
#[derive(Clone, Debug)]
pub struct Session {
    /// What [`History::open`](crate::History::open) takes.
    pub id: String,
    /// The workspace it ran in.
    pub workspace: PathBuf,
    /// When it began.
    pub started: SystemTime,
    /// For an undo, the session that it undid.
    pub undoes: Option<String>,
    /// Whether its journal is still being written.
    pub running: bool,
}

/// The journals of one workspace, or of all, oldest first. Unreadable ones are left out.
pub fn sessions(state_dir: &Path, workspace: Option<&Path>) -> Result<Vec<Session>, Error> {
    let root = root(state_dir);
    let mut found = Vec::new();
    for entry in if_present(fs::read_dir(&root)).reading(&root)?.into_iter().flatten() {
        if let Ok(Some(session)) = describe(&entry.reading(&root)?.path())
            && workspace.is_none_or(|workspace| workspace == session.workspace)
        {
            found.push(session);
        }
    }
    found.sort_by_key(|session| session.started);
    Ok(found)
}

fn describe(folder: &Path) -> io::Result<Option<Session>> {
    let log = File::open(folder.join(LOG))?;
    let Some((header, _)) = Reader::start(BufReader::new(&log))? else { return Ok(None) };
    Ok(Some(Session {
        id: folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        workspace: header.workspace.into(),
        started: system_time(header.started),
        undoes: header.undoes,
        running: is_running(&log)?,
    }))
}

pub(crate) fn is_running(log: &File) -> io::Result<bool> {
    match log.try_lock_shared() {
        Ok(()) => log.unlock().map(|()| false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Removes the oldest journals until all fit in `max_size` bytes, and returns their ids.
/// Running journals and the newest one stay, and so does everything while an undo runs.
pub fn evict(state_dir: &Path, max_size: u64) -> Result<Vec<String>, Error> {
    let all = sessions(state_dir, None)?;
    let Some((_newest, older)) = all.split_last() else { return Ok(Vec::new()) };
    let _turn = match Turn::take(state_dir) {
        Err(Error::Busy) => return Ok(Vec::new()),
        turn => turn?,
    };
    let folder = |session: &Session| root(state_dir).join(&session.id);
    let sizes: Vec<u64> = all.iter().map(|session| size(&folder(session))).collect();
    let mut total: u64 = sizes.iter().sum();
    let mut evicted = Vec::new();
    for (session, size) in older.iter().zip(sizes) {
        if total > max_size && !session.running {
            let folder = folder(session);
            if_present(fs::remove_dir_all(&folder)).saving(&folder)?;
            total -= size;
            evicted.push(session.id.clone());
        }
    }
    Ok(evicted)
}

/// What the journal of `session` takes on disk.
pub fn size_of(state_dir: &Path, session: &Session) -> u64 {
    size(&root(state_dir).join(&session.id))
}

/// Removes the journals of sessions that have ended. This needs no room on the disk.
pub fn forget(state_dir: &Path, ended: &[Session]) -> Result<(), Error> {
    let _turn = Turn::take(state_dir)?;
    for session in ended.iter().filter(|session| !session.running) {
        let folder = root(state_dir).join(&session.id);
        if_present(fs::remove_dir_all(&folder)).saving(&folder)?;
    }
    Ok(())
}

fn size(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.len()).sum()
}

/// The sole right to undo or evict in a state folder.
pub(crate) struct Turn(File);

impl Turn {
    pub fn take(state_dir: &Path) -> Result<Self, Error> {
        let path = root(state_dir).join(".lock");
        let file = store::private().create(true).open(&path).saving(&path)?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(Error::Busy),
            Err(TryLockError::Error(cause)) => Err(Error::Unwritable { path, cause }),
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // Closing is not enough while a forked child still shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// The folder of a journal; `None` if the id is not one plain name.
pub(crate) fn folder(state_dir: &Path, id: &str) -> Option<PathBuf> {
    let plain = !id.is_empty() && !id.starts_with('.') && !id.contains('/');
    plain.then(|| root(state_dir).join(id))
}

fn root(state_dir: &Path) -> PathBuf {
    state_dir.join("undo")
}
