//! The agent's output on its way to the user's terminal.

use std::collections::VecDeque;
use std::mem;

use crate::screen::Screen;
use crate::tty::Size;

/// How much is on its way at once. Little, so that Ctrl-C and questions show promptly.
pub const BATCH: usize = 32 * 1024;
/// How much the agent can write during a question before its writes block.
const MAX_HELD_OUTPUT: usize = 16 << 20;

/// Ctrl-D, which has no echo.
const END_OF_FILE: u8 = 0x04;

pub struct Output {
    /// What the terminal will show once it has taken `ready`.
    pub screen: Screen,
    pub ready: Vec<u8>,
    /// Read from the agent, and not yet seen by `screen`.
    held: VecDeque<u8>,
    /// The start of a character. Interrupted there, a terminal would print a replacement for it.
    partial: Vec<u8>,
    /// The echo to come of input that the user's terminal has echoed already.
    echo: VecDeque<u8>,
}

impl Output {
    pub fn new(size: Size) -> Self {
        let (ready, held, partial, echo) = Default::default();
        Self { screen: Screen::new(size), ready, held, partial, echo }
    }

    pub fn has_room(&self, asking: bool) -> bool {
        self.held.len() < if asking { MAX_HELD_OUTPUT } else { BATCH }
    }

    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn receive(&mut self, bytes: &[u8]) {
        let echoed = bytes.iter().zip(&self.echo).take_while(|(a, b)| a == b).count();
        self.echo.drain(..if echoed == bytes.len() { echoed } else { self.echo.len() });
        if self.held.is_empty() {
            self.screen.feed(&bytes[..echoed]);
        }
        self.held.extend(&bytes[echoed..]);
    }

    /// Adds text of our own, unless too much is held already.
    pub fn add(&mut self, text: &str) {
        if self.has_room(true) {
            self.held.extend(text.bytes());
        }
    }

    pub fn expect_echo(&mut self, typed: &[u8]) {
        for &byte in typed.iter().filter(|&&byte| byte != END_OF_FILE) {
            self.echo.extend((byte == b'\n').then_some(b'\r'));
            self.echo.push_back(byte);
        }
    }

    /// Moves one batch to `ready`. If the user's terminal `adds_returns` of its own, those that
    /// the agent's terminal added are taken out.
    pub fn pass(&mut self, adds_returns: bool) {
        let mut batch = mem::take(&mut self.partial);
        let (next, _) = self.held.as_slices();
        let length = next.len().min(BATCH);
        batch.extend_from_slice(&next[..length]);
        self.held.drain(..length);
        if self.held.is_empty() {
            self.held.shrink_to(2 * BATCH);
        }
        self.partial = batch.split_off(batch.len() - unfinished_character(&batch));
        self.screen.feed(&batch);
        if !adds_returns {
            return self.ready.append(&mut batch);
        }
        for line in batch.split_inclusive(|&byte| byte == b'\n') {
            match line.strip_suffix(b"\r\n") {
                Some(text) => self.ready.extend(text.iter().chain(b"\n")),
                None => self.ready.extend_from_slice(line),
            }
        }
    }

    /// No more will come, so a character that was begun stays that way.
    pub fn end(&mut self) {
        self.ready.append(&mut self.partial);
    }
}

/// How many bytes at the end are only the start of a UTF-8 character.
fn unfinished_character(bytes: &[u8]) -> usize {
    let is_start = |&length: &usize| {
        let error = str::from_utf8(&bytes[bytes.len() - length..]).err();
        error.is_some_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (1..=bytes.len().min(3)).find(is_start).unwrap_or(0)
}
