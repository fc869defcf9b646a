//! The format of the log: a version line, then records, each behind its length.
//!
//! Any change to a type that is serialised here needs a new version.

use std::ffi::OsString;
use std::io::{self, BufRead, Read};

use serde::{Deserialize, Serialize};

use crate::node::{FileId, Node, Time};

pub(crate) const VERSION: &[u8] = b"paddock-undo 2\n";
/// The same, without checksums.
const FIRST_VERSION: &[u8] = b"paddock-undo 1\n";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Record {
    Header(Header),
    Step {
        label: String,
        began: Time,
    },
    /// What a name was when the step began. Only a step's first record of a name says that.
    Before(OsString, Option<Node>),
    /// A file's content, about to be overwritten or removed; `None` if it could not be saved.
    Content {
        id: FileId,
        modified: Time,
        blob: Option<Blob>,
    },
    /// What a name was when the step ended. Without a `Before`, the step made it. For a file that
    /// stays open, the next step's `Before` serves instead.
    After(OsString, Option<Node>),
    /// Replaces the latest `After` of a name, or supplies one that an earlier step left out.
    Again(OsString, Option<Node>),
    /// `complete` is false after a crash or a failed undo.
    End {
        time: Time,
        complete: bool,
    },
    /// The CRC-32 of a blob.
    Checksum(Blob, u32),
    /// The step changed something in this part of the workspace, which is not journaled.
    Skipped(OsString),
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
pub(crate) enum Blob {
    /// A range of the pack, which small files share.
    Packed { offset: u64, length: u64 },
    /// A file of its own, by number.
    Whole(u64),
}

impl Record {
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
}

impl<R: BufRead> Reader<R> {
    /// `None` if the writer has not got as far as the header.
    pub fn start(input: R) -> io::Result<Option<(Header, Self)>> {
        let mut reader = Self { input, buffer: Vec::new(), offset: VERSION.len() as u64 };
        if !reader.fill(reader.offset)? {
            return Ok(None);
        }
        if reader.buffer != VERSION && reader.buffer != FIRST_VERSION {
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
        postcard::from_bytes(&self.buffer).map(Some).map_err(|_| crate::seal::damaged())
    }

    fn fill(&mut self, length: u64) -> io::Result<bool> {
        self.buffer.clear();
        Ok(self.input.by_ref().take(length).read_to_end(&mut self.buffer)? as u64 == length)
    }
}
