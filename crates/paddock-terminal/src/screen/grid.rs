//! The cells of one screen.

use std::collections::VecDeque;
use std::ops::Range;

use super::pen::Pen;
use crate::tty::Size;

/// In a cell that was erased or never written.
pub const EMPTY: char = '\0';
/// In the cell after a wide character.
pub const RIGHT_HALF: char = '\u{1}';

#[derive(Clone, Copy, PartialEq)]
pub struct Cell {
    pub base: char,
    /// Combining characters, followed by [`EMPTY`].
    pub marks: [char; 3],
    pub pen: Pen,
}

/// Blank cells at the end are not stored, so that clearing a row costs nothing.
#[derive(Default)]
pub struct Row {
    pub cells: Vec<Cell>,
    /// Whether the text ran on into the next row.
    pub wrapped: bool,
}

pub struct Grid {
    rows: VecDeque<Row>,
    cols: usize,
}

impl Grid {
    pub fn new(size: Size) -> Self {
        Self { rows: (0..size.rows).map(|_| Row::default()).collect(), cols: size.cols }
    }

    pub fn row(&mut self, row: usize) -> &mut Row {
        &mut self.rows[row]
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter()
    }

    pub fn resize(&mut self, size: Size, lost_at_top: usize) {
        self.rows.drain(..lost_at_top);
        self.rows.resize_with(size.rows, Row::default);
        if size.cols != self.cols {
            self.rows.iter_mut().for_each(|row| row.erase(size.cols..size.cols, 0, Cell::BLANK));
        }
        self.cols = size.cols;
    }

    pub fn scroll_up(&mut self, rows: Range<usize>, cols: Range<usize>, n: usize, blank: Cell) {
        if cols.len() < self.cols {
            return self.shift_part(rows.collect(), cols, n, blank);
        }
        (0..n.min(rows.len())).for_each(|_| self.recycle(rows.start, rows.end - 1, blank));
    }

    pub fn scroll_down(&mut self, rows: Range<usize>, cols: Range<usize>, n: usize, blank: Cell) {
        if cols.len() < self.cols {
            return self.shift_part(rows.rev().collect(), cols, n, blank);
        }
        (0..n.min(rows.len())).for_each(|_| self.recycle(rows.end - 1, rows.start, blank));
    }

    fn recycle(&mut self, from: usize, to: usize, blank: Cell) {
        if let Some(mut row) = self.rows.remove(from) {
            row.erase(0..self.cols, self.cols, blank);
            self.rows.insert(to, row);
        }
    }

    /// Moves the cells between the margins by `n` places towards the first of `rows`.
    fn shift_part(&mut self, rows: Vec<usize>, cols: Range<usize>, n: usize, blank: Cell) {
        for (index, &row) in rows.iter().enumerate() {
            let cells = match rows.get(index + n) {
                Some(&source) => self.rows[source].span(cols.clone()).to_vec(),
                None => vec![blank; cols.len()],
            };
            self.rows[row].put(cols.start, cells.into_iter());
        }
    }
}

impl Row {
    pub fn put(&mut self, col: usize, cells: impl ExactSizeIterator<Item = Cell>) {
        if col == self.cells.len() {
            return self.cells.extend(cells);
        }
        let span = self.span(col..col + cells.len());
        span.iter_mut().zip(cells).for_each(|(place, cell)| *place = cell);
    }

    /// Adds a combining character to the one that ends before `col`.
    pub fn mark(&mut self, col: usize, mark: char) {
        let before = self.cells.get_mut(..col).unwrap_or_default();
        if let Some(cell) = before.iter_mut().rfind(|cell| cell.base != RIGHT_HALF)
            && let Some(free) = cell.marks.iter_mut().find(|place| **place == EMPTY)
        {
            *free = mark;
        }
    }

    pub fn erase(&mut self, cols: Range<usize>, width: usize, blank: Cell) {
        let to_the_end = cols.end >= width;
        self.wrapped &= !to_the_end;
        if to_the_end && blank.pen == Pen::PLAIN {
            self.split_at(cols.start);
            self.cells.truncate(cols.start);
        } else {
            self.span(cols).fill(blank);
        }
    }

    pub fn insert(&mut self, cols: Range<usize>, n: usize, blank: Cell) {
        let n = n.min(cols.len());
        self.split_at(cols.end - n);
        let span = self.span(cols);
        span.rotate_right(n);
        span[..n].fill(blank);
    }

    pub fn delete(&mut self, cols: Range<usize>, n: usize, blank: Cell) {
        let n = n.min(cols.len());
        self.split_at(cols.start + n);
        let span = self.span(cols);
        span[..n].fill(blank);
        span.rotate_left(n);
    }

    pub fn text(&self) -> String {
        let bases = self.cells.iter().map(|cell| cell.base).filter(|&c| c != RIGHT_HALF);
        let text: String = bases.map(|c| if c == EMPTY { ' ' } else { c }).collect();
        text.trim_end().to_owned()
    }

    /// The cells in `cols`, with no wide character across either end.
    fn span(&mut self, cols: Range<usize>) -> &mut [Cell] {
        if self.cells.len() < cols.end {
            self.cells.resize(cols.end, Cell::BLANK);
        }
        self.split_at(cols.start);
        self.split_at(cols.end);
        &mut self.cells[cols]
    }

    /// Half a wide character cannot be shown, so terminals erase both halves.
    fn split_at(&mut self, col: usize) {
        if self.cells.get(col).is_some_and(|cell| cell.base == RIGHT_HALF) {
            let blank = Cell::new(EMPTY, self.cells[col].pen.background());
            self.cells[col.saturating_sub(1)..=col].fill(blank);
        }
    }
}

impl Cell {
    pub const BLANK: Self = Self::new(EMPTY, Pen::PLAIN);

    pub const fn new(base: char, pen: Pen) -> Self {
        Self { base, marks: [EMPTY; 3], pen }
    }
}
