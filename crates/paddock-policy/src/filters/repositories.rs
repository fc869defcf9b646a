//! Folders that become repositories, or remotes, when their hooks and config are already in place.

use std::path::Path;

use super::Case;
use crate::action::Action;
use crate::code::{self, CodeFile};
use crate::facts::Entry;
use crate::places::{Name, Zone, git_dir_of, is_repository, marks_repository};

impl Case<'_> {
    /// Whether `path` completes a repository that would run something.
    pub(super) fn arms_repository(&self, path: &Path) -> bool {
        let Some(folder) = path.parent().filter(|_| marks_repository(path)) else { return false };
        // Its name has guarded it all along.
        if git_dir_of(folder) == Some(folder) || self.engine.places().name(folder) == Name::Holder {
            return false;
        }
        let exists = |entry: &Path| self.facts.entry(entry).is_some();
        match self.action {
            Action::FileRename { old_path, .. } if self.file.is_carried => {
                let is_vetted = self.engine.places().zone(old_path) == Zone::Workspace;
                let from = old_path.parent().filter(|_| !is_vetted);
                from.is_some_and(|from| is_repository(from, exists) && self.runs_something(from))
            }
            _ => {
                is_repository(folder, |entry| entry == path || exists(entry))
                    && !is_repository(folder, exists)
                    && (path.ends_with("commondir") || self.runs_something(folder))
            }
        }
    }

    /// The remotes that `new` adds to `old`, which sessions have had a free hand with.
    pub(super) fn armed_remotes(&self, old: &[u8], new: &[u8]) -> Vec<String> {
        let known = code::local_remotes(old);
        let is_armed = |folder: &Path| match self.engine.places().zone(folder) {
            Zone::Cache => true,
            Zone::Temp | Zone::Scratch => self.facts.is_own(folder) && self.runs_something(folder),
            _ => false,
        };
        let added = code::local_remotes(new).into_iter().filter(|url| !known.contains(url));
        let armed = added.filter(|url| self.facts.git_dirs_at(url).iter().any(|dir| is_armed(dir)));
        armed.map(|url| format!("a remote to {url}, with its hooks")).collect()
    }

    /// The work trees that `new` adds to `old` at `config`, and that a link may take elsewhere.
    pub(super) fn linked_work_trees(&self, config: &Path, old: &[u8], new: &[u8]) -> Vec<String> {
        let known = code::work_trees(old, config);
        // An entry that cannot be examined counts as a file.
        let may_be_link =
            |path: &Path| self.facts.entry(path).is_some_and(|entry| entry != Entry::Folder);
        let added = code::work_trees(new, config).into_iter().filter(|tree| !known.contains(tree));
        let linked = added.filter(|tree| tree.ancestors().any(may_be_link));
        linked
            .map(|tree| format!("a work tree to {}, through what may be a link", tree.display()))
            .collect()
    }

    /// Whether a git config that moves from `old` to `new` is no submodule's, or still names the
    /// same folder of its project.
    pub(super) fn keeps_work_tree(&self, old: &Path, new: &Path) -> bool {
        let [before, after] = [old, new].map(|path| path.strip_prefix(git_dir_of(path)?).ok());
        let stays = |content: Vec<u8>| self.linked_work_trees(new, b"", &content).is_empty();
        !before.is_some_and(|within| within.starts_with("modules"))
            || before == after && self.facts.content(old, code::MAX_BYTES).is_some_and(stays)
    }

    /// Whether `config` is that of a bare repository which the session has made, with no work tree.
    pub(super) fn is_own_mirror(&self, config: &Path) -> bool {
        let site = self.engine.places().site();
        config.parent().is_some_and(|folder| {
            self.facts.is_own(folder)
                && !folder.iter().any(|name| name == ".git")
                && !site.git_dirs.iter().any(|git_dir| git_dir == folder)
        })
    }

    fn runs_something(&self, git_dir: &Path) -> bool {
        let holds_code = |name: &str| match self.facts.entry(&git_dir.join(name)) {
            None => false,
            Some(Entry::Folder) => {
                let names = self.facts.names_in(&git_dir.join(name));
                names.is_none_or(|all| all.iter().any(|name| !name.ends_with(".sample")))
            }
            Some(_) => true,
        };
        let sets_code = |name: &str| {
            let path = git_dir.join(name);
            let is_risky = |content: Vec<u8>| {
                let site = self.engine.places().site();
                !code::risky_changes(CodeFile::GitConfig, &path, site, b"", &content).is_empty()
            };
            self.facts.entry(&path).is_some()
                && self.facts.settled_content(&path).is_none_or(is_risky)
        };
        ["hooks", "commondir", "remotes", "branches", "rebase-merge", "rebase-apply"]
            .into_iter()
            .any(holds_code)
            || ["config", "config.worktree"].into_iter().any(sets_code)
    }
}
