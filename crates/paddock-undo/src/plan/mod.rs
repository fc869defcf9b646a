//! Compares what each name was with what it is now, and decides what may go back.

mod apply;
mod database;
mod files;
mod keep;
mod repository;
mod selection;
mod trust;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::error::{Context, Error};
use crate::history::net;
use crate::node::{Node, alike};
use crate::timeline::{Timeline, after_user_edit};
use crate::{History, git, survey};
pub use apply::Progress;
use files::WantedFile;
use selection::Selection;
use trust::Trust;

/// An undo that has been worked out and not yet done.
pub struct Plan<'a> {
    history: &'a History,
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
}

/// What an undo does with a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Brings back what was there.
    Restore,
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
            Self::NotSaved => "its old content is not in the journal",
            Self::Damaged => "its old content in the journal is damaged",
            Self::DatabaseUsed => {
                "the database was used since, and its files only go back together"
            }
            Self::OnlyCopy => "the only copy of a file that cannot move back",
            Self::NotEmpty => "holds files that stay",
            Self::NoFolder => "its folder is gone",
            Self::RepositoryUsed => {
                "git has changed it, or what belongs with it, outside the session"
            }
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
    stops_at_user_edit: bool,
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
    pub(crate) fn new(history: &'a History, step: usize, only: &[PathBuf]) -> Result<Self, Error> {
        let trust = Trust::load(history)?;
        let resumes = trust.unfinished().map(|undo| undo.id.clone());
        let mut plan = Self { history, entries: Entries::new(), files: Vec::new(), resumes };
        plan.collect(&trust, step)?;
        files::locate(&mut plan, &trust)?;
        let selection = Selection::new(&plan, only);
        plan.classify(step, &selection);
        let repositories = repository::find(&plan, step)?;
        let mut databases = database::find(&plan);
        databases.retain(|database| database.files().iter().any(|path| selection.has(path)));
        let keep_databases = |entries: &mut Entries| {
            let is_changed = |path: &PathBuf| is_changed(&history.timeline, path, step);
            databases.iter().fold(false, |is_news, database| {
                database.keep_whole(entries, &trust, database.files()[..3].iter().any(is_changed))
                    | is_news
            })
        };
        // Keeping one name can force us to keep another.
        while repository::keep_together(&mut plan.entries, &repositories)
            | keep_databases(&mut plan.entries)
            | keep::spread(&mut plan)?
        {}
        files::decide_reuse(&mut plan);
        Ok(plan)
    }

    /// The preview, sorted by path.
    pub fn items(&self) -> Vec<Item> {
        let item = |(path, entry): (&PathBuf, &Entry)| {
            let action = match (entry.state, &entry.want) {
                (State::Settled | State::Unselected, _) => return None,
                (State::Kept(reason), _) => Action::Keep(reason),
                (State::Pending, Want::Absent) => Action::Remove,
                (State::Pending, _) if entry.stops_at_user_edit => Action::RestoreUserEdit,
                (State::Pending, _) => Action::Restore,
            };
            let is_folder = !matches!(entry.want, Want::File(_))
                && entry.now.as_ref().is_none_or(Node::is_folder);
            Some(Item { path: path.clone(), action, is_folder, in_git: git::is_internal(path) })
        };
        self.entries.iter().filter_map(item).collect()
    }

    /// Whether applying would change nothing.
    pub fn is_empty(&self) -> bool {
        !self.entries.values().any(Entry::is_pending)
    }

    /// Whether this continues an undo that was interrupted.
    pub fn resumes(&self) -> bool {
        self.resumes.is_some()
    }

    fn collect(&mut self, trust: &Trust, step: usize) -> Result<(), Error> {
        let timeline = &self.history.timeline;
        let unfinished = trust.unfinished();
        for path in
            timeline.names.keys().chain(unfinished.iter().flat_map(|undo| undo.names.keys()))
        {
            let now = survey::observe(path).reading(path)?.0;
            self.entries.insert(path.clone(), Entry::new(trust.allows(path, now.as_ref()), now));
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
        let mut indices = std::collections::HashMap::new();
        for (path, touches) in timeline.since(step) {
            let Some(entry) = self.entries.get_mut(path) else { continue };
            let edit = after_user_edit(path, touches);
            let (before, step) =
                edit.map_or((&touches[0].before, step), |to| (&to.before, to.step));
            entry.stops_at_user_edit = edit.is_some();
            entry.want = match before {
                None => Want::Absent,
                Some(node) if node.is_folder() => Want::Folder(node.clone()),
                Some(node) => {
                    let index = *indices.entry((node.id, step)).or_insert_with(|| {
                        self.files.push(WantedFile::new(timeline, node, step));
                        self.files.len() - 1
                    });
                    self.files[index].names.push(path.into());
                    Want::File(index)
                }
            };
        }
        Ok(())
    }

    fn classify(&mut self, step: usize, selection: &Selection) {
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
            entry.state = if settled || !entry.trusted && !is_changed(timeline, path, step) {
                State::Settled
            } else if !selection.has(path) && !leads_to_selection() {
                State::Unselected
            } else if !entry.trusted {
                State::Kept(Reason::ChangedSince)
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
        Self { now, trusted, want: Want::Same, state: State::Settled, stops_at_user_edit: false }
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

/// Whether the steps from `step` on have changed `path`, all in all.
fn is_changed(timeline: &Timeline, path: &Path, step: usize) -> bool {
    let touches = timeline.names.get(path).map_or(&[][..], Vec::as_slice);
    let first = touches.partition_point(|touch| touch.step < step);
    net(timeline, path, &touches[first..]).is_some()
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
