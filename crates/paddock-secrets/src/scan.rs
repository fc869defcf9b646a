//! Finds tokens, private keys and passwords in URLs.

use std::iter::from_fn;
use std::ops::Range;

use crate::format::{self, Format, PRIVATE_KEY, URL_PASSWORD};
use crate::search::find;
use crate::{looks, shape};

/// A secret that [`scan`] recognised.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// What it is.
    pub format: &'static Format,
    /// Where it lies. In UTF-8 text both ends are character boundaries.
    pub range: Range<usize>,
}

/// Every recognisable secret in `text`, in order. One that lies wholly inside another is left out.
pub fn scan(text: &[u8]) -> impl Iterator<Item = Found> {
    let passwords = url_passwords(text)
        .filter(|range| !is_dummy_password(&text[range.clone()]))
        .map(|range| Found { format: URL_PASSWORD, range });
    let mut covered = 0;
    merge(merge(tokens(text), private_keys(text)), passwords).filter(move |found| {
        let is_new = found.range.end > covered;
        covered = covered.max(found.range.end);
        is_new
    })
}

/// Interleaves two ordered streams. `first` wins a tie.
fn merge(
    first: impl Iterator<Item = Found>,
    second: impl Iterator<Item = Found>,
) -> impl Iterator<Item = Found> {
    let mut first = first.peekable();
    let mut second = second.peekable();
    from_fn(move || match (first.peek(), second.peek()) {
        (Some(a), Some(b)) if b.range.start < a.range.start => second.next(),
        (Some(_), _) => first.next(),
        (None, _) => second.next(),
    })
}

/// No token is shorter, so only long words need a closer look.
const SHORTEST_TOKEN: usize = 20;

/// An anchor either has [`SHORTEST_TOKEN`] bytes from its start on, or this many before it.
const SHORTEST_LEAD: usize = 32;

fn tokens(text: &[u8]) -> impl Iterator<Item = Found> {
    let mut word = 0..0;
    from_fn(move || {
        loop {
            if word.len() < SHORTEST_TOKEN {
                word = next_long_word(text, word.end)?;
            }
            let early = word.end - SHORTEST_TOKEN + 1;
            let late = early.max(word.start + SHORTEST_LEAD);
            let found = first_token(text, word.start..early)
                .or_else(|| first_token(text, late..word.end - 3));
            word.start = found.as_ref().map_or(word.end, |found| found.range.end);
            if found.is_some() {
                return found;
            }
        }
    })
}

/// The next stretch of token bytes that is long enough for a token.
///
/// It works on bit masks, because a branch for every short word would mostly be mispredicted.
fn next_long_word(text: &[u8], mut at: usize) -> Option<Range<usize>> {
    while at + SHORTEST_TOKEN <= text.len() {
        let mask = token_bytes(&text[at..]);
        // Keeps the bits that start 2, 4, 8, 16 and at last 20 ones in a row.
        let starts = [1, 2, 4, 8, SHORTEST_TOKEN - 16].iter().fold(mask, |run, by| run & run >> by);
        if starts == 0 {
            at += 64 - SHORTEST_TOKEN + 1;
            continue;
        }
        let offset = starts.trailing_zeros() as usize;
        let mut len = offset + (mask >> offset).trailing_ones() as usize;
        let mut end = at + len;
        while len == 64 {
            len = token_bytes(&text[end..]).trailing_ones() as usize;
            end += len;
        }
        return Some(at + offset..end);
    }
    None
}

/// One bit for each of the first 64 bytes, set for a token byte.
#[inline(always)]
fn token_bytes(text: &[u8]) -> u64 {
    let mut padded;
    let block = match text.first_chunk::<64>() {
        Some(block) => block,
        None => {
            padded = [0; 64];
            padded[..text.len()].copy_from_slice(text);
            &padded
        }
    };
    let mut flags = [0; 64];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from(shape::is_token_byte(byte));
    }
    // The product gathers the low bits of eight bytes in its top byte.
    flags.as_chunks().0.iter().rev().fold(0, |mask, &eight| {
        mask << 8 | u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}

/// The first token whose anchor starts in `anchors`.
#[inline]
fn first_token(text: &[u8], anchors: Range<usize>) -> Option<Found> {
    let mut at = anchors.start;
    loop {
        let mut heads = text.get(at..anchors.end + 3)?.array_windows();
        at += heads.position(|&head| format::may_start_anchor(head))?;
        if let Some(found) = token_at(text, at) {
            return Some(found);
        }
        at += 1;
    }
}

#[inline(never)]
fn token_at(text: &[u8], anchor_at: usize) -> Option<Found> {
    format::anchored_at(&text[anchor_at..])
        .find_map(|format| Some(Found { format, range: shape::match_at(format, text, anchor_at)? }))
}

fn private_keys(text: &[u8]) -> impl Iterator<Item = Found> {
    let mut at = 0;
    from_fn(move || {
        loop {
            let start = find(text, at, b"-----BEGIN ")?;
            at = start + 1;
            if let Some(len) = private_key_len(&text[start..]) {
                at = start + len;
                return Some(Found { format: PRIVATE_KEY, range: start..at });
            }
        }
    })
}

/// A header alone is no key: parsers and documentation are full of them. A key cut short is one.
fn private_key_len(text: &[u8]) -> Option<usize> {
    let after_label = |from: usize| {
        let dashes = find(&text[..text.len().min(from + 64)], from + 5, b"-----")?;
        find(&text[..dashes], from, b"PRIVATE KEY").map(|_| dashes + 5)
    };
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);

    let body = after_label(0)?;
    let mut at = body;
    let mut key_end = None;
    // Between lines of key there may be headers, escapes, quotes or line numbers, but not much.
    while at < text.len() && at - key_end.unwrap_or(body) < 160 {
        if text[at..].starts_with(b"-----") {
            let footer = text[at..].starts_with(b"-----END ").then(|| after_label(at)).flatten();
            return key_end.map(|end| footer.unwrap_or(end));
        }
        let line = &text[at..][..text[at..].iter().take_while(|byte| is_base64(byte)).count()];
        at += line.len().max(1);
        if line.len() >= 40 && !looks::like_dummy(&line[..40]) && !looks::like_words(line) {
            key_end = Some(at);
        }
    }
    key_end
}

/// The password of each `scheme://user:password@host`, unless it only refers to one.
pub(crate) fn url_passwords(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let ends_authority =
        |byte: u8| byte <= b' ' || matches!(byte, b'/' | b'"' | b'\'' | b'`' | b'\\' | b'?' | b'#');
    let mut at = 0;
    from_fn(move || {
        loop {
            // An `@` is much rarer than a URL.
            let sign = find(text, at, b"@")?;
            let start =
                text[..sign].iter().rposition(|&byte| ends_authority(byte)).map_or(0, |i| i + 1);
            at = sign + text[sign..].iter().take_while(|&&byte| !ends_authority(byte)).count();
            let authority = &text[start..at];
            if text[..start].ends_with(b"://")
                && let Some(host) = authority.iter().rposition(|&byte| byte == b'@')
                && let Some(colon) = authority[..host].iter().position(|&byte| byte == b':')
                && !str::from_utf8(&authority[colon + 1..host]).is_ok_and(looks::like_reference)
            {
                return Some(start + colon + 1..start + host);
            }
        }
    })
}

fn is_dummy_password(password: &[u8]) -> bool {
    const USUAL: [&str; 9] =
        ["password", "passwd", "pass", "pwd", "secret", "token", "mypassword", "bar", "xxx"];
    // Syntax descriptions write `user[:password]@host`.
    let password = password.strip_suffix(b"]").unwrap_or(password);
    password.len() < 3
        || USUAL.iter().any(|usual| password.eq_ignore_ascii_case(usual.as_bytes()))
        || looks::like_dummy(password)
}
