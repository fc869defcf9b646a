//! WebSocket, frame by frame: what the client sends is scanned, and what it gets is scrubbed.

#[cfg(fuzzing)]
mod fuzzing;

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, header};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use paddock_secrets::StreamScrubber;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::metering::Metering;
use super::reply::scrub;
use super::scan::Scan;
use super::upload::MAX_WHOLE;

const FINAL: u8 = 0x80;
const MASKED: u8 = 0x80;
const CONTROL: u8 = 0x08;

pub fn is_requested(headers: &HeaderMap) -> bool {
    headers
        .get(header::UPGRADE)
        .is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

pub async fn relay(
    client: OnUpgrade,
    server: OnUpgrade,
    scan: Arc<Scan>,
    mut scrubbers: Vec<StreamScrubber>,
    metering: Option<Metering>,
) -> io::Result<()> {
    let (client, server) = tokio::try_join!(client, server).map_err(io::Error::other)?;
    let (from_client, mut to_client) = tokio::io::split(TokioIo::new(client));
    let (mut from_server, mut to_server) = tokio::io::split(TokioIo::new(server));
    let outward = async {
        let mut messages = Messages::new(from_client);
        while let Some(mut message) = messages.next().await? {
            // A ping must pass while the last reply is still coming.
            if !message.payload.is_empty() {
                scan.check(&mut message.payload).await?;
            }
            message.write(&mut to_server).await?;
        }
        to_server.shutdown().await
    };
    let inward = async {
        if scrubbers.is_empty() && metering.is_none() {
            tokio::io::copy(&mut from_server, &mut to_client).await?;
        } else {
            let mut messages = Messages::new(from_server);
            while let Some(mut message) = messages.next().await? {
                if let Some(metering) = &metering {
                    metering.read_message(&message.payload);
                }
                message.payload = scrub(&mut scrubbers, Bytes::from(message.payload), true).into();
                message.write(&mut to_client).await?;
            }
        }
        to_client.shutdown().await
    };
    tokio::try_join!(outward, inward).map(drop)
}

/// A whole message, or a control frame.
struct Message {
    /// The opcode and the reserved bits.
    kind: u8,
    mask: Option<[u8; 4]>,
    payload: Vec<u8>,
}

/// Joins fragments, so that no secret can lie across an edge.
struct Messages<R> {
    input: BufReader<R>,
    unfinished: Option<Message>,
}

impl<R: AsyncRead + Unpin> Messages<R> {
    fn new(input: R) -> Self {
        Self { input: BufReader::new(input), unfinished: None }
    }

    async fn next(&mut self) -> io::Result<Option<Message>> {
        loop {
            let Ok(first) = self.input.read_u8().await else { return Ok(None) };
            let second = self.input.read_u8().await?;
            let length = match second & !MASKED {
                126 => self.input.read_u16().await?.into(),
                127 => self.input.read_u64().await?,
                short => short.into(),
            };
            let mask = match second & MASKED {
                0 => None,
                _ => Some(self.input.read_u32().await?.to_be_bytes()),
            };
            let earlier = self.unfinished.take_if(|_| first & CONTROL == 0);
            if earlier.is_some() && first & !FINAL != 0 {
                // Only a continuation may follow a fragment.
                return Err(io::ErrorKind::InvalidData.into());
            }
            let mut message =
                earlier.unwrap_or(Message { kind: first & !FINAL, mask, payload: Vec::new() });
            let known = message.payload.len();
            if length > (MAX_WHOLE - known) as u64 {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            if (&mut self.input).take(length).read_to_end(&mut message.payload).await? as u64
                != length
            {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            toggle(&mut message.payload[known..], mask);
            if first & (FINAL | CONTROL) != 0 {
                return Ok(Some(message));
            }
            self.unfinished = Some(message);
        }
    }
}

impl Message {
    async fn write(mut self, output: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let masked = if self.mask.is_some() { MASKED } else { 0 };
        let mut frame = vec![FINAL | self.kind];
        match self.payload.len() {
            short @ ..126 => frame.push(masked | short as u8),
            medium @ ..0x1_0000 => {
                frame.extend([masked | 126].into_iter().chain((medium as u16).to_be_bytes()))
            }
            long => frame.extend([masked | 127].into_iter().chain((long as u64).to_be_bytes())),
        }
        frame.extend(self.mask.iter().flatten());
        toggle(&mut self.payload, self.mask);
        frame.append(&mut self.payload);
        output.write_all(&frame).await?;
        output.flush().await
    }
}

fn toggle(payload: &mut [u8], mask: Option<[u8; 4]>) {
    payload.iter_mut().zip(mask.iter().flatten().cycle()).for_each(|(byte, key)| *byte ^= key);
}
