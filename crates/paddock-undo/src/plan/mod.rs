//! Compares what each name was with what it is now, and decides what may go back.

mod apply;
mod database;
mod files;
mod keep;
mod merge;
mod repository;
mod room;
mod selection;
mod times;
mod trust;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use crate::change::Changed;
use crate::error::{Context, Error};
use crate::node::{Node, alike};
use crate::timeline::{Timeline, Touch, runs};
use crate::view::{Folds, Line, outline};
use crate::{HasWriter, History, git, survey};
pub use apply::Progress;
use files::WantedFile;
use merge::Merged;
use selection::Selection;
use trust::Trust;

/// An undo that has been worked out and not yet done.
pub struct Plan<'a> {
    history: &'a History,
    /// The step whose beginning it goes back to.
    step: usize,
    only: Vec<PathBuf>,
    is_of_all_paths: bool,
    has_writer: HasWriter,
    entries: Entries,
    files: Vec<WantedFile>,
    /// The journal of an unfinished undo, which this one continues.
    resumes: Option<String>,
}

/// One line of the preview.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    /// Absolute. Show it through [`printable`](crate::printable).
    pub path: PathBuf,
    /// What the undo does with it.
    pub action: Action,
    /// Whether only a folder is concerned.
    pub is_folder: bool,
    /// Whether it is one of git's own files.
    pub in_git: bool,
    /// The disk is too full to save what it holds now, so undoing the undo will not bring that back.
    pub is_final: bool,
}

/// What an undo does with a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Brings back what was there.
    Restore,
    /// Takes the session's edits out, and leaves those of others.
    Merge,
    /// Goes back only as far as the edit that the user made while the session ran.
    RestoreUserEdit,
    /// Removes what the session made.
    Remove,
    /// Leaves it as it is.
    Keep(Reason),
}

/// Why a name stays as it is. `Display` gives a phrase for the preview.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the phrases below say it")]
pub enum Reason {
    ChangedSince,
    Conflict,
    InUse,
    NotSaved,
    Damaged,
    DatabaseUsed,
    OnlyCopy,
    NotEmpty,
    NoFolder,
    RepositoryUsed,
    RepositoryPartial,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::ChangedSince => "changed outside the session",
            Self::Conflict => "changed outside the session, in the same lines",
            Self::InUse => "a running program has it open; end that, and undo again",
            Self::NotSaved => "its old content is not in the journal",
            Self::Damaged => "its old content in the journal is damaged",
            Self::DatabaseUsed => {
                "the database was used since, and its files only go back together"
            }
            Self::OnlyCopy => "the only copy of a file that cannot move back",
            Self::NotEmpty => "holds files that stay",
            Self::NoFolder => "its folder is gone",
            Self::RepositoryUsed => "you have used git on it, or on its work tree, since",
            Self::RepositoryPartial => "git's files go back together or not at all",
        })
    }
}

/// Every name that the journal knows, parents first.
type Entries = BTreeMap<PathBuf, Entry>;

struct Entry {
    now: Option<Node>,
    /// Whether `now` is the work of the session or of an undo, and so may be replaced.
    trusted: bool,
    want: Want,
    state: State,
    /// How the session's edits went together with those of others, if there are any.
    mixing: Mixing,
    /// Somebody else changed it between two of the session's changes.
    is_interleaved: bool,
    /// A program has it open for writing.
    is_open: bool,
    /// What it holds now is given up to make room.
    is_final: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Mixing {
    None,
    Merged,
    Conflict,
    /// It goes back as far as the last edit by somebody else.
    StopsAtEdit,
}

enum Want {
    /// The steps being undone did not touch this name.
    Same,
    Absent,
    Folder(Node),
    /// Anything but a folder, as an index into [`Plan::files`].
    File(usize),
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Already as wanted.
    Settled,
    Pending,
    Kept(Reason),
    /// Outside the paths asked for.
    Unselected,
}

impl<'a> Plan<'a> {
    pub(crate) fn new(
        history: &'a History,
        step: usize,
        only: &[PathBuf],
        except: &[PathBuf],
        has_writer: HasWriter,
    ) -> Result<Self, Error> {
        let phase = history.timeline.phases_of(&(step..=step)).start;
        let trust = Trust::load(history)?;
        let mut plan = Self {
            history,
            step,
            only: only.into(),
            is_of_all_paths: only.is_empty() && except.is_empty(),
            has_writer,
            entries: Entries::new(),
            files: Vec::new(),
            resumes: trust.unfinished().map(|undo| undo.id.clone()),
        };
        plan.observe(&trust)?;
        plan.choose_wanted(phase);
        database::trust_checkpoints(&mut plan);
        files::locate(&mut plan, &trust)?;
        times::accept_renewed(&mut plan, &trust);
        let selection = Selection::new(&plan, only, except, phase);
        plan.classify(phase, &selection);
        let repositories = repository::find(&plan, phase)?;
        let mut databases = database::find(&plan);
        databases.retain(|database| database.files().iter().any(|path| selection.has(path)));
        let database_folders = database::find_folders(&plan, phase)?;
        // Keeping one name can force us to keep another.
        loop {
            let mut keeps_more = repository::keep_together(&mut plan.entries, &repositories);
            for database in &databases {
                keeps_more |= database.keep_whole(&mut plan, phase);
            }
            for folder in &database_folders {
                keeps_more |= folder.keep_whole(&mut plan.entries);
            }
            if !(keep::spread(&mut plan)? || keeps_more) {
                break;
            }
        }
        files::decide_reuse(&mut plan);
        times::renew(&mut plan, phase);
        room::make(&mut plan);
        Ok(plan)
    }

    /// The step whose beginning it goes back to.
    pub fn step(&self) -> usize {
        self.step
    }

    /// The preview for a person to read.
    pub fn lines(&self) -> Vec<Line> {
        let timeline = &self.history.timeline;
        let mut lines =
            outline::of_plan(timeline, &self.items(), &Folds::new(timeline, &self.only));
        let phases = timeline.phases_of(&(self.step..=usize::MAX));
        lines.extend(outline::of_skipped(timeline, phases, &self.only));
        lines
    }

    /// Whether some of what the steps did stays.
    pub fn keeps_anything(&self) -> bool {
        let stays = |entry: &Entry| match entry.state {
            State::Kept(_) => true,
            State::Pending => entry.mixing == Mixing::StopsAtEdit,
            State::Settled | State::Unselected => false,
        };
        self.entries.values().any(stays)
    }

    /// What it does with each name, sorted by path.
    pub fn items(&self) -> Vec<Item> {
        let item = |(path, entry): (&PathBuf, &Entry)| {
            let action = match (entry.state, &entry.want) {
                (State::Settled | State::Unselected, _) => return None,
                (State::Kept(reason), _) => Action::Keep(reason),
                (State::Pending, Want::Absent) => Action::Remove,
                (State::Pending, _) => match entry.mixing {
                    Mixing::Merged => Action::Merge,
                    Mixing::StopsAtEdit => Action::RestoreUserEdit,
                    Mixing::None | Mixing::Conflict => Action::Restore,
                },
            };
            let is_folder = !matches!(entry.want, Want::File(_))
                && entry.now.as_ref().is_none_or(Node::is_folder);
            let in_git = git::is_internal(path);
            Some(Item { path: path.clone(), action, is_folder, in_git, is_final: entry.is_final })
        };
        self.entries.iter().filter_map(item).collect()
    }

    /// Differs for a plan that would do anything else, or that has found other files.
    pub fn fingerprint(&self) -> String {
        let mut hash = twox_hash::XxHash3_64::new();
        self.step.hash(&mut hash);
        for Item { path, action, is_final, .. } in self.items() {
            let found = self.entries[&path].now.as_ref();
            let state = found.filter(|_| !matches!(action, Action::Keep(_))).map(|node| {
                // Git rewrites its index, and a folder's time follows what is in it.
                let is_telling = node.staged.is_none() && !node.is_folder();
                (node.mode, node.staged, is_telling.then_some((node.size, node.changed)))
            });
            (path, format!("{action:?} {is_final} {state:?}")).hash(&mut hash);
        }
        format!("{:016x}", hash.finish())
    }

    /// Whether applying would change nothing.
    pub fn is_empty(&self) -> bool {
        !self.entries.values().any(Entry::is_pending)
    }

    /// Whether this continues an undo that was interrupted.
    pub fn resumes(&self) -> bool {
        self.resumes.is_some()
    }

    /// Looks at each name that the journal knows.
    fn observe(&mut self, trust: &Trust) -> Result<(), Error> {
        let timeline = &self.history.timeline;
        let unfinished = trust.unfinished();
        for path in
            timeline.names.keys().chain(unfinished.iter().flat_map(|undo| undo.names.keys()))
        {
            let (now, file) = survey::observe(path).reading(path)?;
            let file = file.filter(|_| now.as_ref().is_some_and(Node::is_file));
            let trusted =
                trust.allows(path, now.as_ref()) || merge::is_as_left(timeline, path, now.as_ref());
            let is_open = file.is_some_and(|file| (self.has_writer)(file.as_fd()));
            self.entries.insert(path.clone(), Entry { is_open, ..Entry::new(trusted, now) });
        }
        // An interrupted undo leaves temporary names, and folders that it made writable.
        for (path, touches) in unfinished.iter().flat_map(|undo| undo.since(1)) {
            match (self.entries.get_mut(path), &touches[0].before) {
                (Some(entry), None) if apply::is_temporary(path) => entry.want = Want::Absent,
                (Some(entry), Some(node)) if node.is_folder() && entry.is_folder() => {
                    entry.want = Want::Folder(node.clone());
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Decides what each name that was touched from `phase` on should be.
    fn choose_wanted(&mut self, phase: usize) {
        let timeline = &self.history.timeline;
        let mut indices = HashMap::new();
        for (path, touches) in timeline.since(phase) {
            let Some(entry) = self.entries.get_mut(path) else { continue };
            let runs = runs(touches);
            entry.is_interleaved = runs.len() > 1;
            // A repository's files go back together, so none of them may stop half way.
            let runs = if repository::may_merge(path) { runs } else { vec![touches] };
            let is_mixed = !entry.trusted || runs.len() > 1;
            if is_mixed && repository::may_merge(path) {
                match merge::take_out(timeline, path, entry.now.as_ref(), &runs) {
                    Merged::Same => continue,
                    Merged::Into(mut file) => {
                        file.names.push(path.into());
                        entry.want = Want::File(self.files.len());
                        entry.mixing = Mixing::Merged;
                        self.files.push(*file);
                        continue;
                    }
                    Merged::Conflict => entry.mixing = Mixing::Conflict,
                    Merged::Impossible => {}
                }
            }
            let start: &Touch = &runs[runs.len() - 1][0];
            let phase = if runs.len() > 1 { start.phase } else { phase };
            if runs.len() > 1 && entry.trusted {
                entry.mixing = Mixing::StopsAtEdit;
            }
            entry.want = match &start.before {
                None => Want::Absent,
                Some(node) if node.is_folder() => Want::Folder(node.clone()),
                Some(node) => {
                    let index = *indices.entry((node.id, phase)).or_insert_with(|| {
                        self.files.push(WantedFile::new(timeline, node, phase));
                        self.files.len() - 1
                    });
                    self.files[index].names.push(path.into());
                    Want::File(index)
                }
            };
        }
    }

    fn classify(&mut self, phase: usize, selection: &Selection) {
        let timeline = &self.history.timeline;
        for (path, entry) in &mut self.entries {
            let now = entry.now.as_ref();
            let (settled, available) = match &entry.want {
                Want::Same => (true, true),
                Want::Absent => (now.is_none(), true),
                Want::Folder(node) => (alike(Some(node), now), true),
                Want::File(index) => {
                    (self.files[*index].is_at(now), self.files[*index].is_available())
                }
            };
            let leads_to_selection = || {
                now.is_none()
                    && matches!(entry.want, Want::Folder(_))
                    && selection.leads_through(path)
            };
            // It has gone back to somebody's edit before, and the session's earlier one is still in it.
            let is_stuck = settled && entry.mixing == Mixing::StopsAtEdit && selection.has(path);
            entry.state = if is_stuck {
                State::Kept(Reason::ChangedSince)
            } else if settled || !entry.trusted && !is_changed(timeline, path, phase) {
                State::Settled
            } else if !selection.has(path) && !leads_to_selection() {
                State::Unselected
            } else if !entry.trusted && entry.mixing == Mixing::Conflict {
                State::Kept(Reason::Conflict)
            } else if !entry.trusted && entry.mixing != Mixing::Merged {
                State::Kept(Reason::ChangedSince)
            } else if entry.is_open && (entry.mixing == Mixing::Merged || !merge::is_text(path)) {
                // The program would go on with what it remembers of the file, and corrupt it.
                State::Kept(Reason::InUse)
            } else if !available {
                let is_damaged =
                    matches!(entry.want, Want::File(index) if self.files[index].is_damaged);
                State::Kept(if is_damaged { Reason::Damaged } else { Reason::NotSaved })
            } else {
                State::Pending
            };
        }
    }
}

impl Entry {
    fn new(trusted: bool, now: Option<Node>) -> Self {
        Self {
            now,
            trusted,
            want: Want::Same,
            state: State::Settled,
            mixing: Mixing::None,
            is_interleaved: false,
            is_open: false,
            is_final: false,
        }
    }

    /// Whether it holds, or has held since the session touched it, the work of somebody else.
    fn is_foreign(&self) -> bool {
        !self.trusted || self.is_interleaved
    }

    fn is_pending(&self) -> bool {
        self.state == State::Pending
    }

    fn is_folder(&self) -> bool {
        self.now.as_ref().is_some_and(Node::is_folder)
    }

    fn will_be_folder(&self) -> bool {
        if self.is_pending() { matches!(self.want, Want::Folder(_)) } else { self.is_folder() }
    }

    /// Keeps a pending name, and says whether that is news.
    fn keep(&mut self, reason: Reason) -> bool {
        let pending = self.is_pending();
        if pending {
            self.state = State::Kept(reason);
        }
        pending
    }
}

/// Whether the phases from `phase` on have changed `path`, all in all.
fn is_changed(timeline: &Timeline, path: &Path, phase: usize) -> bool {
    let touches = timeline.names.get(path).map_or(&[][..], Vec::as_slice);
    let first = touches.partition_point(|touch| touch.phase < phase);
    Changed::by(timeline, path, &touches[first..]).is_some()
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
