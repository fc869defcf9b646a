//! Makes untrusted text short enough to send.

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
