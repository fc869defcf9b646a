//! Folders that stand in for caches without an overlay, and the variables that lead tools to them.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use paddock_base::{Trace, make_private};
use paddock_policy::places::SessionPaths;
use rustix::fs::{Mode, OFlags};

use super::is_within;
use super::plan::{Found, Plan};

/// Makes what is needed in `root`, and gives the variables.
pub fn prepare(
    plan: &Plan,
    overlaid: &[PathBuf],
    root: &Path,
    site: &SessionPaths,
) -> io::Result<Vec<(String, OsString)>> {
    make_private(root)?;
    let mut variables = Vec::new();
    for found in &plan.caches {
        let name = found.cache.home.trim_start_matches(['$', '~', '/', '.']);
        let name = name.replace('/', "-").to_ascii_lowercase();
        let is_overlaid = found.folders.iter().all(|folder| is_within(folder, overlaid));
        if !is_overlaid && !follows_another(found, site) {
            // A package manager makes its own store, but scripts count on these being there.
            if found.cache.is_general() {
                make_private(&root.join(&name)).or_trace("making a stand-in");
            }
            make_bin(found, site);
            link(found, root, name.as_ref());
            variables.extend(assignments(found.cache.variables, &root.join(name), site));
        }
    }
    Ok(variables)
}

/// Without a real `bin` to link to, a program would be installed where `PATH` does not lead.
fn make_bin(found: &Found, site: &SessionPaths) {
    let bin = found.home.join("bin");
    let mut folders = site.variables.get("PATH").into_iter().flat_map(std::env::split_paths);
    if found.cache.linked.split(' ').any(|name| name == "bin") && folders.any(|on| on == bin) {
        make_private(&bin).or_trace("making a folder for programs");
    }
}

/// Whether its place follows from a variable that is set for another cache.
fn follows_another(found: &Found, site: &SessionPaths) -> bool {
    let is_derived = matches!(
        found.cache.home,
        "$PIP_CACHE_DIR"
            | "$UV_CACHE_DIR"
            | "$GOCACHE"
            | "$GOMODCACHE"
            | "$PLAYWRIGHT_BROWSERS_PATH"
            | "$npm_config_store_dir"
    );
    let set = site.variables.get(&found.cache.home[1..]);
    is_derived && set.is_none_or(|value| !value.starts_with('/'))
}

fn assignments(list: &str, folder: &Path, site: &SessionPaths) -> Vec<(String, OsString)> {
    let assignment = |text: &str| {
        let (name, value) = text.split_once('=')?;
        let (before, after) = value.split_once("{}")?;
        let mut value = OsString::new();
        if let Some(earlier) = name.strip_suffix('+').and_then(|name| site.variables.get(name)) {
            value.push(format!("{earlier} "));
        }
        value.extend([before.as_ref(), folder.as_os_str(), after.as_ref()]);
        Some((name.trim_end_matches('+').to_owned(), value))
    };
    list.split(' ').filter_map(assignment).collect()
}

/// Gives the stand-in the real folder's settings and large downloads. What a session has put in
/// their place stays.
fn link(found: &Found, root: &Path, name: &Path) {
    for linked in found.cache.linked.split_whitespace() {
        let entries: Vec<PathBuf> = match linked.strip_suffix('*') {
            Some(folder) => {
                let listing = std::fs::read_dir(found.home.join(folder)).into_iter().flatten();
                let entries = listing.flatten().map(|entry| entry.file_name());
                let visible = entries.filter(|name| !name.as_encoded_bytes().starts_with(b"."));
                visible.map(|name| Path::new(folder).join(name)).collect()
            }
            None => vec![linked.into()],
        };
        for entry in entries.iter().filter(|entry| found.home.join(entry).exists()) {
            let place = name.join(entry);
            if let (Ok(folder), Some(last)) = (folder_of(root, &place), place.file_name()) {
                rustix::fs::symlinkat(found.home.join(entry), folder, last)
                    .or_trace("linking into a cache");
            }
        }
    }
}

/// Makes and opens the folder that `place` lies in, without following a link that a session has left.
fn folder_of(root: &Path, place: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut folder = rustix::fs::open(root, flags, Mode::empty())?;
    for name in place.parent().into_iter().flatten() {
        rustix::fs::mkdirat(folder.as_fd(), name, Mode::RWXU).or_trace("making a stand-in");
        folder = rustix::fs::openat(folder.as_fd(), name, flags, Mode::empty())?;
    }
    Ok(folder)
}
