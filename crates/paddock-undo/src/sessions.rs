//! The journals in a state folder: finding, listing and removing them.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::disk::Space;
use crate::error::{Context, Error};
use crate::node::system_time;
use crate::place::if_present;
use crate::record::{Reader, Record};
use crate::store::{self, LOG};
use crate::workspaces;
use paddock_base::Trace;

/// Stands between a session's id and the number of an undo of it.
const UNDO: &str = "-undo";

/// A session, or an undo, that has a journal.
#[derive(Clone, Debug)]
pub struct Session {
    /// What [`History::open`](crate::History::open) takes.
    pub id: String,
    /// The workspace it ran in, under its present name.
    pub workspace: PathBuf,
    /// When it began.
    pub started: SystemTime,
    /// For an undo, the session that it undid.
    pub undoes: Option<String>,
    /// Whether its journal is still being written.
    pub running: bool,
    /// False if an earlier version of Paddock writes it, which cannot hold a session still.
    pub can_be_held: bool,
}

/// The journals of one workspace, or of all, oldest first. Unreadable ones are left out.
pub fn sessions(state_dir: &Path, workspace: Option<&Path>) -> Result<Vec<Session>, Error> {
    let mut found = named(state_dir, |_| true)?;
    found.retain(|session| workspace.is_none_or(|workspace| workspace == session.workspace));
    Ok(found)
}

/// The journals of undos, oldest first. No other journal is opened to find them.
pub fn undos(state_dir: &Path) -> Result<Vec<Session>, Error> {
    named(state_dir, |id| id.contains(UNDO))
}

/// The id for the next undo of `session`.
pub(crate) fn next_undo(state_dir: &Path, session: &str) -> String {
    let mut ids = (1..).map(|number| format!("{session}{UNDO}{number}"));
    ids.find(|id| !root(state_dir).join(id).exists()).unwrap_or_default()
}

fn named(state_dir: &Path, is_wanted: fn(&str) -> bool) -> Result<Vec<Session>, Error> {
    let root = root(state_dir);
    let mut found = Vec::new();
    for entry in if_present(fs::read_dir(&root)).reading(&root)?.into_iter().flatten() {
        let name = entry.reading(&root)?.file_name();
        let id = name.to_str().filter(|id| is_wanted(id));
        found.extend(id.and_then(|id| session(state_dir, id)));
    }
    found.sort_by_key(|session| session.started);
    Ok(found)
}

/// The journal with exactly this id, if there is one that can be read.
pub fn session(state_dir: &Path, id: &str) -> Option<Session> {
    let log = File::open(log_of(state_dir, id)?).ok()?;
    let (header, mut reader) = Reader::start(BufReader::new(&log)).ok()??;
    let moved_to = match reader.next() {
        Ok(Some(Record::Workspace(workspace))) => workspaces::locate(state_dir, workspace),
        _ => None,
    };
    Some(Session {
        id: id.into(),
        workspace: moved_to.unwrap_or(header.workspace.into()),
        started: system_time(header.started),
        undoes: header.undoes,
        running: is_running(&log).ok()?,
        can_be_held: reader.is_current,
    })
}

/// The file that grows as the journal with this id does.
pub fn log_of(state_dir: &Path, id: &str) -> Option<PathBuf> {
    Some(folder(state_dir, id)?.join(LOG))
}

pub(crate) fn is_running(log: &File) -> io::Result<bool> {
    match log.try_lock_shared() {
        Ok(()) => log.unlock().map(|()| false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// What the journal of `session` takes on disk.
pub fn size_of(state_dir: &Path, session: &Session) -> u64 {
    size(&root(state_dir).join(&session.id))
}

/// What the journals of ended sessions take, if their disk is nearly full and has less than that left.
pub fn crowding(state_dir: &Path) -> Option<u64> {
    let space = Space::at(state_dir).filter(|space| space.is_tight_with(0))?;
    let ended = sessions(state_dir, None).ok()?.into_iter().filter(|session| !session.running);
    Some(ended.map(|session| size_of(state_dir, &session)).sum())
        .filter(|bytes| *bytes > space.available)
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

pub(crate) fn size(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let size_of = |entry: fs::DirEntry| match entry.metadata() {
        Ok(about) if about.is_dir() => size(&entry.path()),
        Ok(about) => store::bytes_on_disk(&about),
        Err(_) => 0,
    };
    entries.map(size_of).sum()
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
        self.0.unlock().or_trace("unlocking a journal");
    }
}

/// The folder of a journal; `None` if the id is not one plain name.
pub(crate) fn folder(state_dir: &Path, id: &str) -> Option<PathBuf> {
    let plain =
        !id.is_empty() && id.len() < 256 && !id.starts_with('.') && !id.contains(['/', '\0']);
    plain.then(|| root(state_dir).join(id))
}

pub(crate) fn root(state_dir: &Path) -> PathBuf {
    state_dir.join("undo")
}
