//! Saves a file's content in the cheapest way that is safe, on the shelf that its worth calls for.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::HasWriter;
use super::recorder::Risk;
use super::room::{Need, Room};
use super::versions::Versions;
use crate::content::{Content, MAX_TEXT};
use crate::disk;
use crate::error::{Context, Error};
use crate::node::{FileId, Node};
use crate::record::{Blob, Form, Record};
use crate::store::{self, PACK_LIMIT, Shelf, Store};

/// Up to this size a copy into the pack costs less than a hard link.
const LINK_FROM: u64 = 8 * 1024;
/// In each phase this many small files of dependencies are kept as long as the journal is. An edit
/// touches a few, and a reinstall thousands.
pub(super) const MAX_EDITS: usize = 64;

/// Whose content it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Worth {
    /// It may be the only copy of somebody's work.
    Users,
    /// This session wrote it.
    Own,
    /// It was in a dependency or build folder before.
    Rebuildable,
    /// This session wrote it into such a folder.
    OwnRebuildable,
}

/// A file whose content is to be saved.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub path: &'a Path,
    pub node: &'a Node,
    /// `None` if it cannot be read.
    pub file: Option<&'a File>,
    pub worth: Worth,
    pub risk: Risk,
}

pub(super) struct Saver {
    pub room: Room,
    pub has_writer: HasWriter,
    /// A way to the journal's folder on the workspace's mount.
    pub linking_folder: PathBuf,
    pub versions: Versions,
    /// What optional content takes on the main shelf.
    optional_bytes: u64,
    /// How many files of dependencies this phase has put there.
    edits: usize,
    /// The blobs of this phase that are still hard links.
    linked: HashMap<FileId, Blob>,
    /// The names that those links were made from.
    linked_names: HashMap<OsString, FileId>,
}

impl Saver {
    pub fn new(room: Room, has_writer: HasWriter, linking_folder: PathBuf) -> Self {
        Self {
            room,
            has_writer,
            linking_folder,
            versions: Versions::default(),
            optional_bytes: 0,
            edits: 0,
            linked: HashMap::default(),
            linked_names: HashMap::default(),
        }
    }

    /// Adds the records that describe the blob to `records`. Only the user's content can fail to be
    /// saved. Other content that finds no room gives `None`.
    pub fn save(
        &mut self,
        store: &mut Store,
        source: Source,
        records: &mut Vec<Record>,
    ) -> Result<Option<Blob>, Error> {
        if source.worth == Worth::Users {
            return self.save_essential(store, source, records).map(Some);
        }
        let blob = self.save_optional(store, source, records);
        if blob.is_none() {
            self.room.note_unsaved();
        }
        Ok(blob)
    }

    fn save_essential(
        &mut self,
        store: &mut Store,
        source: Source,
        records: &mut Vec<Record>,
    ) -> Result<Blob, Error> {
        store.check_present().saving(source.path)?;
        self.versions.forget_if(source.node.id, |spare| spare.is_some());
        if !self.room.make(store, self.estimate(source), Need::Essential) {
            return Err(Error::Full { path: source.path.into(), max_size: self.room.max_size });
        }
        let saved = match self.put(&mut store.main, source, records) {
            Err(error) if disk::is_full(&error) => {
                self.room.drop_all_spare(store);
                self.put(&mut store.main, source, records)
            }
            saved => saved,
        };
        saved.saving(source.path)
    }

    /// `None` if there is no room for it.
    pub fn save_optional(
        &mut self,
        store: &mut Store,
        source: Source,
        records: &mut Vec<Record>,
    ) -> Option<Blob> {
        let id = source.node.id;
        self.versions
            .forget_if(id, |spare| spare.is_some_and(|shelf| store.shelf(shelf).is_none()));
        if let Some(blob) = self.versions.unchanged(source.node) {
            return Some(blob);
        }
        let bytes = self.estimate(source);
        let is_tight = source.node.size > PACK_LIMIT && self.room.is_disk_tight(store, bytes);
        if is_tight || !self.room.make(store, bytes, Need::Optional) {
            return None;
        }
        if !self.lasts(source) {
            // Making room may have dropped the version that this one would lie on top of.
            self.versions
                .forget_if(id, |spare| spare.is_some_and(|shelf| store.shelf(shelf).is_none()));
            return self.put(store.spare(self.room.margin()).ok()?, source, records).ok();
        }
        self.versions.forget_if(id, |spare| spare.is_some());
        let size = store.main.size();
        let blob = self.put(&mut store.main, source, records).ok();
        self.optional_bytes += store.main.size() - size;
        self.edits += usize::from(source.worth == Worth::Rebuildable);
        blob
    }

    /// Whether optional content is worth keeping as long as the journal, since patches show it.
    fn lasts(&self, source: Source) -> bool {
        let size = source.node.size;
        let is_shown = match source.worth {
            Worth::Users | Worth::Own => size <= MAX_TEXT,
            Worth::Rebuildable => size <= PACK_LIMIT && self.edits < MAX_EDITS,
            Worth::OwnRebuildable => false,
        };
        is_shown && self.optional_bytes + size <= self.room.margin()
    }

    /// What saving it would add, as far as that is known without reading it.
    fn estimate(&self, source: Source) -> u64 {
        let size = source.node.size;
        if size <= PACK_LIMIT {
            return size;
        }
        let about = source.file.and_then(|file| file.metadata().ok());
        let on_disk = about.map_or(size, |about| store::bytes_on_disk(&about));
        match self.versions.saved_size(source.node.id).filter(|_| source.risk != Risk::Removal) {
            Some(saved) => on_disk.min(size.saturating_sub(saved)),
            None => on_disk,
        }
    }

    fn put(
        &mut self,
        shelf: &mut Shelf,
        source: Source,
        records: &mut Vec<Record>,
    ) -> io::Result<Blob> {
        if let Some(blob) = self.link(shelf, source, records)? {
            return Ok(blob);
        }
        let file = source.file.ok_or(io::ErrorKind::PermissionDenied)?;
        self.versions.save(shelf, source, file, records)
    }

    fn link(
        &mut self,
        shelf: &mut Shelf,
        source: Source,
        records: &mut Vec<Record>,
    ) -> io::Result<Option<Blob>> {
        let Source { path, node, file, .. } = source;
        let is_spare = shelf.number > 0;
        // A link is safe only if nothing is left through which the file could change. Build tools
        // give their large outputs several names, and to lose one of those is no harm.
        let is_safe = source.risk == Risk::Removal
            && node.size > LINK_FROM
            && (node.links == 1 || is_spare)
            && file.is_none_or(|file| !(self.has_writer)(file.as_fd()));
        if !is_safe {
            return Ok(None);
        }
        let bytes = self.estimate(source);
        let Ok(blob) = shelf.link(path, bytes, &self.linking_folder) else { return Ok(None) };
        self.linked.insert(node.id, blob);
        self.linked_names.insert(path.into(), node.id);
        if is_spare && (node.size > MAX_TEXT || node.links > 1) || bytes < node.size / 2 {
            records.push(Record::Stamp { blob, size: node.size, modified: node.modified });
        } else {
            let content = match file {
                Some(file) => Content::File(file.try_clone()?),
                None => Content::live(path)?,
            };
            records.push(Record::Checksum(blob, content.checksum()?));
        }
        Ok(Some(blob))
    }

    /// The file that was saved by a link from `path`, if any.
    pub fn linked_from(&self, path: &Path) -> Option<FileId> {
        self.linked_names.get(path.as_os_str()).copied()
    }

    /// The file is about to be written to, although it was saved by a link.
    pub fn detach(&mut self, store: &Store, id: FileId) -> io::Result<()> {
        let Some(&Blob { shelf, form: Form::Whole(number) }) = self.linked.get(&id) else {
            return Ok(());
        };
        if let Some(shelf) = store.shelf(shelf) {
            shelf.detach(number)?;
        }
        self.linked.remove(&id);
        Ok(())
    }

    /// The file outlives the phase, because its removal failed or it has another name.
    pub fn outlives(&mut self, store: &Store, node: &Node) -> io::Result<()> {
        match self.linked.get(&node.id) {
            Some(blob) if blob.is_spare() => Ok(()),
            _ => self.detach(store, node.id),
        }
    }

    pub fn end_phase(&mut self) {
        self.linked.clear();
        self.linked_names.clear();
        self.edits = 0;
    }
}
