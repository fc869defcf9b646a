//! The format of the log: a version line, then records, each behind its length.
//!
//! A step has one or more phases. Each name is recorded at most once in a phase.
//!
//! Any change to a type that is serialised here needs a new version.

use std::ffi::OsString;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::node::{FileId, Node, Time};

pub(crate) const VERSION: &[u8] = b"paddock-undo 3\n";
/// These have the same records, but only the first few kinds.
const EARLIER_VERSIONS: [&[u8]; 2] = [b"paddock-undo 1\n", b"paddock-undo 2\n"];

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Record {
    Header(Header),
    /// Begins a step, and its first phase.
    Step {
        label: String,
        began: Time,
    },
    /// What a name was when the phase began. Only a phase's first record of a name says that.
    Before(OsString, Option<Node>),
    /// A file's content, about to be overwritten or removed; `None` if it could not be saved.
    Content {
        id: FileId,
        modified: Time,
        blob: Option<Blob>,
    },
    /// What a name was when the phase ended. Without a `Before`, the phase made it. For a file that
    /// stays open, the next phase's `Before` serves instead.
    After(OsString, Option<Node>),
    /// Replaces the latest `After` of a name, or supplies one that an earlier phase left out.
    Again(OsString, Option<Node>),
    /// The session has ended, or is held still. `complete` is false after a crash or a failed undo.
    End {
        time: Time,
        complete: bool,
    },
    /// The CRC-32 of a blob.
    Checksum(Blob, u32),
    /// The step changed something in this part of the workspace, which is not journaled.
    Skipped(OsString),
    /// Follows the header, and tells the workspace from any other folder under whatever name.
    Workspace(FileId),
    /// Begins another phase of the same step.
    Phase {
        began: Time,
    },
    /// The current phase is the first of a step with this label.
    Named(String),
    /// The session runs again, after it was held still.
    Resumed,
    /// A file's content as the phase left it.
    Left {
        id: FileId,
        modified: Time,
        blob: Blob,
    },
    /// What a blob of the form [`Form::Blocks`] consists of.
    Blocks(Blob, Delta),
    /// The size and time of a hard link that was too costly to read for a checksum.
    Stamp {
        blob: Blob,
        size: u64,
        modified: Time,
    },
    /// The blob was put together from what a file had gained, but its start had changed too.
    Doubted(Blob),
    /// A tool can make this folder again.
    Rebuildable(OsString, Generated),
    /// The undo left other people's edits in this file.
    Merged(OsString),
    /// The undo took back all of these steps.
    Undid {
        first: usize,
        last: usize,
    },
    /// The file was moved to this name, and is about to be removed or replaced there.
    Passed(OsString, FileId),
}

/// What a folder that nobody writes by hand holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Generated {
    Dependencies,
    Output,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    pub workspace: OsString,
    pub started: Time,
    /// The session that this journal's changes undid.
    pub undoes: Option<String>,
}

/// Where saved content lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "StoredBlob", into = "StoredBlob")]
pub(crate) struct Blob {
    /// 0 is the journal's own folder. The others are spare, and may be dropped to make room.
    pub shelf: u32,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Form {
    /// A range of the pack, which small files share.
    Packed { offset: u64, length: u64 },
    /// A file of its own, by number.
    Whole(u64),
    /// Blocks in the pack, on top of an earlier blob or of zeros.
    Blocks(u64),
}

/// The first two are as the earlier versions wrote them.
#[derive(Serialize, Deserialize)]
enum StoredBlob {
    Packed { offset: u64, length: u64 },
    Whole(u64),
    Shelved(u32, Form),
}

/// How a file differs from `base`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Delta {
    pub base: Option<Blob>,
    pub size: u64,
    pub blocks: Vec<Block>,
}

/// The block with this `index` lies at `offset` in the pack. With a `length` of 0 it is all zeros.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Block {
    pub index: u64,
    pub offset: u64,
    pub length: u32,
    pub hash: u64,
}

impl Blob {
    pub fn is_spare(self) -> bool {
        self.shelf != 0
    }
}

impl From<StoredBlob> for Blob {
    fn from(stored: StoredBlob) -> Self {
        match stored {
            StoredBlob::Packed { offset, length } => {
                Self { shelf: 0, form: Form::Packed { offset, length } }
            }
            StoredBlob::Whole(number) => Self { shelf: 0, form: Form::Whole(number) },
            StoredBlob::Shelved(shelf, form) => Self { shelf, form },
        }
    }
}

impl From<Blob> for StoredBlob {
    fn from(blob: Blob) -> Self {
        Self::Shelved(blob.shelf, blob.form)
    }
}

impl Record {
    /// Moves the path in it, if that is at or beneath `from`.
    pub fn rebase(&mut self, from: &Path, to: &Path) {
        let (Self::Before(path, _)
        | Self::After(path, _)
        | Self::Again(path, _)
        | Self::Skipped(path)
        | Self::Rebuildable(path, _)
        | Self::Passed(path, _)
        | Self::Merged(path)) = self
        else {
            return;
        };
        if let Ok(inside) = Path::new(path).strip_prefix(from) {
            *path = to.iter().chain(inside).collect::<PathBuf>().into();
        }
    }

    pub fn encode(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let start = out.len();
        out.extend([0; 4]);
        *out = postcard::to_extend(self, std::mem::take(out)).map_err(io::Error::other)?;
        let length = u32::try_from(out.len() - start - 4).map_err(io::Error::other)?;
        out[start..start + 4].copy_from_slice(&length.to_le_bytes());
        Ok(())
    }
}

/// Reads a log up to its last whole record.
pub(crate) struct Reader<R> {
    input: R,
    buffer: Vec<u8>,
    /// Where the records read so far end.
    pub offset: u64,
    /// Whether this version of Paddock wrote it.
    pub is_current: bool,
}

impl<R: BufRead> Reader<R> {
    /// `None` if the writer has not got as far as the header.
    pub fn start(input: R) -> io::Result<Option<(Header, Self)>> {
        let offset = VERSION.len() as u64;
        let mut reader = Self { input, buffer: Vec::new(), offset, is_current: false };
        if !reader.fill(reader.offset)? {
            return Ok(None);
        }
        reader.is_current = reader.buffer == VERSION;
        if !reader.is_current && !EARLIER_VERSIONS.contains(&&reader.buffer[..]) {
            return Err(io::Error::other("another version of Paddock wrote this journal"));
        }
        match reader.next()? {
            Some(Record::Header(header)) => Ok(Some((header, reader))),
            _ => Ok(None),
        }
    }

    pub fn next(&mut self) -> io::Result<Option<Record>> {
        self.fill(4)?;
        let Ok(length) = self.buffer[..].try_into().map(u32::from_le_bytes) else {
            return Ok(None);
        };
        // A crash leaves a record cut short, and a power cut may leave zeros.
        if length == 0 || !self.fill(length.into())? {
            return Ok(None);
        }
        self.offset += 4 + u64::from(length);
        postcard::from_bytes(&self.buffer).map(Some).map_err(|_| crate::error::damaged())
    }

    fn fill(&mut self, length: u64) -> io::Result<bool> {
        self.buffer.clear();
        Ok(self.input.by_ref().take(length).read_to_end(&mut self.buffer)? as u64 == length)
    }
}
