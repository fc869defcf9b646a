//! Makes untrusted text safe to show, and fits it into a given room.

use paddock_base::text::{escape_where, is_deceptive};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// More bytes than fit on a screen. The cap bounds the cost of drawing.
const MAX_TEXT: usize = 16 * 1024;

/// Spells out every character that acts on a terminal, reorders text or cannot be seen.
pub fn escape(text: &str) -> String {
    if text.len() > MAX_TEXT {
        let head = &text[..text.floor_char_boundary(MAX_TEXT / 2)];
        let tail = &text[text.ceil_char_boundary(text.len() - MAX_TEXT / 2)..];
        return format!("{}…{}", escape(head), escape(tail));
    }
    // A mark that takes no column could pile up over the rows around it.
    escape_where(text, |c| is_deceptive(c) || columns(c) == 0).into_owned()
}

/// Wraps escaped text into at most `rows` rows. If it is too long, the middle goes: the start
/// names the action, and the end of a path or host tells the most.
pub fn fit(text: &str, width: usize, rows: usize) -> Vec<String> {
    let mut lines = wrap(text, width);
    if lines.len() <= rows {
        return lines;
    }
    if rows == 1 {
        return vec![elide(text, width)];
    }
    lines.truncate(rows / 2);
    let mut rest = &text[lines.iter().map(String::len).sum()..];
    let kept = lines.len();
    for row in (kept..rows).rev() {
        let is_cut = row == kept && rest.width() > width;
        let piece = tail(rest, width.saturating_sub(is_cut.into()));
        rest = &rest[..rest.len() - piece.len()];
        lines.insert(kept, format!("{}{piece}", if is_cut { "…" } else { "" }));
    }
    lines
}

/// Shortens escaped text to one row.
pub fn elide(text: &str, width: usize) -> String {
    if text.width() <= width || width == 0 {
        return head(text, width).into();
    }
    let start = head(text, width / 3);
    format!("{start}…{}", tail(text, width - 1 - start.width()))
}

/// Shortens escaped text whose beginning tells the most.
pub fn clip(text: &str, width: usize) -> String {
    if text.width() <= width || width == 0 {
        return head(text, width).into();
    }
    format!("{}…", head(text, width - 1))
}

/// Breaks after a space or a slash where that wastes little, and drops no character.
pub fn wrap(mut text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    while !text.is_empty() {
        let mut end = head(text, width).len().max(text.ceil_char_boundary(1));
        if end < text.len() {
            let after = |c| text[..end].rfind(c).map(|at| at + 1).filter(|&at| at > end / 2);
            end = after(' ').or(after('/')).unwrap_or(end);
        }
        lines.push(text[..end].into());
        text = &text[end..];
    }
    lines
}

pub fn pad(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

fn head(text: &str, width: usize) -> &str {
    &text[..bytes_within(text.chars(), width)]
}

fn tail(text: &str, width: usize) -> &str {
    &text[text.len() - bytes_within(text.chars().rev(), width)..]
}

fn bytes_within(chars: impl Iterator<Item = char>, width: usize) -> usize {
    let mut used = 0;
    let fitting = chars.take_while(|&c| {
        used += columns(c);
        used <= width
    });
    fitting.map(char::len_utf8).sum()
}

fn columns(c: char) -> usize {
    c.width().unwrap_or(0)
}
