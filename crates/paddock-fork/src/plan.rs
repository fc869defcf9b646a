//! What an apply would do. The fork's files are copied first, so that what is previewed is applied.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use paddock_base::Trace;

use crate::applied::{self, Undone};
use crate::changes::leaves_in;
use crate::commits::Commits;
use crate::copy::Copier;
use crate::folder::{Entry, Folder};
use crate::fork::Fork;
use crate::left_out::LeftOut;
use crate::lfs::hash_of;
use crate::make::make_folder;
use crate::merge::{self, Outcome};

/// An apply that has not begun. No other can, until this is dropped.
pub struct Plan {
    pub(crate) fork: Fork,
    pub(crate) ours: Folder,
    /// The fork's files, as they were when this was made.
    pub(crate) theirs: Folder,
    /// All that the fork has changed, also where the original needs no change.
    pub(crate) paths: BTreeSet<PathBuf>,
    pub(crate) commits: Option<Commits>,
    /// Sorted by path.
    pub steps: Vec<Step>,
    /// See [`Fork::left_out`].
    pub left_out: Vec<LeftOut>,
    _turn: File,
}

/// What happens to one path.
pub struct Step {
    /// Relative to the workspace.
    pub path: PathBuf,
    /// What the original has there.
    pub found: Option<Entry>,
    /// What becomes of it.
    pub outcome: Outcome,
}

impl Fork {
    /// It changes nothing.
    pub fn plan(&self, undone: Undone) -> Result<Plan> {
        let turn = self.turn()?;
        let changes = self.changes()?;
        let earlier = self.applied(undone)?;
        let staging = self.staging();
        paddock_store::private::remove(&staging)?;
        let mut plan = Plan {
            fork: self.clone(),
            ours: Folder::at(&self.workspace)?,
            theirs: make_folder(&staging.join("files"))?,
            paths: changes.files.iter().map(|change| change.path.clone()).collect(),
            commits: None,
            steps: Vec::new(),
            left_out: self.left_out(&changes)?,
            _turn: turn,
        };
        plan.paths.extend(earlier.iter().flat_map(|applied| applied.paths.clone()));
        let present =
            plan.paths.iter().filter(|path| matches!(changes.work.leaf(path), Ok(Some(_))));
        Copier::default().copy_each([&changes.work, &plan.theirs], present)?;
        for path in &plan.paths {
            let found = plan.ours.entry(path)?;
            let base = applied::base_of(path, &plan.ours, &changes.base, &earlier)?;
            if let Some(outcome) = merge::merge(path, base, &plan.ours, &plan.theirs)? {
                plan.steps.push(Step { path: path.clone(), found, outcome });
            }
        }
        plan.find_obstacles()?;
        plan.commits = Commits::plan(self, staging.join("objects"))?;
        // While commits are still to come, the original lacks their content anyway.
        if plan.commits.is_none() {
            plan.left_out.extend(self.only_staged(&changes.work)?);
        }
        Ok(plan)
    }

    /// The commits that it has and the original lacks, as a preview gives them.
    pub fn new_commits(&self) -> Result<Vec<String>> {
        if !self.workspace.exists() {
            return Ok(vec!["its commits cannot be told, since its workspace is gone".into()]);
        }
        let objects = self.folder.join(format!("objects-{}", std::process::id()));
        let commits = Commits::plan(self, objects.clone());
        paddock_store::private::remove(&objects)?;
        Ok(commits?.map(|commits| commits.lines).unwrap_or_default())
    }

    pub(crate) fn staging(&self) -> PathBuf {
        self.folder.join("staging")
    }
}

impl Plan {
    /// What would happen in the repository, a line each.
    pub fn commits(&self) -> &[String] {
        self.commits.as_ref().map_or(&[], |commits| &commits.lines)
    }

    /// How many of its steps are conflicts.
    pub fn conflicts(&self) -> usize {
        self.steps.iter().filter(|step| matches!(step.outcome, Outcome::Conflict(_))).count()
    }

    /// Differs for a plan that would write anything else, or that has found other files.
    pub fn fingerprint(&self) -> Result<String> {
        let mut parts = self.commits().to_vec();
        parts.extend(self.left_out.iter().map(|left| format!("{:?}", left.path)));
        for Step { path, found, outcome } in &self.steps {
            let theirs = self.theirs.leaf(path)?.map(|entry| entry.mode);
            let content = theirs.map(|_| hash_of(&mut self.theirs.reader(path)?)).transpose()?;
            let kind = std::mem::discriminant(outcome);
            parts.push(format!("{path:?} {found:?} {kind:?} {theirs:?} {content:?}"));
        }
        hash_of(&mut parts.join("\n").as_bytes())
    }

    /// Whether the original has all of the fork's work already.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.commits.is_none()
    }

    /// What a step would write, with its mode. The content is `None` if it is too long for text.
    pub fn written(&self, step: &Step) -> Result<Option<(Option<Vec<u8>>, u32)>> {
        Ok(match &step.outcome {
            Outcome::Take(mode) => Some((self.theirs.content(&step.path)?, *mode)),
            Outcome::Merge(text, mode) => Some((Some(text.clone()), *mode)),
            Outcome::Conflict(conflict) => {
                conflict.marked.clone().map(|(text, mode)| (Some(text), mode))
            }
            Outcome::Delete => None,
        })
    }

    /// A new file needs a folder where the original may have a file or a link, and the reverse.
    fn find_obstacles(&mut self) -> Result<()> {
        let deleted = self.steps.iter().filter(|step| matches!(step.outcome, Outcome::Delete));
        let deleted: BTreeSet<_> = deleted.map(|step| step.path.clone()).collect();
        for step in self.steps.iter_mut().filter(|step| matches!(step.outcome, Outcome::Take(_))) {
            let mut obstacles = match step.found {
                Some(entry) if entry.kind().is_dir() => leaves_in(&self.ours, &step.path)?,
                Some(entry) if !entry.is_leaf() => vec![step.path.clone()],
                _ => Vec::new(),
            };
            for above in step.path.ancestors().skip(1).filter(|_| step.found.is_none()) {
                let entry = self.ours.entry(above)?;
                obstacles
                    .extend(entry.filter(|entry| !entry.kind().is_dir()).map(|_| above.into()));
            }
            if let Some(obstacle) = obstacles.iter().find(|path| !deleted.contains(*path)) {
                step.outcome =
                    Outcome::conflict(format!("your {} is in its way", obstacle.display()));
            }
        }
        Ok(())
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        paddock_store::private::remove(&self.fork.staging()).or_trace("removing an apply's files");
    }
}
