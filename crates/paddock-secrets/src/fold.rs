//! Reduces text to its letters and digits, in lower case and with escapes undone.
//!
//! The spellings of one value are too many to list: encoders differ in what they escape, in case,
//! in alphabet and in where they break lines or labels. Folded, they are all the same.

use std::ops::Range;

pub(crate) fn fold(text: &[u8]) -> Vec<u8> {
    let mut folded = vec![0; text.len()];
    let mut at = 0;
    let mut len = 0;
    // Written always and kept sometimes, because a branch here would be unpredictable.
    let mut push = |byte| {
        folded[len] = byte;
        len += usize::from(byte != DROPPED);
    };
    while at < text.len() {
        match text[at..].first_chunk::<16>() {
            Some(run) if !run.iter().fold(false, |any, byte| any | b"%\\".contains(byte)) => {
                run.iter().for_each(|&byte| push(FOLDED[usize::from(byte)]));
                at += run.len();
            }
            _ => {
                let end = text.len().min(at + 16);
                while at < end {
                    let (byte, width) = unit(text, at);
                    push(byte);
                    at += width;
                }
            }
        }
    }
    folded.truncate(len);
    folded
}

/// Where in `text` each byte of `fold(text)` came from.
pub(crate) fn origins(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        while at < text.len() {
            let (byte, width) = unit(text, at);
            at += width;
            if byte != DROPPED {
                return Some(at - width..at);
            }
        }
        None
    })
}

const DROPPED: u8 = 0;

static FOLDED: [u8; 256] = {
    let mut folded = [DROPPED; 256];
    let mut byte = 0u8;
    while byte < 128 {
        if byte.is_ascii_alphanumeric() {
            folded[byte as usize] = byte.to_ascii_lowercase();
        }
        byte += 1;
    }
    folded
};

/// What the byte or escape at `at` folds to, and its width.
#[inline]
fn unit(text: &[u8], at: usize) -> (u8, usize) {
    match text[at] {
        b'%' | b'\\' => escape(&text[at..]).unwrap_or((DROPPED, 1)),
        byte => (FOLDED[usize::from(byte)], 1),
    }
}

fn escape(text: &[u8]) -> Option<(u8, usize)> {
    let (digits, width) = match text {
        [b'\\', b'n' | b'r' | b't', ..] => return Some((DROPPED, 2)),
        [b'\\', b'u', ..] => (text.get(2..6)?, 6),
        [b'\\', b'x', ..] => (text.get(2..4)?, 4),
        [b'%', ..] => (text.get(1..3)?, 3),
        _ => return None,
    };
    let code = digits
        .iter()
        .try_fold(0, |code, &digit| Some(code * 16 + char::from(digit).to_digit(16)?))?;
    Some((FOLDED.get(code as usize).copied().unwrap_or(DROPPED), width))
}
