//! What goes with a change to a file: saving it for undo, and keeping what is known of the workspace true.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use paddock_policy::places::{Places, is_secret_name};
use paddock_policy::{Facts, Refusal, Rule};
use paddock_sandbox::Change;
use paddock_secrets::config::Evidence;
use paddock_store::marks::PathSet;
use parking_lot::RwLockReadGuard;

use super::journals::Journals;
use crate::inspect::HostFacts;
use crate::workspace::created::{CreatedFiles, is_temp};
use crate::workspace::git::Git;

pub struct Changes {
    pub journals: Arc<Journals>,
    pub facts: Arc<HostFacts>,
}

/// A change whose old state has been saved. No step begins until it is made or dropped.
pub struct Saving<'a> {
    facts: &'a HostFacts,
    change: Change<'a>,
    /// Why it could not be saved after all.
    pub failure: Option<String>,
    _step: RwLockReadGuard<'a, ()>,
}

impl Changes {
    pub fn save<'a>(&'a self, change: Change<'a>, places: &Places) -> Result<Saving<'a>, Refusal> {
        let step = self.journals.changing();
        let failure = self.journals.before(change, places).err().map(|error| error.to_string());
        self.store_marks(change, places).map_err(|error| {
            Refusal::new(
                Rule::Unstorable,
                format!("What guards the project's secrets cannot be stored: {error}."),
            )
        })?;
        Ok(Saving { facts: &self.facts, change, failure, _step: step })
    }

    /// Stores what keeps the workspace's secrets guarded in later sessions, before `change` is made.
    pub fn store_marks(&self, change: Change, places: &Places) -> paddock_store::Result<()> {
        let Git { tracked, commits, .. } = &self.facts.workspace.git;
        if change.paths().iter().any(|path| commits.rest_on(path)) {
            commits.before_change()?;
        }
        let is_index =
            |path: &&Path| path.ends_with("index") && !path.is_dir() && !is_temp(places, path);
        for git_dir in change.paths().into_iter().filter(is_index).filter_map(Path::parent) {
            tracked.before_change(git_dir)?;
        }
        let (Change::Remove(gone) | Change::Rename { old: gone, .. }) = change else {
            return Ok(());
        };
        if !gone.ends_with(".git") {
            return Ok(());
        }
        tracked.before_move(gone)?;
        // Without it, the next session there would have the repository around it for its workspace.
        let Some(root) = gone.parent() else { return Ok(()) };
        let is_nested = || root.ancestors().skip(1).any(|above| above.join(".git").exists());
        if self.facts.under(places).is_own(gone) || !is_nested() {
            return Ok(());
        }
        PathSet::boundaries(&self.facts.dirs.state).update(|roots| {
            let kept = roots.into_iter().flatten().filter(|root| root.exists());
            kept.chain([root.to_owned()]).collect()
        })
    }
}

impl Saving<'_> {
    /// Runs `act`, which makes the change and says whether it did.
    pub fn make(self, places: &Places, act: impl FnOnce() -> bool) {
        let Self { facts, change, .. } = self;
        let workspace = &facts.workspace;
        if let Some(private) = &facts.private {
            private.note(change.paths()[1], &places.site().private);
        }
        if let Change::Remove(path) = change {
            let known = facts.under(places);
            if places.bears_on_later(path, &known)
                && let Some(version) = known.version(path)
            {
                workspace.removed.remember(path, version);
            }
        }
        let is_made = if CreatedFiles::bears_on(change, places) {
            self.make_and_note(places, act)
        } else {
            act()
        };
        if let (Change::Link { old, new }, true) = (change, is_made) {
            workspace.hard_links.note(old, new);
        }
    }

    fn make_and_note(&self, places: &Places, act: impl FnOnce() -> bool) -> bool {
        let created = &self.facts.workspace.created;
        match self.change {
            // No other call that names a file is served meanwhile.
            Change::Rename { old, new, .. } | Change::Link { old, new } => {
                let (was_plain, tracked) = self.what_moves(old, new, places);
                let is_made = act();
                if is_made {
                    for path in &tracked {
                        created.note(Change::Create(path), places, true);
                    }
                    created.note(self.change, places, was_plain);
                }
                is_made
            }
            Change::Write(path) | Change::Metadata(path) => {
                created.note(self.change, places, self.facts.under(places).is_own(path));
                act()
            }
            Change::Create(path) | Change::Remove(path) => {
                let _turn = created.turn(path);
                let is_made = act();
                if is_made {
                    created.note(self.change, places, false);
                }
                is_made
            }
        }
    }

    /// Whether `old` is no secret although it may seem one at `new`, and the tracked files beneath it.
    fn what_moves(&self, old: &Path, new: &Path, places: &Places) -> (bool, Vec<PathBuf>) {
        let git = &self.facts.workspace.git;
        let facts = self.facts.under(places);
        let is_source = places.is_source(&old.join("any"));
        if is_source && git.is_work_tree && old.is_dir() {
            return (is_temp(places, new), git.tracked.beneath(old));
        }
        let seems_secret = is_secret_name(old)
            || is_source && !facts.is_own(old) && facts.looks_secret(old, Evidence::Value);
        let was_plain = if seems_secret {
            facts.is_tracked(old) || facts.is_own(old)
        } else {
            !places.is_guarded(old) && (is_secret_name(new) || is_temp(places, new))
        };
        (was_plain, Vec::new())
    }
}
