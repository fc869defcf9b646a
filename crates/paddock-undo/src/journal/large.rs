//! The first save of a large file, made ahead of its change and under no lock, so that the
//! session's other calls go on meanwhile.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use paddock_base::Trace;

use super::recorder::{Recorder, Risk};
use super::room::Need;
use super::saver::Worth;
use super::versions::{EarlyCopy, Version, is_dense};
use crate::content::Content;
use crate::node::{Node, now};
use crate::record::{Blob, Form};
use crate::store;

/// A smaller file is saved within a few milliseconds.
pub(super) const LARGE: u64 = 8 << 20;

/// A file that is yet to be copied. All who want to change it share one of these.
pub struct LargeFile {
    file: File,
    node: Node,
    blob: Blob,
    target: PathBuf,
    pub(super) copying: Once,
}

impl Recorder {
    /// If anything stands in the way, the file is left to the usual save, which says what.
    pub(super) fn large_file(&mut self, path: &Path) -> Option<Arc<LargeFile>> {
        if self.is_new(path) || self.skipped.covers(path) {
            return None;
        }
        let (node, Some(file)) = Node::open(path).ok()?? else { return None };
        if let Some(begun) = self.large_files.get(&node.id) {
            return begun.upgrade().filter(|large| !large.copying.is_completed());
        }
        let is_due = is_dense(&file, node.size).ok()?
            && self.saver.versions.saved_size(node.id).is_none()
            && self.worth(path, &node, Risk::Overwrite) == Worth::Users
            && !(self.saver.has_writer)(file.as_fd());
        if !is_due {
            return None;
        }
        self.open_store().ok()?;
        let store = self.store.as_mut()?;
        if !self.saver.room.make(store, node.size, Need::Essential) {
            return None;
        }
        let blob = store.main.new_blob(Form::Whole);
        let target = store.main.last_file();
        let large = Arc::new(LargeFile { file, node, blob, target, copying: Once::new() });
        self.large_files.insert(large.node.id, Arc::downgrade(&large));
        Some(large)
    }

    /// Has the next save of `large` start from `copy`.
    pub(super) fn keep_copy(&mut self, large: &LargeFile, copy: io::Result<EarlyCopy>) {
        let is_wanted = self.saver.versions.saved_size(large.node.id).is_none();
        match (copy, &mut self.store) {
            (Ok(copy), Some(store)) if is_wanted => {
                store.main.count_file(large.node.size);
                self.saver.versions.add_early(large.node.id, copy);
            }
            _ => drop(fs::remove_file(&large.target).or_trace("removing a copy")),
        }
    }
}

impl LargeFile {
    pub(super) fn copy(&self) -> io::Result<EarlyCopy> {
        let began = now();
        let copy = store::private().create_new(true).open(&self.target)?;
        Content::File(self.file.try_clone()?).write_to(&copy)?;
        let (version, checksum) = Version::of_copy(self.blob, copy)?;
        Ok(EarlyCopy { version: version.read_from(&self.node, began), checksum })
    }
}
