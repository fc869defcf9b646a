//! The last saved version of each file, so that the next one costs only what has changed.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use foldhash::HashMap;

use super::recorder::Risk;
use super::saver::{Source, Worth};
use crate::content::{Content, MAX_TEXT, read_up_to};
use crate::node::{FileId, Node, SECOND, Time, now};
use crate::record::{Blob, Form, Record};
use crate::store::blocks::{self, BLOCK, Hashes};
use crate::store::{PACK_LIMIT, Shelf};

/// File times move in steps of up to this, so a file can change twice at one time.
const CLOCK_STEP: Time = SECOND / 50;

#[derive(Default)]
pub(super) struct Versions {
    latest: HashMap<FileId, Version>,
    /// The presumed blobs of versions that are no longer there to be checked.
    unchecked: Vec<Blob>,
    early: HashMap<FileId, EarlyCopy>,
    buffer: Vec<u8>,
}

/// A version that was copied while nobody had the file open for writing, and is not in the log yet.
pub(super) struct EarlyCopy {
    pub version: Version,
    pub checksum: Record,
}

pub(super) struct Version {
    blob: Blob,
    oldest_spare: Option<u32>,
    size: u64,
    changed: Time,
    /// Whether any further change will move that time.
    is_settled: bool,
    /// A packed file has one, of all of it.
    hashes: Hashes,
    growth: Option<Growth>,
}

/// An open file that was last seen only to grow, as a log does. From then on its start is not read again
/// at each step, but once at the end.
struct Growth {
    path: PathBuf,
    /// The blobs that rest on that.
    presumed: Vec<Blob>,
}

impl Versions {
    /// `is_useless` gets the oldest spare shelf that the last version needs, if it needs any.
    pub fn forget_if(&mut self, id: FileId, is_useless: impl FnOnce(Option<u32>) -> bool) {
        if self.latest.get(&id).is_some_and(|version| is_useless(version.oldest_spare)) {
            self.take(id);
        }
    }

    fn take(&mut self, id: FileId) -> Option<Version> {
        let mut version = self.latest.remove(&id)?;
        self.unchecked.extend(version.growth.take().into_iter().flat_map(|growth| growth.presumed));
        Some(version)
    }

    pub fn saved_size(&self, id: FileId) -> Option<u64> {
        let early = || self.early.get(&id).map(|copy| &copy.version);
        self.latest.get(&id).or_else(early).map(|version| version.size)
    }

    pub fn add_early(&mut self, id: FileId, copy: EarlyCopy) {
        self.early.insert(id, copy);
    }

    /// The blob that still holds a large file, by its size and times. A small one is read each
    /// time, since writes through a memory map need not move its times.
    pub fn unchanged(&self, node: &Node) -> Option<Blob> {
        let version = self.latest.get(&node.id).filter(|_| node.size > MAX_TEXT)?;
        let is_same = version.size == node.size && version.changed == node.changed;
        (is_same && version.is_settled).then_some(version.blob)
    }

    pub fn save(
        &mut self,
        shelf: &mut Shelf,
        source: Source,
        file: &File,
        records: &mut Vec<Record>,
    ) -> io::Result<Blob> {
        let node = source.node;
        if let Some(EarlyCopy { version, checksum }) = self.early.remove(&node.id) {
            records.push(checksum);
            self.latest.insert(node.id, version);
            if let Some(blob) = self.unchanged(node) {
                return Ok(blob);
            }
        }
        let began = now();
        let is_small = node.size <= PACK_LIMIT;
        let earlier = if is_small { self.take(node.id) } else { self.latest.remove(&node.id) };
        let version = if is_small {
            self.save_small(shelf, file, node.size, earlier, records)?
        } else {
            match earlier.filter(|earlier| !matches!(earlier.blob.form, Form::Packed { .. })) {
                Some(earlier) => save_changes(shelf, source, file, earlier, records)?,
                None => save_first(shelf, file, node.size, records)?,
            }
        };
        let blob = version.blob;
        self.latest.insert(node.id, version.read_from(node, began));
        if source.risk == Risk::Removal {
            self.take(node.id);
        }
        Ok(blob)
    }

    fn save_small(
        &mut self,
        shelf: &mut Shelf,
        file: &File,
        size: u64,
        earlier: Option<Version>,
        records: &mut Vec<Record>,
    ) -> io::Result<Version> {
        read_up_to(file, 0, size, &mut self.buffer)?;
        let hashes = Hashes::from([(0, blocks::hash(&self.buffer))]);
        let is_same = |earlier: &Version| earlier.size == size && earlier.hashes == hashes;
        if let Some(earlier) = earlier.filter(is_same) {
            return Ok(earlier);
        }
        let blob = shelf.pack(&self.buffer)?;
        records.push(Record::Checksum(blob, crc32fast::hash(&self.buffer)));
        Ok(Version::new(blob, size, hashes))
    }

    /// Reads the start of each file that was taken only to grow, and withdraws what that
    /// does not bear out.
    pub fn check_growth(&mut self, records: &mut Vec<Record>) {
        for (id, version) in &mut self.latest {
            let Some(growth) = version.growth.take_if(|growth| !growth.presumed.is_empty()) else {
                continue;
            };
            let opened = Node::open(&growth.path).ok().flatten().filter(|(now, _)| now.id == *id);
            let file = opened.and_then(|(_, file)| file);
            let hashes = file.and_then(|file| blocks::hashes_of(&file, 0..version.size).ok());
            if hashes.as_ref() != Some(&version.hashes) {
                self.unchecked.extend(growth.presumed);
                version.is_settled = false;
            }
        }
        records.extend(self.unchecked.drain(..).map(Record::Doubted));
    }
}

fn save_first(
    shelf: &mut Shelf,
    file: &File,
    size: u64,
    records: &mut Vec<Record>,
) -> io::Result<Version> {
    // A checksum would read the holes of a sparse file too.
    if let Some((blob, copy)) = is_dense(file, size)?.then(|| shelf.reflink(file, size)).flatten() {
        let (version, checksum) = Version::of_copy(blob, copy)?;
        records.push(checksum);
        return Ok(version);
    }
    let mut hashes = Hashes::new();
    let (blob, delta) = blocks::save(shelf, file, 0..size, None, &mut hashes)?;
    records.push(Record::Blocks(blob, delta));
    Ok(Version::new(blob, size, hashes))
}

fn save_changes(
    shelf: &mut Shelf,
    source: Source,
    file: &File,
    mut earlier: Version,
    records: &mut Vec<Record>,
) -> io::Result<Version> {
    let size = source.node.size;
    let has_same_edges = earlier.has_same_edges(file, size);
    let has_grown = size > earlier.size;
    let is_presumed = earlier.growth.is_some()
        && has_same_edges
        && source.risk == Risk::Held
        && source.worth != Worth::Users
        && size > MAX_TEXT
        && (has_grown || earlier.changed == source.node.changed);
    let start = if is_presumed { earlier.size } else { 0 };
    let base = Some(earlier.blob);
    let (blob, delta) = blocks::save(shelf, file, start..size, base, &mut earlier.hashes)?;
    if delta.blocks.is_empty() && size == earlier.size {
        return Ok(earlier);
    }
    let has_same_start = delta.blocks.iter().all(|block| block.index >= earlier.size / BLOCK);
    records.push(Record::Blocks(blob, delta));
    let mut presumed = earlier.growth.map(|growth| growth.presumed).unwrap_or_default();
    if is_presumed {
        presumed.push(blob);
    } else if has_same_edges && has_same_start {
        presumed.clear();
    } else {
        records.extend(presumed.drain(..).map(Record::Doubted));
    }
    let only_grows = has_grown && has_same_edges && has_same_start;
    let growth = only_grows.then(|| Growth { path: source.path.into(), presumed });
    let version = Version::new(blob, size, earlier.hashes);
    Ok(Version { growth, oldest_spare: earlier.oldest_spare.or(version.oldest_spare), ..version })
}

impl Version {
    fn new(blob: Blob, size: u64, hashes: Hashes) -> Self {
        let oldest_spare = blob.is_spare().then_some(blob.shelf);
        Self { blob, oldest_spare, size, changed: 0, is_settled: false, hashes, growth: None }
    }

    /// What `copy` holds, and the record of its checksum.
    pub fn of_copy(blob: Blob, copy: File) -> io::Result<(Self, Record)> {
        let size = copy.metadata()?.len();
        let hashes = blocks::hashes_of(&copy, 0..size)?;
        let checksum = Record::Checksum(blob, Content::File(copy).checksum()?);
        Ok((Self::new(blob, size, hashes), checksum))
    }

    /// It was read from the file that `node` shows, from the time `began` on.
    pub fn read_from(self, node: &Node, began: Time) -> Self {
        Self { changed: node.changed, is_settled: began > node.changed + CLOCK_STEP, ..self }
    }

    /// Whether `file` still has this version's first and last block.
    fn has_same_edges(&self, file: &File, size: u64) -> bool {
        let is_same = |index: u64| {
            let range = index * BLOCK..self.size.min((index + 1) * BLOCK);
            let now = blocks::hashes_of(file, range);
            now.is_ok_and(|now| now.get(&index) == self.hashes.get(&index))
        };
        size >= self.size && is_same(0) && is_same(self.size.saturating_sub(1) / BLOCK)
    }
}

/// Whether at most half of `file` is holes, so that it is worth copying whole.
pub(super) fn is_dense(file: &File, size: u64) -> io::Result<bool> {
    Ok(crate::store::bytes_on_disk(&file.metadata()?) >= size / 2)
}
