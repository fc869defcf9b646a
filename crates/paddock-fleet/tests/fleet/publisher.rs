//! An administrator with three keys, of which machines pin the first two.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use paddock_fleet::{Result, keygen, sign};
use tempfile::TempDir;

/// 2030-01-01, and the day after it.
pub const NOW: i64 = 1_893_456_000_000_000;
pub const EXPIRES: i64 = NOW + 86_400_000_000;

pub struct Publisher {
    pub folder: TempDir,
    pub keys: [String; 3],
}

impl Publisher {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let keys = [0, 1, 2].map(|key| keygen(&folder.path().join(format!("key{key}"))).unwrap());
        Self { folder, keys }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Signs long before [`NOW`], so that it can make bundles that have expired by then.
    pub fn sign(&self, key: usize, source: &str) -> Result<u64> {
        fs::write(self.path("source"), source).unwrap();
        let key = self.path(&format!("key{key}"));
        sign(&self.path("source"), &key, &self.path("bundle"), 0, &|_| Ok(()))
    }

    pub fn publish(&self, key: usize, source: &str) -> String {
        self.sign(key, source).unwrap();
        fs::read_to_string(self.path("bundle")).unwrap()
    }
}

pub fn source(version: u64) -> String {
    format!(
        "version = {version}\naudience = 'laptops'\nexpires = 2030-01-02T00:00:00Z\n\
         [rules.network]\ndeny = ['v{version}.test']\n"
    )
}

pub fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}
