//! Ends a phase by noting how it left each name, and begins the next.
//!
//! A phase ends with its step. It also ends when the session falls idle, so that what the user does
//! next is not taken for the agent's work, and when a shell opens a file for its next command.

use std::fs::File;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use super::recorder::{Phase, Recorder, Risk};
use super::room::Need;
use super::saver::{MAX_EDITS, Source, Worth};
use crate::content::{MAX_TEXT, is_binary};
use crate::error::{Context, Error};
use crate::node::{Node, SECOND, Time, now, time_of};
use crate::record::Record;
use crate::store::{PACK_LIMIT, seal};
use crate::timeline::Timeline;
use crate::{Summary, git, sqlite, survey};

/// How much of a phase's new files is saved for patches. Those of an unpacked archive are not.
const MAX_NEW_TEXT: u64 = 16 << 20;
/// A session that never falls idle ends a phase after this long.
const MAX_PHASE: Time = 5 * SECOND;
/// A loop of redirections gets no more phases than this.
const MAX_REDIRECTS: usize = 64;

/// Where the session stands.
pub(super) struct Progress {
    pub label: String,
    /// A step or phase that changes nothing never is in the log.
    pub is_step_logged: bool,
    /// When the last phase ended.
    pub began: Time,
    /// When this one was put into the log.
    pub first_change: Option<Time>,
    /// Counts the changes that this phase has been told of.
    pub changes: u64,
    /// That count when it was last asked whether the session is idle.
    changes_seen: u64,
    /// The files that were still open for writing when the last phase ended.
    held: Vec<Held>,
    /// The file whose opening by a shell began this phase.
    redirect: Option<PathBuf>,
    redirects: usize,
}

struct Held {
    path: PathBuf,
    /// Whether the session has written what is in it.
    is_own: bool,
}

/// What follows a phase.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    Phase,
    Undo,
    Nothing,
}

/// What is found as a phase ends.
#[derive(Default)]
struct Closing {
    states: Vec<Record>,
    contents: Vec<Record>,
    held: Vec<Held>,
    /// The journals of databases that were left as a killed program leaves them.
    unfinished: Vec<PathBuf>,
    new_text: u64,
    edits: usize,
    failure: Option<Error>,
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            label: "start".into(),
            is_step_logged: false,
            began: now(),
            first_change: None,
            changes: 0,
            changes_seen: 0,
            held: Vec::new(),
            redirect: None,
            redirects: 0,
        }
    }
}

impl Recorder {
    pub(super) fn step(&mut self, label: &str) -> Result<(), Error> {
        label.clone_into(&mut self.progress.label);
        self.progress.redirects = 0;
        self.saver.room.try_again();
        // The file is this command's output, so its opening belongs to this step.
        if self.progress.first_change.is_some() && self.is_redirect_open() {
            self.progress.redirect = None;
            return self.write(&[Record::Named(label.into())]).saving(Path::new(label));
        }
        let closed = self.close_phase(Next::Phase);
        self.progress.is_step_logged = false;
        closed.and(self.save_held())
    }

    pub(super) fn before_redirect(&mut self, path: &Path) -> Result<(), Error> {
        let is_needless = self.skipped.covers(path) || self.is_redirect_open();
        if is_needless || self.progress.redirects >= MAX_REDIRECTS {
            return Ok(());
        }
        self.progress.redirects += 1;
        let begun = self.next_phase();
        self.progress.redirect = Some(path.into());
        begun
    }

    fn is_redirect_open(&self) -> bool {
        self.progress.redirect.as_deref().is_some_and(|path| self.is_open(path))
    }

    fn is_open(&self, path: &Path) -> bool {
        let opened = Node::open(path).ok().flatten().and_then(|(_, file)| file);
        opened.is_some_and(|file| (self.saver.has_writer)(file.as_fd()))
    }

    /// Whether nothing has happened since the last call, and something before it is yet to be noted.
    pub(super) fn has_fallen_idle(&mut self) -> bool {
        let progress = &mut self.progress;
        if std::mem::replace(&mut progress.changes_seen, progress.changes) != progress.changes {
            return progress.first_change.is_some_and(|first| now() - first > MAX_PHASE);
        }
        self.progress.changes > 0 || self.progress.held.iter().any(|held| !self.is_open(&held.path))
    }

    pub(super) fn next_phase(&mut self) -> Result<(), Error> {
        self.close_phase(Next::Phase).and(self.save_held())
    }

    /// Notes how all things are, as at the end, for an undo to read while the session stands still.
    pub(super) fn pause(&mut self) -> Result<(), Error> {
        self.end(Next::Undo, true).map(drop)
    }

    pub(super) fn resume(&mut self) -> Result<(), Error> {
        // What the command does from here on is no part of what has been undone.
        self.progress.is_step_logged = false;
        let workspace = PathBuf::from(&self.header.workspace);
        self.write(&[Record::Resumed]).saving(&workspace).and(self.save_held())
    }

    pub fn finish(&mut self, complete: bool) -> Result<Summary, Error> {
        let timeline = self.end(Next::Nothing, complete)?;
        if let Some(mut store) = self.store.take() {
            seal::close(&store.folder);
            self.saver.room.count(&mut store, 0, Need::Essential);
        }
        Ok(timeline.as_ref().map(Summary::of).unwrap_or_default())
    }

    fn end(&mut self, next: Next, complete: bool) -> Result<Option<Timeline>, Error> {
        self.close_phase(next)?;
        let Some(folder) = self.store.as_ref().map(|store| store.folder.clone()) else {
            return Ok(None);
        };
        let mut timeline = Timeline::read(&folder).reading(&folder)?;
        let mut records = survey::ending(&timeline, now(), complete);
        self.saver.versions.check_growth(&mut records);
        self.write(&records).saving(&folder)?;
        records.into_iter().for_each(|record| timeline.add(record));
        Ok(Some(timeline))
    }

    /// Files that stay open can change without a word, so each phase begins by saving them.
    fn save_held(&mut self) -> Result<(), Error> {
        let mut result = Ok(());
        let held = std::mem::take(&mut self.progress.held);
        for Held { path, is_own } in &held {
            let saved = Node::open(path).saving(path).and_then(|found| {
                let Some((node, file)) = found else { return Ok(()) };
                if *is_own {
                    self.phase.written.insert(node.id);
                }
                self.note(path, &node, file.as_ref(), Risk::Held)
            });
            result = result.and(saved);
        }
        self.progress.held = held;
        result
    }

    /// Records how the phase left each name. If another follows, that leaves out the files
    /// that are still open: nothing that their writers add may pass for an edit by the user.
    fn close_phase(&mut self, next: Next) -> Result<(), Error> {
        let phase = std::mem::take(&mut self.phase);
        self.skipped.end_phase();
        self.rebuildable.forget_all();
        self.progress.began = now();
        self.progress.changes = 0;
        self.progress.changes_seen = 0;
        self.progress.redirect = None;
        self.progress.held.clear();
        if self.progress.first_change.is_none() {
            return Ok(());
        }
        let mut closing = Closing::default();
        let touched = phase.names.keys().chain(&phase.created).map(AsRef::as_ref).collect();
        survey::visit_all(touched, |path, node, file| {
            self.close_name(&phase, &mut closing, next, (path, node, file));
        });
        for path in std::mem::take(&mut closing.unfinished) {
            if let Ok(Some((node, Some(file)))) = Node::open(&path) {
                self.save_result(&path, &node, &file, &mut closing);
            }
        }
        self.saver.end_phase();
        self.progress.first_change = None;
        self.progress.held = closing.held;
        // If the write is cut short, a new folder is still open, and what it holds is found again.
        closing.states.reverse();
        closing.states.append(&mut self.rebuildable.news);
        closing.states.append(&mut closing.contents);
        let workspace = PathBuf::from(&self.header.workspace);
        self.write(&closing.states).saving(&workspace)?;
        closing.failure.map_or(Ok(()), Err)
    }

    fn close_name(
        &mut self,
        phase: &Phase,
        closing: &mut Closing,
        next: Next,
        (path, node, file): (&Path, Option<Node>, Option<File>),
    ) {
        let mark = phase.names.get(path.as_os_str());
        // It came and went within a new folder.
        if mark.is_none() && node.is_none() {
            return;
        }
        if mark.is_none() && self.skipped.covers(path) {
            let root = self.skipped.news(path, self.header.workspace.as_ref());
            closing.states.extend(root.map(|root| Record::Skipped(root.into())));
            return;
        }
        let is_rebuildable =
            self.rebuildable.covers(path, node.as_ref().is_some_and(Node::is_folder));
        let Some((found, file)) = node.as_ref().filter(|node| node.is_file()).zip(file) else {
            closing.states.push(Record::After(path.into(), node));
            return;
        };
        if let Some(Err(cause)) = self.store.as_ref().map(|store| self.saver.outlives(store, found))
        {
            closing.failure = Some(Error::Unwritable { path: path.into(), cause });
        }
        let is_own = phase.written.contains(&found.id) || !phase.found.contains(&found.id);
        // Its last writer may have written and left since `found` was taken.
        let is_held = next != Next::Nothing
            && !phase.foreign.contains(&found.id)
            && ((self.saver.has_writer)(file.as_fd()) || !is_current(found, &file));
        if is_held {
            closing.held.push(Held { path: path.into(), is_own });
        }
        if is_held && next == Next::Phase {
            closing.states.extend(mark.is_none().then(|| Record::Before(path.into(), None)));
            return;
        }
        if is_own {
            self.written.insert(found.id, (found.size, found.modified));
            let is_new = mark.is_none_or(|mark| mark.made);
            if closing.wants(path, found, is_new, is_rebuildable)
                && (found.size <= PACK_LIMIT || !is_binary(&file))
            {
                self.save_result(path, found, &file, closing);
            }
            if found.size > 0
                && let Some(database) = sqlite::database_of_log(path)
            {
                closing.unfinished.extend([database, path.into()]);
            }
        }
        closing.states.push(Record::After(path.into(), node));
    }

    /// Saves what the phase has made of a file, so that later changes hide nothing of that.
    fn save_result(&mut self, path: &Path, node: &Node, file: &File, closing: &mut Closing) {
        let source = Source { path, node, file: Some(file), worth: Worth::Own, risk: Risk::None };
        if let Some(store) = &mut self.store
            && let Some(blob) = self.saver.save_optional(store, source, &mut closing.contents)
        {
            closing.contents.push(Record::Left { id: node.id, modified: node.modified, blob });
        }
    }
}

impl Closing {
    /// Whether a patch or a merge may need this result, and there is still room for its kind.
    fn wants(&mut self, path: &Path, node: &Node, is_new: bool, is_rebuildable: bool) -> bool {
        if node.size > MAX_TEXT || is_new && is_rebuildable || git::is_opaque(path) {
            return false;
        }
        if is_rebuildable {
            self.edits += 1;
            return self.edits <= MAX_EDITS && node.size <= PACK_LIMIT;
        }
        if is_new {
            self.new_text += node.size;
        }
        !is_new || self.new_text <= MAX_NEW_TEXT
    }
}

/// Whether `file` still has the size and time that `node` shows.
fn is_current(node: &Node, file: &File) -> bool {
    file.metadata().is_ok_and(|now| {
        now.len() == node.size && now.modified().is_ok_and(|time| time_of(time) == node.modified)
    })
}
