//! What a fork has changed since it was made.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use paddock_store::marks::PathSet;

use crate::folder::{Entry, Folder};
use crate::fork::Fork;
use crate::listing::Listing;

/// A file or link that is no longer as the fork found it.
pub struct Change {
    /// Relative to the workspace.
    pub path: PathBuf,
    /// As it was.
    pub before: Option<Entry>,
    /// As it is.
    pub after: Option<Entry>,
}

/// All of them.
pub struct Changes {
    /// Holds the files as they were.
    pub base: Folder,
    /// Holds them as they are.
    pub work: Folder,
    /// Sorted by path.
    pub files: Vec<Change>,
    pub(crate) others: Vec<(PathBuf, bool)>,
}

impl Fork {
    /// Compares its work with what it began with.
    pub fn changes(&self) -> Result<Changes> {
        let base = Folder::at(&self.folder.join("base"))?;
        let work = Folder::at(&self.path())?;
        let Listing { work: mut paths, mut others } = Listing::of(&work)?;
        // A file stays work also if git has been told to ignore it since.
        paths.extend(leaves_in(&base, Path::new(""))?);
        others.retain(|(path, _)| !paths.contains(path));
        let ignored = PathSet::at(self.folder.join("ignored")).read()?.unwrap_or_default();
        let ignored: HashSet<PathBuf> = ignored.into_iter().collect();
        let mut files = Vec::new();
        for path in paths {
            let [before, after] = [base.leaf(&path)?, work.leaf(&path)?];
            let is_untouched = before.zip(after).is_some_and(|(before, after)| {
                after.changed < self.about.copied
                    && (before.size, before.modified) == (after.size, after.modified)
            });
            if before.is_none() && self.was_only_ignored(&work, &path, &ignored)? {
                continue;
            }
            if !is_untouched && !base.has_same(&work, &path)? {
                files.push(Change { path, before, after });
            }
        }
        Ok(Changes { base, work, files, others })
    }

    /// Whether `path` was there all along, as one of `ignored` or beneath it. A file does not
    /// count as touched when its folder moves, so the folders are looked at too.
    fn was_only_ignored(
        &self,
        work: &Folder,
        path: &Path,
        ignored: &HashSet<PathBuf>,
    ) -> Result<bool> {
        let Some(depth) = path.ancestors().position(|above| ignored.contains(above)) else {
            return Ok(false);
        };
        for above in path.ancestors().take(depth + 1) {
            if work.entry(above)?.is_none_or(|entry| self.is_touched(entry)) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// All beneath `top` that is no folder.
pub(crate) fn leaves_in(root: &Folder, top: &Path) -> Result<Vec<PathBuf>> {
    let mut leaves = Vec::new();
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        let entries = root.list(&folder).with_context(|| root.cannot("list", &folder))?;
        for (name, kind) in entries {
            if kind.is_dir() { &mut folders } else { &mut leaves }.push(folder.join(name));
        }
    }
    Ok(leaves)
}
