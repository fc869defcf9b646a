//! Where a session runs, and what a pattern means there.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::place::{AccountFile, Served};
use super::table;
use crate::pattern;

/// Where a session runs. All paths are canonical.
#[derive(Clone, Debug, Default)]
pub struct SessionPaths {
    /// The user's home folder.
    pub home: PathBuf,
    /// Absent when the session starts in `/` or the home folder.
    pub workspace: Option<PathBuf>,
    /// The workspace's git directories, if they lie elsewhere.
    pub git_dirs: Vec<PathBuf>,
    /// Paddock's own folders.
    pub paddocks: Vec<PathBuf>,
    /// Paddock's program, and the files that it puts within a session's reach.
    pub support: Vec<PathBuf>,
    /// Those of these files that stand for something else.
    pub served: Vec<(PathBuf, Served)>,
    /// The URLs of model providers that the agent's user-level settings name.
    pub providers: Vec<String>,
    /// What the session's command needs to read in order to start.
    pub command: Vec<PathBuf>,
    /// Files of trusted certificates, which are served with the session's own added.
    pub roots: Vec<PathBuf>,
    /// The user's environment.
    pub variables: HashMap<String, String>,
    /// What only this workspace's sessions see.
    pub private: Private,
    /// The folders in which the agent has one folder for each project.
    pub by_project: Vec<PathBuf>,
    /// Set if the workspace is a fork.
    pub fork: Option<Forked>,
}

/// A fork, as its sessions have it.
#[derive(Clone, Debug)]
pub struct Forked {
    /// Where its files are, for all outside the session.
    pub path: PathBuf,
    /// The workspace that it is a copy of.
    pub original: PathBuf,
    /// Whether the session sees it in that one's place.
    pub is_mounted: bool,
    /// Whose saved answers it has.
    pub project: PathBuf,
}

impl Forked {
    /// Where a `path` of the original has its copy.
    pub fn in_fork(&self, path: &Path) -> Option<PathBuf> {
        moved(path, &self.original, &self.path)
    }

    /// The reverse.
    pub fn in_original(&self, path: &Path) -> Option<PathBuf> {
        moved(path, &self.path, &self.original)
    }
}

/// `path` beneath `to`, if it lies beneath `from`.
pub(super) fn moved(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(to.components().chain(path.strip_prefix(from).ok()?.components()).collect())
}

/// The folders that are private to one workspace's sessions.
#[derive(Clone, Debug, Default)]
pub struct Private {
    /// Those that show the real content, and take writes in a layer.
    pub overlaid: Vec<PathBuf>,
    /// Those of them that are tools' own folders, in which no more can be read than before.
    pub tools: Vec<PathBuf>,
    /// What lies within them, and is real all the same.
    pub exceptions: Vec<PathBuf>,
    /// Holds the folders that stand in for caches without an overlay.
    pub stand_ins: Option<PathBuf>,
    /// The sessions' temp folder.
    pub temp: Option<PathBuf>,
}

/// Whether a pattern may start with this variable.
pub(crate) fn is_folder_variable(name: &str) -> bool {
    name == "HOME" || table::FOLDERS.iter().any(|(known, _)| *known == name)
}

impl SessionPaths {
    /// The workspace, or the main work tree of the repository that it is a linked one of.
    pub fn project(&self) -> Option<&Path> {
        let main = self
            .git_dirs
            .iter()
            .filter(|git_dir| git_dir.ends_with(".git"))
            .find_map(|git_dir| git_dir.parent());
        self.fork.as_ref().map(|fork| fork.project.as_path()).or(main).or(self.workspace.as_deref())
    }

    /// The fork, if the session sees it at another path than all outside do.
    pub fn mounted_fork(&self) -> Option<&Forked> {
        self.fork.as_ref().filter(|fork| fork.is_mounted)
    }

    /// What those outside call the session's `path`.
    pub fn outside<'a>(&self, path: &'a Path) -> Cow<'a, Path> {
        self.mounted_fork()
            .and_then(|fork| fork.in_fork(path))
            .map_or(Cow::Borrowed(path), Cow::Owned)
    }

    /// Where the clouds' clients look for accounts.
    pub fn account_files(&self) -> impl Iterator<Item = (PathBuf, AccountFile)> {
        table::ACCOUNTS.into_iter().flat_map(move |(kind, variable, usual)| {
            let named = self.variables.get(variable).filter(|list| !list.is_empty());
            let paths = named.map_or(usual, String::as_str).split(':');
            let paths = paths.filter(|path| path.starts_with(['/', '~', '$']));
            paths.map(move |path| (self.expand(path).0, kind))
        })
    }

    /// Splits a pattern into a folder and a glob, after expanding a leading `~` or `$NAME`.
    pub fn expand(&self, text: &str) -> (PathBuf, Option<String>) {
        let (first, rest) = text.split_once('/').unwrap_or((text, ""));
        if first == "~" || first == "$HOME" {
            return pattern::split(&self.home, rest);
        }
        let known = |name| table::FOLDERS.iter().find(|(known, _)| *known == name);
        if let Some((name, default)) = first.strip_prefix('$').and_then(known) {
            let set = self.variables.get(*name).map(String::as_str);
            // Go keeps its caches in the first of a list.
            let set = set
                .and_then(|set| if *name == "GOPATH" { set.split(':').next() } else { Some(set) });
            let set = set.map(Path::new);
            // People switch a file off by naming `/dev/null`.
            let is_usable = |folder: &&Path| {
                folder.is_absolute()
                    && !self.home.starts_with(folder)
                    && *folder != Path::new("/dev/null")
            };
            let set = set.filter(is_usable);
            let base =
                set.map_or_else(|| self.expand(default).0, |set| pattern::normalize(set, set));
            return pattern::split(&base, rest);
        }
        let base = self.workspace.as_deref().filter(|_| first != "**");
        pattern::split(base.unwrap_or(Path::new("/")), text)
    }
}
