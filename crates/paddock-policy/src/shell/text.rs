//! Text that is only partly known.
//!
//! Arguments, variables, pipes and files are all plain strings, in which a Unicode noncharacter
//! stands for each piece that exists only at run time and says where it comes from. So the origin
//! of a download survives any route through variables, pipes and `eval` with no bookkeeping.

use std::borrow::Cow;
use std::ops::Range;

/// Opens an unknown value. A name to show follows, then [`END`].
pub const OPEN: char = '\u{FDD0}';
pub const END: char = '\u{FDD1}';
/// Some of the names beneath a folder, as `find -name` selects them.
pub const SOME: char = '\u{FDD2}';
/// Separates the elements of an array or of `$@`.
pub const NEXT: char = '\u{FDD3}';

/// Output about which nothing is known.
pub const UNKNOWN: &str = "\u{FDD0}…\u{FDD1}";
/// What comes out of a named pipe.
pub const FIFO: &str = "\u{FDD0}fifo\u{FDD1}";
/// The body of a download.
pub const DOWNLOADED: &str = "\u{FDD4}";
/// The result of undoing an encoding.
pub const DECODED: &str = "\u{FDD5}";
/// Whatever the peer of a raw connection sends.
pub const SOCKET: &str = "\u{FDD6}";
/// The output of a shell that takes its commands from an unknown input.
pub const PROMPT: &str = "\u{FDD7}";

/// What a command writes to its standard output.
pub type Output = Cow<'static, str>;

pub fn unknown(name: &str) -> String {
    let mut text = String::with_capacity(name.len() + 6);
    text.push(OPEN);
    text.push_str(name);
    text.push(END);
    text
}

pub fn is_known(text: &str) -> bool {
    text.is_ascii() || !text.contains(is_mark)
}

/// Whether the very beginning of `text` exists only at run time.
pub fn starts_unknown(text: &str) -> bool {
    text.starts_with(|c| is_mark(c) && c != SOME)
}

fn is_mark(c: char) -> bool {
    (OPEN..='\u{FDD7}').contains(&c) || label_number(c).is_some()
}

/// Unassigned code points, one of which follows an origin to number the address it stands for.
const LABELS: Range<u32> = 0xE_1000..0xF_0000;

pub fn label(number: usize) -> Option<char> {
    LABELS.clone().nth(number).and_then(char::from_u32)
}

pub fn label_number(c: char) -> Option<usize> {
    LABELS.contains(&c.into()).then(|| (u32::from(c) - LABELS.start) as usize)
}

/// The most worrying origin of any piece of `text`, with its label.
pub fn origin(text: &str) -> Option<&str> {
    if text.is_ascii() {
        return None;
    }
    [SOCKET, DOWNLOADED, DECODED, PROMPT].into_iter().find_map(|mark| {
        let from = &text[text.find(mark)?..];
        let label = from.chars().nth(1).filter(|c| label_number(*c).is_some());
        Some(&from[..mark.len() + label.map_or(0, char::len_utf8)])
    })
}

/// The result of changing `input` in an unknown way, which does not launder its origin.
pub fn derived(input: &str) -> Output {
    origin(input).map_or(UNKNOWN.into(), |origin| origin.to_owned().into())
}

/// `text` as it reads if every unknown value is empty.
pub fn without_unknowns(text: &str) -> Cow<'_, str> {
    if is_known(text) {
        return text.into();
    }
    text.split(OPEN).map(|piece| piece.rsplit(END).next().unwrap_or(piece)).collect()
}

/// `text` for people.
pub fn show(text: &str) -> String {
    if is_known(text) {
        return text.to_owned();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            OPEN => shown.push('$'),
            END => {}
            SOME => shown.push('…'),
            NEXT => shown.push(' '),
            c if label_number(c).is_some() => {}
            c if is_mark(c) => shown.push_str("$…"),
            c => shown.push(c),
        }
    }
    shown
}

/// The start of `text`, short enough for a message.
pub fn brief(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth(160) {
        Some((cut, _)) => format!("{}…", &text[..cut]).into(),
        None => text.into(),
    }
}

/// Resolves the backslash escapes of `$'…'`, `printf` and `echo -e`.
pub fn unescape(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        plain.push_str(before);
        let mut chars = after.chars();
        let (c, tail) = match chars.next() {
            Some('x') => code_point(chars.as_str(), 16, 2),
            Some('u') => code_point(chars.as_str(), 16, 4),
            Some('U') => code_point(chars.as_str(), 16, 8),
            Some('0') => code_point(after, 8, if after.starts_with("01") { 4 } else { 3 }),
            Some('1'..='7') => code_point(after, 8, 3),
            Some('n') => ('\n', chars.as_str()),
            Some('t') => ('\t', chars.as_str()),
            Some('r') => ('\r', chars.as_str()),
            Some(c @ ('\\' | '\'' | '"')) => (c, chars.as_str()),
            _ => ('\\', after),
        };
        plain.push(c);
        rest = tail;
    }
    plain + rest
}

fn code_point(text: &str, radix: u32, max_digits: usize) -> (char, &str) {
    let digits = text.chars().take(max_digits).take_while(|c| c.is_digit(radix)).count();
    let c = u32::from_str_radix(&text[..digits], radix).ok().and_then(char::from_u32);
    (c.unwrap_or(char::REPLACEMENT_CHARACTER), &text[digits..])
}

pub fn decode_base64(text: &str) -> Option<String> {
    const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut bytes = Vec::new();
    let mut bits = 0;
    let mut count = 0;
    for digit in text.bytes().filter(|b| !b.is_ascii_whitespace() && *b != b'=') {
        bits = (bits << 6 | ALPHABET.iter().position(|b| *b == digit)?) & 0xffff;
        count += 6;
        if count >= 8 {
            count -= 8;
            bytes.push((bits >> count) as u8);
        }
    }
    String::from_utf8(bytes).ok()
}
