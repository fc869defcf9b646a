//! What the session made, which is neither a secret of the user's nor somebody else's temp file.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use paddock_policy::places::{Places, Zone, is_secret_name};
use paddock_sandbox::Change;

/// Beyond this, new files just count as somebody else's.
const MAX_PATHS: usize = 200_000;

#[derive(Default)]
pub struct CreatedFiles(BTreeSet<PathBuf>);

impl CreatedFiles {
    /// Whether `change` could alter the set.
    pub fn bears_on(change: Change, places: &Places) -> bool {
        match change {
            Change::Create(path) | Change::Remove(path) | Change::Link { new: path, .. } => {
                matters(places, path)
            }
            Change::Rename { .. } => true,
            Change::Write(_) | Change::Metadata(_) => false,
        }
    }

    /// Whether the session made `path`, or a temp folder above it.
    pub fn includes(&self, path: &Path, places: &Places) -> bool {
        self.0.contains(path)
            || places
                .site()
                .private
                .temp
                .as_ref()
                .is_some_and(|temp| path.parent().is_some_and(|up| up.starts_with(temp)))
            || is_temp(places, path)
                && path.ancestors().skip(1).any(|folder| self.0.contains(folder))
    }

    /// Notes a change that has been made. `was_plain` says that what moves is no secret,
    /// although its new name or its content may look like one.
    pub fn note(&mut self, change: Change, places: &Places, was_plain: bool) {
        match change {
            Change::Create(path) => self.add(path, places),
            Change::Remove(path) => drop(self.0.remove(path)),
            Change::Link { old, new } if was_plain || self.includes(old, places) => {
                self.add(new, places)
            }
            Change::Rename { old, new, exchange } => {
                let is_own = was_plain || self.includes(old, places);
                let moved = self.take_beneath(old);
                let displaced = self.take_beneath(new);
                let rebase = |paths: Vec<PathBuf>, from: &Path, to: &Path| -> Vec<PathBuf> {
                    paths
                        .iter()
                        .filter_map(|path| {
                            Some(to.join(path.strip_prefix(from).ok()?).components().collect())
                        })
                        .collect()
                };
                let back = if exchange { rebase(displaced, new, old) } else { Vec::new() };
                let itself = is_own.then(|| new.to_owned());
                itself
                    .into_iter()
                    .chain(rebase(moved, old, new))
                    .chain(back)
                    .for_each(|path| self.add(&path, places));
            }
            _ => {}
        }
    }

    fn add(&mut self, path: &Path, places: &Places) {
        if matters(places, path) && !self.includes(path, places) && self.0.len() < MAX_PATHS {
            self.0.insert(path.to_owned());
        }
    }

    fn take_beneath(&mut self, folder: &Path) -> Vec<PathBuf> {
        let from = self.0.range::<Path, _>((Bound::Included(folder), Bound::Unbounded));
        let paths: Vec<_> = from.take_while(|path| path.starts_with(folder)).cloned().collect();
        for path in &paths {
            self.0.remove(path);
        }
        paths
    }

    /// The temp entries that are still there, which later sessions may go on using.
    pub fn survivors(&self, places: &Places) -> Vec<(PathBuf, String)> {
        let in_temp = self.0.iter().filter(|path| is_temp(places, path));
        in_temp.filter_map(|path| Some((path.clone(), identity(path)?))).take(10_000).collect()
    }
}

/// Nothing in a cache or a dependency folder is judged by who made it.
fn matters(places: &Places, path: &Path) -> bool {
    match places.zone(path) {
        Zone::Workspace => places.is_source(path) || is_secret_name(path),
        zone => zone != Zone::Cache,
    }
}

pub fn is_temp(places: &Places, path: &Path) -> bool {
    matches!(places.zone(path), Zone::Temp | Zone::Scratch)
}

/// Tells a file from any other that takes its name later.
pub fn identity(path: &Path) -> Option<String> {
    let about = path.symlink_metadata().ok()?;
    let born = about.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
    Some(format!("{}:{}:{}", about.dev(), about.ino(), born.as_nanos()))
}
