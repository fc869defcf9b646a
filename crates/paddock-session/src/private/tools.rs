//! Tools' own folders, which become private when a tool first keeps something there.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use paddock_base::Trace;
use paddock_policy::places::Places;
use paddock_store::marks::PathSet;

use super::Folders;

/// Each takes a mount at every later start.
const MAX_FOLDERS: usize = 64;
/// How much of a folder is looked at for sockets and for outdated copies.
const MAX_ENTRIES: usize = 2000;

/// What has happened to them in this session.
#[derive(Default)]
pub struct Late {
    covered: Vec<PathBuf>,
    failed: Vec<PathBuf>,
    pub changed: BTreeSet<PathBuf>,
}

impl Folders {
    pub fn can_cover(&self, folder: &Path) -> bool {
        let late = self.late.lock();
        self.overlays.as_ref().is_some_and(|overlays| overlays.as_overlaid(folder).is_some())
            && !late.failed.iter().any(|failed| failed == folder)
            && late.covered.len() + self.places.tools.len() < MAX_FOLDERS
    }

    /// Says whether `folder` has just become private. No call that names a file may be under way.
    pub fn cover_late(&self, folder: &Path) -> bool {
        let mut late = self.late.lock();
        if late.covered.iter().any(|covered| folder.starts_with(covered)) {
            return false;
        }
        let is_covered =
            self.store_and_cover(folder).or_trace("making a tool's folder private").is_some();
        if is_covered { &mut late.covered } else { &mut late.failed }.push(folder.to_owned());
        is_covered
    }

    fn store_and_cover(&self, folder: &Path) -> Result<()> {
        let overlays = self.overlays.as_ref().context("there are no overlays")?;
        // An overlay would cut the tool off from its server.
        ensure!(
            !entries_beneath(folder).iter().any(|(_, kind)| kind.is_socket()),
            "it holds a socket"
        );
        let stored = PathSet::tools_folders(&self.area);
        stored.update(|earlier| [earlier.unwrap_or_default(), vec![folder.to_owned()]].concat())?;
        Ok(overlays.cover_late(folder)?)
    }

    /// The file at `path` could not be emptied.
    pub fn note_failure(&self, path: &Path) {
        self.late.lock().failed.push(path.to_owned());
    }

    pub fn has_failed(&self, path: &Path) -> bool {
        self.late.lock().failed.iter().any(|failed| failed == path)
    }

    /// Those that have become private since the start.
    pub fn covered_late(&self) -> Vec<PathBuf> {
        self.late.lock().covered.clone()
    }

    /// Those in which this session has changed something.
    pub fn changed_tools(&self) -> BTreeSet<PathBuf> {
        self.late.lock().changed.clone()
    }

    /// `floor`, and each tool's folder on it once more as it would be with an overlay.
    pub fn with_overlaid(&self, floor: &[PathBuf], places: &Places) -> Vec<PathBuf> {
        let tools = floor.iter().filter(|folder| places.is_at_top_of_tools(folder));
        let overlaid = tools.filter_map(|folder| self.overlays.as_ref()?.as_overlaid(folder));
        overlaid.chain(floor.iter().cloned()).collect()
    }
}

/// A copy in the layer `upper` must not hide what the user has changed in `real` since.
pub fn drop_outdated(upper: &Path, real: &Path) {
    let modified = |path: &Path| path.symlink_metadata().and_then(|about| about.modified()).ok();
    for (copy, _) in entries_beneath(upper).iter().filter(|(_, kind)| !kind.is_dir()) {
        let original = real.join(copy.strip_prefix(upper).unwrap_or(copy));
        if modified(&original) > modified(copy) {
            fs::remove_file(copy).or_trace("dropping an outdated copy");
        }
    }
}

/// The first entries beneath `top`, the nearest first. It follows no link.
fn entries_beneath(top: &Path) -> Vec<(PathBuf, fs::FileType)> {
    let list = |folder: &Path| -> Vec<_> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_ENTRIES);
        entries.filter_map(|entry| Some((entry.path(), entry.file_type().ok()?))).collect()
    };
    let mut entries =
        if top.canonicalize().is_ok_and(|real| real == top) { list(top) } else { Vec::new() };
    let mut next = 0;
    while let Some((path, kind)) = entries.get(next).filter(|_| entries.len() < MAX_ENTRIES) {
        if kind.is_dir() {
            entries.extend(list(path));
        }
        next += 1;
    }
    entries
}
