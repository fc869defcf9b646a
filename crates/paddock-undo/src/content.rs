//! Reads, compares and copies file content, saved or live. Holes are neither read nor filled.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{OFlags, SeekFrom};
use rustix::io::Errno;

use crate::place;
use crate::store::blobs::Assembled;

/// How much is read at once.
pub(crate) const CHUNK: u64 = 1 << 18;
/// A longer file is neither shown in a patch nor merged.
pub(crate) const MAX_TEXT: u64 = 1 << 20;

pub(crate) enum Content {
    Bytes(Vec<u8>),
    File(File),
    Assembled(Assembled),
}

impl Content {
    pub fn live(path: &Path) -> io::Result<Self> {
        place::open(path, OFlags::RDONLY).map(Self::File)
    }

    pub fn size(&self) -> io::Result<u64> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.len() as u64),
            Self::File(file) => Ok(file.metadata()?.len()),
            Self::Assembled(assembled) => Ok(assembled.size),
        }
    }

    pub fn read(&self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut part = vec![0; length as usize];
        match self {
            Self::Bytes(bytes) => {
                let mut rest = bytes.get(offset as usize..).unwrap_or_default();
                io::Read::read_exact(&mut rest, &mut part)?;
            }
            Self::File(file) => file.read_exact_at(&mut part, offset)?,
            Self::Assembled(assembled) => assembled.read(offset, &mut part)?,
        }
        Ok(part)
    }

    /// All of it, unless it is longer than [`MAX_TEXT`].
    pub fn short(&self) -> Option<Vec<u8>> {
        self.read(0, self.size().ok().filter(|size| *size <= MAX_TEXT)?).ok()
    }

    pub fn equals(&self, other: &Self) -> io::Result<bool> {
        if self.size()? != other.size()? {
            return Ok(false);
        }
        let mut ranges = [self.data_ranges()?, other.data_ranges()?].concat();
        ranges.sort_by_key(|range| range.start);
        let mut compared = 0;
        for range in ranges {
            for (offset, length) in chunks(range.start.max(compared)..range.end) {
                if self.read(offset, length)? != other.read(offset, length)? {
                    return Ok(false);
                }
            }
            compared = compared.max(range.end);
        }
        Ok(true)
    }

    pub fn checksum(&self) -> io::Result<u32> {
        let mut hasher = crc32fast::Hasher::new();
        for (offset, length) in chunks(0..self.size()?) {
            hasher.update(&self.read(offset, length)?);
        }
        Ok(hasher.finalize())
    }

    /// Fills an empty file, by reflink where the file system can.
    pub fn write_to(&self, target: &File) -> io::Result<()> {
        match self {
            Self::Bytes(bytes) => return target.write_all_at(bytes, 0),
            Self::File(file) if rustix::fs::ioctl_ficlone(target, file).is_ok() => return Ok(()),
            Self::File(_) | Self::Assembled(_) => {}
        }
        for (offset, length) in self.data_ranges()?.into_iter().flat_map(chunks) {
            target.write_all_at(&self.read(offset, length)?, offset)?;
        }
        target.set_len(self.size()?)
    }

    /// How much of it is not holes.
    pub fn data_size(&self) -> io::Result<u64> {
        Ok(self.data_ranges()?.iter().map(|range| range.end - range.start).sum())
    }

    fn data_ranges(&self) -> io::Result<Vec<Range<u64>>> {
        match self {
            Self::Bytes(_) => Ok(std::iter::once(0..self.size()?).collect()),
            Self::File(file) => data_ranges(file, 0..self.size()?),
            Self::Assembled(assembled) => assembled.data_ranges(),
        }
    }
}

/// The parts of `within` that are not holes in `file`.
pub(crate) fn data_ranges(file: &File, within: Range<u64>) -> io::Result<Vec<Range<u64>>> {
    let mut ranges = Vec::new();
    let mut offset = within.start;
    while offset < within.end {
        let start = match rustix::fs::seek(file, SeekFrom::Data(offset)) {
            Ok(start) if start < within.end => start,
            Ok(_) | Err(Errno::NXIO) => break,
            Err(error) => return Err(error.into()),
        };
        offset = match rustix::fs::seek(file, SeekFrom::Hole(start)) {
            Ok(hole) => hole.clamp(start + 1, within.end),
            // It has been cut short meanwhile.
            Err(Errno::NXIO) => break,
            Err(error) => return Err(error.into()),
        };
        ranges.push(start..offset);
    }
    Ok(ranges)
}

/// Replaces what `buffer` holds. It gets less than `length` if the file ends sooner.
pub(crate) fn read_up_to(
    file: &File,
    offset: u64,
    length: u64,
    buffer: &mut Vec<u8>,
) -> io::Result<()> {
    buffer.resize(length as usize, 0);
    let mut filled = 0;
    while filled < buffer.len() {
        match file.read_at(&mut buffer[filled..], offset + filled as u64)? {
            0 => break,
            read => filled += read,
        }
    }
    buffer.truncate(filled);
    Ok(())
}

/// Judged by its start, as git does.
pub(crate) fn is_binary(file: &File) -> bool {
    let mut start = Vec::new();
    read_up_to(file, 0, 8000, &mut start).is_err() || start.contains(&0)
}

/// The offset and length of each piece of `range`.
fn chunks(range: Range<u64>) -> impl Iterator<Item = (u64, u64)> {
    let end = range.end;
    range.step_by(CHUNK as usize).map(move |offset| (offset, CHUNK.min(end - offset)))
}
