//! The work in a fork that no apply brings over.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use paddock_base::text::from_bytes;

use crate::changes::Changes;
use crate::folder::Folder;
use crate::fork::Fork;
use crate::git::Git;
use crate::listing::read_index;

/// One piece of it.
pub struct LeftOut {
    /// Relative to the workspace. A folder's path ends in a slash.
    pub path: PathBuf,
    /// What it is.
    pub kind: Stranded,
}

/// What stays in a fork.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stranded {
    /// What git ignores, or a tool makes.
    Ignored,
    /// The commits of a submodule, or of a repository within the workspace.
    Repository,
    /// The stashes beneath the latest.
    Stashes,
    /// The commits of a work tree that is on no branch.
    WorkTree,
    /// Content that is staged, and no longer in its file.
    Staged,
}

impl Stranded {
    /// For the preview.
    pub fn why(self) -> &'static str {
        match self {
            Self::Ignored => "what git ignores or a tool makes stays in the fork",
            Self::Repository => "another repository's commits stay in the fork",
            Self::Stashes => "the stashes before the latest stay in the fork",
            Self::WorkTree => "commits that are on no branch stay in the fork",
            Self::Staged => "what is staged, and no longer in the file, stays in the fork",
        }
    }
}

impl Fork {
    /// Sorted by path.
    pub fn left_out(&self, Changes { work, others, .. }: &Changes) -> Result<Vec<LeftOut>> {
        let mut all = Vec::new();
        for (path, is_folder) in others {
            let (telling, kind) = match path.file_name() {
                _ if path == Path::new(".git") && self.about.refs.is_some() => {
                    all.extend(self.touched_submodules(work)?);
                    all.extend(self.older_stashes(work)?);
                    all.extend(self.detached_work_trees(work)?);
                    continue;
                }
                // Git rewrites its index whenever it is asked anything.
                Some(name) if name == ".git" && *is_folder => {
                    (path.join("objects"), Stranded::Repository)
                }
                _ => (path.clone(), Stranded::Ignored),
            };
            if self.holds_touched(work, &telling)? {
                let path = if *is_folder { path.join("") } else { path.clone() };
                all.push(LeftOut { path, kind });
            }
        }
        all.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(all)
    }

    /// The files whose staged content is neither in the file nor in the original's repository.
    pub(crate) fn only_staged(&self, work: &Folder) -> Result<Vec<LeftOut>> {
        let Some(index) = read_index(work, Path::new(""))? else { return Ok(Vec::new()) };
        let git = Git::of(&self.workspace);
        let mut all = Vec::new();
        for entry in index.entries() {
            let id = entry.id.to_string();
            let object = Path::new(".git/objects").join(&id[..2]).join(&id[2..]);
            let is_new = work.leaf(&object)?.is_some_and(|entry| self.is_touched(entry));
            let path = Path::new(OsStr::from_bytes(entry.path(&index)));
            if !is_new || git.ask(&["cat-file", "-e", &id]).is_some() {
                continue;
            }
            let content = work.content(path).ok().flatten().unwrap_or_default();
            let hashed = git.run(&["hash-object", "--stdin"].map(OsStr::new), &content);
            if !hashed.is_ok_and(|hash| hash.trim_ascii_end() == id.as_bytes()) {
                all.push(LeftOut { path: path.into(), kind: Stranded::Staged });
            }
        }
        Ok(all)
    }

    fn older_stashes(&self, work: &Folder) -> Result<Option<LeftOut>> {
        let path = PathBuf::from(".git/logs/refs/stash");
        if !self.holds_touched(work, &path)? {
            return Ok(None);
        }
        let log = work.content(&path)?.unwrap_or_default();
        let log = from_bytes(&log);
        let mut older = log.lines().rev().skip(1).filter_map(|line| line.split(' ').nth(1));
        Ok(older.any(|id| self.lacks(id)).then_some(LeftOut { path, kind: Stranded::Stashes }))
    }

    fn detached_work_trees(&self, work: &Folder) -> Result<Vec<LeftOut>> {
        let top = Path::new(".git/worktrees");
        let mut all = Vec::new();
        for (name, _) in work.list(top).unwrap_or_default() {
            let folder = top.join(name);
            let head = work.content(&folder.join("HEAD")).ok().flatten().unwrap_or_default();
            if self.lacks(from_bytes(&head).trim_end()) {
                all.push(LeftOut { path: folder.join(""), kind: Stranded::WorkTree });
            }
        }
        Ok(all)
    }

    /// Whether `id` is that of an object which the original's repository does not have.
    fn lacks(&self, id: &str) -> bool {
        let is_id = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id && Git::of(&self.workspace).ask(&["cat-file", "-e", id]).is_none()
    }

    fn touched_submodules(&self, work: &Folder) -> Result<Vec<LeftOut>> {
        let mut all = Vec::new();
        let mut folders = vec![PathBuf::from(".git/modules")];
        while let Some(folder) = folders.pop() {
            for (name, kind) in work.list(&folder).unwrap_or_default() {
                if name != "objects" {
                    folders.extend(kind.is_dir().then(|| folder.join(name)));
                } else if self.holds_touched(work, &folder.join(name))? {
                    all.push(LeftOut { path: folder.join(""), kind: Stranded::Repository });
                }
            }
        }
        Ok(all)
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
