//! Records each name, and has each file's content saved, at most once in a phase.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Weak;

use foldhash::{HashMap, HashSet};

use super::large::LargeFile;
use super::phases::Progress;
use super::rebuildable::Rebuildable;
use super::room::Room;
use super::saver::{Saver, Source, Worth};
use super::skipped::Skipped;
use super::{Change, HasWriter};
use crate::error::{Context, Error};
use crate::node::{FileId, Node, Time, now};
use crate::record::{Blob, Header, Record};
use crate::store::Store;
use crate::{disk, sessions, workspaces};
use paddock_base::Trace;

pub(crate) struct Recorder {
    state_dir: PathBuf,
    id: String,
    pub(super) header: Header,
    pub(super) skipped: Skipped,
    pub(super) rebuildable: Rebuildable,
    pub(super) store: Option<Store>,
    pub(super) saver: Saver,
    pub(super) progress: Progress,
    pub(super) phase: Phase,
    /// The size and time of each file whose content this session wrote, as it left it.
    pub(super) written: HashMap<FileId, (u64, Time)>,
    /// The files whose copying has been begun ahead of their change.
    pub(super) large_files: HashMap<FileId, Weak<LargeFile>>,
}

/// What the current phase has touched.
#[derive(Default)]
pub(super) struct Phase {
    /// The names that are in the log.
    pub names: HashMap<OsString, Mark>,
    /// What it has made within its new folders. These get their records when it ends.
    pub created: HashSet<OsString>,
    /// The files that were there before.
    pub found: HashSet<FileId>,
    /// Those of them that it has opened for writing.
    pub written: HashSet<FileId>,
    /// Those that a program outside the session had open for writing already.
    pub foreign: HashSet<FileId>,
    /// Where their old content is, if there was room for it.
    saved: HashMap<FileId, Option<Blob>>,
}

/// A name that the current phase has recorded.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    /// It has been absent in this phase, so what the phase makes beneath it needs no record yet.
    pub made: bool,
    /// Something older than the phase may have been moved or linked here.
    pub received: bool,
}

/// What a change does to a file's content.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Risk {
    None,
    Overwrite,
    Removal,
    /// It is still open for writing from an earlier phase.
    Held,
}

impl Recorder {
    pub(super) fn new(
        state_dir: &Path,
        id: &str,
        header: Header,
        max_size: u64,
        has_writer: HasWriter,
    ) -> Self {
        let folder = sessions::folder(state_dir, id).unwrap_or_default();
        Self {
            state_dir: state_dir.into(),
            id: id.into(),
            skipped: Skipped::default(),
            rebuildable: Rebuildable::new(header.workspace.as_ref()),
            header,
            store: None,
            saver: Saver::new(Room::new(state_dir, id, max_size), has_writer, folder),
            progress: Progress::default(),
            phase: Phase::default(),
            written: HashMap::default(),
            large_files: HashMap::default(),
        }
    }

    pub(super) fn link_through(&mut self, state_dir: &Path) {
        self.saver.linking_folder = sessions::folder(state_dir, &self.id).unwrap_or_default();
    }

    pub fn before(&mut self, path: &Path, change: Change) -> Result<(), Error> {
        // An open that races with a removal can reach the file when its name is already gone.
        if change == Change::Write
            && let Some((id, store)) = self.saver.linked_from(path).zip(self.store.as_ref())
        {
            self.saver.detach(store, id).saving(path)?;
        }
        if self.is_new(path) || change == Change::Create && self.create_in_new_folder(path) {
            self.progress.changes += 1;
            return Ok(());
        }
        if self.skipped.covers(path) {
            self.note_skipped(path);
            return Ok(());
        }
        self.progress.changes += 1;
        if change != Change::Remove {
            self.guard_mark(path);
        }
        let risk = match change {
            Change::Create => return self.note_absent(path),
            Change::Write => Risk::Overwrite,
            Change::Metadata => Risk::None,
            Change::Remove => Risk::Removal,
        };
        let Some((node, file)) = Node::open(path).saving(path)? else {
            return self.note_absent(path);
        };
        // Its removal has failed, and a link in the journal may be checked by its time.
        if let (Change::Metadata, Some(store)) = (change, &self.store) {
            self.saver.detach(store, node.id).saving(path)?;
        }
        // Writing to a FIFO or a device changes nothing that could be brought back.
        if risk == Risk::Overwrite && !node.is_file() {
            return Ok(());
        }
        self.note(path, &node, file.as_ref(), risk)
    }

    /// Records a file whose content was dropped to make room.
    pub fn note_given_up(&mut self, path: &Path, node: &Node) -> Result<(), Error> {
        self.note(path, node, None, Risk::None)?;
        self.append(&[Record::Content { id: node.id, modified: node.modified, blob: None }])
            .saving(path)?;
        self.phase.saved.insert(node.id, None);
        self.phase.written.insert(node.id);
        Ok(())
    }

    /// So that a diff does not pass over it in silence. That is not worth refusing the change for.
    pub(super) fn note_skipped(&mut self, path: &Path) {
        if let Some(root) = self.skipped.news(path, self.header.workspace.as_ref()) {
            self.append(&[Record::Skipped(root.into())]).or_trace("noting a skipped folder");
        }
    }

    /// Whether whatever is at `path` was made in this phase, so that nothing there needs saving.
    pub(super) fn is_new(&self, path: &Path) -> bool {
        match self.phase.names.get(path.as_os_str()) {
            Some(mark) => mark.made && !mark.received,
            None => self.phase.created.contains(path.as_os_str()),
        }
    }

    /// Notes a name that is about to appear, if it lies in a new folder and so needs no record.
    pub(super) fn create_in_new_folder(&mut self, path: &Path) -> bool {
        let is_noted = !self.phase.names.contains_key(path.as_os_str()) && self.in_new_folder(path);
        if is_noted {
            self.phase.created.insert(path.into());
        }
        is_noted
    }

    fn in_new_folder(&self, path: &Path) -> bool {
        let parent = path.parent().unwrap_or(path).as_os_str();
        self.phase.created.contains(parent)
            || self.phase.names.get(parent).is_some_and(|up| up.made)
    }

    /// A mark that the session puts into an older folder must not make that one expendable.
    pub(super) fn guard_mark(&mut self, path: &Path) {
        if Rebuildable::is_mark(path) && !self.in_new_folder(path) {
            self.rebuildable.protect(path);
        }
    }

    pub(super) fn note_absent(&mut self, path: &Path) -> Result<(), Error> {
        self.append(&[Record::Before(path.into(), None)]).saving(path)?;
        self.phase.names.entry(path.into()).or_default().made = true;
        self.rebuildable.forget(path);
        Ok(())
    }

    /// Records the name, and saves the content if it is at risk.
    pub(super) fn note(
        &mut self,
        path: &Path,
        node: &Node,
        file: Option<&File>,
        risk: Risk,
    ) -> Result<(), Error> {
        let mut records = Vec::with_capacity(3);
        let mark = self.phase.names.get(path.as_os_str());
        let is_unmarked = mark.is_none();
        if is_unmarked {
            records.push(Record::Before(path.into(), Some(node.clone())));
        } else if risk == Risk::Removal && mark.is_some_and(|mark| mark.received) {
            records.push(Record::Passed(path.into(), node.id));
        }
        if is_unmarked && risk != Risk::Removal && self.has_foreign_writer(node, file, risk) {
            self.phase.foreign.insert(node.id);
        }
        let mut saved = Ok(None);
        if risk != Risk::None && node.is_file() {
            let worth = self.worth(path, node, risk);
            let source = Source { path, node, file, worth, risk };
            saved = self.save(source, &mut records);
        }
        if !records.is_empty() {
            self.append(&records).saving(path)?;
        }
        if is_unmarked {
            self.phase.names.insert(path.into(), Mark::default());
            self.phase.found.insert(node.id);
        }
        if let Some(blob) = saved? {
            self.phase.saved.insert(node.id, blob);
        }
        if matches!(risk, Risk::Overwrite | Risk::Held) {
            self.phase.written.insert(node.id);
        }
        Ok(())
    }

    /// Gives what is now known of the content, unless this phase has saved it well enough before.
    fn save(
        &mut self,
        source: Source,
        records: &mut Vec<Record>,
    ) -> Result<Option<Option<Blob>>, Error> {
        let Source { path, node, .. } = source;
        self.begin().saving(path)?;
        let store = self.store.as_mut().ok_or(io::ErrorKind::NotFound.into()).saving(path)?;
        if source.risk != Risk::Removal {
            self.saver.detach(store, node.id).saving(path)?;
        }
        let is_enough = |blob: &Option<Blob>| {
            source.worth != Worth::Users || blob.is_some_and(|blob| !blob.is_spare())
        };
        if self.phase.saved.get(&node.id).is_some_and(is_enough) {
            return Ok(None);
        }
        let saved = self.saver.save(store, source, records);
        // A failure is recorded too, because the user may let the change go ahead.
        let blob = saved.as_ref().ok().copied().flatten();
        records.push(Record::Content { id: node.id, modified: node.modified, blob });
        saved.map(Some)
    }

    /// The session's own open files have been noted as this phase began.
    fn has_foreign_writer(&self, node: &Node, file: Option<&File>, risk: Risk) -> bool {
        risk != Risk::Held
            && node.is_file()
            && node.id.born < self.progress.began
            && !self.phase.written.contains(&node.id)
            && file.is_some_and(|file| (self.saver.has_writer)(file.as_fd()))
    }

    pub(super) fn worth(&mut self, path: &Path, node: &Node, risk: Risk) -> Worth {
        let is_own = self.written.get(&node.id) == Some(&(node.size, node.modified))
            || self.phase.written.contains(&node.id);
        match (is_own, self.rebuildable.covers(path, false)) {
            (true, true) => Worth::OwnRebuildable,
            (true, false) => Worth::Own,
            // Its other name may be among the sources.
            (false, true) if risk != Risk::Removal && node.is_shared() => Worth::Users,
            (false, true) => Worth::Rebuildable,
            (false, false) => Worth::Users,
        }
    }

    /// Adds records to the current phase.
    pub fn append(&mut self, records: &[Record]) -> io::Result<()> {
        self.begin()?;
        self.write(records)
    }

    /// Adds records to the log, if there is one, whether or not a phase has begun.
    pub(super) fn write(&mut self, records: &[Record]) -> io::Result<()> {
        let Some(store) = &mut self.store else { return Ok(()) };
        match store.append(records) {
            Err(error) if disk::is_full(&error) && disk::use_reserve(&self.state_dir) => {
                store.append(records)
            }
            written => written,
        }
    }

    /// Makes the journal, and puts the current phase into it, unless that has been done.
    fn begin(&mut self) -> io::Result<()> {
        if self.progress.first_change.is_some() {
            return Ok(());
        }
        self.open_store()?;
        self.store.as_mut().map(Store::start_heartbeat).transpose()?;
        let began = now();
        let record = match self.progress.is_step_logged {
            true => Record::Phase { began },
            false => Record::Step { label: self.progress.label.clone(), began },
        };
        self.write(&[record])?;
        self.progress.first_change = Some(began);
        self.progress.is_step_logged = true;
        Ok(())
    }

    pub(super) fn open_store(&mut self) -> io::Result<()> {
        if self.store.is_none() {
            let created = self.create_store().or_else(|error| {
                let has_room = disk::is_full(&error) && disk::use_reserve(&self.state_dir);
                if has_room { self.create_store() } else { Err(error) }
            });
            self.store = Some(created?);
        }
        Ok(())
    }

    fn create_store(&self) -> io::Result<Store> {
        let folder = sessions::folder(&self.state_dir, &self.id);
        let mut start = vec![Record::Header(self.header.clone())];
        let workspace = workspaces::register(&self.state_dir, self.header.workspace.as_ref());
        start.extend(workspace.map(Record::Workspace));
        let store = Store::create(&folder.ok_or(io::ErrorKind::InvalidFilename)?, &start)?;
        // Without a reserve the journal only has less to fall back on.
        disk::fill_reserve(&self.state_dir).or_trace("filling the reserve");
        Ok(store)
    }
}
