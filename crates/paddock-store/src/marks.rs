//! Marks that keep secrets guarded from one session to the next. Each is stored before the change
//! that makes it necessary, so that a session which is killed leaves nothing unguarded.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::files::{self, Format};
use crate::private::Area;

/// After the header, each path is ended by a zero byte.
const FORMAT: Format = Format("paths", 1);

/// A stored set of paths.
#[derive(Clone, Debug)]
pub struct PathSet {
    file: PathBuf,
}

impl PathSet {
    /// The set in `file`.
    pub fn at(file: PathBuf) -> Self {
        Self { file }
    }

    /// The folders that stay workspaces although a session has removed their `.git`.
    pub fn boundaries(state_dir: &Path) -> Self {
        Self { file: state_dir.join("marks/boundaries") }
    }

    /// The files that count as tracked in a repository whose index a session has written.
    /// `repository` must be fit for a file's name.
    pub fn tracked(state_dir: &Path, repository: &str) -> Self {
        Self { file: state_dir.join(format!("marks/tracked-{repository}")) }
    }

    /// The tools' folders that have become private to one workspace's sessions.
    pub fn tools_folders(area: &Area) -> Self {
        Self { file: area.layers().join("tools/folders") }
    }

    /// What is known of who made the commits at the tips of a repository's branches.
    pub fn commits(state_dir: &Path, git_dir: &Path) -> Self {
        Self { file: state_dir.join(format!("marks/commits-{}", crate::name_for(git_dir))) }
    }

    /// The paths in order, or `None` if the set was never stored.
    pub fn read(&self) -> Result<Option<Vec<PathBuf>>> {
        let Some(content) = files::if_present(fs::read(&self.file)).cannot("read", &self.file)?
        else {
            return Ok(None);
        };
        let paths = FORMAT.body(&self.file, &content)?.split(|&byte| byte == 0);
        Ok(Some(
            paths
                .filter(|path| !path.is_empty())
                .map(|path| OsStr::from_bytes(path).into())
                .collect(),
        ))
    }

    /// Makes `other` the same, also if this was never stored.
    pub fn copy_to(&self, other: &Self) -> Result<()> {
        match self.read()? {
            Some(paths) => other.update(|_| paths),
            None => files::if_present(fs::remove_file(&other.file))
                .map(drop)
                .cannot("remove", &other.file),
        }
    }

    /// Stores what `change` makes of the set as it is now. That is on disk when this returns.
    pub fn update(&self, change: impl FnOnce(Option<Vec<PathBuf>>) -> Vec<PathBuf>) -> Result<()> {
        files::with_lock(&self.file.with_file_name("lock"), || {
            let old = self.read()?;
            let mut new = change(old.clone());
            new.sort_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
            new.dedup_by(|one, other| one.as_os_str() == other.as_os_str());
            if old.is_some_and(|old| {
                old.iter().map(|path| path.as_os_str()).eq(new.iter().map(|path| path.as_os_str()))
            }) {
                return Ok(());
            }
            let ended = new.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]);
            let body = ended.collect::<Vec<_>>().concat();
            files::replace(&self.file, &FORMAT.wrap(&body))
        })
    }
}
