//! The work trees of submodules. A later checkout writes wherever a link in their place leads.

use std::fs;
use std::path::{Path, PathBuf};

use paddock_policy::code;

use crate::files::{is_absent, read_file};

/// Past this many folders among a project's submodules, every link there counts as leading to one.
const MAX_FOLDERS: usize = 10_000;

/// Whether `path` is the work tree of a submodule of a project in `workspace`, or lies on the way there.
pub fn leads_to_one(path: &Path, workspace: &Path) -> bool {
    let projects = path.ancestors().skip(1).take_while(|folder| folder.starts_with(workspace));
    let mut projects =
        projects.filter(|project| path.strip_prefix(project).is_ok_and(code::may_hold_submodule));
    projects.any(|project| {
        work_trees(project).is_none_or(|trees| trees.iter().any(|tree| tree.starts_with(path)))
    })
}

/// A submodule's name may hold slashes, and it may have submodules of its own. Gives
/// `None` if not all of them can be read.
fn work_trees(project: &Path) -> Option<Vec<PathBuf>> {
    let mut folders = vec![project.join(".git/modules")];
    let mut trees = Vec::new();
    for _ in 0..MAX_FOLDERS {
        let Some(folder) = folders.pop() else { return Some(trees) };
        let entries = match fs::read_dir(&folder) {
            Err(error) if is_absent(&error) => continue,
            listing => listing.ok()?,
        };
        for entry in entries {
            let entry = entry.ok()?;
            let path = entry.path();
            if entry.file_type().ok()?.is_dir() {
                let holds_objects = path.ends_with("objects") && folder.join("HEAD").exists();
                folders.extend((!holds_objects).then_some(path));
            } else if path.ends_with("config") || path.ends_with("config.worktree") {
                trees.extend(code::work_trees(&read_file(&path, code::MAX_BYTES).ok()?, &path));
            }
        }
    }
    None
}
