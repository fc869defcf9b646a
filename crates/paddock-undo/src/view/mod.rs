//! Changes and plans as a person reads them. The command line and the dashboard show the same.

mod folds;
pub(crate) mod outline;
pub(crate) mod patch;
mod summary;

use std::path::{Path, PathBuf};

pub(crate) use self::folds::Folds;
pub use self::patch::{Patches, Side, Style, printable, write_patch};
pub use self::summary::Summary;

/// One line of a step's list, or of an undo's preview. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// For a step `created`, `modified`, `deleted`, `changed`, `git` or `skipped`. For an undo
    /// `restore`, `merge`, `remove`, `keep` or `skipped`.
    pub verb: &'static str,
    /// The file or folder that it stands for. `None` for what has happened in a repository.
    pub path: Option<PathBuf>,
    /// That path as it is shown, or a phrase.
    pub name: String,
    /// Why, or how many.
    pub note: Option<String>,
}

impl Line {
    pub(crate) fn of_path(
        verb: &'static str,
        workspace: &Path,
        path: &Path,
        is_folder: bool,
    ) -> Self {
        let name = name(workspace, path) + if is_folder { "/" } else { "" };
        Self { verb, path: Some(path.into()), name, note: None }
    }
}

/// `path` as it is shown: relative, if it is in the workspace.
pub(crate) fn name(workspace: &Path, path: &Path) -> String {
    let near = path.strip_prefix(workspace).ok().filter(|rest| !rest.as_os_str().is_empty());
    printable(near.unwrap_or(path))
}
