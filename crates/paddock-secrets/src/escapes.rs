//! Undoing the escapes that a value is written with.

use std::borrow::Cow;

/// How a file spells the characters that its syntax reserves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Escapes {
    None,
    Percent,
    Backslash,
    Entities,
}

const ENTITIES: [(&str, &str); 5] =
    [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];

impl Escapes {
    pub fn undo(self, raw: &str) -> Cow<'_, str> {
        match self {
            Self::None => raw.into(),
            Self::Percent => percent_encoding::percent_decode_str(raw).decode_utf8_lossy(),
            Self::Backslash => characters(raw).map(|(_, character)| character).collect(),
            Self::Entities => {
                let replace =
                    |text: String, (entity, plain): &(&str, &str)| text.replace(entity, plain);
                ENTITIES.iter().fold(raw.to_owned(), replace).into()
            }
        }
    }
}

/// Each character of `raw` with backslash escapes undone, and where it starts.
/// An unknown escape stays, as in the shell.
pub(crate) fn characters(raw: &str) -> impl Iterator<Item = (usize, char)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let rest = &raw[at..];
        let first = rest.chars().next()?;
        let (character, width) = escape(rest).unwrap_or((first, first.len_utf8()));
        at += width;
        Some((at - width, character))
    })
}

fn escape(text: &str) -> Option<(char, usize)> {
    let coded = |width: usize| {
        let code = u32::from_str_radix(text.get(2..width)?, 16).ok()?;
        Some((char::from_u32(code)?, width))
    };
    match *text.strip_prefix('\\')?.as_bytes().first()? {
        b'n' => Some(('\n', 2)),
        b'r' => Some(('\r', 2)),
        b't' => Some(('\t', 2)),
        b'x' => coded(4),
        b'u' => coded(6),
        same if b"\"'\\/$`:=#! ".contains(&same) => Some((same.into(), 2)),
        _ => None,
    }
}
