//! The framing of the agent protocol, and the data types of RFC 4251.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

const MAX_MESSAGE: usize = 256 << 10;

/// Returns `None` if the peer hung up between messages.
pub(super) fn receive(mut stream: &UnixStream) -> io::Result<Option<Vec<u8>>> {
    let mut length = [0; 4];
    match stream.read_exact(&mut length) {
        Err(error) if crate::is_hang_up(&error) => return Ok(None),
        result => result?,
    }
    let length = u32::from_be_bytes(length) as usize;
    if !(1..=MAX_MESSAGE).contains(&length) {
        return Err(crate::invalid(format!(
            "ssh-agent message has {length} bytes, not 1 to {MAX_MESSAGE}"
        )));
    }
    let mut message = vec![0; length];
    stream.read_exact(&mut message)?;
    Ok(Some(message))
}

pub(super) fn send(mut stream: &UnixStream, message: &[u8]) -> io::Result<()> {
    stream.write_all(&string(message))
}

/// `bytes` with their length in front.
pub(super) fn string(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// The bytes that are yet to be read.
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn u8(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub fn u32(&mut self) -> Option<u32> {
        Some(u32::from_be_bytes(self.0.split_off(..4)?.try_into().ok()?))
    }

    pub fn string(&mut self) -> Option<&'a [u8]> {
        let length = self.u32()? as usize;
        self.0.split_off(..length)
    }

    /// Gives `parsed` back only if no bytes are left, whose meaning nobody would have judged.
    pub fn finish<T>(self, parsed: T) -> Option<T> {
        self.0.is_empty().then_some(parsed)
    }
}
