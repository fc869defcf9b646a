//! Entries for the fuzz targets, which need no terminal.

use std::time::{Duration, Instant};

use crate::input::{Gate, Guard, Tokenizer};
use crate::screen::{Canvas, Screen};
use crate::tty::Size;
use crate::view::Panel;
use crate::{Answer, Question};

/// Takes two window sizes and output. It must draw the same in pieces as it does whole.
pub fn output(data: &[u8]) {
    let Some((&[rows, cols, new_rows, new_cols], bytes)) = data.split_first_chunk() else { return };
    let mut screen = Screen::new(size([rows, cols]));
    screen.feed(bytes);
    // In a flood of lines, what is skimmed depends on where a batch ends.
    let is_flood = bytes.iter().filter(|&&byte| byte == b'\n').count() > screen.size().rows;
    if !is_flood && let Ok(text) = str::from_utf8(bytes) {
        let mut stepwise = Screen::new(screen.size());
        text.chars().for_each(|c| stepwise.feed(c.encode_utf8(&mut [0; 4]).as_bytes()));
        assert_eq!(stepwise.bring_back(Canvas::Whole), screen.bring_back(Canvas::Whole));
    }
    screen.resize(size([new_rows, new_cols]));
    screen.feed(bytes);
    screen.bring_back(Canvas::Whole);
    screen.bring_back(Canvas::Lines);
    assert!(!screen.text().concat().contains(char::is_control));
}

/// Each byte must come out once and in order, and a burst of input must never grant anything.
pub fn input(bytes: &[u8]) {
    let shown = Instant::now();
    let second = Duration::from_secs(1);
    let mut tokenizer = Tokenizer::default();
    let mut emitted = Vec::new();
    let mut gate = Gate::default();
    for (count, piece) in (0..).zip(bytes.chunks(1 + bytes.len() % 7)) {
        let now = shown + count * second / 16;
        tokenizer.feed(piece, now, &mut |_, bytes| emitted.extend_from_slice(bytes));
        gate.feed(piece, None, now);
    }
    assert_eq!([&emitted, tokenizer.unfinished()].concat(), bytes);
    assert_eq!(gate.passed, bytes);

    let question =
        Question { choices: vec![(Answer::Allow, String::new())], ..Question::default() };
    let mut gate = Gate::default();
    gate.guard.visible(shown);
    gate.feed(b"x", Some(&question), shown + second);
    gate.feed(bytes, Some(&question), shown + second);
    assert_eq!(gate.take_choice(shown + 2 * second), None);
}

/// A question must fit its window.
pub fn question(question: &Question, window: [u8; 2]) {
    let room = size(window);
    let panel = Panel { details: true, ..Panel::new(question, &Guard::default(), Instant::now()) };
    let lines = panel.lines(room);
    assert!(lines.len() <= room.rows);
    // A wide character cannot be cut in two.
    assert!(lines.iter().all(|line| line.width() <= room.cols.max(2)));
}

fn size([rows, cols]: [u8; 2]) -> Size {
    Size { rows: 1 + usize::from(rows % 32), cols: 1 + usize::from(cols % 128) }
}
