//! What files that run later were when the session removed them. Git and editors remove a
//! file to write it anew, and only what then differs is a change.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use paddock_policy::Version;
use parking_lot::Mutex;

const MAX_FILES: usize = 1_000;
const MAX_TOTAL: usize = 64 << 20;
const MAX_VERSIONS: usize = 8;
/// A longer file is not remembered.
pub const MAX_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct RemovedCode(Mutex<HashMap<PathBuf, Vec<Version>>>);

impl RemovedCode {
    pub fn remember(&self, path: &Path, version: Version) {
        let mut files = self.0.lock();
        let taken: usize = files.values().flatten().map(|known| known.content.len()).sum();
        if files.len() >= MAX_FILES || taken > MAX_TOTAL {
            return;
        }
        let versions = files.entry(path.to_owned()).or_default();
        versions.retain(|earlier| *earlier != version);
        // The first is the user's own, and stays.
        if versions.len() >= MAX_VERSIONS {
            versions.remove(1);
        }
        versions.push(version);
    }

    /// The oldest first.
    pub fn versions(&self, path: &Path) -> Vec<Version> {
        self.0.lock().get(path).cloned().unwrap_or_default()
    }
}
