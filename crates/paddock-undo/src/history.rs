//! What the command line and the dashboard read: the steps of a session and what they changed.

use std::collections::HashSet;
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use crate::change::{Changed, FileChange};
use crate::error::Error;
use crate::node::time_of;
use crate::timeline::Timeline;
use crate::view::{Folds, Line, Patches, Style, Summary, outline, patch};
use crate::{HasWriter, Plan, sessions};

/// The journal of a session or of an undo, as it was when opened.
pub struct History {
    pub(crate) state_dir: PathBuf,
    pub(crate) timeline: Timeline,
}

/// The label of a step in which the agent's own tools act. Such a step is titled by its files.
pub const BY_AGENT: &str = "request to the model";

/// A command or model request, and what changed until the next one.
#[derive(Clone, Debug)]
pub struct Step {
    /// Counts from 1.
    pub number: usize,
    /// As given to [`Journal::step`](crate::Journal::step). Show it through [`printable`](crate::printable).
    pub label: String,
    /// Whether an undo has taken it back.
    pub is_undone: bool,
    /// Sorted by path.
    pub changes: Vec<FileChange>,
    /// The same for a person to read: source first, git in its own terms, and one line for each
    /// dependency or build folder.
    pub lines: Vec<Line>,
}

fn title_by_files(changes: &[Changed], workspace: &Path) -> String {
    const MAX_NAMED: usize = 3;
    let is_gits = |path: &&Path| path.iter().any(|name| name == ".git");
    let mut paths = changes.iter().map(|change| change.path).filter(|path| !is_gits(path));
    let named = paths.by_ref().take(MAX_NAMED);
    let names: Vec<_> =
        named.map(|path| path.strip_prefix(workspace).unwrap_or(path).to_string_lossy()).collect();
    match paths.count() {
        _ if names.is_empty() => "the agent's own work".into(),
        0 => format!("the agent changed {}", names.join(", ")),
        more => format!("the agent changed {} and {more} more", names.join(", ")),
    }
}

impl History {
    /// Opens a journal, also that of a running or a killed session.
    pub fn open(state_dir: &Path, session_id: &str) -> Result<Self, Error> {
        Ok(Self { state_dir: state_dir.into(), timeline: Timeline::open(state_dir, session_id)? })
    }

    /// The workspace of the session.
    pub fn workspace(&self) -> &Path {
        self.timeline.workspace()
    }

    /// The steps that changed something at or beneath `only` (absolute paths; none means all).
    pub fn steps(&self, only: &[PathBuf]) -> Vec<Step> {
        let timeline = &self.timeline;
        let undone = self.undone();
        let folds = Folds::new(timeline, only);
        let step = |(number, mut changes): (usize, Vec<Changed>)| {
            changes.retain(|change| crate::change::selects(only, change.path));
            let start = &timeline.steps[number - 1];
            let mut lines = outline::of_changes(timeline, &changes, &folds);
            lines.extend(outline::of_skipped(
                timeline,
                timeline.phases_of(&(number..=number)),
                only,
            ));
            (!changes.is_empty() || !lines.is_empty()).then(|| Step {
                number,
                label: match &*start.label {
                    BY_AGENT => title_by_files(&changes, timeline.workspace()),
                    label => label.into(),
                },
                is_undone: undone.iter().any(|steps| steps.contains(&number)),
                changes: changes.iter().map(Changed::to_public).collect(),
                lines,
            })
        };
        (1..).zip(timeline.changes_by_step()).filter_map(step).collect()
    }

    /// What [`Journal::finish`](crate::Journal::finish) returned, or would have.
    pub fn summary(&self) -> Summary {
        Summary::of(&self.timeline)
    }

    /// Writes unified patches of what `steps` did at or beneath `only`, whatever has happened since.
    pub fn write_patches(
        &self,
        steps: RangeInclusive<usize>,
        only: &[PathBuf],
        style: Style,
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        let patches = self.patches(steps, only)?;
        let write = |index| patch::write_patch(&patches.get(index), style, out);
        (0..patches.count()).try_for_each(write).map_err(Error::Output)
    }

    /// The same, file by file.
    pub fn patches(
        &self,
        steps: RangeInclusive<usize>,
        only: &[PathBuf],
    ) -> Result<Patches<'_>, Error> {
        self.check_step(*steps.start())?;
        Ok(patch::of(&self.timeline, self.timeline.phases_of(&steps), only))
    }

    /// Works out how to go back to the beginning of `to_step`, at and beneath `only`. It changes
    /// nothing. A running session must have been held still before its journal was opened.
    pub fn plan(
        &self,
        to_step: usize,
        only: &[PathBuf],
        has_writer: HasWriter,
    ) -> Result<Plan<'_>, Error> {
        self.plan_except(to_step, only, &[], has_writer)
    }

    /// The same, where what is at and beneath `except` stays.
    pub fn plan_except(
        &self,
        to_step: usize,
        only: &[PathBuf],
        except: &[PathBuf],
        has_writer: HasWriter,
    ) -> Result<Plan<'_>, Error> {
        self.check_step(to_step)?;
        if self.timeline.ended.is_none() {
            return Err(Error::Running(self.timeline.id.clone()));
        }
        Plan::new(self, to_step, only, except, has_writer)
    }

    /// The same for the latest step of which anything is left to take back.
    pub fn plan_last(&self, only: &[PathBuf], has_writer: HasWriter) -> Result<Plan<'_>, Error> {
        let undone = self.undone();
        let steps = self.timeline.changes_by_step().into_iter().enumerate().rev();
        let mut plan = None;
        for (number, changes) in steps.map(|(index, changes)| (index + 1, changes)) {
            if changes.iter().any(|change| crate::change::selects(only, change.path))
                && !undone.iter().any(|steps| steps.contains(&number))
                && !plan.insert(self.plan(number, only, has_writer)?).items().is_empty()
            {
                break;
            }
        }
        plan.map_or_else(|| self.plan(self.timeline.steps.len().max(1), only, has_writer), Ok)
    }

    /// The names that undos have taken back, also those of single paths.
    pub fn undone_paths(&self) -> HashSet<PathBuf> {
        self.undos().into_iter().flat_map(|undo| undo.names.into_keys()).collect()
    }

    /// The steps that undos have taken back whole.
    fn undone(&self) -> Vec<RangeInclusive<usize>> {
        self.undos().into_iter().filter_map(|undo| undo.undid).collect()
    }

    /// The undos of this journal, but for those that were undone in turn.
    fn undos(&self) -> Vec<Timeline> {
        let undos = sessions::undos(&self.state_dir).unwrap_or_default();
        let started = self.timeline.header.started;
        let mut reverted = Vec::new();
        let mut timelines = Vec::new();
        for undo in undos.iter().rev().take_while(|undo| time_of(undo.started) > started) {
            if reverted.contains(&Some(&undo.id)) {
                continue;
            }
            reverted.push(undo.undoes.as_ref());
            if undo.undoes.as_ref() == Some(&self.timeline.id) {
                timelines.extend(Timeline::open(&self.state_dir, &undo.id).ok());
            }
        }
        timelines
    }

    /// Fails unless the journal has a step with this number.
    pub fn check_step(&self, step: usize) -> Result<(), Error> {
        let last = self.timeline.steps.len().max(1);
        if (1..=last).contains(&step) { Ok(()) } else { Err(Error::NoSuchStep { step, last }) }
    }
}
