//! Whole D-Bus messages, with their descriptors, on a Unix socket.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

use super::message;
use crate::invalid;

/// The most that Linux passes in one write.
pub(super) const MAX_DESCRIPTORS: usize = 253;
const CONTROL_SPACE: usize = rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS));

/// Memory grows by this much at a time, so a length that is merely claimed costs little.
const CHUNK: usize = 64 << 10;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub bytes: usize,
    pub descriptors: usize,
}

/// One message as it is on the wire.
#[derive(Default)]
pub(super) struct Frame {
    pub bytes: Vec<u8>,
    pub descriptors: Vec<OwnedFd>,
}

impl Frame {
    /// Returns `None` if the peer hung up between messages.
    ///
    /// Never reads ahead, so the descriptors that arrive belong to this message.
    pub fn receive(stream: &UnixStream, limits: Limits) -> io::Result<Option<Self>> {
        let mut frame = Self::default();
        match frame.fill(stream, message::FIXED_HEADER, limits) {
            Err(error) if frame.bytes.is_empty() && crate::is_hang_up(&error) => return Ok(None),
            result => result?,
        }
        let length = message::length(&frame.bytes)
            .ok_or_else(|| invalid("D-Bus message has an unknown byte order"))?;
        if length > limits.bytes as u64 {
            return Err(invalid(format!("D-Bus message is larger than {} bytes", limits.bytes)));
        }
        frame.fill(stream, length as usize, limits)?;
        Ok(Some(frame))
    }

    pub fn send(&self, stream: &UnixStream) -> io::Result<()> {
        let descriptors: Vec<_> = self.descriptors.iter().map(AsFd::as_fd).collect();
        let mut space = [MaybeUninit::uninit(); CONTROL_SPACE];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() && !control.push(SendAncillaryMessage::ScmRights(&descriptors)) {
            return Err(invalid("D-Bus message has too many descriptors"));
        }
        let mut rest = self.bytes.as_slice();
        while !rest.is_empty() {
            let sent = retry_on_intr(|| {
                sendmsg(stream, &[IoSlice::new(rest)], &mut control, SendFlags::NOSIGNAL)
            })?;
            rest = &rest[sent..];
            control.clear();
        }
        Ok(())
    }

    fn fill(&mut self, stream: &UnixStream, length: usize, limits: Limits) -> io::Result<()> {
        while self.bytes.len() < length {
            let mut chunk = vec![0; CHUNK.min(length - self.bytes.len())];
            let mut space = [MaybeUninit::uninit(); CONTROL_SPACE];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let received = retry_on_intr(|| {
                let buffers = &mut [IoSliceMut::new(&mut chunk)];
                recvmsg(stream, buffers, &mut control, RecvFlags::CMSG_CLOEXEC)
            })?;
            for item in control.drain() {
                if let RecvAncillaryMessage::ScmRights(descriptors) = item {
                    self.descriptors.extend(descriptors);
                }
            }
            if received.flags.contains(ReturnFlags::CTRUNC)
                || self.descriptors.len() > limits.descriptors
            {
                return Err(invalid("D-Bus message has too many descriptors"));
            }
            if received.bytes == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.bytes.extend_from_slice(&chunk[..received.bytes]);
        }
        Ok(())
    }
}
