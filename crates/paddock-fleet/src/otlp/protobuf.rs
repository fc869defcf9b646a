//! As much of the Protocol Buffers wire format as OTLP logs need.

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const BYTES: u64 = 2;
const FIXED32: u64 = 5;

/// An encoded message. Each method appends the field with the given number.
pub struct Message(Vec<u8>);

impl Message {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn varint(self, field: u64, value: u64) -> Self {
        self.number((field << 3) | VARINT).number(value)
    }

    pub fn fixed64(self, field: u64, value: u64) -> Self {
        self.number((field << 3) | FIXED64).raw(&value.to_le_bytes())
    }

    pub fn text(self, field: u64, text: &str) -> Self {
        self.delimited(field, text.as_bytes())
    }

    pub fn message(self, field: u64, message: &Self) -> Self {
        self.delimited(field, &message.0)
    }

    fn delimited(self, field: u64, bytes: &[u8]) -> Self {
        self.number((field << 3) | BYTES).number(bytes.len() as u64).raw(bytes)
    }

    fn number(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.raw(&[value as u8])
    }

    fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }
}

/// A field's value. The part that its type does not use is zero or empty, as is an absent field.
#[derive(Default)]
pub struct Field<'a> {
    pub number: u64,
    pub bytes: &'a [u8],
}

/// Finds one field of a message. `None` if the bytes are not a message.
pub fn field(mut message: &[u8], wanted: u64) -> Option<Field<'_>> {
    let mut found = Field::default();
    while !message.is_empty() {
        let tag = take_number(&mut message)?;
        let (number, length) = match tag & 7 {
            VARINT => (take_number(&mut message)?, 0),
            BYTES => (0, take_number(&mut message)?.try_into().ok()?),
            FIXED64 => (0, 8),
            FIXED32 => (0, 4),
            _ => return None,
        };
        let bytes = message.split_off(..length)?;
        if tag >> 3 == wanted {
            found = Field { number, bytes };
        }
    }
    Some(found)
}

fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(value);
        }
    }
    None
}
