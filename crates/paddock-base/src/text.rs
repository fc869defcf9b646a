//! Showing text that came from the agent.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::Path;

/// `text` on one line, with everything that could move the cursor, reorder or hide text spelled out.
pub fn escape(text: &str) -> Cow<'_, str> {
    escape_where(text, is_deceptive)
}

/// Like [`escape`], but keeps newlines and tabs.
pub fn escape_multiline(text: &str) -> Cow<'_, str> {
    escape_where(text, |c| c != '\n' && c != '\t' && is_deceptive(c))
}

/// Spells out the characters that `must_escape` picks.
pub fn escape_where(text: &str, must_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&must_escape) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if must_escape(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    Cow::Owned(shown)
}

/// Like [`escape`], as `\uXXXX`. Compact JSON keeps its meaning, since such characters occur only
/// inside its strings.
pub fn escape_json(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_deceptive(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(shown, "\\u{unit:04x}");
            }
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Whether `c` could move the cursor, reorder text, or go unseen. Accents and the vowel signs of
/// Indic scripts can be seen, so they pass.
pub fn is_deceptive(c: char) -> bool {
    match c {
        ' '..='~' => false,
        // Fillers and blanks, which Unicode counts as printable.
        '\u{115f}' | '\u{1160}' | '\u{2800}' | '\u{3164}' | '\u{ffa0}' | '\u{fffc}' => true,
        // Marks without a shape, and variation selectors.
        '\u{34f}' | '\u{17b4}' | '\u{17b5}' | '\u{2d7f}' | '\u{1107f}' | '\u{16fe4}' => true,
        '\u{180b}'..='\u{180f}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}' => true,
        _ => !is_printable(c),
    }
}

/// False for controls, format characters, odd spaces, and private or unassigned code points.
fn is_printable(c: char) -> bool {
    // The standard library shows its table only through `escape_debug`, which also escapes a
    // combining mark unless something comes before it.
    let mut pair = [b' '; 5];
    let length = 1 + c.encode_utf8(&mut pair[1..]).len();
    str::from_utf8(&pair[..length]).is_ok_and(|pair| pair.escape_debug().count() == 2)
}

/// Bytes as text, with those that are not UTF-8 written as `\xNN`.
pub fn from_bytes(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    Cow::Owned(text)
}

/// A path as text; see [`from_bytes`].
pub fn from_path(path: &Path) -> Cow<'_, str> {
    from_bytes(path.as_os_str().as_encoded_bytes())
}

/// `word` as a person would type it into a shell.
pub fn quote(word: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_alphanumeric() || "_-+=./:,@%".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return Cow::Borrowed(word);
    }
    Cow::Owned(format!("'{}'", word.replace('\'', r"'\''")))
}

/// At most `limit` characters of what [`escape`] gives.
pub fn excerpt(text: &str, limit: usize) -> String {
    escape(text).chars().take(limit).collect()
}

/// `1 file`, `2 files`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// In lower case.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Cuts the middle out of text that is longer than `limit` bytes.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    Cow::Owned(format!("{}[… {} bytes …]{}", &text[..head], tail - head, &text[tail..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_steers_a_terminal_survives_escaping() {
        assert_eq!(escape("a\x1b[2J\n\u{202e}é"), r"a\u{1b}[2J\n\u{202e}é");
        assert_eq!(from_bytes(b"a\xffb"), r"a\xffb");
        assert_eq!(escape_multiline("a\r\n\tb\u{9b}"), "a\\r\n\tb\\u{9b}");
    }

    #[test]
    fn what_cannot_be_seen_is_spelled_out() {
        let unseen = "\u{a0}\u{ad}\u{34f}\u{61c}\u{180e}\u{200b}\u{200c}\u{200d}\u{2028}\u{2060}\
            \u{2065}\u{2066}\u{2800}\u{3164}\u{e000}\u{fe0f}\u{feff}\u{fff9}\u{1d173}\u{e0000}\
            \u{e0041}\u{e0100}";
        for c in unseen.chars().map(String::from) {
            assert_eq!(escape(&c), c.escape_unicode().to_string());
            assert_eq!(escape_multiline(&c), escape(&c));
        }
        assert_eq!(escape_json("\u{200b}\u{e0041}"), r"\u200b\udb40\udc41");
    }

    #[test]
    fn any_language_stays_readable() {
        let text = "café cafe\u{301} 漢字 हिन्दी ที่นี่ 🐎 'x' \"y\" \\";
        assert_eq!(escape(text), text);
    }
}
