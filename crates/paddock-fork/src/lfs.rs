//! Git LFS keeps the content of large files outside git's objects, each under its SHA-256.

use std::io::Read;
use std::path::Path;

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::changes::leaves_in;
use crate::folder::Folder;
use crate::fork::Fork;

impl Fork {
    /// Copies those that the original lacks. Like objects, they are only ever added.
    pub(crate) fn bring_large_files(&self, common_dir: &Path) -> Result<()> {
        let work = Folder::at(&self.path())?;
        let top = Path::new(".git/lfs/objects");
        if !work.entry(top)?.is_some_and(|entry| entry.kind().is_dir()) {
            return Ok(());
        }
        let repository = Folder::at(common_dir)?;
        for path in leaves_in(&work, top)? {
            let inner = path.strip_prefix(".git")?;
            let is_file = work.entry(&path)?.is_some_and(|entry| entry.kind().is_file());
            if !is_file || repository.entry(inner)?.is_some() {
                continue;
            }
            let hash = hash_of(&mut work.reader(&path)?)?;
            if path == top.join(&hash[..2]).join(&hash[2..4]).join(&hash) {
                std::fs::create_dir_all(common_dir.join(inner.parent().unwrap_or(inner)))?;
                crate::apply::write(&repository, inner, &mut work.reader(&path)?, 0o644)?;
            }
        }
        Ok(())
    }
}

pub(crate) fn hash_of(content: &mut dyn Read) -> Result<String> {
    let mut hash = Sha256::new();
    let mut piece = vec![0; 1 << 16];
    loop {
        match content.read(&mut piece)? {
            0 => return Ok(paddock_base::text::hex(&hash.finalize())),
            length => hash.update(&piece[..length]),
        }
    }
}
