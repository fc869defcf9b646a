//! The reading end of the shelves: finds saved content, and checks that it is as it was saved.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::blocks::{BLOCK, hash};
use super::shelf::{PACK, PACK_LIMIT, shelf_folder};
use crate::content::{Content, data_ranges};
use crate::error::damaged;
use crate::node::{Node, Time};
use crate::record::{Blob, Block, Delta, Form};

/// What a log says about its blobs.
#[derive(Default)]
pub(crate) struct Blobs {
    pub journal: PathBuf,
    pub checksums: HashMap<Blob, u32>,
    /// The size and time of hard links that have no checksum.
    pub stamps: HashMap<Blob, (u64, Time)>,
    pub deltas: HashMap<Blob, Delta>,
    pub doubted: HashSet<Blob>,
}

/// A file that is put together from blocks as it is read.
pub(crate) struct Assembled {
    pub size: u64,
    /// The reflink that the blocks lie on top of.
    base: Option<File>,
    packs: HashMap<u32, File>,
    /// By index, each with its shelf.
    blocks: BTreeMap<u64, (u32, Block)>,
}

impl Blobs {
    /// Whether the journal no longer claims to have `blob`. That is no damage.
    pub fn is_given_up(&self, blob: Blob) -> bool {
        if !blob.is_spare() {
            return self.doubted.contains(&blob);
        }
        let shelves: HashSet<u32> = self.chain(blob).map(|part| part.shelf).collect();
        self.doubted.contains(&blob)
            || shelves.into_iter().any(|shelf| !shelf_folder(&self.journal, shelf).exists())
            || !self.has_its_stamp(blob)
    }

    /// The content of `blob`, unless it is not as it was saved.
    pub fn open_checked(&self, blob: Blob) -> io::Result<Content> {
        let content = self.open(blob)?;
        if let Content::Assembled(assembled) = &content {
            assembled.blocks.values().try_for_each(|block| assembled.block(block).map(drop))?;
        }
        let bottom = self.chain(blob).last().unwrap_or(blob);
        let is_whole = match self.checksums.get(&bottom) {
            Some(&checksum) if bottom == blob => checksum == content.checksum()?,
            Some(&checksum) => checksum == self.open(bottom)?.checksum()?,
            None => self.has_its_stamp(bottom),
        };
        if is_whole { Ok(content) } else { Err(damaged()) }
    }

    pub fn open(&self, blob: Blob) -> io::Result<Content> {
        match blob.form {
            Form::Packed { length, .. } if length > PACK_LIMIT => Err(damaged()),
            Form::Packed { offset, length } => {
                let mut bytes = vec![0; length as usize];
                self.pack(blob.shelf)?.read_exact_at(&mut bytes, offset)?;
                Ok(Content::Bytes(bytes))
            }
            // A hard link keeps the mode of the original, which may forbid reading.
            Form::Whole(number) => Content::live(&self.path(blob.shelf, number)),
            Form::Blocks(_) => self.assemble(blob).map(Content::Assembled),
        }
    }

    fn assemble(&self, blob: Blob) -> io::Result<Assembled> {
        let size = self.deltas.get(&blob).ok_or_else(damaged)?.size;
        let mut file =
            Assembled { size, base: None, packs: HashMap::new(), blocks: BTreeMap::new() };
        for part in self.chain(blob) {
            if let Form::Whole(number) = part.form {
                file.base = Some(File::open(self.path(part.shelf, number))?);
                break;
            }
            for block in &self.deltas.get(&part).ok_or_else(damaged)?.blocks {
                file.blocks.entry(block.index).or_insert((part.shelf, *block));
            }
            if let std::collections::hash_map::Entry::Vacant(new) = file.packs.entry(part.shelf) {
                new.insert(self.pack(part.shelf)?);
            }
        }
        Ok(file)
    }

    /// `blob`, then the one that it lies on top of, and so on.
    fn chain(&self, blob: Blob) -> impl Iterator<Item = Blob> {
        // The limit ends a circle in a damaged log.
        std::iter::successors(Some(blob), |part| self.deltas.get(part)?.base)
            .take(self.deltas.len() + 1)
    }

    fn has_its_stamp(&self, blob: Blob) -> bool {
        let (Form::Whole(number), Some(stamp)) = (blob.form, self.stamps.get(&blob)) else {
            return true;
        };
        let now = Node::stat(&self.path(blob.shelf, number)).ok().flatten();
        now.is_some_and(|now| (now.size, now.modified) == *stamp)
    }

    fn pack(&self, shelf: u32) -> io::Result<File> {
        File::open(shelf_folder(&self.journal, shelf).join(PACK))
    }

    fn path(&self, shelf: u32, number: u64) -> PathBuf {
        shelf_folder(&self.journal, shelf).join(number.to_string())
    }
}

impl Assembled {
    /// Fills `part`, which holds zeros, from `offset` on.
    pub fn read(&self, offset: u64, part: &mut [u8]) -> io::Result<()> {
        let end = offset + part.len() as u64;
        let mut bytes = Vec::new();
        for index in offset / BLOCK..end.div_ceil(BLOCK) {
            let start = index * BLOCK;
            match (self.blocks.get(&index), &self.base) {
                (Some(block), _) => bytes = self.block(block)?,
                (None, Some(base)) => crate::content::read_up_to(base, start, BLOCK, &mut bytes)?,
                (None, None) => continue,
            }
            let from = bytes.iter().skip(offset.saturating_sub(start) as usize);
            let to = &mut part[start.saturating_sub(offset) as usize..];
            to.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
        }
        Ok(())
    }

    /// The parts that may hold anything but zeros. They may overlap.
    pub fn data_ranges(&self) -> io::Result<Vec<Range<u64>>> {
        let mut ranges: Vec<Range<u64>> = Vec::new();
        for (_, block) in self.blocks.values().filter(|(_, block)| block.length > 0) {
            let start = block.index.saturating_mul(BLOCK).min(self.size);
            let end = start.saturating_add(BLOCK).min(self.size);
            match ranges.last_mut().filter(|last| last.end == start) {
                Some(last) => last.end = end,
                None => ranges.push(start..end),
            }
        }
        if let Some(base) = &self.base {
            ranges.extend(data_ranges(base, 0..self.size)?);
        }
        Ok(ranges)
    }

    fn block(&self, (shelf, block): &(u32, Block)) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; u64::from(block.length).min(BLOCK) as usize];
        self.packs.get(shelf).ok_or_else(damaged)?.read_exact_at(&mut bytes, block.offset)?;
        if bytes.is_empty() || hash(&bytes) == block.hash { Ok(bytes) } else { Err(damaged()) }
    }
}
