//! What a fork has changed since it was made.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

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
    others: Vec<(PathBuf, bool)>,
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
        let mut files = Vec::new();
        for path in paths {
            let [before, after] = [base.leaf(&path)?, work.leaf(&path)?];
            let is_untouched = before.zip(after).is_some_and(|(before, after)| {
                after.changed < self.about.copied
                    && (before.size, before.modified) == (after.size, after.modified)
            });
            if !is_untouched && !base.has_same(&work, &path)? {
                files.push(Change { path, before, after });
            }
        }
        Ok(Changes { base, work, files, others })
    }

    /// What it has changed that no apply brings over: ignored files and folders, and the commits of
    /// other repositories than its own. A folder's path ends in a slash.
    pub fn left_out(&self, Changes { work, others, .. }: &Changes) -> Result<Vec<PathBuf>> {
        let mut touched = Vec::new();
        for (path, is_folder) in others {
            let telling = match path.file_name() {
                _ if path == Path::new(".git") && self.about.refs.is_some() => {
                    touched.extend(self.touched_submodules(work)?);
                    continue;
                }
                // Git rewrites its index whenever it is asked anything.
                Some(name) if name == ".git" && *is_folder => path.join("objects"),
                _ => path.clone(),
            };
            if self.holds_touched(work, &telling)? {
                touched.push(if *is_folder { path.join("") } else { path.clone() });
            }
        }
        touched.sort();
        Ok(touched)
    }

    fn touched_submodules(&self, work: &Folder) -> Result<Vec<PathBuf>> {
        let mut touched = Vec::new();
        let mut folders = vec![PathBuf::from(".git/modules")];
        while let Some(folder) = folders.pop() {
            for (name, kind) in work.list(&folder).unwrap_or_default() {
                if name == "objects" {
                    touched.extend(
                        self.holds_touched(work, &folder.join(name))?.then(|| folder.join("")),
                    );
                } else if kind.is_dir() {
                    folders.push(folder.join(name));
                }
            }
        }
        Ok(touched)
    }

    fn holds_touched(&self, work: &Folder, top: &Path) -> Result<bool> {
        let mut rest = vec![top.to_owned()];
        while let Some(path) = rest.pop() {
            match work.entry(&path)? {
                Some(entry) if entry.is_leaf() && self.is_touched(entry) => return Ok(true),
                Some(entry) if entry.kind().is_dir() => {
                    let entries = work.list(&path).unwrap_or_default();
                    rest.extend(entries.into_iter().map(|(name, _)| path.join(name)));
                }
                _ => {}
            }
        }
        Ok(false)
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
