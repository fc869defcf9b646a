//! Drawing questions.

mod overlay;
mod panel;
#[cfg(test)]
mod tests;
pub mod text;

use unicode_width::UnicodeWidthStr;

pub use overlay::Overlay;
pub use panel::{MIN_SIZE, Panel};

use crate::tty::Size;

/// One row of styled text. Untrusted text goes through [`text::escape`] before it gets here.
#[derive(Clone, Default, PartialEq)]
pub struct Line(Vec<(Style, String)>);

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    Faint,
    Strong,
    Selected,
    Notice,
    Danger,
    Key,
}

/// Draws whole screens, sending only the rows that differ from the last one.
pub struct Painter {
    colour: bool,
    last: Option<(Size, Vec<Line>)>,
}

impl Line {
    pub fn new(style: Style, text: impl Into<String>) -> Self {
        Self::default().and(style, text)
    }

    pub fn and(mut self, style: Style, text: impl Into<String>) -> Self {
        self.0.push((style, text.into()));
        self
    }

    pub fn join(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    fn encode(&self, colour: bool) -> String {
        let span = |(style, text): &(Style, String)| {
            let (attributes, hue) = match style {
                Style::Plain => ("", ""),
                Style::Faint => (";2", ""),
                Style::Strong => (";1", ""),
                Style::Selected => (";1;7", ""),
                Style::Notice => ("", ";33"),
                Style::Danger => ("", ";31"),
                Style::Key => (";1", ";36"),
            };
            format!("\x1b[0{attributes}{}m{text}", if colour { hue } else { "" })
        };
        self.0.iter().map(span).chain(["\x1b[0m".into()]).collect()
    }
}

impl Painter {
    /// Uses colour unless `NO_COLOR` is set.
    pub fn new() -> Self {
        Self { colour: std::env::var_os("NO_COLOR").is_none_or(|v| v.is_empty()), last: None }
    }

    pub fn paint(&mut self, size: Size, mut lines: Vec<Line>) -> String {
        lines.resize(size.rows, Line::default());
        let last = self.last.take().filter(|(last, _)| *last == size).map(|(_, lines)| lines);
        // Only a full erase also removes images and double-width rows.
        let mut out = String::from(if last.is_none() { "\x1b[2J" } else { "" });
        for (row, line) in lines.iter().enumerate() {
            if last.as_ref().is_none_or(|last| last[row] != *line) {
                out += &format!("\x1b[{}H\x1b[2K{}", row + 1, line.encode(self.colour));
            }
        }
        self.last = Some((size, lines));
        if out.is_empty() { out } else { format!("\x1b[?2026h{out}\x1b[?2026l") }
    }

    /// Prints `lines` below the cursor, unless they are what was printed last.
    fn print(&mut self, size: Size, lines: Vec<Line>) -> String {
        if self.last.as_ref().is_some_and(|(_, last)| *last == lines) {
            return String::new();
        }
        let rows = lines.iter().map(|line| format!("\r\n\x1b[2K{}", line.encode(self.colour)));
        let out = rows.chain(["\r\n".into()]).collect();
        self.last = Some((size, lines));
        out
    }

    /// Makes the next call draw everything.
    pub fn forget(&mut self) {
        self.last = None;
    }
}
