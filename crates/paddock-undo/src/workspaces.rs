//! Follows a workspace through renames. A file for each lists the paths that it has had.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::node::{FileId, Node};
use crate::store::private;
use paddock_base::{Trace, make_private};

/// Notes that a workspace with journals is now at `here`, and gives the other paths that it has had.
pub fn follow_workspace(state_dir: &Path, here: &Path) -> Vec<PathBuf> {
    let Some(id) = identity(here) else { return Vec::new() };
    let mut paths = paths(state_dir, id);
    if paths.last().is_some_and(|last| last != here) {
        // Without room for the note, its journals only keep their old paths.
        add(state_dir, id, here).or_trace("noting a workspace");
    }
    paths.retain(|path| path != here);
    paths.sort();
    paths.dedup();
    paths
}

/// Notes where `workspace` is, and gives what tells it from other folders.
pub(crate) fn register(state_dir: &Path, workspace: &Path) -> Option<FileId> {
    let id = identity(workspace)?;
    if paths(state_dir, id).last().is_none_or(|last| last != workspace) {
        add(state_dir, id, workspace).ok()?;
    }
    Some(id)
}

/// Where the workspace `id` was seen last, if it is still there.
pub(crate) fn locate(state_dir: &Path, id: FileId) -> Option<PathBuf> {
    let is_same = |now: FileId| (now.inode, now.born) == (id.inode, id.born);
    paths(state_dir, id).pop().filter(|path| identity(path).is_some_and(is_same))
}

/// Inode numbers are reused, so nothing is known without a birth time.
fn identity(folder: &Path) -> Option<FileId> {
    Some(Node::stat(folder).ok()??.id).filter(|id| id.born != 0)
}

fn paths(state_dir: &Path, id: FileId) -> Vec<PathBuf> {
    let list = fs::read(list_file(state_dir, id)).unwrap_or_default();
    let paths = list.split(|byte| *byte == 0).filter(|path| !path.is_empty());
    paths.map(|path| OsStr::from_bytes(path).into()).collect()
}

fn add(state_dir: &Path, id: FileId, path: &Path) -> io::Result<()> {
    let file = list_file(state_dir, id);
    make_private(file.parent().unwrap_or(state_dir))?;
    let entry = [b"\0", path.as_os_str().as_bytes()].concat();
    private().create(true).append(true).open(file)?.write_all(&entry)
}

/// A restart can renumber devices, so the name leaves that out.
fn list_file(state_dir: &Path, id: FileId) -> PathBuf {
    crate::sessions::root(state_dir).join(format!(".workspaces/{}-{}", id.inode, id.born))
}
