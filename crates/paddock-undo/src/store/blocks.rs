//! Large files, saved as the blocks in which they differ from their last saved version.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;

use twox_hash::XxHash3_64;

use super::Shelf;
use crate::content::{CHUNK, data_ranges, read_up_to};
use crate::record::{Blob, Block, Delta, Form};

pub(crate) const BLOCK: u64 = 16 * 1024;

/// The hash of each block of a file that is not all zeros, by index.
pub(crate) type Hashes = BTreeMap<u64, u64>;

pub(crate) fn hash(block: &[u8]) -> u64 {
    XxHash3_64::oneshot(block)
}

/// Saves the blocks of `file` in `range` that differ from `hashes`, which describe `base`, and
/// brings `hashes` up to date. The range ends with the file, and all before it is taken as it was.
pub(crate) fn save(
    shelf: &mut Shelf,
    file: &File,
    range: Range<u64>,
    base: Option<Blob>,
    hashes: &mut Hashes,
) -> io::Result<(Blob, Delta)> {
    let pack_end = shelf.pack_end();
    let mut earlier = hashes.split_off(&(range.start / BLOCK));
    let mut blocks = Vec::new();
    let saved = each_block(file, range.clone(), |index, bytes| {
        let hash = hash(bytes);
        hashes.insert(index, hash);
        if earlier.remove(&index) != Some(hash) {
            let offset = shelf.append(bytes)?;
            blocks.push(Block { index, offset, length: bytes.len() as u32, hash });
        }
        Ok(())
    });
    if let Err(error) = saved {
        shelf.cut_back(pack_end)?;
        return Err(error);
    }
    blocks.extend(earlier.into_keys().map(|index| Block { index, offset: 0, length: 0, hash: 0 }));
    Ok((shelf.new_blob(Form::Blocks), Delta { base, size: range.end, blocks }))
}

/// The hashes of the blocks that `range` lies in, read no further than its end.
pub(crate) fn hashes_of(file: &File, range: Range<u64>) -> io::Result<Hashes> {
    let mut hashes = Hashes::new();
    each_block(file, range, |index, bytes| {
        hashes.insert(index, hash(bytes));
        Ok(())
    })?;
    Ok(hashes)
}

/// Visits the blocks that are not all zeros. The holes of a sparse file are not even read.
fn each_block(
    file: &File,
    range: Range<u64>,
    mut visit: impl FnMut(u64, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    static ZEROS: [u8; BLOCK as usize] = [0; BLOCK as usize];
    let mut buffer = Vec::new();
    let mut offset = range.start / BLOCK * BLOCK;
    for data in data_ranges(file, offset..range.end)? {
        offset = offset.max(data.start / BLOCK * BLOCK);
        let end = data.end.next_multiple_of(BLOCK).min(range.end);
        while offset < end {
            let length = CHUNK.min(end - offset);
            read_up_to(file, offset, length, &mut buffer)?;
            for (index, block) in (offset / BLOCK..).zip(buffer.chunks(BLOCK as usize)) {
                if *block != ZEROS[..block.len()] {
                    visit(index, block)?;
                }
            }
            offset += length;
        }
    }
    Ok(())
}
