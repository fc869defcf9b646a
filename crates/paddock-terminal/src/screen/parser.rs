//! Splits the agent's output into text, controls and escape sequences.

use super::State;

/// Longer sequences carry images or clipboards, of which we need only the beginning.
pub const MAX_SEQUENCE: usize = 4096;

const BEL: u8 = 0x07;
const CAN: u8 = 0x18;
const SUB: u8 = 0x1a;
const ESC: u8 = 0x1b;
const DEL: u8 = 0x7f;

#[derive(Default)]
pub struct Parser {
    inside: Inside,
    sequence: Vec<u8>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Inside {
    #[default]
    Text,
    Escape,
    Csi,
    Osc,
    /// DCS, APC, PM, SOS, or the window title of `screen` and `tmux`.
    OtherString,
}

impl Parser {
    /// `out_of_sight` says that the text will have scrolled away before anyone looks.
    pub fn feed(&mut self, mut bytes: &[u8], out_of_sight: bool, state: &mut State) {
        while let Some(&first) = bytes.first() {
            let in_text = self.inside == Inside::Text;
            let used = if in_text && let Some((body, last)) = whole_csi(bytes) {
                state.csi(body, last);
                body.len() + 3
            } else if in_text && first != ESC && out_of_sight && state.may_skim() {
                let length = memchr::memchr(ESC, bytes).unwrap_or(bytes.len());
                state.skim(&bytes[..length]);
                length
            } else if is_control(first) {
                self.control(first, state);
                1
            } else {
                self.printable(bytes, state)
            };
            bytes = &bytes[used..];
        }
    }

    /// The beginning of the sequence in which the output has stopped.
    pub fn unfinished(&self) -> &[u8] {
        &self.sequence
    }

    fn control(&mut self, byte: u8, state: &mut State) {
        match (byte, self.inside) {
            (ESC | CAN | SUB, _) | (BEL, Inside::Osc) => {
                if self.inside == Inside::Osc {
                    state.osc(&self.sequence[2..]);
                }
                self.end();
                if byte == ESC {
                    self.inside = Inside::Escape;
                    self.sequence.push(ESC);
                }
            }
            (_, Inside::Osc | Inside::OtherString) => {}
            // Terminals obey a control even in the middle of a sequence.
            _ => state.execute(byte),
        }
    }

    /// Consumes at least one byte, and returns how many.
    fn printable(&mut self, bytes: &[u8], state: &mut State) -> usize {
        let run = |stop: fn(u8) -> bool| bytes.iter().position(|&b| stop(b)).unwrap_or(bytes.len());
        match self.inside {
            Inside::Text => {
                let length = run(is_control);
                state.print(&bytes[..length]);
                length
            }
            Inside::Osc | Inside::OtherString => {
                let length = run(is_control);
                self.keep(&bytes[..length], state);
                length
            }
            Inside::Csi if bytes[0] < b'@' => {
                let length = run(|byte| !(b' '..b'@').contains(&byte));
                self.keep(&bytes[..length], state);
                length
            }
            // No sequence ends like this, so it is text again.
            _ if !bytes[0].is_ascii() => {
                self.end();
                self.printable(bytes, state)
            }
            Inside::Csi => {
                state.csi(&self.sequence[2..], bytes[0]);
                self.end();
                1
            }
            Inside::Escape => {
                self.inside = match (self.sequence.len(), bytes[0]) {
                    (_, b' '..=b'/') => Inside::Escape,
                    (1, b'[') => Inside::Csi,
                    (1, b']') => Inside::Osc,
                    (1, b'P' | b'X' | b'^' | b'_' | b'k') => Inside::OtherString,
                    (_, last) => {
                        state.escape(&self.sequence[1..], last);
                        self.end();
                        return 1;
                    }
                };
                self.keep(&bytes[..1], state);
                1
            }
        }
    }

    fn keep(&mut self, bytes: &[u8], state: &mut State) {
        state.palette.note_text(bytes);
        let room = MAX_SEQUENCE - self.sequence.len();
        self.sequence.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    fn end(&mut self) {
        self.inside = Inside::Text;
        self.sequence.clear();
    }
}

/// The usual case, which needs no copy: the parameters and final byte of a leading sequence.
fn whole_csi(bytes: &[u8]) -> Option<(&[u8], u8)> {
    let rest = bytes.strip_prefix(b"\x1b[")?;
    let length = rest.iter().position(|byte| !(b' '..b'@').contains(byte))?;
    (b'@'..DEL).contains(&rest[length]).then(|| (&rest[..length], rest[length]))
}

/// Whether each newline in `bytes` leads to a new row. Agents that draw inline go back up instead.
pub fn only_advances(bytes: &[u8]) -> bool {
    memchr::memchr_iter(ESC, bytes).all(|at| match whole_csi(&bytes[at..]) {
        Some((_, last)) => matches!(last, b'm' | b'K'),
        None => !matches!(bytes.get(at + 1), Some(b'M' | b'8')),
    })
}

fn is_control(byte: u8) -> bool {
    byte < b' ' || byte == DEL
}

/// The numbers between `separator`s. A missing one is zero, and a huge one saturates.
pub fn numbers(bytes: &[u8], separator: u8) -> impl Iterator<Item = u16> {
    bytes.split(move |&byte| byte == separator).map(number)
}

/// The number at the start of `bytes`.
pub fn number(bytes: &[u8]) -> u16 {
    let digits = bytes.iter().take_while(|byte| byte.is_ascii_digit());
    digits.fold(0, |n: u16, digit| n.saturating_mul(10).saturating_add((digit - b'0').into()))
}
