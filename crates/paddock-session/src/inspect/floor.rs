//! The folders beneath which the kernel lets a session run programs.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use paddock_policy::places::Places;

/// Of a larger folder, the rest is left off the floor.
const MAX_LISTED: usize = 2000;

pub fn find(places: &Places) -> Vec<PathBuf> {
    places.floor(&folders_and_programs)
}

fn folders_and_programs(folder: &Path) -> Vec<PathBuf> {
    let is_wanted = |entry: &std::fs::DirEntry| {
        let is_program = || entry.metadata().is_ok_and(|about| about.mode() & 0o111 != 0);
        entry.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_file() && is_program())
    };
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_LISTED);
    entries.filter(is_wanted).map(|entry| entry.path()).collect()
}
