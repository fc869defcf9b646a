//! What earlier applies have brought over, which is where the next merge starts.
//!
//! Each is a folder named by its number and its session. It holds the fork's `files` at those
//! `paths`, the fork's `head`, and under `yours` what the original had where markers were written.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use paddock_store::marks::PathSet;

use crate::folder::Folder;
use crate::fork::{self, Fork};
use crate::make::make_folder;
use crate::plan::Plan;

/// Gives the absolute paths that were undone of the session with this id, if that is still known.
pub type Undone<'a> = &'a dyn Fn(&str) -> Option<HashSet<PathBuf>>;

pub(crate) struct Applied {
    pub files: Folder,
    pub paths: BTreeSet<PathBuf>,
    yours: Folder,
    undone: Option<HashSet<PathBuf>>,
}

impl Fork {
    /// The latest comes first.
    pub(crate) fn applied(&self, undone: Undone) -> Result<Vec<Applied>> {
        let read = |folder: &PathBuf| {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            let paths = PathSet::at(folder.join("paths")).read()?.unwrap_or_default();
            Ok(Applied {
                files: Folder::at(&folder.join("files"))?,
                paths: paths.into_iter().collect(),
                yours: make_folder(&folder.join("yours"))?,
                undone: name.split_once('-').and_then(|(_, session)| undone(session)),
            })
        };
        self.applied_folders().iter().rev().map(read).collect()
    }

    /// The commits that it was at when it was applied.
    pub(crate) fn applied_heads(&self) -> Vec<String> {
        let folders = self.applied_folders().into_iter();
        folders.filter_map(|folder| std::fs::read_to_string(folder.join("head")).ok()).collect()
    }

    fn applied_folders(&self) -> Vec<PathBuf> {
        let mut folders = fork::visible_in(&self.folder.join("applied"));
        folders.sort();
        folders
    }
}

/// The version of `path` that the original last got from the fork, and has not given back.
pub(crate) fn base_of<'a>(
    path: &Path,
    ours: &Folder,
    first: &'a Folder,
    applies: &'a [Applied],
) -> Result<&'a Folder> {
    let mut versions = applies.iter().filter(|applied| applied.paths.contains(path));
    while let Some(applied) = versions.next() {
        let is_undone = match &applied.undone {
            Some(undone) => undone.contains(&ours.path.join(path)),
            // Without its journal it is safer to offer the work again than to count it as taken.
            None => ours.has_same(versions.clone().next().map_or(first, |old| &old.files), path)?,
        };
        let is_backed_out =
            applied.yours.leaf(path)?.is_some() && applied.yours.has_same(ours, path)?;
        if !is_undone && !is_backed_out {
            return Ok(&applied.files);
        }
    }
    Ok(first)
}

impl Plan {
    pub(crate) fn remember(&self, session: &str) -> Result<()> {
        let staging = self.fork.staging();
        let mut paths = self.paths.clone();
        for step in self.steps.iter().filter(|step| step.stays()) {
            paths.remove(&step.path);
        }
        PathSet::at(staging.join("paths")).update(|_| paths.into_iter().collect())?;
        if let Some(head) = self.commits.as_ref().and_then(|commits| commits.head.as_ref()) {
            std::fs::write(staging.join("head"), head)?;
        }
        paddock_store::private::remove(&staging.join("objects"))?;
        let applied = make_folder(&self.fork.folder.join("applied"))?.path;
        let number = fork::visible_in(&applied).len();
        Ok(std::fs::rename(staging, applied.join(format!("{number:06}-{session}")))?)
    }
}
