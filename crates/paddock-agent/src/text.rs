//! Makes untrusted text short enough to send and safe to show.

/// Keeps both ends of `text` within about `limit` bytes: errors tend to come first or last.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    // Leave room for the marker, so that clipping again changes nothing.
    let half = limit.saturating_sub(48) / 2;
    let head = text.floor_char_boundary(half);
    let tail = text.ceil_char_boundary(text.len() - half);
    format!("{}{}{}", &text[..head], gap(tail - head), &text[tail..])
}

/// Marks where bytes were left out.
pub fn gap(bytes: usize) -> String {
    format!("\n[{bytes} bytes left out]\n")
}

/// Spells out whatever could drive a terminal or reorder text, but keeps newlines and tabs.
pub fn escape(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (c.is_control() && c != '\n' && c != '\t') {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Like [`escape`], on a single line, so that the text cannot pose as another log entry.
pub fn escape_line(text: &str) -> String {
    escape(text).replace('\n', "\\n")
}
