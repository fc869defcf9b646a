//! The part of the D-Bus wire format that a verdict rests on: the header and the first argument.
//!
//! Stricter than the specification, which skips unknown types and fields: whatever two parsers
//! could read differently is an error. The bus validates the rest of the body.

use std::io;

use paddock_base::text::excerpt;

use super::{BUS_NAME, Call};

/// The bytes that [`length`] needs.
pub(super) const FIXED_HEADER: usize = 16;

const MAX_NAME: usize = 255;
const MAX_PATH: usize = 4096;

const METHOD_CALL: u8 = 1;
const METHOD_RETURN: u8 = 2;
const ERROR: u8 = 3;
const SIGNAL: u8 = 4;

const NO_REPLY_EXPECTED: u8 = 1;

const PATH: u8 = 1;
const INTERFACE: u8 = 2;
const MEMBER: u8 = 3;
const ERROR_NAME: u8 = 4;
const REPLY_SERIAL: u8 = 5;
const DESTINATION: u8 = 6;
const SENDER: u8 = 7;
const SIGNATURE: u8 = 8;
const UNIX_FDS: u8 = 9;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Kind {
    #[default]
    MethodCall,
    Signal,
    /// A return value or an error.
    Reply,
}

#[derive(Debug, Default)]
pub(super) struct Message {
    pub kind: Kind,
    pub expects_reply: bool,
    pub serial: u32,
    pub reply_serial: u32,
    pub sender: String,
    pub descriptors: usize,
    pub call: Call,
}

/// The length of the whole message that starts with `header`.
pub(super) fn length(header: &[u8]) -> Option<u64> {
    let mut reader = Reader::new(header)?;
    reader.take(4)?;
    let body = reader.u32()?;
    let _serial = reader.u32()?;
    let fields = reader.u32()?;
    Some(FIXED_HEADER as u64 + u64::from(fields).next_multiple_of(8) + u64::from(body))
}

impl Message {
    pub fn parse(bytes: &[u8]) -> io::Result<Self> {
        Self::read(bytes).ok_or_else(|| crate::invalid("malformed D-Bus message"))
    }

    fn read(bytes: &[u8]) -> Option<Self> {
        let mut reader = Reader::new(bytes)?;
        let &[_order, kind, flags, 1] = reader.take(4)? else { return None };
        let _body = reader.u32()?;
        let serial = reader.u32()?;
        let fields = reader.u32()?;
        let (kind, required): (_, &[u8]) = match kind {
            METHOD_CALL => (Kind::MethodCall, &[PATH, MEMBER]),
            METHOD_RETURN => (Kind::Reply, &[REPLY_SERIAL]),
            ERROR => (Kind::Reply, &[REPLY_SERIAL, ERROR_NAME]),
            SIGNAL => (Kind::Signal, &[PATH, INTERFACE, MEMBER]),
            _ => return None,
        };
        let expects_reply = kind == Kind::MethodCall && flags & NO_REPLY_EXPECTED == 0;
        let mut message = Self { kind, expects_reply, serial, ..Self::default() };

        let end = FIXED_HEADER.checked_add(fields as usize)?;
        let mut seen = Vec::new();
        let mut signature = "";
        while reader.position < end {
            reader.align(8)?;
            let code = reader.u8()?;
            if seen.contains(&code) {
                return None;
            }
            seen.push(code);
            match (code, reader.signature()?) {
                (PATH, "o") => message.call.path = reader.name(MAX_PATH, b"/")?,
                (INTERFACE, "s") => message.call.interface = reader.name(MAX_NAME, b".")?,
                (MEMBER, "s") => message.call.member = reader.name(MAX_NAME, b"")?,
                (ERROR_NAME, "s") => drop(reader.name(MAX_NAME, b".")?),
                (REPLY_SERIAL, "u") => message.reply_serial = reader.u32()?,
                (DESTINATION, "s") => message.call.destination = reader.name(MAX_NAME, b".:-")?,
                (SENDER, "s") => message.sender = reader.name(MAX_NAME, b".:-")?,
                (SIGNATURE, "g") => signature = reader.signature()?,
                (UNIX_FDS, "u") => message.descriptors = reader.u32()? as usize,
                _ => return None,
            }
        }
        if reader.position != end || serial == 0 || required.iter().any(|c| !seen.contains(c)) {
            return None;
        }

        reader.align(8)?;
        if signature.starts_with('s') {
            message.call.first_string_argument = Some(reader.string()?.into());
        }
        Some(message)
    }
}

/// The error that the bus would send had its own policy refused the call numbered `serial`.
pub(super) fn access_denied(serial: u32, reason: &str) -> Vec<u8> {
    fn string(text: &str) -> Vec<u8> {
        [&(text.len() as u32).to_le_bytes(), text.as_bytes(), b"\0"].concat()
    }
    let mut fields = Vec::new();
    for (code, signature, value) in [
        (ERROR_NAME, b's', string("org.freedesktop.DBus.Error.AccessDenied")),
        (REPLY_SERIAL, b'u', serial.to_le_bytes().into()),
        (SENDER, b's', string(BUS_NAME)),
        (SIGNATURE, b'g', b"\x01s\0".into()),
    ] {
        fields.resize(fields.len().next_multiple_of(8), 0);
        fields.extend([code, 1, signature, 0]);
        fields.extend(value);
    }
    let body = string(&excerpt(reason, 4096));

    let mut bytes = vec![b'l', ERROR, NO_REPLY_EXPECTED, 1];
    // Nothing refers to an error's own serial, so any but zero will do.
    for number in [body.len() as u32, u32::MAX, fields.len() as u32] {
        bytes.extend(number.to_le_bytes());
    }
    bytes.extend(fields);
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes.extend(body);
    bytes
}

struct Reader<'a> {
    bytes: &'a [u8],
    position: usize,
    decode: fn([u8; 4]) -> u32,
}

impl<'a> Reader<'a> {
    fn new(bytes: &'a [u8]) -> Option<Self> {
        let decode = match bytes.first()? {
            b'l' => u32::from_le_bytes,
            b'B' => u32::from_be_bytes,
            _ => return None,
        };
        Some(Self { bytes, position: 0, decode })
    }

    /// A name made of letters, digits, underscores and `punctuation`, and so safe to show.
    fn name(&mut self, limit: usize, punctuation: &[u8]) -> Option<String> {
        let name = self.string()?;
        let fits = |c: u8| c.is_ascii_alphanumeric() || c == b'_' || punctuation.contains(&c);
        ((1..=limit).contains(&name.len()) && name.bytes().all(fits)).then(|| name.into())
    }

    fn string(&mut self) -> Option<&'a str> {
        let length = self.u32()?;
        self.text(length as usize)
    }

    fn signature(&mut self) -> Option<&'a str> {
        let length = self.u8()?;
        self.text(length.into())
    }

    fn text(&mut self, length: usize) -> Option<&'a str> {
        let text = str::from_utf8(self.take(length)?).ok()?;
        (self.u8()? == 0 && !text.contains('\0')).then_some(text)
    }

    fn u32(&mut self) -> Option<u32> {
        self.align(4)?;
        Some((self.decode)(self.take(4)?.try_into().ok()?))
    }

    fn u8(&mut self) -> Option<u8> {
        self.take(1)?.first().copied()
    }

    fn align(&mut self, to: usize) -> Option<()> {
        let padding = self.take(self.position.next_multiple_of(to) - self.position)?;
        padding.iter().all(|&byte| byte == 0).then_some(())
    }

    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.position..)?.get(..count)?;
        self.position += count;
        Some(taken)
    }
}
