//! S3's uploads in signed chunks. Each signature is replaced where it stands, so the length stays.

use std::io;

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use http_body_util::channel::{Channel, Sender};
use memchr::memmem;

use super::sigv4::Signer;
use crate::http::Body;

/// A chunk is held whole, since its signature comes first. Clients send up to 1 MiB.
const MAX_CHUNK: usize = 16 << 20;
const MAX_LINE: usize = 128;
const MAX_TRAILER: usize = 16 << 10;
const SIGNATURE_LENGTH: usize = 64;
const TRAILER_SIGNATURE: &[u8] = b"x-amz-trailer-signature:";

pub fn signed_anew(body: Body, signer: Signer) -> Body {
    let (mut sender, signed) = Channel::new(2);
    tokio::spawn(async move {
        if let Err(error) = pump(body, Chunks::new(signer), &mut sender).await {
            sender.abort(error);
        }
    });
    signed.boxed_unsync()
}

async fn pump(
    mut body: Body,
    mut chunks: Chunks,
    sender: &mut Sender<Bytes, io::Error>,
) -> io::Result<()> {
    while let Some(frame) = body.frame().await {
        let whole = chunks.push(&frame?.into_data().unwrap_or_default())?;
        if !whole.is_empty() {
            sender.send_data(whole).await.map_err(io::Error::other)?;
        }
    }
    sender.send_data(chunks.finish()?).await.map_err(io::Error::other)
}

pub struct Chunks {
    signer: Signer,
    held: BytesMut,
    /// The empty chunk has passed, and what is held is the trailer.
    has_ended: bool,
}

impl Chunks {
    pub fn new(signer: Signer) -> Self {
        Self { signer, held: BytesMut::new(), has_ended: false }
    }

    /// Gives the chunks that `bytes` complete.
    pub fn push(&mut self, bytes: &[u8]) -> io::Result<Bytes> {
        self.held.extend_from_slice(bytes);
        let mut done = 0;
        while !self.has_ended
            && let Some(length) = self.sign_chunk_at(done)?
        {
            done += length;
        }
        if self.has_ended && self.held.len() - done > MAX_TRAILER {
            return Err(malformed());
        }
        Ok(self.held.split_to(done).freeze())
    }

    /// Gives what follows the last chunk.
    pub fn finish(mut self) -> io::Result<Bytes> {
        if !self.has_ended {
            return Err(malformed());
        }
        if let Some(at) = memmem::find(&self.held, TRAILER_SIGNATURE) {
            let lines = self.held[..at].split(|byte| b"\r\n".contains(byte));
            let lines = lines.filter(|line| !line.is_empty()).flat_map(|line| [line, b"\n"]);
            self.signer.sign_trailer(&lines.collect::<Vec<_>>().concat());
            let start = at + TRAILER_SIGNATURE.len();
            let old = self.held.get_mut(start..start + SIGNATURE_LENGTH).ok_or_else(malformed)?;
            old.copy_from_slice(self.signer.latest.as_bytes());
        }
        Ok(self.held.freeze())
    }

    /// Gives the chunk's length with its framing, once it is all there.
    fn sign_chunk_at(&mut self, start: usize) -> io::Result<Option<usize>> {
        let rest = &mut self.held[start..];
        let Some(line_end) = memmem::find(&rest[..rest.len().min(MAX_LINE)], b"\r\n") else {
            return if rest.len() < MAX_LINE { Ok(None) } else { Err(malformed()) };
        };
        let size = size_in(&rest[..line_end]).ok_or_else(malformed)?;
        let data = line_end + 2..line_end + 2 + size;
        let length = if size == 0 { data.end } else { data.end + 2 };
        if rest.len() < length {
            return Ok(None);
        }
        self.signer.sign_chunk(&rest[data]);
        rest[line_end - SIGNATURE_LENGTH..line_end].copy_from_slice(self.signer.latest.as_bytes());
        self.has_ended = size == 0;
        Ok(Some(length))
    }
}

fn size_in(line: &[u8]) -> Option<usize> {
    let (size, signature) = str::from_utf8(line).ok()?.split_once(";chunk-signature=")?;
    let size = usize::from_str_radix(size, 16).ok()?;
    (size <= MAX_CHUNK && signature.len() == SIGNATURE_LENGTH).then_some(size)
}

fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "a signed chunk is malformed, or over 16 MiB")
}
