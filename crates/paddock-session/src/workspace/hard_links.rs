//! Whether all the names of a file are ones that the session may change it by.

use std::collections::{BTreeSet, HashMap};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use paddock_policy::Facts;
use paddock_policy::places::Places;
use parking_lot::Mutex;

use crate::credentials::secret_files::source_files;

/// Past this, a further link merely stops being one when it is written to.
const MAX_LINKS: usize = 200_000;

/// By inode, the names that a file once had. Each is checked before it counts.
type Names = HashMap<u64, BTreeSet<PathBuf>>;

#[derive(Default)]
pub struct HardLinks {
    /// Those that the session has linked.
    made: Mutex<Names>,
    /// Those among the workspace's own files.
    found: OnceLock<Names>,
}

impl HardLinks {
    pub fn note(&self, old: &Path, new: &Path) {
        let mut made = self.made.lock();
        if let Some(about) = new.symlink_metadata().ok().filter(|_| made.len() < MAX_LINKS) {
            made.entry(about.ino()).or_default().extend([old.to_owned(), new.to_owned()]);
        }
    }

    pub fn are_all_open(&self, path: &Path, places: &Places, facts: &dyn Facts) -> bool {
        let Ok(about) = path.symlink_metadata() else { return false };
        let mut names = self.made.lock().get(&about.ino()).cloned().unwrap_or_default();
        names.insert(path.to_owned());
        if places.is_source(path) && (names.len() as u64) < about.nlink() {
            let found = self.found.get_or_init(|| linked_source_files(places));
            names.extend(found.get(&about.ino()).into_iter().flatten().cloned());
        }
        // A name that comes or goes meanwhile changes the time.
        let identity =
            |about: &Metadata| (about.dev(), about.ino(), about.ctime(), about.ctime_nsec());
        let counts = |name: &&PathBuf| {
            let is_open = *name == path || places.is_writable(name) && places.is_plain(name, facts);
            is_open
                && name.canonicalize().is_ok_and(|real| real == **name)
                && name.symlink_metadata().is_ok_and(|other| identity(&other) == identity(&about))
        };
        names.iter().filter(counts).count() as u64 == about.nlink()
    }
}

fn linked_source_files(places: &Places) -> Names {
    let mut names = Names::new();
    for path in source_files(places) {
        if let Some(about) = path.symlink_metadata().ok().filter(|about| about.nlink() > 1) {
            names.entry(about.ino()).or_default().insert(path);
        }
    }
    names
}
