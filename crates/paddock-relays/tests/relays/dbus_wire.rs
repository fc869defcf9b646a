//! A bare D-Bus client, for what the command-line clients cannot send.

use std::io::{IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

pub const BUS: &str = "org.freedesktop.DBus";

/// The whole handshake in one piece, as sd-bus sends it.
pub const HANDSHAKE: &[u8] = b"\0AUTH EXTERNAL\r\nDATA\r\nNEGOTIATE_UNIX_FD\r\nBEGIN\r\n";

#[derive(Clone)]
pub enum Value {
    Text(u8, String),
    Number(u32),
}

#[derive(Clone)]
pub struct Draft {
    pub big_endian: bool,
    pub kind: u8,
    pub serial: u32,
    pub fields: Vec<(u8, Value)>,
    pub argument: Option<String>,
}

impl Draft {
    pub fn call(serial: u32, destination: &str, member: &str) -> Self {
        let fields = vec![
            (1, Value::Text(b'o', "/org/freedesktop/DBus".into())),
            (2, Value::Text(b's', BUS.into())),
            (3, Value::Text(b's', member.into())),
            (6, Value::Text(b's', destination.into())),
        ];
        Self { big_endian: false, kind: 1, serial, fields, argument: None }
    }

    pub fn reply(serial: u32, destination: &str, to: u32) -> Self {
        let fields = vec![(5, Value::Number(to)), (6, Value::Text(b's', destination.into()))];
        Self { big_endian: false, kind: 2, serial, fields, argument: None }
    }

    pub fn field(mut self, code: u8, value: Value) -> Self {
        self.fields.push((code, value));
        self
    }

    pub fn argument(self, text: &str) -> Self {
        Self { argument: Some(text.into()), ..self }
    }

    pub fn bytes(&self) -> Vec<u8> {
        let number = if self.big_endian { u32::to_be_bytes } else { u32::to_le_bytes };
        let string = |text: &str| [&number(text.len() as u32), text.as_bytes(), b"\0"].concat();
        let mut encoded: Vec<Vec<u8>> = Vec::new();
        for (code, value) in &self.fields {
            encoded.push(match value {
                Value::Text(kind, text) => [vec![*code, 1, *kind, 0], string(text)].concat(),
                Value::Number(value) => [[*code, 1, b'u', 0], number(*value)].concat(),
            });
        }
        encoded.extend(self.argument.as_ref().map(|_| b"\x08\x01g\0\x01s\0".to_vec()));
        let mut fields = Vec::new();
        for field in encoded {
            fields.resize(fields.len().next_multiple_of(8), 0);
            fields.extend(field);
        }
        let body = self.argument.as_deref().map(string).unwrap_or_default();
        let mut bytes = vec![if self.big_endian { b'B' } else { b'l' }, self.kind, 0, 1];
        bytes.extend([body.len() as u32, self.serial, fields.len() as u32].map(number).concat());
        bytes.extend(fields);
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        [bytes, body].concat()
    }
}

pub struct Received {
    pub kind: u8,
    /// The whole message, for finding the strings in it.
    pub text: String,
    pub body: Vec<u8>,
    pub descriptors: Vec<OwnedFd>,
}

pub struct Client {
    pub stream: UnixStream,
    pub name: String,
}

impl Client {
    pub fn connect(socket: &Path) -> Self {
        Self::connect_and_send(socket, &[])
    }

    /// Sends `more` in the same write as the handshake and Hello.
    pub fn connect_and_send(socket: &Path, more: &[u8]) -> Self {
        let mut stream = UnixStream::connect(socket).unwrap();
        stream
            .write_all(&[HANDSHAKE, &Draft::call(1, BUS, "Hello").bytes(), more].concat())
            .unwrap();
        let mut answers = Vec::new();
        while !answers.ends_with(b"AGREE_UNIX_FD\r\n") {
            let mut byte = [0];
            stream.read_exact(&mut byte).unwrap();
            answers.extend(byte);
        }
        let mut client = Self { stream, name: String::new() };
        let hello = client.receive().unwrap();
        assert_eq!(hello.kind, 2, "the first message must answer Hello");
        client.name = String::from_utf8(hello.body[4..hello.body.len() - 1].into()).unwrap();
        client
    }

    pub fn send(&self, draft: &Draft) {
        (&self.stream).write_all(&draft.bytes()).unwrap();
    }

    pub fn send_with(&self, draft: &Draft, descriptors: &[BorrowedFd]) {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(32))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        assert!(control.push(SendAncillaryMessage::ScmRights(descriptors)));
        let bytes = draft.bytes();
        let sent = sendmsg(&self.stream, &[IoSlice::new(&bytes)], &mut control, SendFlags::empty());
        assert_eq!(sent, Ok(bytes.len()));
    }

    /// The next message that is not the bus's notice of our name; `None` once disconnected.
    pub fn receive(&self) -> Option<Received> {
        let mut header = [0; 16];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(32))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::WAITALL | RecvFlags::CMSG_CLOEXEC;
        let buffers = &mut [IoSliceMut::new(&mut header)];
        if recvmsg(&self.stream, buffers, &mut control, flags).ok()?.bytes < 16 {
            return None;
        }
        let mut descriptors = Vec::new();
        if let Some(RecvAncillaryMessage::ScmRights(received)) = control.drain().next() {
            descriptors.extend(received);
        }
        let decode = if header[0] == b'B' { u32::from_be_bytes } else { u32::from_le_bytes };
        let number = |at: usize| decode(header[at..at + 4].try_into().unwrap()) as usize;
        let fields = number(12).next_multiple_of(8);
        let mut rest = vec![0; fields + number(4)];
        (&self.stream).read_exact(&mut rest).unwrap();
        let text = String::from_utf8_lossy(&rest).into_owned();
        if text.contains("NameAcquired") {
            return self.receive();
        }
        Some(Received { kind: header[1], text, body: rest.split_off(fields), descriptors })
    }
}
