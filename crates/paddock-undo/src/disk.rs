//! Free space, and a reserve that lets records be written and an undo begin when there is none.

use std::fs;
use std::io;
use std::path::Path;

use rustix::fs::FallocateFlags;

use crate::store::private;

const RESERVE: &str = "reserve";
const MAX_RESERVE: u64 = 4 << 20;

/// Of the file system that a path lies on.
pub(crate) struct Space {
    pub available: u64,
    total: u64,
}

impl Space {
    pub fn at(path: &Path) -> Option<Self> {
        let about = rustix::fs::statvfs(path).ok().filter(|about| about.f_blocks > 0)?;
        let bytes = |blocks: u64| blocks.saturating_mul(about.f_frsize);
        Some(Self { available: bytes(about.f_bavail), total: bytes(about.f_blocks) })
    }

    /// Whether `bytes` more would leave too little for anybody to spare.
    pub fn is_tight_with(&self, bytes: u64) -> bool {
        self.available < bytes.saturating_add((self.total / 20).min(1 << 30))
    }
}

pub(crate) fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// Sets space aside, as far as there is plenty.
pub(crate) fn fill_reserve(state_dir: &Path) -> io::Result<()> {
    let path = state_dir.join(RESERVE);
    if path.metadata().is_ok_and(|about| about.len() >= MAX_RESERVE) {
        return Ok(());
    }
    let bytes = Space::at(state_dir).map_or(0, |space| space.available / 8).min(MAX_RESERVE);
    let file = private().create(true).open(path)?;
    Ok(rustix::fs::fallocate(file, FallocateFlags::empty(), 0, bytes)?)
}

/// Frees the reserve if the disk is full, and says whether that gave any room.
pub fn use_reserve(state_dir: &Path) -> bool {
    Space::at(state_dir).is_some_and(|space| space.available < MAX_RESERVE / 4)
        && fs::remove_file(state_dir.join(RESERVE)).is_ok()
}
