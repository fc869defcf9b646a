//! A SQLite database and its journals go back together or not at all. With a journal from another
//! time it would be corrupt.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::trust::Trust;
use super::{Entries, Plan, Reason, State};
use crate::node::Node;

/// The last of these is only an index, which SQLite makes anew.
const ENDINGS: [&str; 4] = ["", "-wal", "-journal", "-shm"];

pub(super) struct Database([PathBuf; 4]);

/// Those that the journal knows a file of, and that have or had a journal of their own.
pub(super) fn find(plan: &Plan) -> Vec<Database> {
    let main_of = |path: &Path| {
        let name = path.as_os_str().as_bytes();
        let main = ENDINGS[1..].iter().find_map(|ending| name.strip_suffix(ending.as_bytes()));
        main.map(|main| PathBuf::from(OsStr::from_bytes(main)))
    };
    let mut mains = BTreeSet::new();
    for (path, entry) in plan.entries.iter().filter(|(_, entry)| !entry.is_folder()) {
        let has_journal = || {
            let database = Database::at(path);
            entry.now.as_ref().is_some_and(|now| now.size % 512 == 0)
                && database.0[1..3].iter().any(|own| own.symlink_metadata().is_ok())
        };
        mains.extend(main_of(path).or_else(|| has_journal().then(|| path.clone())));
    }
    // `my-journal` need have nothing to do with a database.
    let exists = |main: &PathBuf| plan.entries.contains_key(main) || main.is_file();
    mains.into_iter().filter(exists).map(|main| Database::at(&main)).collect()
}

impl Database {
    fn at(main: &Path) -> Self {
        Self(ENDINGS.map(|ending| {
            let mut name = main.as_os_str().to_owned();
            name.push(ending);
            name.into()
        }))
    }

    pub fn files(&self) -> &[PathBuf] {
        &self.0
    }

    /// Keeps all of it if any part must stay, and says whether that is news.
    pub fn keep_whole(&self, entries: &mut Entries, trust: &Trust, is_changed: bool) -> bool {
        let [main, _, _, index] = &self.0;
        let stays = |path: &PathBuf| {
            let holds_data = |now: &Node| path == main || now.size > 0;
            match entries.get(path) {
                Some(entry) if matches!(entry.state, State::Kept(_)) => true,
                Some(entry) => !entry.trusted && entry.now.as_ref().is_some_and(holds_data),
                None => {
                    let now = Node::stat(path).ok().flatten();
                    now.is_some_and(|now| holds_data(&now) && !trust.is_quiet(&now))
                }
            }
        };
        if !self.0[..3].iter().any(stays) {
            if let Some(entry) = entries.get_mut(index).filter(|entry| !entry.trusted) {
                entry.state = State::Settled;
            }
            return false;
        }
        let mut is_news = false;
        for path in &self.0 {
            let Some(entry) = entries.get_mut(path) else { continue };
            // The session's changes may have moved from the journal into the database since.
            let is_told = path == main && is_changed && entry.state == State::Settled;
            if entry.is_pending() || is_told && !entry.trusted {
                entry.state = State::Kept(Reason::DatabaseUsed);
                is_news = true;
            }
        }
        is_news
    }
}
