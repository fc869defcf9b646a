//! Records each name, and saves each file's content, at most once in a step.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::skipped::{Skipped, TAG};
use super::{Change, HasWriter};
use crate::content::Content;
use crate::error::{Context, Error};
use crate::node::{FileId, Kind, Node, time_of};
use crate::record::{Blob, Header, Record};
use crate::store::Store;
use crate::timeline::Timeline;
use crate::{Summary, sessions, survey};

/// Up to this size a copy into the pack costs less than a hard link.
const LINK_FROM: u64 = 8 * 1024;

/// Past this, a skipped place may be noted twice in a step.
const MAX_NOTED: usize = 64;

pub(crate) struct Recorder {
    state_dir: PathBuf,
    pub(super) linking_state_dir: PathBuf,
    id: String,
    pub(super) header: Header,
    pub(super) skipped: Skipped,
    pub(super) max_size: u64,
    has_writer: HasWriter,
    pub(super) store: Option<Store>,
    /// The size at which older journals were last evicted to make room.
    evicted_at: u64,
    /// The journals that had to go for that.
    pub(super) evicted: Vec<String>,
    pub(super) label: String,
    /// Whether the current step is in the log. One that changes nothing never is.
    begun: bool,
    pub(super) names: HashMap<OsString, Mark>,
    /// The files whose content this step has saved.
    saved: HashMap<FileId, Blob>,
    /// The skipped places that this step has changed, the latest last.
    noted_as_skipped: Vec<PathBuf>,
    /// The blobs that are still hard links.
    linked: HashMap<FileId, u64>,
    /// The names that those links were made from.
    linked_names: HashMap<OsString, FileId>,
}

/// A name that the current step has recorded.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    /// It has been absent in this step, so whatever lies beneath it without a mark is new.
    pub made: bool,
    /// Something older than the step may have been moved or linked here.
    pub received: bool,
}

/// What a change does to a file's content.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Risk {
    None,
    Overwrite,
    Removal,
}

impl Recorder {
    pub(super) fn new(state_dir: &Path, id: &str, header: Header, has_writer: HasWriter) -> Self {
        Self {
            state_dir: state_dir.into(),
            linking_state_dir: state_dir.into(),
            id: id.into(),
            header,
            skipped: Skipped::default(),
            max_size: u64::MAX,
            has_writer,
            store: None,
            evicted_at: 0,
            evicted: Vec::new(),
            label: "start".into(),
            begun: false,
            names: HashMap::new(),
            saved: HashMap::new(),
            noted_as_skipped: Vec::new(),
            linked: HashMap::new(),
            linked_names: HashMap::new(),
        }
    }

    pub fn before(&mut self, path: &Path, change: Change) -> Result<(), Error> {
        // An open that races with a removal can reach the file when its name is already gone.
        if change == Change::Write
            && let Some(&id) = self.linked_names.get(path.as_os_str())
        {
            self.detach(id).saving(path)?;
        }
        if self.is_new(path) {
            return Ok(());
        }
        if self.skipped.covers(path) {
            self.note_skipped(path);
            return Ok(());
        }
        if change != Change::Remove {
            self.guard_tag(path);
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
        // Writing to a FIFO or a device changes nothing that could be brought back.
        if risk == Risk::Overwrite && node.kind != Kind::File
            || node.is_folder() && self.skipped.is_rebuildable(path)
        {
            return Ok(());
        }
        self.note(path, &node, file, risk)
    }

    /// So that a diff does not pass over it in silence. That is not worth refusing the change for.
    pub(super) fn note_skipped(&mut self, path: &Path) {
        if self.noted_as_skipped.last().is_some_and(|root| path.starts_with(root)) {
            return;
        }
        let Some(root) = self.skipped.root_of(path) else { return };
        match self.noted_as_skipped.iter().position(|known| known == root) {
            Some(known) => drop(self.noted_as_skipped.remove(known)),
            None => {
                drop(self.store().and_then(|store| store.append(&[Record::Skipped(root.into())])))
            }
        }
        self.noted_as_skipped.push(root.into());
        if self.noted_as_skipped.len() > MAX_NOTED {
            self.noted_as_skipped.remove(0);
        }
    }

    /// Whether whatever is at `path` was made in this step, so that nothing there needs saving.
    pub(super) fn is_new(&self, path: &Path) -> bool {
        match self.names.get(path.as_os_str()) {
            Some(mark) => mark.made && !mark.received,
            None => self.in_new_folder(path),
        }
    }

    fn in_new_folder(&self, path: &Path) -> bool {
        let mut marks = path.ancestors().skip(1).filter_map(|up| self.names.get(up.as_os_str()));
        marks.any(|mark| mark.made)
    }

    /// A tag that the session puts into an older folder must not switch the journal off there.
    pub(super) fn guard_tag(&mut self, path: &Path) {
        if path.file_name().is_some_and(|name| name == TAG) && !self.in_new_folder(path) {
            self.skipped.protect(path);
        }
    }

    pub(super) fn note_absent(&mut self, path: &Path) -> Result<(), Error> {
        let record = Record::Before(path.into(), None);
        self.store().and_then(|store| store.append(&[record])).saving(path)?;
        self.names.entry(path.into()).or_default().made = true;
        self.skipped.forget(path);
        Ok(())
    }

    /// Records the name, and saves the content if it is at risk.
    pub(super) fn note(
        &mut self,
        path: &Path,
        node: &Node,
        file: Option<File>,
        risk: Risk,
    ) -> Result<(), Error> {
        let mut records = Vec::with_capacity(3);
        let unmarked = !self.names.contains_key(path.as_os_str());
        if unmarked {
            records.push(Record::Before(path.into(), Some(node.clone())));
        }
        if risk == Risk::Overwrite {
            self.detach(node.id).saving(path)?;
        }
        let mut saved = Ok(None);
        if risk != Risk::None && node.kind == Kind::File && !self.saved.contains_key(&node.id) {
            saved = self.save(path, node, file, risk).map(Some);
            // A failure is recorded too, because the user may let the change go ahead.
            let blob = saved.as_ref().ok().copied().flatten();
            records.push(Record::Content { id: node.id, modified: node.modified, blob });
            let checksum =
                blob.zip(self.store.as_ref()).map(|(blob, store)| (blob, store.checksum(blob)));
            if let Some((blob, checksum)) = checksum {
                records.push(Record::Checksum(blob, checksum.saving(path)?));
            }
        }
        if !records.is_empty() {
            self.store().and_then(|store| store.append(&records)).saving(path)?;
        }
        if unmarked {
            self.names.insert(path.into(), Mark::default());
        }
        self.saved.extend(saved?.map(|blob| (node.id, blob)));
        Ok(())
    }

    fn save(
        &mut self,
        path: &Path,
        node: &Node,
        file: Option<File>,
        risk: Risk,
    ) -> Result<Blob, Error> {
        let store = self.store().saving(path)?;
        store.check_present().saving(path)?;
        let size = store.size().saturating_add(node.size);
        if size > self.max_size {
            return Err(Error::Full { path: path.into(), max_size: self.max_size });
        }
        if size - self.evicted_at.min(size) > self.max_size / 16 {
            self.evicted_at = size;
            // If no room can be made, the write below reports a full disk.
            let evicted = sessions::evict(&self.state_dir, self.max_size - node.size);
            self.evicted.extend(evicted.unwrap_or_default());
        }
        // A link is safe only if nothing is left through which the file could change.
        if risk == Risk::Removal
            && node.size > LINK_FROM
            && node.links == 1
            && file.as_ref().is_none_or(|file| !(self.has_writer)(file.as_fd()))
            && let Some(folder) = sessions::folder(&self.linking_state_dir, &self.id)
            && let Ok(number) = self.store().and_then(|store| store.link(path, node.size, &folder))
        {
            self.linked.insert(node.id, number);
            self.linked_names.insert(path.into(), node.id);
            return Ok(Blob::Whole(number));
        }
        let file = file.ok_or(io::ErrorKind::PermissionDenied.into()).saving(path)?;
        self.store().and_then(|store| store.copy(&file, node.size)).saving(path)
    }

    /// The file was saved by a link, but its removal failed or is yet to happen.
    fn detach(&mut self, id: FileId) -> io::Result<()> {
        if let (Some(number), Some(store)) = (self.linked.get(&id), &self.store) {
            store.detach(*number)?;
            self.linked.remove(&id);
        }
        Ok(())
    }

    /// The store, with the current step begun in it.
    fn store(&mut self) -> io::Result<&mut Store> {
        let store = match &mut self.store {
            Some(store) => store,
            empty => {
                let folder = sessions::folder(&self.state_dir, &self.id);
                let folder = folder.ok_or(io::ErrorKind::InvalidFilename)?;
                empty.insert(Store::create(&folder, &self.header)?)
            }
        };
        if !self.begun {
            store.start_heartbeat()?;
            let began = time_of(SystemTime::now());
            store.append(&[Record::Step { label: self.label.clone(), began }])?;
            self.begun = true;
        }
        Ok(store)
    }

    pub fn step(&mut self, label: &str) -> Result<(), Error> {
        let earlier = std::mem::take(&mut self.saved);
        let mut held = Vec::new();
        let has_writer = self.has_writer;
        let mut result = self.close_step(|path, node, file| {
            // Its last writer may have written and left since `node` was taken.
            let is_held = has_writer(file.as_fd()) || !is_current(node, file);
            held.extend(is_held.then(|| path.to_owned()));
            is_held
        });
        label.clone_into(&mut self.label);
        for path in held {
            result = result.and(self.save_held(&path, &earlier));
        }
        result
    }

    /// A log or database that stays open is idle in most steps, and then needs no new copy.
    fn save_held(&mut self, path: &Path, earlier: &HashMap<FileId, Blob>) -> Result<(), Error> {
        let Some((node, file)) = Node::open(path).saving(path)? else { return Ok(()) };
        if let Some(&blob) = earlier.get(&node.id) {
            let store = self.store().saving(path)?;
            let old = Content::saved(&store.folder, blob);
            if old.and_then(|old| old.equals(&Content::live(path)?)).unwrap_or(false) {
                let (id, modified) = (node.id, node.modified);
                store.append(&[Record::Content { id, modified, blob: Some(blob) }]).saving(path)?;
                self.saved.insert(id, blob);
            }
        }
        self.note(path, &node, file, Risk::Overwrite)
    }

    /// Records how the step left each name, except for the regular files that are `still_open`.
    /// Their writers do not pause, and nothing that they write may pass for an edit by the user.
    fn close_step(
        &mut self,
        mut still_open: impl FnMut(&Path, &Node, &File) -> bool,
    ) -> Result<(), Error> {
        self.skipped.forget_all();
        self.noted_as_skipped.clear();
        if !std::mem::take(&mut self.begun) {
            return Ok(());
        }
        let names = std::mem::take(&mut self.names);
        let touched: Vec<_> =
            names.iter().map(|(path, mark)| (Path::new(path), mark.made)).collect();
        let mut records = Vec::with_capacity(touched.len());
        let mut result = Ok(());
        survey::survey(&touched, |path, node, file| {
            if let Some(node) = &node {
                let mark = names.get(path.as_os_str());
                if mark.is_none_or(|mark| mark.made && !mark.received)
                    && self.skipped.covers_entry(path, node.is_folder())
                {
                    records.extend(mark.map(|_| Record::After(path.into(), None)));
                    return false;
                }
                if let Err(cause) = self.detach(node.id) {
                    result = Err(cause).saving(path);
                }
                if let (Kind::File, Some(file)) = (&node.kind, &file)
                    && still_open(path, node, file)
                {
                    records.extend(mark.is_none().then(|| Record::Before(path.into(), None)));
                    return false;
                }
            }
            records.push(Record::After(path.into(), node));
            true
        });
        // If the write is cut short, a new folder is still open, and what it holds is found again.
        records.reverse();
        self.linked.clear();
        self.linked_names.clear();
        match &mut self.store {
            Some(store) => store.append(&records).saving(&self.state_dir).and(result),
            None => result,
        }
    }

    pub fn finish(&mut self, complete: bool) -> Result<Summary, Error> {
        self.close_step(|_, _, _| false)?;
        let Some(mut store) = self.store.take() else { return Ok(Summary::default()) };
        let mut timeline = Timeline::read(&store.folder).reading(&store.folder)?;
        let now = time_of(SystemTime::now());
        survey::end(&mut store, &mut timeline, Vec::new(), now, complete).saving(&store.folder)?;
        Ok(Summary::of(&timeline))
    }
}

/// Whether `file` still has the size and time that `node` shows.
fn is_current(node: &Node, file: &File) -> bool {
    file.metadata().is_ok_and(|now| {
        now.len() == node.size && now.modified().is_ok_and(|time| time_of(time) == node.modified)
    })
}
