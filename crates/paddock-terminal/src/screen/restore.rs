//! The sequences that take the terminal from the agent's state to a known one, and back.

use super::grid::{Cell, EMPTY, RIGHT_HALF, Row};
use super::{Cursor, Pen, Screen, State};

/// Ends an unfinished sequence or string, printer mode and VT52 mode, in which a terminal would
/// swallow what follows.
const INTERRUPT: &str = "\x18\x1b\\\x1b[4i\x1b<";

/// Plain attributes, no link, ASCII, no insertion, an unlocked keyboard, no status line, no side
/// margins and no synchronized frame.
const PLAIN: &str = "\x1b[0m\x1b]8;;\x1b\\\x1b(B\x0f\x1b[4l\x1b[2l\x1b[0$}\x1b[?69l\x1b[?2026l";

/// No cursor and no wrapping, and pastes marked as such.
const FOR_ASKING: &str = "\x1b[?25l\x1b[?7l\x1b[?2004h";

/// No mouse, focus or paste reports, no extended keys, a visible cursor of the usual shape.
const FOR_THE_SHELL: &str = "\x1b[?9;1000;1002;1003;1004;1005;1006;1015;1016;2004;2031;2048l\
    \x1b[?1l\x1b>\x1b[>4m\x1b[?7h\x1b[?25h\x1b[0 q";
const POP_KITTY_KEYBOARD: &str = "\x1b[<99u";

/// Where a question is drawn.
#[derive(Clone, Copy, PartialEq)]
pub enum Canvas {
    /// The whole alternate screen. An agent on the main screen is then restored by the terminal
    /// itself, scrollback and reflow included. One on the alternate screen is painted again.
    Whole,
    /// The lines below the cursor, where it stays.
    Lines,
}

impl Screen {
    /// Makes the terminal fit for a question. It sends the same whatever modes we believe are set.
    pub fn set_aside(&self, canvas: Canvas) -> String {
        let enter = match canvas {
            // The scroll region can stay, since it does not affect text that is placed absolutely.
            Canvas::Whole if self.is_alternate() => "\x1b[?6l",
            Canvas::Whole => "\x1b[?1049h\x1b[?6l",
            Canvas::Lines => "\x1b7\x1b[r\x1b8\x1b[0m\x1b[J",
        };
        [INTERRUPT, enter, PLAIN, self.state.palette.reset(), FOR_ASKING].concat()
    }

    /// Undoes [`Self::set_aside`] and all that was drawn since.
    pub fn bring_back(&self, canvas: Canvas) -> Vec<u8> {
        let state = &self.state;
        let mut out = String::from("\x1b[?2026h");
        if canvas == Canvas::Whole {
            // Painting the main screen too serves terminals that have no alternate one.
            state.paint(&mut out);
            state.place_cursor(&mut out);
            if !self.is_alternate() {
                out += "\x1b[?1049l";
                state.save_cursor_again(&mut out);
            }
        } else if state.region.len() < state.size.rows {
            // The cursor has come to the last row, which may lie below the region.
            let top = state.region.start + 1;
            let bottom = state.region.end;
            out += &format!("\n\x1b[A\x1b7\x1b[{top};{bottom}r\x1b8");
        }
        out.extend(state.palette.replay());
        state.change_pen(Pen::PLAIN, state.cursor.pen, &mut out);
        out += &select_charset(&state.cursor);
        let modes = &state.modes;
        for (mode, on) in [
            ("4", modes.insert),
            ("?7", !modes.no_wrap),
            ("?25", !modes.hidden_cursor),
            ("?2004", modes.bracketed_paste),
            ("?2026", modes.synchronized),
        ] {
            out += &format!("\x1b[{mode}{}", if on { 'h' } else { 'l' });
        }
        [out.as_bytes(), self.parser.unfinished()].concat()
    }

    /// What an agent that was killed had no chance to send.
    pub fn tidy(&self) -> String {
        let leave = if self.is_alternate() { "\x1b[?1049l" } else { "" };
        // Resetting the region or the origin moves the cursor.
        let region = "\x1b7\x1b[r\x1b8";
        let origin = if self.state.cursor.origin { "\x1b[?6l\x1b[9999H" } else { "" };
        let pop = POP_KITTY_KEYBOARD;
        let palette = self.state.palette.reset();
        [INTERRUPT, pop, leave, pop, region, origin, PLAIN, palette, FOR_THE_SHELL].concat()
    }
}

impl State {
    fn paint(&self, out: &mut String) {
        *out += "\x1b[0m\x1b[2J";
        for (index, row) in self.grid.rows().enumerate() {
            *out += &format!("\x1b[{}H", index + 1);
            let would_scroll = index + 1 == self.region.end || index + 1 == self.size.rows;
            let full = row.cells.get(self.size.cols - 1).is_some_and(|cell| cell.base != EMPTY);
            // A terminal learns that two rows are one line only by wrapping it.
            if row.wrapped && full && !would_scroll {
                *out += "\x1b[?7h";
                self.paint_cells(&row.cells, out);
                *out += " \r\x1b[X\x1b[?7l";
            } else {
                self.paint_cells(&row.cells, out);
            }
        }
    }

    /// Starts and ends with the plain pen.
    fn paint_cells(&self, cells: &[Cell], out: &mut String) {
        let mut pen = Pen::PLAIN;
        for run in cells.chunk_by(|a, b| a.pen == b.pen && (a.base == EMPTY) == (b.base == EMPTY)) {
            self.change_pen(pen, run[0].pen, out);
            pen = run[0].pen;
            if run[0].base == EMPTY {
                *out += &format!("\x1b[{0}X\x1b[{0}C", run.len());
                continue;
            }
            let chars = run.iter().flat_map(|cell| [cell.base].into_iter().chain(cell.marks));
            out.extend(chars.filter(|&c| c != EMPTY && c != RIGHT_HALF));
        }
        self.change_pen(pen, Pen::PLAIN, out);
    }

    fn change_pen(&self, from: Pen, to: Pen, out: &mut String) {
        if from != to {
            *out += &to.to_string();
        }
        if from.link != to.link {
            let link = self.links.iter().find(|(number, _)| *number == to.link);
            *out += &format!("\x1b]{}\x1b\\", link.map_or("8;;", |(_, body)| body));
        }
    }

    fn place_cursor(&self, out: &mut String) {
        if let Some(margins) = &self.margins {
            *out += &format!("\x1b[?69h\x1b[{};{}s", margins.start + 1, margins.end);
        }
        let mut top = 0;
        let mut left = 0;
        if self.cursor.origin {
            *out += "\x1b[?6h";
            (top, left) = (self.region.start, self.columns().start);
        }
        // A pending wrap comes about only by printing the last character again.
        let cells = match self.grid.rows().nth(self.cursor.row) {
            Some(Row { cells, .. }) if self.cursor.col == self.size.cols => cells.as_slice(),
            _ => &[],
        };
        let last = cells.iter().rposition(|cell| cell.base != RIGHT_HALF);
        let last = last.filter(|_| cells.len() == self.size.cols);
        let row = self.cursor.row;
        let col = last.unwrap_or(self.column());
        let row = row.saturating_sub(top) + 1;
        let col = col.saturating_sub(left) + 1;
        *out += &format!("\x1b[?7h\x1b[{row};{col}H");
        self.paint_cells(last.map_or(&[], |last| &cells[last..]), out);
    }

    /// Switching screens has overwritten the cursor that the agent saved. We do not know on which
    /// row the agent began, so we go there and back by relative steps, where they surely cancel.
    fn save_cursor_again(&self, out: &mut String) {
        let Some(saved) = self.saved[0] else { return };
        let now = self.cursor;
        let crosses_region = saved.row < self.region.start || now.row >= self.region.end;
        let at_the_edge = now.col.max(saved.col) >= self.size.cols;
        if saved.row > now.row || crosses_region || at_the_edge {
            return;
        }
        let step = |from: usize, to: usize, [back, on]: [char; 2]| match from.abs_diff(to) {
            0 => String::new(),
            n => format!("\x1b[{n}{}", if to < from { back } else { on }),
        };
        let walk = |from: Cursor, to: Cursor| {
            step(from.row, to.row, ['A', 'B']) + &step(from.col, to.col, ['D', 'C'])
        };
        let there = walk(now, saved);
        let back = walk(saved, now);
        let charset = select_charset(&saved);
        *out += &format!("{there}{}{charset}\x1b7\x1b[0m{back}", saved.pen);
    }
}

fn select_charset(cursor: &Cursor) -> String {
    let shift = ["\x0f", "\x0e", "\x1bn", "\x1bo"][cursor.shift];
    format!("\x1b({}{shift}", char::from(cursor.charsets[0]))
}
