//! What the command line reads: the steps of a session and what they changed.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::error::{Context, Error};
use crate::node::{Node, system_time};
use crate::store::LOG;
use crate::timeline::{Timeline, Touch, Whereabouts};
use crate::{Plan, git, patch, sessions, survey};

/// The journal of a session or of an undo, as it was when opened.
pub struct History {
    pub(crate) state_dir: PathBuf,
    pub(crate) timeline: Timeline,
}

/// A command or model request, and what changed until the next one.
#[derive(Clone, Debug)]
pub struct Step {
    /// Counts from 1.
    pub number: usize,
    /// As given to [`Journal::step`](crate::Journal::step). Show it through [`printable`](crate::printable).
    pub label: String,
    /// When it made its first change.
    pub time: SystemTime,
    /// Sorted by path.
    pub changes: Vec<FileChange>,
}

/// The net change to one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    /// Absolute. Show it through [`printable`](crate::printable).
    pub path: PathBuf,
    /// What happened. A move is a deletion and a creation.
    pub kind: ChangeKind,
    /// Whether only a folder is concerned.
    pub is_folder: bool,
    /// Whether it is one of git's own files.
    pub in_git: bool,
}

/// How a name changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// It was absent and is there.
    Created,
    /// Its content, kind, mode, time or attributes differ.
    Modified,
    /// It was there and is absent.
    Deleted,
}

/// Counts of net changes, without folders and git's own files. A deleted repository counts as one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// Names that are new.
    pub created: usize,
    /// Names that differ.
    pub modified: usize,
    /// Names that are gone.
    pub deleted: usize,
}

impl History {
    /// Opens a journal, also that of a running or a killed session.
    pub fn open(state_dir: &Path, session_id: &str) -> Result<Self, Error> {
        Ok(Self { state_dir: state_dir.into(), timeline: Timeline::open(state_dir, session_id)? })
    }

    /// The workspace of the session.
    pub fn workspace(&self) -> &Path {
        Path::new(&self.timeline.header.workspace)
    }

    /// The steps that changed something.
    pub fn steps(&self) -> Vec<Step> {
        let mut steps: Vec<_> = (self.timeline.steps.iter().zip(1..))
            .map(|((label, time), number)| Step {
                number,
                label: label.clone(),
                time: system_time(*time),
                changes: Vec::new(),
            })
            .collect();
        for (path, touches) in self.timeline.since(1) {
            for touch in touches {
                let change = net(&self.timeline, path, std::slice::from_ref(touch));
                steps[touch.step - 1].changes.extend(change);
            }
        }
        steps.retain(|step| !step.changes.is_empty());
        steps
    }

    /// The places in the workspace that were changed in `step` or later, and are not journaled.
    pub fn skipped(&self, step: usize) -> impl Iterator<Item = &Path> {
        let since = self.timeline.skipped.iter().filter(move |(_, last)| **last >= step);
        since.map(|(path, _)| path.as_path())
    }

    /// What [`Journal::finish`](crate::Journal::finish) returned, or would have.
    pub fn summary(&self) -> Summary {
        Summary::of(&self.timeline)
    }

    /// Writes unified patches from the beginning of `step` to the files as they are now, for the
    /// changes at or beneath `only` (absolute paths; none means all but git's own files).
    pub fn write_patches(
        &self,
        step: usize,
        only: &[PathBuf],
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        self.check_step(step)?;
        patch::write_all(self, step, only, out)
    }

    /// Works out how to go back to the beginning of `to_step`, at and beneath `only` (absolute
    /// paths; none means all). It changes nothing.
    pub fn plan(&self, to_step: usize, only: &[PathBuf]) -> Result<Plan<'_>, Error> {
        self.check_step(to_step)?;
        let log = self.timeline.folder.join(LOG);
        let running = File::open(&log).and_then(|log| sessions::is_running(&log)).reading(&log)?;
        if running || self.timeline.ended.is_none() {
            return Err(Error::Running(self.timeline.id.clone()));
        }
        Plan::new(self, to_step, only)
    }

    fn check_step(&self, step: usize) -> Result<(), Error> {
        let last = self.timeline.steps.len().max(1);
        if (1..=last).contains(&step) { Ok(()) } else { Err(Error::NoSuchStep { step, last }) }
    }
}

impl Summary {
    pub(crate) fn of(timeline: &Timeline) -> Self {
        let mut summary = Self::default();
        let changes = timeline.since(1).filter_map(|(path, touches)| net(timeline, path, touches));
        for change in changes.filter(|change| {
            !change.in_git && (!change.is_folder || git::is_internal(&change.path))
        }) {
            *match change.kind {
                ChangeKind::Created => &mut summary.created,
                ChangeKind::Modified => &mut summary.modified,
                ChangeKind::Deleted => &mut summary.deleted,
            } += 1;
        }
        summary
    }
}

/// What a run of touches did to a name, all in all.
pub(crate) fn net(timeline: &Timeline, path: &Path, touches: &[Touch]) -> Option<FileChange> {
    let first = touches.first()?;
    let live;
    let after = match &touches.last()?.after {
        Some(after) => after,
        None => {
            live = survey::observe(path).ok()?.0;
            &live
        }
    };
    // Size and time can be put back after a write, but the change time cannot.
    let rewritten = |old: &Node, new: &Node| {
        old.id != new.id
            || old.changed != new.changed
                && !matches!(timeline.content(old, first.step), Whereabouts::InPlace)
    };
    let kind = match (&first.before, after) {
        (None, None) => return None,
        (None, Some(_)) => ChangeKind::Created,
        (Some(_), None) => ChangeKind::Deleted,
        (Some(old), Some(new))
            if old.looks_like(new) && (old.is_folder() || !rewritten(old, new)) =>
        {
            return None;
        }
        _ => ChangeKind::Modified,
    };
    let is_folder = first.before.iter().chain(after).all(Node::is_folder);
    // A commit is no news, but the loss of a repository is.
    let is_lost = kind == ChangeKind::Deleted && path.ends_with(".git");
    Some(FileChange {
        path: path.into(),
        kind,
        is_folder,
        in_git: git::is_internal(path) && !is_lost,
    })
}

/// Whether `path` is at or beneath one of `only`, or `only` is empty.
pub(crate) fn selects(only: &[PathBuf], path: &Path) -> bool {
    only.is_empty() || only.iter().any(|root| path.starts_with(root))
}
