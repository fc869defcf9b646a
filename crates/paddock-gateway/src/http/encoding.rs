//! Content encodings, which must come off before anything can be scanned or scrubbed.

use std::io::{self, Read, Write};

use flate2::{read, write};
use http::{HeaderMap, header};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Gzip,
    Deflate,
    Zstd,
}

pub fn of(headers: &HeaderMap) -> Result<Option<Encoding>, &'static str> {
    const UNKNOWN: &str =
        "Only one content encoding can be read, and it must be gzip, deflate or zstd.";
    let mut values = headers.get_all(header::CONTENT_ENCODING).iter();
    let (Some(value), second) = (values.next(), values.next()) else { return Ok(None) };
    match &value.as_bytes().trim_ascii().to_ascii_lowercase()[..] {
        _ if second.is_some() => Err(UNKNOWN),
        b"" | b"identity" | b"aws-chunked" => Ok(None),
        b"gzip" | b"x-gzip" => Ok(Some(Encoding::Gzip)),
        b"deflate" => Ok(Some(Encoding::Deflate)),
        b"zstd" => Ok(Some(Encoding::Zstd)),
        _ => Err(UNKNOWN),
    }
}

impl Encoding {
    /// Decodes a whole body, failing with `FileTooLarge` if that comes to more than `limit`.
    pub fn decode(self, mut bytes: &[u8], limit: usize) -> io::Result<Vec<u8>> {
        let mut decoded = Vec::new();
        while !bytes.is_empty() {
            let room = (limit + 1 - decoded.len()) as u64;
            match self {
                Self::Gzip => flate2::bufread::GzDecoder::new(&mut bytes)
                    .take(room)
                    .read_to_end(&mut decoded)?,
                Self::Deflate => flate2::bufread::ZlibDecoder::new(&mut bytes)
                    .take(room)
                    .read_to_end(&mut decoded)?,
                Self::Zstd => {
                    let decoder = ruzstd::decoding::StreamingDecoder::new(&mut bytes)
                        .map_err(io::Error::other)?;
                    decoder.take(room).read_to_end(&mut decoded)?
                }
            };
            if decoded.len() > limit {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
        }
        Ok(decoded)
    }

    /// As much of a body's beginning as `start` gives, up to `limit`.
    pub fn peek(self, start: &[u8], limit: usize) -> Vec<u8> {
        let mut decoded = Vec::new();
        // It is cut off, so it ends in an error.
        let _ = match self {
            Self::Gzip => read::GzDecoder::new(start).take(limit as u64).read_to_end(&mut decoded),
            Self::Deflate => {
                read::ZlibDecoder::new(start).take(limit as u64).read_to_end(&mut decoded)
            }
            Self::Zstd => Ok(0),
        };
        decoded
    }

    /// A decoder for a stream, if there is one.
    pub fn stream(self) -> Option<Decoder> {
        match self {
            Self::Gzip => Some(Decoder::Gzip(write::MultiGzDecoder::new(Vec::new()))),
            Self::Deflate => Some(Decoder::Deflate(write::ZlibDecoder::new(Vec::new()))),
            Self::Zstd => None,
        }
    }
}

pub enum Decoder {
    Gzip(write::MultiGzDecoder<Vec<u8>>),
    Deflate(write::ZlibDecoder<Vec<u8>>),
}

impl Decoder {
    /// Gives all that `bytes` complete. That can be a thousand times as much.
    pub fn push(&mut self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip(decoder) => decoder
                .write_all(bytes)
                .and(decoder.flush())
                .map(|()| std::mem::take(decoder.get_mut())),
            Self::Deflate(decoder) => decoder
                .write_all(bytes)
                .and(decoder.flush())
                .map(|()| std::mem::take(decoder.get_mut())),
        }
    }
}
