//! Bounded reading of lines.

use std::io::{self, Read};

/// Reads a line of at most `limit` bytes and its line feed, which is left off, and nothing after.
/// Returns `None` if the peer hung up between lines.
pub(crate) fn read(source: &mut impl Read, limit: usize) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    loop {
        let mut byte = [0];
        match source.read_exact(&mut byte) {
            Err(error) if line.is_empty() && crate::is_hang_up(&error) => return Ok(None),
            result => result?,
        }
        match byte {
            [b'\n'] => return Ok(Some(line)),
            [byte] if line.len() < limit => line.push(byte),
            _ => return Err(crate::invalid(format!("line is longer than {limit} bytes"))),
        }
    }
}
