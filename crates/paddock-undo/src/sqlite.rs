//! The little that undo knows about SQLite's files. It never opens one as a database.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::content::Content;

/// What the name of a database's write-ahead log ends with.
pub(crate) const LOG: &str = "-wal";
/// Its index of that log, which SQLite makes anew.
pub(crate) const INDEX: &str = "-shm";
/// The files beside a database. The last is DuckDB's.
pub(crate) const ENDINGS: [&str; 4] = [LOG, "-journal", INDEX, ".wal"];

const LOG_HEADER: u64 = 32;
const FRAME_HEADER: u64 = 24;

/// The database that `path` belongs to, if it is named like a journal or an index.
pub fn database_of(path: &Path) -> Option<PathBuf> {
    ENDINGS.into_iter().find_map(|ending| without(path, ending))
}

pub(crate) fn database_of_log(path: &Path) -> Option<PathBuf> {
    without(path, LOG)
}

pub(crate) fn beside(database: &Path, ending: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

fn without(path: &Path, ending: &str) -> Option<PathBuf> {
    let name = path.as_os_str().as_bytes().strip_suffix(ending.as_bytes())?;
    Some(OsStr::from_bytes(name).into())
}

/// Whether `now` is what `database` becomes when its `log` is written back into it. SQLite does
/// that when a reader closes a database that a killed program has left.
pub(crate) fn is_checkpoint(database: &Content, log: &Content, now: &Content) -> io::Result<bool> {
    let header = log.read(0, LOG_HEADER)?;
    let page_size = number(&header, 8);
    if !(512..=65536).contains(&page_size) {
        return Ok(false);
    }
    let mut committed = HashMap::new();
    let mut uncommitted = Vec::new();
    let mut pages = database.size()? / page_size;
    let frame_size = FRAME_HEADER + page_size;
    for index in 0..(log.size()? - LOG_HEADER) / frame_size {
        let offset = LOG_HEADER + index * frame_size;
        let frame = log.read(offset, FRAME_HEADER)?;
        // Frames with other salts are left over from before the log began again.
        if frame[8..16] != header[16..24] {
            break;
        }
        uncommitted.push((number(&frame, 0), offset + FRAME_HEADER));
        if let size @ 1.. = number(&frame, 4) {
            committed.extend(uncommitted.drain(..));
            pages = size;
        }
    }
    if now.size()? != pages * page_size {
        return Ok(false);
    }
    for page in 1..=pages {
        let offset = (page - 1) * page_size;
        let expected = match committed.get(&page) {
            Some(in_log) => log.read(*in_log, page_size)?,
            None => database.read(offset, page_size)?,
        };
        if expected != now.read(offset, page_size)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn number(bytes: &[u8], at: usize) -> u64 {
    bytes[at..].first_chunk().map_or(0, |word| u32::from_be_bytes(*word).into())
}
