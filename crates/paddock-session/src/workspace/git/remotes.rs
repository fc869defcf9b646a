//! The repositories on this machine that the workspace pushes to. A push runs their hooks.

use std::path::{Path, PathBuf};

use paddock_policy::code;
use paddock_policy::pattern::normalize;
use paddock_policy::places::SessionPaths;
use parking_lot::Mutex;

use crate::files::{FileVersion, is_absent, read_file};
use crate::links::Links;

/// Each as its config spells it, for one version of that.
#[derive(Default)]
pub struct Remotes(Mutex<(Option<FileVersion>, Vec<String>)>);

impl Remotes {
    /// Whether `path` lies in one of them, or on the way there. `None` if `config` cannot be read.
    pub fn leads_to_one(&self, config: &Path, path: &Path, site: &SessionPaths) -> Option<bool> {
        let mut known = self.0.lock();
        let version = FileVersion::at(config);
        if version.is_none() || known.0 != version {
            let content = match read_file(config, code::MAX_BYTES) {
                Err(error) if is_absent(&error) => Vec::new(),
                read => read.ok()?,
            };
            *known = (version, code::local_remotes(&content));
        }
        let mut folders = known.1.iter().flat_map(|remote| git_dirs_at(remote, site));
        // A remote may well be the workspace's parent, or the workspace itself.
        let is_within = |folder: &Path| {
            path.starts_with(folder)
                && !site.workspace.iter().any(|workspace| workspace.starts_with(folder))
        };
        let leads_there = |folder: PathBuf| {
            folder.starts_with(path) || is_within(&folder) && is_gits(path, &folder)
        };
        Some(folders.any(leads_there))
    }
}

fn is_gits(path: &Path, folder: &Path) -> bool {
    folder.ends_with(".git")
        || !folder.join(".git").exists()
        || path.starts_with(folder.join(".git"))
}

/// Where git looks for the repository `remote`, with and without links followed.
pub fn git_dirs_at(remote: &str, site: &SessionPaths) -> Vec<PathBuf> {
    let base = site.workspace.as_deref().unwrap_or(Path::new("/"));
    let written =
        remote.strip_prefix("~/").map_or_else(|| base.join(remote), |rest| site.home.join(rest));
    let written = normalize(base, &written);
    let mut links = Links::default();
    let with_ending = written.with_added_extension("git");
    let places = [written.join(".git"), with_ending.join(".git"), written, with_ending];
    places.into_iter().flat_map(|path| [links.resolve(&path).0, path]).collect()
}
