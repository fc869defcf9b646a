//! The files of a database go back together or not at all. With parts from another time it would
//! be corrupt.

use std::collections::{BTreeSet, HashSet};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use super::{Entries, Entry, Plan, Reason, State, is_changed};
use crate::content::Content;
use crate::error::{Context, Error};
use crate::node::Node;
use crate::timeline::Timeline;
use crate::{place, sqlite};

/// The files by which PostgreSQL, MySQL, MongoDB, and LevelDB and its kin mark their folders.
const FOLDER_MARKS: [&[&str]; 4] =
    [&["PG_VERSION"], &["ibdata1"], &["WiredTiger"], &["CURRENT", "LOCK"]];

/// A database file, and the journals that lie beside it.
pub(super) struct Database {
    /// The database itself is the first.
    files: Vec<PathBuf>,
    index: PathBuf,
}

/// A database that is a whole folder.
pub(super) struct Folder {
    members: Vec<PathBuf>,
    /// Why it must stay, whatever becomes of the members.
    stays: Option<Reason>,
}

/// Those that the journal knows a file of, and that have or had a journal of their own.
pub(super) fn find(plan: &Plan) -> Vec<Database> {
    let mut mains = BTreeSet::new();
    for (path, entry) in plan.entries.iter().filter(|(_, entry)| !entry.is_folder()) {
        let has_journal = || {
            entry.now.as_ref().is_some_and(|now| now.size % 512 == 0)
                && Database::at(path).data().skip(1).any(|file| file.symlink_metadata().is_ok())
        };
        mains.extend(sqlite::database_of(path).or_else(|| has_journal().then(|| path.clone())));
    }
    // `my-journal` need have nothing to do with a database.
    let exists = |main: &PathBuf| plan.entries.contains_key(main) || main.is_file();
    mains.into_iter().filter(exists).map(|main| Database::at(&main)).collect()
}

/// Where a reader has only written the session's log back into a database, that is nobody's edit.
pub(super) fn trust_checkpoints(plan: &mut Plan) {
    for database in find(plan) {
        let is_trusted = |path: &PathBuf| plan.entries.get(path).is_none_or(|entry| entry.trusted);
        if !database.data().all(is_trusted) && database.is_checkpoint(&plan.history.timeline) {
            for path in &database.files {
                plan.entries.entry(path.clone()).and_modify(|entry| entry.trusted = true);
            }
        }
    }
}

impl Database {
    fn at(main: &Path) -> Self {
        let beside = sqlite::ENDINGS.map(|ending| sqlite::beside(main, ending));
        let files = [main.to_owned()].into_iter().chain(beside).collect();
        Self { files, index: sqlite::beside(main, sqlite::INDEX) }
    }

    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    fn data(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().filter(|path| **path != self.index)
    }

    fn is_checkpoint(&self, timeline: &Timeline) -> bool {
        // Of a killed session there is only what it saved last.
        let last_saved = |path: &Path| {
            let touch = timeline.names.get(path)?.last()?;
            let left = touch
                .after
                .iter()
                .flatten()
                .find_map(|node| timeline.saved_result(node, touch.phase));
            left.or_else(|| timeline.original(touch.before.as_ref()?, touch.phase))
        };
        let main = &self.files[0];
        let is_empty =
            |path: &PathBuf| Node::stat(path).is_ok_and(|now| now.is_none_or(|now| now.size == 0));
        let compare = || {
            let log = last_saved(&sqlite::beside(main, sqlite::LOG))?;
            sqlite::is_checkpoint(&last_saved(main)?, &log, &Content::live(main).ok()?).ok()
        };
        self.data().skip(1).all(is_empty) && compare().unwrap_or(false)
    }

    /// Keeps all of it if any part must stay, and says whether that is news.
    pub fn keep_whole(&self, plan: &mut Plan, phase: usize) -> bool {
        let main = &self.files[0];
        let since = plan.history.timeline.began(phase);
        let entries = &mut plan.entries;
        let stays = |path: &PathBuf| {
            let holds_data = |now: &Node| path == main || now.size > 0;
            match entries.get(path) {
                Some(entry) if matches!(entry.state, State::Kept(_)) => true,
                Some(entry) if entry.is_interleaved => true,
                Some(entry) => !entry.trusted && entry.now.as_ref().is_some_and(holds_data),
                None => {
                    let now = Node::stat(path).ok().flatten();
                    now.is_some_and(|now| holds_data(&now) && now.modified > since)
                }
            }
        };
        let is_open = self.files.iter().any(|path| is_open(path, plan.has_writer));
        if !is_open && !self.data().any(stays) {
            if let Some(entry) = entries.get_mut(&self.index).filter(|entry| !entry.trusted) {
                entry.state = State::Settled;
            }
            return false;
        }
        let reason = if is_open { Reason::InUse } else { Reason::DatabaseUsed };
        let is_changed = self.data().any(|path| is_changed(&plan.history.timeline, path, phase));
        let mut is_news = false;
        for path in &self.files {
            let Some(entry) = entries.get_mut(path) else { continue };
            // The session's changes may have moved from the journal into the database since.
            let is_told = path == main && is_changed && entry.state == State::Settled;
            if entry.is_pending() || is_told && !entry.trusted {
                entry.state = State::Kept(reason);
                is_news = true;
            }
        }
        is_news
    }
}

/// The folders of databases in which the undo would change something.
pub(super) fn find_folders(plan: &Plan, phase: usize) -> Result<Vec<Folder>, Error> {
    let workspace = plan.history.workspace();
    let mut seen = HashSet::new();
    let mut roots = BTreeSet::new();
    for (path, _) in plan.entries.iter().filter(|(_, entry)| entry.is_pending()) {
        let above = path.ancestors().skip(1).take_while(|folder| *folder != workspace);
        let is_marked = |folder: &&Path| {
            FOLDER_MARKS.iter().any(|marks| marks.iter().all(|mark| folder.join(mark).is_file()))
        };
        roots.extend(above.take_while(|folder| seen.insert(*folder)).filter(is_marked));
    }
    roots.into_iter().map(|root| Folder::at(plan, root, phase).reading(root)).collect()
}

impl Folder {
    fn at(plan: &Plan, root: &Path, phase: usize) -> std::io::Result<Self> {
        let since = plan.history.timeline.began(phase);
        let mut stays = None;
        place::walk(root, |found| {
            let is_foreign = || match plan.entries.get(&found.path) {
                Some(entry) => entry.is_foreign(),
                None => {
                    Node::stat(&found.path).ok().flatten().is_none_or(|now| now.modified > since)
                }
            };
            if !found.is_folder && is_open(&found.path, plan.has_writer) {
                stays = Some(Reason::InUse);
            } else if !found.is_folder && is_foreign() {
                stays.get_or_insert(Reason::DatabaseUsed);
            }
            true
        })?;
        let names = plan.entries.range(root.to_owned()..).map(|(path, _)| path);
        Ok(Self {
            members: names.take_while(|path| path.starts_with(root)).cloned().collect(),
            stays,
        })
    }

    /// Keeps all of it if any part must stay, and says whether that is news.
    pub fn keep_whole(&self, entries: &mut Entries) -> bool {
        let stays = |entry: &Entry| matches!(entry.state, State::Kept(_) | State::Unselected);
        let is_partial = self.members.iter().filter_map(|path| entries.get(path)).any(stays);
        let Some(reason) = self.stays.or(is_partial.then_some(Reason::DatabaseUsed)) else {
            return false;
        };
        let mut is_news = false;
        for path in &self.members {
            is_news |= entries.get_mut(path).is_some_and(|entry| entry.keep(reason));
        }
        is_news
    }
}

fn is_open(path: &Path, has_writer: crate::HasWriter) -> bool {
    let opened = Node::open(path).ok().flatten().filter(|(node, _)| node.is_file());
    opened.and_then(|(_, file)| file).is_some_and(|file| has_writer(file.as_fd()))
}
