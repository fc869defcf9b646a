//! Checksums. Each blob's is in the log, and the log's is in a file beside it once it has ended.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::content::Content;
use crate::error::damaged;
use crate::place::if_present;
use crate::store::{self, LOG};
use paddock_base::Trace;

const SEAL: &str = "seal";

/// Notes the log as it is now. Without a seal, as on a full disk, the journal still works.
pub(crate) fn close(folder: &Path) {
    of_log(folder)
        .and_then(|seal| {
            store::private().create(true).truncate(true).open(folder.join(SEAL))?.write_all(&seal)
        })
        .or_trace("sealing a journal");
}

/// Before more is added to the log.
pub(crate) fn open(folder: &Path) -> io::Result<()> {
    if_present(fs::remove_file(folder.join(SEAL))).map(drop)
}

/// Fails if the log is not as it was sealed.
pub(crate) fn check(folder: &Path) -> io::Result<()> {
    match if_present(fs::read(folder.join(SEAL)))? {
        Some(seal) if !seal.is_empty() && seal != of_log(folder)? => Err(damaged()),
        _ => Ok(()),
    }
}

/// Its length and its checksum.
fn of_log(folder: &Path) -> io::Result<Vec<u8>> {
    let log = Content::File(fs::File::open(folder.join(LOG))?);
    Ok([&log.size()?.to_le_bytes()[..], &log.checksum()?.to_le_bytes()].concat())
}
