//! Reads, compares and copies file content, saved or live.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::OFlags;

use crate::place;
use crate::record::Blob;
use crate::store::{PACK, PACK_LIMIT};

const CHUNK: u64 = 1 << 18;

pub(crate) enum Content {
    Bytes(Vec<u8>),
    File(File),
}

impl Content {
    /// A blob of the journal in `folder`.
    pub fn saved(folder: &Path, blob: Blob) -> io::Result<Self> {
        match blob {
            Blob::Packed { length, .. } if length > PACK_LIMIT => Err(crate::seal::damaged()),
            Blob::Packed { offset, length } => {
                let mut bytes = vec![0; length as usize];
                File::open(folder.join(PACK))?.read_exact_at(&mut bytes, offset)?;
                Ok(Self::Bytes(bytes))
            }
            // A hard link keeps the mode of the original, which may forbid reading.
            Blob::Whole(number) => Self::live(&folder.join(number.to_string())),
        }
    }

    pub fn live(path: &Path) -> io::Result<Self> {
        place::open(path, OFlags::RDONLY).map(Self::File)
    }

    pub fn size(&self) -> io::Result<u64> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.len() as u64),
            Self::File(file) => Ok(file.metadata()?.len()),
        }
    }

    pub fn read(&self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut part = vec![0; length as usize];
        match self {
            Self::Bytes(bytes) => (&bytes[offset as usize..]).read_exact(&mut part)?,
            Self::File(file) => file.read_exact_at(&mut part, offset)?,
        }
        Ok(part)
    }

    pub fn equals(&self, other: &Self) -> io::Result<bool> {
        let size = self.size()?;
        if size != other.size()? {
            return Ok(false);
        }
        for offset in (0..size).step_by(CHUNK as usize) {
            let length = CHUNK.min(size - offset);
            if self.read(offset, length)? != other.read(offset, length)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn checksum(&self) -> io::Result<u32> {
        let size = self.size()?;
        let mut hasher = crc32fast::Hasher::new();
        for offset in (0..size).step_by(CHUNK as usize) {
            hasher.update(&self.read(offset, CHUNK.min(size - offset))?);
        }
        Ok(hasher.finalize())
    }

    /// Fills an empty file.
    pub fn write_to(&self, target: &File) -> io::Result<()> {
        match self {
            Self::Bytes(bytes) => target.write_all_at(bytes, 0),
            Self::File(file) => copy(file, target),
        }
    }
}

/// Fills the empty file `target`, by reflink where the file system can.
pub(crate) fn copy(mut source: &File, mut target: &File) -> io::Result<()> {
    if rustix::fs::ioctl_ficlone(target, source).is_ok() {
        return Ok(());
    }
    // The limit ends the copy of a file that keeps growing.
    let size = source.metadata()?.len();
    source.rewind()?;
    io::copy(&mut source.take(size), &mut target).map(drop)
}
