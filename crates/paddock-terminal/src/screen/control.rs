//! What controls and escape sequences do to the screen.

use std::mem;

use super::grid::Grid;
use super::parser::{MAX_SEQUENCE, number, numbers};
use super::{Cursor, State};

const TAB_WIDTH: usize = 8;
const LINKS_KEPT: usize = 512;

impl State {
    pub(super) fn execute(&mut self, control: u8) {
        match control {
            0x08 => self.cursor.col = self.column().saturating_sub(1),
            b'\t' => self.tab(1),
            b'\n' | 0x0b | 0x0c => self.line_feed(),
            b'\r' => self.cursor.col = 0,
            0x0e => self.cursor.shift = 1,
            0x0f => self.cursor.shift = 0,
            _ => {}
        }
    }

    pub(super) fn escape(&mut self, intermediates: &[u8], last: u8) {
        match (intermediates, last) {
            (b"(", _) => self.cursor.charsets[0] = last,
            (b")", _) => self.cursor.charsets[1] = last,
            (b"", b'n') => self.cursor.shift = 2,
            (b"", b'o') => self.cursor.shift = 3,
            (b"", b'7') => self.save_cursor(),
            (b"", b'8') => self.restore_cursor(),
            (b"", b'D') => self.line_feed(),
            (b"", b'E') => {
                self.cursor.col = 0;
                self.line_feed();
            }
            (b"", b'M') if self.cursor.row == self.region.start => self.csi(b"", b'T'),
            (b"", b'M') => self.up(1),
            // Not every terminal resets its palette here.
            (b"", b'c') => {
                *self = Self { palette: mem::take(&mut self.palette), ..Self::new(self.size) }
            }
            _ => {}
        }
    }

    pub(super) fn csi(&mut self, body: &[u8], last: u8) {
        let is_numeric = |bytes: &[u8]| bytes.iter().all(|byte| (b'0'..=b';').contains(byte));
        match (body, last) {
            (b"!", b'p') => self.soft_reset(),
            ([b'?', modes @ ..], b'h' | b'l') if is_numeric(modes) => {
                numbers(modes, b';').for_each(|mode| self.set_private_mode(mode, last == b'h'));
            }
            ([b'?', how @ ..], b'J' | b'K') if is_numeric(how) => self.csi(how, last),
            _ if !is_numeric(body) => {}
            (_, b'm') => self.cursor.pen.apply(body),
            (_, b'h' | b'l') if numbers(body, b';').any(|mode| mode == 4) => {
                self.modes.insert = last == b'h';
            }
            _ => {
                let mut arguments = numbers(body, b';').map(usize::from);
                let first = arguments.next();
                let second = arguments.next();
                self.move_or_edit(last, first.unwrap_or(0), second.unwrap_or(0));
            }
        }
    }

    pub(super) fn osc(&mut self, body: &[u8]) {
        let mut fields = body.splitn(3, |&byte| byte == b';');
        if fields.next().map(number) != Some(8) {
            return self.palette.note(body);
        }
        self.cursor.pen.link = 0;
        if fields.nth(1).is_none_or(<[u8]>::is_empty) || body.len() + 2 >= MAX_SEQUENCE {
            return;
        }
        let link = self.links.back().map_or(1, |(last, _)| last % u16::MAX + 1);
        if self.links.len() == LINKS_KEPT {
            self.links.pop_front();
        }
        self.links.push_back((link, String::from_utf8_lossy(body).into_owned()));
        self.cursor.pen.link = link;
    }

    fn move_or_edit(&mut self, command: u8, first: usize, second: usize) {
        let n = first.max(1);
        let row = self.cursor.row;
        let col = self.column();
        let rows = self.size.rows;
        let cols = self.size.cols;
        let region = self.region.clone();
        let columns = self.columns();
        let blank = self.blank();
        let span = |limit: usize| n - 1..if second == 0 { limit } else { second.min(limit) };
        match command {
            b'A' => self.up(n),
            b'B' | b'e' => self.down(n),
            b'C' | b'a' => self.cursor.col = (col + n).min(cols - 1),
            b'D' => self.cursor.col = col.saturating_sub(n),
            b'E' | b'F' => {
                self.cursor.col = 0;
                if command == b'E' { self.down(n) } else { self.up(n) }
            }
            b'G' | b'`' => self.cursor.col = n.min(cols) - 1,
            b'H' | b'f' => self.go_to(n - 1, second.max(1) - 1),
            b'd' => self.go_to(n - 1, col),
            b'I' => self.tab(n),
            b'Z' => self.cursor.col = col.div_ceil(TAB_WIDTH).saturating_sub(n) * TAB_WIDTH,
            b'J' if first <= 2 => {
                let whole_rows = [row + 1..rows, 0..row, 0..rows][first].clone();
                whole_rows.for_each(|row| self.grid.row(row).erase(0..cols, cols, blank));
                self.move_or_edit(b'K', first, 0);
            }
            b'K' if first <= 2 => {
                let cells = [self.cursor.col..cols, 0..col + 1, 0..cols][first].clone();
                self.grid.row(row).erase(cells, cols, blank);
            }
            b'X' => self.grid.row(row).erase(col..(col + n).min(cols), cols, blank),
            b'@' if columns.contains(&col) => self.grid.row(row).insert(col..columns.end, n, blank),
            b'P' if columns.contains(&col) => self.grid.row(row).delete(col..columns.end, n, blank),
            b'L' if region.contains(&row) => {
                self.grid.scroll_down(row..region.end, columns, n, blank);
            }
            b'M' if region.contains(&row) => {
                self.grid.scroll_up(row..region.end, columns, n, blank);
            }
            b'S' => self.grid.scroll_up(region, columns, n, blank),
            b'T' => self.grid.scroll_down(region, columns, n, blank),
            // Programs repeat within a row. The cap keeps a few bytes from costing much time.
            b'b' => (0..n.min(cols)).for_each(|_| self.print_char(self.last_printed)),
            b'r' if span(rows).len() > 1 => {
                self.region = span(rows);
                self.go_to(0, 0);
            }
            b's' if self.margins.is_none() => self.save_cursor(),
            b's' if span(cols).len() > 1 => {
                self.margins = Some(span(cols));
                self.go_to(0, 0);
            }
            b'u' => self.restore_cursor(),
            _ => {}
        }
    }

    fn set_private_mode(&mut self, mode: u16, on: bool) {
        match mode {
            6 => {
                self.cursor.origin = on;
                self.go_to(0, 0);
            }
            7 => self.modes.no_wrap = !on,
            25 => self.modes.hidden_cursor = !on,
            69 => self.margins = on.then(|| self.columns()),
            47 | 1047 => self.switch_screen(on),
            1048 if on => self.save_cursor(),
            1048 => self.restore_cursor(),
            1049 if on => {
                self.save_cursor();
                self.switch_screen(true);
            }
            1049 => {
                self.switch_screen(false);
                self.restore_cursor();
            }
            2004 => self.modes.bracketed_paste = on,
            2026 => self.modes.synchronized = on,
            _ => {}
        }
    }

    fn switch_screen(&mut self, alternate: bool) {
        if alternate && self.main.is_none() {
            self.main = Some(mem::replace(&mut self.grid, Grid::new(self.size)));
        } else if !alternate && let Some(main) = self.main.take() {
            self.grid = main;
        }
    }

    fn soft_reset(&mut self) {
        self.cursor = Cursor { row: self.cursor.row, col: self.cursor.col, ..Cursor::HOME };
        (self.modes.insert, self.modes.no_wrap, self.modes.hidden_cursor) = (false, false, false);
        (self.region, self.margins) = (0..self.size.rows, None);
    }

    fn save_cursor(&mut self) {
        self.saved[usize::from(self.main.is_some())] = Some(self.cursor);
    }

    fn restore_cursor(&mut self) {
        let saved = self.saved[usize::from(self.main.is_some())].unwrap_or(Cursor::HOME);
        let mut pen = saved.pen;
        pen.link = self.cursor.pen.link;
        // The window may have shrunk since.
        let row = saved.row.min(self.size.rows - 1);
        let col = saved.col.min(self.size.cols);
        self.cursor = Cursor { row, col, pen, ..saved };
    }

    /// The cursor's column, which is the last one while a wrap is pending.
    pub(super) fn column(&self) -> usize {
        self.cursor.col.min(self.size.cols - 1)
    }

    fn go_to(&mut self, row: usize, col: usize) {
        let (rows, cols) = match self.cursor.origin {
            true => (self.region.clone(), self.columns()),
            false => (0..self.size.rows, 0..self.size.cols),
        };
        self.cursor.row = (rows.start + row).min(rows.end - 1);
        self.cursor.col = (cols.start + col).min(cols.end - 1);
    }

    fn up(&mut self, n: usize) {
        let top = if self.cursor.row >= self.region.start { self.region.start } else { 0 };
        self.cursor.row = self.cursor.row.saturating_sub(n).max(top);
        self.cursor.col = self.column();
    }

    fn down(&mut self, n: usize) {
        let end = if self.cursor.row < self.region.end { self.region.end } else { self.size.rows };
        self.cursor.row = (self.cursor.row + n).min(end - 1);
        self.cursor.col = self.column();
    }

    fn tab(&mut self, n: usize) {
        self.cursor.col = ((self.cursor.col / TAB_WIDTH + n) * TAB_WIDTH).min(self.size.cols - 1);
    }
}
