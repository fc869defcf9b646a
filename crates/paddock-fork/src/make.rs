//! Making a fork. It gets its name only when it is complete.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use paddock_base::{Trace, make_private};
use paddock_store::marks::PathSet;

use crate::copy::{Copier, Progress};
use crate::folder::{Entry, Folder};
use crate::fork::{self, About, Fork};
use crate::git::Git;
use crate::listing::Listing;

/// Where a linked work tree or a submodule has its repository.
pub struct GitDirs {
    /// Holds its `HEAD` and its index.
    pub own: PathBuf,
    /// Holds the objects and branches.
    pub common: PathBuf,
}

/// A fork that is being made. Dropping it removes what there is.
pub struct Draft {
    /// As it will be.
    pub fork: Fork,
    /// The same, where it is now.
    unfinished: Fork,
    /// Each git directory of the original, with its copy.
    pub git_dirs: Vec<[PathBuf; 2]>,
    /// What could not be read, and so is missing.
    pub unreadable: Vec<PathBuf>,
    _turn: File,
}

impl Draft {
    /// Waits for any other command that is making it. `None` if it exists by then.
    pub fn begin(state_dir: &Path, workspace: &Path, name: &str) -> Result<Option<Self>> {
        fork::folder_of(state_dir, workspace, name)?;
        make_folder(state_dir)?;
        let folder = fork::folder_of(state_dir, workspace, name)?;
        ensure!(
            !folder.starts_with(workspace),
            "this workspace holds Paddock's state folder, and so cannot be forked"
        );
        make_folder(folder.parent().unwrap_or(&folder))?;
        let turn = fork::open_lock(&fork::beside(&folder, "lock"))?;
        turn.lock()?;
        if folder.exists() {
            return Ok(None);
        }
        let about = About {
            workspace: workspace.as_os_str().as_encoded_bytes().into(),
            created: paddock_store::now(),
            copied: (0, 0),
            refs: None,
        };
        let fork = Fork { name: name.into(), workspace: workspace.into(), folder, about };
        let unfinished = Fork { folder: fork::beside(&fork.folder, "draft"), ..fork.clone() };
        // A command that was killed may have left one.
        paddock_store::private::remove(&unfinished.folder)?;
        Ok(Some(Self {
            fork,
            unfinished,
            git_dirs: Vec::new(),
            unreadable: Vec::new(),
            _turn: turn,
        }))
    }

    /// Copies the workspace. No lock of git's is copied, since its holder works on the original.
    pub fn fill(
        &mut self,
        linked: Option<GitDirs>,
        is_lock: fn(&Path) -> bool,
        report: &mut dyn FnMut(Progress),
    ) -> Result<()> {
        let original = Folder::at(&self.fork.workspace)?;
        let work = make_folder(&self.unfinished.path())?;
        let copier = Copier::default();
        let skips = |path: &Path| is_lock(path) || linked.is_some() && path == Path::new(".git");
        copier.copy_all([&original, &work], &skips, report)?;
        let copied = std::mem::take(&mut *copier.copied.lock());
        let pair = |path: &PathBuf| [&original, &work].map(|root| root.path.join(path));
        self.git_dirs = copied.git_dirs.iter().map(pair).collect();
        self.unreadable = copied.unreadable;
        if let Some(linked) = linked {
            copy_repository(&linked, &work.path, is_lock, &copier, report)?;
            self.git_dirs.push([linked.own, work.path.join(".git")]);
        }

        // From the copy, since the user may go on working meanwhile.
        let base = make_folder(&self.unfinished.folder.join("base"))?;
        let listing = Listing::of(&work)?;
        copier.copy_listed([&work, &base], &listing.work, report)?;
        let ignored = listing.others.into_iter().map(|(path, _)| path);
        PathSet::at(self.unfinished.folder.join("ignored")).update(|_| ignored.collect())?;
        let has_repository =
            work.entry(".git".as_ref())?.is_some_and(|entry| entry.kind().is_dir());
        let refs = has_repository.then(|| Git::of(&self.fork.workspace).refs_of(&work.path));
        self.unfinished.about.refs =
            refs.and_then(|refs| refs.or_trace("reading a fork's branches"));
        Ok(())
    }

    /// Gives it its name.
    pub fn finish(mut self) -> Result<Fork> {
        let newest = File::create(self.unfinished.folder.join("users"))?;
        self.unfinished.about.copied = Entry::of(&rustix::fs::fstat(newest)?).changed;
        self.unfinished.store_about()?;
        fs::rename(&self.unfinished.folder, &self.fork.folder)?;
        Ok(Fork { about: self.unfinished.about.clone(), ..self.fork.clone() })
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        paddock_store::private::remove(&self.unfinished.folder).or_trace("removing a draft");
    }
}

/// Makes a whole repository of a linked one, so that no commit in the fork reaches the original.
fn copy_repository(
    GitDirs { own, common }: &GitDirs,
    work_tree: &Path,
    is_lock: fn(&Path) -> bool,
    copier: &Copier,
    report: &mut dyn FnMut(Progress),
) -> Result<()> {
    let of_work_tree = ["HEAD", "index", "logs/HEAD", "config.worktree", "info/sparse-checkout"];
    let of_work_tree = of_work_tree.map(PathBuf::from);
    let copy = make_folder(&work_tree.join(".git"))?;
    let skips = |path: &Path| {
        let is_of_main = own != common
            && path.to_str().is_some_and(|name| {
                name.ends_with("_HEAD") || name.starts_with("rebase-") || name == "worktrees"
            });
        is_of_main
            || of_work_tree.iter().any(|own| own == path)
            || is_lock(&Path::new(".git").join(path))
    };
    copier.copy_all([&Folder::at(common)?, &copy], &skips, report)?;
    let own = Folder::at(own)?;
    copier.copy_each(
        [&own, &copy],
        of_work_tree.iter().filter(|path| own.path.join(path).exists()),
    )?;
    let git = Git::of(work_tree);
    for file in ["config", "config.worktree"].map(|name| copy.path.join(name)) {
        for key in ["core.worktree", "core.bare"] {
            git.unset(&file, key)?;
        }
    }
    Ok(())
}

pub(crate) fn make_folder(path: &Path) -> Result<Folder> {
    let made = make_private(path);
    made.with_context(|| format!("cannot create {}", path.display()))?;
    Folder::at(path)
}
