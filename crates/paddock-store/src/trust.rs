//! Project files whose exact content the user has accepted.
//!
//! Callers pass the bytes that they parsed, so a file cannot change between check and use.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use paddock_base::text::hex;
use sha2::{Digest, Sha256};

use crate::error::Result;
use crate::files::Format;
use crate::table::Table;

const TABLE: Table = Table(Format("trusted", 1));

/// Trusts `content` at `path`, in place of whatever was trusted there.
pub fn accept(state_dir: &Path, path: &Path, content: &[u8]) -> Result<()> {
    TABLE.update(state_dir, |rows| drop(rows.insert(key(path), digest(content))))
}

/// Whether `content` is what was last accepted at `path`.
pub fn is_trusted(state_dir: &Path, path: &Path, content: &[u8]) -> Result<bool> {
    Ok(TABLE.read(state_dir)?.get(&key(path)) == Some(&digest(content)))
}

/// Escaped, so that paths which are not UTF-8 stay distinct.
fn key(path: &Path) -> String {
    path.as_os_str().as_bytes().escape_ascii().to_string()
}

fn digest(content: &[u8]) -> String {
    hex(&Sha256::digest(content))
}
