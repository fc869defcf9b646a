//! What files that are partly code held when the session removed them. Git and editors remove a
//! file to write it anew, and only what then differs is a change.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

const MAX_FILES: usize = 1_000;
const MAX_VERSIONS: usize = 8;
/// A longer file is not remembered.
pub const MAX_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct RemovedCode(Mutex<HashMap<PathBuf, Vec<Vec<u8>>>>);

impl RemovedCode {
    pub fn remember(&self, path: &Path, content: Vec<u8>) {
        let mut files = self.0.lock();
        if files.len() >= MAX_FILES {
            return;
        }
        let versions = files.entry(path.to_owned()).or_default();
        versions.retain(|earlier| *earlier != content);
        // The first is the user's own, and stays.
        if versions.len() >= MAX_VERSIONS {
            versions.remove(1);
        }
        versions.push(content);
    }

    /// The oldest first.
    pub fn versions(&self, path: &Path) -> Vec<Vec<u8>> {
        self.0.lock().get(path).cloned().unwrap_or_default()
    }
}
