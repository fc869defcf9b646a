//! The interpreter for the table's shapes.
//!
//! A shape is literal text mixed with runs: `{hex 32}`, `{url 40-200}`, or `{uuid}`. A run takes
//! as much as it may and gives nothing back. The first literal is the anchor that the prefilter
//! looks for, and at most one run may precede it.

use std::ops::Range;

use crate::format::Format;
use crate::looks;

/// Where the token lies, if `format`'s anchor at `anchor_at` is part of a real-looking one.
pub(crate) fn match_at(format: &Format, text: &[u8], anchor_at: usize) -> Option<Range<usize>> {
    let (before, anchor, after) = format.shape();
    let mut start = anchor_at;
    if let Some(Part::Run(run)) = parts(before).next() {
        start -= run.take(text[..anchor_at].iter().rev())?;
    }
    // Digits that lead a token mark their own start, as in Telegram's `/bot123:…` paths.
    if !before.starts_with("{digit") && !starts_word(&text[..start]) {
        return None;
    }

    let body = anchor_at + anchor.len();
    let mut end = body;
    let mut last_alphabet = ALNUM;
    let mut longest = (body..body, Run { alphabet: 0, min: 0, max: 0, mixed: false });
    for part in parts(after) {
        let rest = &text[end..];
        last_alphabet = ALNUM;
        end += match part {
            Part::Literal(literal) => {
                rest.starts_with(literal.as_bytes()).then_some(literal.len())?
            }
            Part::Uuid => rest.first_chunk().filter(|id| is_uuid(id))?.len(),
            Part::Run(run) => {
                let len = run.take(rest.iter())?;
                // A full stop after a token ends the sentence.
                last_alphabet |= run.alphabet & !DOT;
                if len > longest.0.len() {
                    longest = (end..end + len, run);
                }
                len
            }
        };
    }
    if text.get(end).is_some_and(|&next| class(next) & last_alphabet != 0) {
        return None;
    }

    let varying = if anchor_at - start > end - body { start..anchor_at } else { body..end };
    let (longest, run) = (&text[longest.0], longest.1);
    // Only an alphabet with both cases leaves room for an identifier.
    let is_name = run.alphabet & ALNUM == ALNUM && looks::like_words(longest);
    let lacks_case = run.mixed && !longest.iter().any(u8::is_ascii_uppercase);
    let is_real = !is_name && !lacks_case && !looks::like_dummy(&text[varying]);
    (is_real && !ends_in_blob(&text[..start])).then_some(start..end)
}

/// Whether `byte` can occur in a token of any format. Written without branches or tables, so that
/// loops over it are vectorised.
#[inline]
pub(crate) fn is_token_byte(byte: u8) -> bool {
    let is_letter = (byte | 0x20).wrapping_sub(b'a') < 26;
    let is_digit_or_joint = byte.wrapping_sub(b'-') <= b':' - b'-';
    is_letter
        | is_digit_or_joint
        | (byte == b'_')
        | (byte == b'+')
        | (byte == b'=')
        | (byte == b'~')
        | (byte == b'$')
}

/// Whether a new word may start after `before`. An escape that ends in a letter or digit, such as
/// `\n`, `%3D`, `\u0026` or a terminal colour, parts words too.
fn starts_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _] => true,
        [.., b'[', b'm'] | [.., b'[' | b';', _, b'm'] | [.., b'[' | b';', _, _, b'm'] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}

/// Enough base64 holds every short prefix by chance, so a match in the middle of it means nothing.
fn ends_in_blob(before: &[u8]) -> bool {
    before.last_chunk::<40>().is_some_and(|tail| {
        let count = |wanted| tail.iter().filter(|&&byte| class(byte) & wanted != 0).count();
        count(ALNUM | PLUS_SLASH | DASH | UNDERSCORE) == tail.len()
            && count(UPPER) >= 8
            && count(LOWER) >= 4
            && !looks::like_words(tail)
    })
}

fn is_uuid(id: &[u8; 36]) -> bool {
    id.iter().enumerate().all(|(index, byte)| match index {
        8 | 13 | 18 | 23 => *byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    })
}

enum Part {
    Literal(&'static str),
    Run(Run),
    Uuid,
}

#[derive(Clone, Copy)]
struct Run {
    alphabet: u16,
    min: usize,
    max: usize,
    /// Needs a capital. It keeps hashes from matching formats whose anchor says little.
    mixed: bool,
}

impl Run {
    fn parse(spec: &str) -> Option<Run> {
        let (name, lengths) = spec.split_once(' ')?;
        let (min, max) = lengths.split_once('-').unwrap_or((lengths, lengths));
        let alphabet = match name {
            "digit" => DIGIT,
            "hex" => DIGIT | HEX_LETTER,
            "lower" => DIGIT | LOWER,
            "upper" => DIGIT | UPPER,
            "base32" => BASE32_DIGIT | UPPER,
            "alnum" | "mixed" => ALNUM,
            "word" => ALNUM | UNDERSCORE,
            "url" => URL,
            "padded" => URL | EQUALS,
            "dotted" => URL | DOT,
            "tilde" => URL | DOT | TILDE,
            "b64" => ALNUM | PLUS_SLASH | EQUALS,
            _ => return None,
        };
        Some(Run {
            alphabet,
            min: min.parse().ok()?,
            max: max.parse().ok()?,
            mixed: name == "mixed",
        })
    }

    fn take<'a>(&self, bytes: impl Iterator<Item = &'a u8>) -> Option<usize> {
        let len =
            bytes.take(self.max).take_while(|&&byte| class(byte) & self.alphabet != 0).count();
        (len >= self.min).then_some(len)
    }
}

/// A malformed run reads as a literal, which the tests reject.
fn parts(mut shape: &'static str) -> impl Iterator<Item = Part> {
    std::iter::from_fn(move || {
        if let Some((spec, rest)) = shape.strip_prefix('{').and_then(|run| run.split_once('}')) {
            shape = rest;
            return Some(match spec {
                "uuid" => Part::Uuid,
                _ => Run::parse(spec).map_or(Part::Literal("{"), Part::Run),
            });
        }
        let (literal, rest) = shape.split_at(shape.find('{').unwrap_or(shape.len()));
        shape = rest;
        (!literal.is_empty()).then_some(Part::Literal(literal))
    })
}

const DIGIT: u16 = 1;
const BASE32_DIGIT: u16 = 1 << 1;
const HEX_LETTER: u16 = 1 << 2;
const LOWER: u16 = 1 << 3;
const UPPER: u16 = 1 << 4;
const UNDERSCORE: u16 = 1 << 5;
const DASH: u16 = 1 << 6;
const DOT: u16 = 1 << 7;
const TILDE: u16 = 1 << 8;
const PLUS_SLASH: u16 = 1 << 9;
const EQUALS: u16 = 1 << 10;
const ALNUM: u16 = DIGIT | LOWER | UPPER;
const URL: u16 = ALNUM | UNDERSCORE | DASH;

#[inline]
fn class(byte: u8) -> u16 {
    static CLASSES: [u16; 256] = {
        let mut classes = [0; 256];
        let mut byte = 0;
        while byte < 128 {
            classes[byte as usize] = match byte {
                b'2'..=b'7' => DIGIT | BASE32_DIGIT,
                b'0' | b'1' | b'8' | b'9' => DIGIT,
                b'a'..=b'f' => LOWER | HEX_LETTER,
                b'g'..=b'z' => LOWER,
                b'A'..=b'Z' => UPPER,
                b'_' => UNDERSCORE,
                b'-' => DASH,
                b'.' => DOT,
                b'~' => TILDE,
                b'+' | b'/' => PLUS_SLASH,
                b'=' => EQUALS,
                _ => 0,
            };
            byte += 1u8;
        }
        classes
    };
    CLASSES[usize::from(byte)]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::RngExt;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    use super::*;
    use crate::scan;

    /// A random token of `format`, with every run at its shortest or its longest.
    fn sample(format: &Format, longest: bool, rng: &mut TestRng) -> String {
        let mut draw = |alphabet, len| -> String {
            let letters: Vec<u8> = (0..128).filter(|&byte| class(byte) & alphabet != 0).collect();
            (0..len).map(|_| char::from(letters[rng.random_range(0..letters.len())])).collect()
        };
        let (before, anchor, after) = format.shape();
        parts(before)
            .chain([Part::Literal(anchor)])
            .chain(parts(after))
            .map(|part| match part {
                Part::Literal(literal) => literal.to_owned(),
                Part::Uuid => [8, 4, 4, 4, 12].map(|len| draw(DIGIT | HEX_LETTER, len)).join("-"),
                Part::Run(run) => draw(run.alphabet, if longest { run.max } else { run.min }),
            })
            .collect()
    }

    #[test]
    fn tokens_of_every_format_are_found_whole() {
        let mut rng = TestRng::deterministic_rng(RngAlgorithm::XorShift);
        let mut tried = 0;
        let mut missed = 0;
        for format in Format::all().iter().filter(|format| !format.shape().1.is_empty()) {
            let missed_before = missed;
            for round in 0..40 {
                let token = sample(format, round % 2 == 0, &mut rng);
                assert!(token.bytes().all(is_token_byte), "{format:?} has a malformed shape");
                let text = format!("send \"{token}\" on");
                let found: Vec<_> = scan(text.as_bytes()).collect();
                tried += 1;
                match &found[..] {
                    [] => missed += 1,
                    [one] => assert_eq!((one.format, &text[one.range.clone()]), (format, &*token)),
                    _ => panic!("{token} was found as {found:?}"),
                }
            }
            assert!(missed - missed_before <= 2, "{format:?} is missed too often");
        }
        // A random token can happen to read as words.
        assert!(missed * 1000 <= tried, "missed {missed} of {tried}");
    }
}
