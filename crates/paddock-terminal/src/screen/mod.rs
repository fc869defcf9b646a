//! Our copy of the agent's screen, kept so that a question can be taken off it again.
//!
//! Nothing that protects a question rests on this copy being right, the palette aside: an agent
//! that misleads it garbles only its own screen.

mod control;
mod grid;
mod palette;
mod parser;
mod pen;
mod restore;
#[cfg(test)]
pub mod tests;

use std::collections::VecDeque;
use std::ops::Range;

use unicode_width::UnicodeWidthChar;

use crate::tty::Size;
use grid::{Cell, Grid};
use palette::Palette;
use parser::Parser;
use pen::Pen;
pub use restore::Canvas;

/// What the terminal shows and which modes it is in, as far as the agent's output tells.
pub struct Screen {
    parser: Parser,
    state: State,
}

struct State {
    size: Size,
    grid: Grid,
    /// The main screen, while the alternate one shows.
    main: Option<Grid>,
    cursor: Cursor,
    /// The saved cursor of the main and of the alternate screen.
    saved: [Option<Cursor>; 2],
    region: Range<usize>,
    /// Left and right margins, while they are enabled.
    margins: Option<Range<usize>>,
    modes: Modes,
    last_printed: char,
    /// The latest hyperlinks, each with the number by which a pen names it.
    links: VecDeque<(u16, String)>,
    palette: Palette,
}

/// All that `ESC 7` saves.
#[derive(Clone, Copy)]
struct Cursor {
    row: usize,
    /// One past the last column while a wrap is pending.
    col: usize,
    pen: Pen,
    origin: bool,
    /// The final bytes that designated G0 and G1.
    charsets: [u8; 2],
    /// Which of G0 to G3 is in use.
    shift: usize,
}

#[derive(Default)]
struct Modes {
    no_wrap: bool,
    insert: bool,
    hidden_cursor: bool,
    synchronized: bool,
    bracketed_paste: bool,
}

/// What the letters from `_` on look like in the line-drawing character set.
const LINE_DRAWING: &str = " ◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·";

impl Screen {
    pub fn new(size: Size) -> Self {
        Self { parser: Parser::default(), state: State::new(size) }
    }

    /// Follows output, which must not end inside a UTF-8 character.
    pub fn feed(&mut self, bytes: &[u8]) {
        // In a flood, most lines have scrolled out of sight by the end of the batch.
        let mut newlines = memchr::memrchr_iter(b'\n', bytes);
        let in_sight = newlines.nth(self.state.size.rows).unwrap_or(0);
        let (flood, rest) = bytes.split_at(in_sight);
        self.parser.feed(flood, !flood.is_empty() && parser::only_advances(rest), &mut self.state);
        self.parser.feed(rest, false, &mut self.state);
    }

    pub fn resize(&mut self, size: Size) {
        let state = &mut self.state;
        if size == state.size {
            return;
        }
        // Terminals keep the cursor's row in view.
        let lost = (state.cursor.row + 1).saturating_sub(size.rows);
        state.grid.resize(size, lost);
        state.cursor.row -= lost;
        state.cursor.col = state.cursor.col.min(size.cols - 1);
        if let Some(main) = &mut state.main {
            main.resize(size, 0);
        }
        state.size = size;
        state.region = 0..size.rows;
        state.margins = state.margins.take().map(|_| 0..size.cols);
    }

    pub fn size(&self) -> Size {
        self.state.size
    }

    pub fn is_alternate(&self) -> bool {
        self.state.main.is_some()
    }

    /// Whether the output has stopped outside any sequence and any synchronized frame.
    pub fn is_at_rest(&self) -> bool {
        self.parser.unfinished().is_empty() && !self.state.modes.synchronized
    }

    /// Whether the cursor stands behind text, as it does at a prompt.
    pub fn is_mid_line(&self) -> bool {
        self.state.cursor.col > 0
    }

    pub fn wants_bracketed_paste(&self) -> bool {
        self.state.modes.bracketed_paste
    }

    /// The rows as bare text, free of anything that could act on a terminal.
    pub fn text(&self) -> Vec<String> {
        self.state.grid.rows().map(grid::Row::text).collect()
    }
}

impl Cursor {
    const HOME: Self =
        Self { row: 0, col: 0, pen: Pen::PLAIN, origin: false, charsets: [b'B'; 2], shift: 0 };
}

impl State {
    fn new(size: Size) -> Self {
        Self {
            size,
            grid: Grid::new(size),
            main: None,
            cursor: Cursor::HOME,
            saved: [None; 2],
            region: 0..size.rows,
            margins: None,
            modes: Modes::default(),
            last_printed: ' ',
            links: VecDeque::new(),
            palette: Palette::default(),
        }
    }

    /// Whether text may go unrecorded. The terminal restores the main screen by itself, so our
    /// copy of it is only a backdrop.
    fn may_skim(&self) -> bool {
        self.main.is_none() && self.region.len() == self.size.rows
    }

    /// Takes from text without `ESC` only what outlasts it.
    fn skim(&mut self, text: &[u8]) {
        if let Some(shift) = memchr::memrchr2(0x0e, 0x0f, text) {
            self.execute(text[shift]);
        }
        if text.contains(&b'\r') {
            self.cursor.col = 0;
        }
        self.palette.note_text(text);
    }

    /// Prints text that holds no C0 control.
    fn print(&mut self, text: &[u8]) {
        let drawing = self.cursor.charsets.get(self.cursor.shift) == Some(&b'0');
        if text.is_ascii() && !drawing && !self.modes.insert {
            return self.print_ascii(text);
        }
        self.palette.note_text(text);
        let text = String::from_utf8_lossy(text);
        let mut rest = &*text;
        while let Some(c) = rest.chars().next() {
            if c.is_ascii() && !drawing && !self.modes.insert {
                let length = rest.bytes().take_while(u8::is_ascii).count();
                self.print_ascii(&rest.as_bytes()[..length]);
                rest = &rest[length..];
                continue;
            }
            let drawn = match c {
                '_'..='~' if drawing => LINE_DRAWING.chars().nth(c as usize - '_' as usize),
                _ => None,
            };
            self.print_char(drawn.unwrap_or(c));
            rest = &rest[c.len_utf8()..];
        }
    }

    /// Most output takes this path, which fills a row at a time.
    fn print_ascii(&mut self, mut text: &[u8]) {
        self.last_printed = text.last().map_or(self.last_printed, |&last| last.into());
        while !text.is_empty() {
            self.make_room(1);
            let Cursor { row, col, pen, .. } = self.cursor;
            let (now, later) = text.split_at(text.len().min(self.size.cols - col));
            self.grid.row(row).put(col, now.iter().map(|&byte| Cell::new(byte.into(), pen)));
            self.cursor.col += now.len();
            text = later;
        }
    }

    fn print_char(&mut self, c: char) {
        let width = match c.width() {
            None => return,
            Some(0) => return self.grid.row(self.cursor.row).mark(self.cursor.col, c),
            Some(width) => width.min(2).min(self.size.cols),
        };
        self.make_room(width);
        let Cursor { row, col, pen, .. } = self.cursor;
        let row = self.grid.row(row);
        if self.modes.insert {
            row.insert(col..self.size.cols, width, Cell::BLANK);
        }
        row.put(col, [c, grid::RIGHT_HALF][..width].iter().map(|&c| Cell::new(c, pen)));
        self.cursor.col += width;
        self.last_printed = c;
    }

    fn make_room(&mut self, width: usize) {
        if self.cursor.col + width <= self.size.cols {
            return;
        }
        if self.modes.no_wrap {
            self.cursor.col = self.size.cols - width;
            return;
        }
        self.grid.row(self.cursor.row).wrapped = true;
        self.cursor.col = 0;
        self.line_feed();
    }

    fn line_feed(&mut self) {
        if self.cursor.row + 1 == self.region.end {
            self.grid.scroll_up(self.region.clone(), self.columns(), 1, self.blank());
        } else if self.cursor.row + 1 < self.size.rows {
            self.cursor.row += 1;
        }
    }

    fn columns(&self) -> Range<usize> {
        self.margins.clone().unwrap_or(0..self.size.cols)
    }

    /// What erasing leaves behind.
    fn blank(&self) -> Cell {
        Cell::new(grid::EMPTY, self.cursor.pen.background())
    }
}
