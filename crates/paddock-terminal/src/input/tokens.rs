//! Tells keys from pastes, mouse reports and the terminal's replies.

use std::time::{Duration, Instant};

const BEL: u8 = 0x07;
const CTRL_C: u8 = 0x03;
const ESC: u8 = 0x1b;
const CSI_8_BIT: u8 = 0x9b;
const PASTE_END: &[u8] = b"\x1b[201~";

/// Anything longer is handed on in pieces.
const MAX_TOKEN: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Key(Key, Motion),
    PasteStart,
    Pasted,
    PasteEnd,
    Mouse,
    /// The answer to a query, or a report such as a change of focus.
    Reply,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// A character, with no modifier held.
    Plain(char),
    CtrlC,
    Up,
    Down,
    Other,
}

/// Only the kitty keyboard protocol reports anything but presses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Press,
    Repeat,
    Release,
}

#[derive(Default)]
pub struct Tokenizer {
    inside: Inside,
    bytes: Vec<u8>,
    last_input: Option<Instant>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Inside {
    #[default]
    Nothing,
    Utf8 {
        missing: u32,
    },
    Escape,
    Ss3,
    Csi {
        body: usize,
    },
    X10Mouse {
        missing: u32,
    },
    Text {
        ends_at_bell: bool,
    },
    Paste,
}

const OTHER_KEY: Token = Token::Key(Key::Other, Motion::Press);

impl Tokenizer {
    /// Gives every byte to `emit` once and in order, when its token is complete.
    pub fn feed(&mut self, bytes: &[u8], now: Instant, emit: &mut impl FnMut(Token, &[u8])) {
        if self.deadline().is_some_and(|deadline| deadline <= now) {
            let is_paste = self.inside == Inside::Paste;
            self.finish(if is_paste { Token::Pasted } else { OTHER_KEY }, emit);
        }
        for &byte in bytes {
            self.push(byte, emit);
            self.last_input = Some(now);
        }
    }

    pub fn unfinished(&self) -> &[u8] {
        &self.bytes
    }

    /// When silence shows that the unfinished token was Escape, or Alt with a key.
    pub fn deadline(&self) -> Option<Instant> {
        let patience = match self.inside {
            Inside::Escape => 100,
            Inside::Csi { body } if body == self.bytes.len() => 1000,
            Inside::Ss3 | Inside::Text { .. } => 1000,
            Inside::Paste => 10_000,
            // The rest may be one letter, which must never pass for a key, however late it is.
            _ => return None,
        };
        Some(self.last_input? + Duration::from_millis(patience))
    }

    fn push(&mut self, byte: u8, emit: &mut impl FnMut(Token, &[u8])) {
        let belongs = match self.inside {
            Inside::Nothing | Inside::Paste => true,
            Inside::Utf8 { .. } => (0x80..0xc0).contains(&byte),
            Inside::Escape | Inside::Ss3 | Inside::Csi { .. } => (b' '..=0x7f).contains(&byte),
            Inside::X10Mouse { .. } | Inside::Text { .. } => byte != CTRL_C,
        };
        if !belongs {
            self.finish(OTHER_KEY, emit);
        }
        if self.inside == Inside::Paste && byte == ESC && !self.bytes.is_empty() {
            self.hand_on(Token::Pasted, emit);
        }
        self.bytes.push(byte);
        match self.advance(byte) {
            Some(Token::Pasted) => self.hand_on(Token::Pasted, emit),
            Some(token) => self.finish(token, emit),
            None if self.bytes.len() < MAX_TOKEN || byte == ESC => {}
            None if matches!(self.inside, Inside::Text { .. }) => self.hand_on(Token::Reply, emit),
            None => self.finish(OTHER_KEY, emit),
        }
    }

    /// Returns the token that `byte`, which is already stored, completes.
    fn advance(&mut self, byte: u8) -> Option<Token> {
        let press = |key| Some(Token::Key(key, Motion::Press));
        self.inside = match (self.inside, byte) {
            (Inside::Nothing, ESC) => Inside::Escape,
            (Inside::Nothing, CTRL_C) => return press(Key::CtrlC),
            (Inside::Nothing, b' '..=b'~') => return press(Key::Plain(byte.into())),
            (Inside::Nothing, 0xc2..=0xf4) => Inside::Utf8 { missing: byte.leading_ones() - 1 },
            // The agent can ask for replies in this form.
            (_, CSI_8_BIT)
                if matches!(
                    (self.inside, &self.bytes[..]),
                    (Inside::Nothing, _) | (Inside::Utf8 { .. }, [0xc2, _])
                ) =>
            {
                Inside::Csi { body: self.bytes.len() }
            }
            (Inside::Utf8 { missing: missing @ 2.. }, _) => Inside::Utf8 { missing: missing - 1 },
            (Inside::Escape, b'[') => Inside::Csi { body: 2 },
            (Inside::Escape, b'O') | (Inside::Ss3, b'0'..=b';') => Inside::Ss3,
            (Inside::Escape, b']' | b'P' | b'X' | b'^' | b'_') => {
                Inside::Text { ends_at_bell: byte == b']' }
            }
            (Inside::Ss3, b'A') => return press(Key::Up),
            (Inside::Ss3, b'B') => return press(Key::Down),
            (Inside::Csi { body }, b'M') if body + 1 == self.bytes.len() => {
                Inside::X10Mouse { missing: 3 }
            }
            (Inside::Csi { body }, b'@'..) => {
                return Some(classify(&self.bytes[body..self.bytes.len() - 1], byte));
            }
            // In the UTF-8 form of the report, a coordinate can take two bytes.
            (Inside::X10Mouse { .. }, 0x80..0xc0)
                if matches!(self.bytes[..], [.., 0xc2..0xe0, _]) =>
            {
                self.inside
            }
            (Inside::X10Mouse { missing: 1 }, _) => return Some(Token::Mouse),
            (Inside::X10Mouse { missing }, _) => Inside::X10Mouse { missing: missing - 1 },
            (Inside::Text { ends_at_bell: true }, BEL) => return Some(Token::Reply),
            (Inside::Text { .. }, _) if self.bytes.ends_with(b"\x1b\\") => {
                return Some(Token::Reply);
            }
            (Inside::Paste, _) if self.bytes == PASTE_END => return Some(Token::PasteEnd),
            (Inside::Paste, _) if !PASTE_END.starts_with(&self.bytes) => {
                return Some(Token::Pasted);
            }
            (Inside::Csi { .. } | Inside::Text { .. } | Inside::Paste, _) => self.inside,
            _ => return press(Key::Other),
        };
        None
    }

    fn finish(&mut self, token: Token, emit: &mut impl FnMut(Token, &[u8])) {
        self.hand_on(token, emit);
        self.inside = if token == Token::PasteStart { Inside::Paste } else { Inside::Nothing };
    }

    fn hand_on(&mut self, token: Token, emit: &mut impl FnMut(Token, &[u8])) {
        emit(token, &self.bytes);
        self.bytes.clear();
    }
}

/// What `CSI body last` is.
fn classify(body: &[u8], last: u8) -> Token {
    let body = str::from_utf8(body).unwrap_or_default();
    let is_numeric = body.bytes().all(|byte| (b'0'..=b';').contains(&byte));
    let number = |field: usize, part: usize| {
        body.split(';').nth(field)?.split(':').nth(part)?.parse::<u32>().ok()
    };
    let motion = match number(1, 1) {
        Some(2) => Motion::Repeat,
        Some(3) => Motion::Release,
        _ => Motion::Press,
    };
    // The two high bits are Caps Lock and Num Lock.
    let modifiers = number(1, 0).unwrap_or(1).saturating_sub(1) & !0xc0;
    let character = |code: Option<u32>| match (code.and_then(char::from_u32), modifiers) {
        (Some(c), 0) => Key::Plain(c),
        (Some('c'), 4) => Key::CtrlC,
        _ => Key::Other,
    };
    match last {
        b'M' | b'm' => Token::Mouse,
        _ if !is_numeric => Token::Reply,
        b'R' | b'I' | b'O' | b'c' | b'n' | b't' | b'x' => Token::Reply,
        b'~' if body == "200" => Token::PasteStart,
        b'~' if number(0, 0) == Some(27) => Token::Key(character(number(2, 0)), motion),
        b'u' => Token::Key(character(number(0, 0)), motion),
        b'A' => Token::Key(Key::Up, motion),
        b'B' => Token::Key(Key::Down, motion),
        _ => Token::Key(Key::Other, motion),
    }
}
