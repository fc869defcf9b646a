//! The agent's changes to the terminal's colours, with which it could make a question unreadable.

use std::collections::VecDeque;

use super::parser::{MAX_SEQUENCE, number};

const CHANGES_KEPT: usize = 512;

#[derive(Default)]
pub struct Palette {
    touched: bool,
    changes: VecDeque<String>,
}

impl Palette {
    /// Takes note of an OSC string.
    pub fn note(&mut self, body: &[u8]) {
        let mut fields = body.split(|&byte| byte == b';');
        let is_value = |field: &[u8]| !field.ends_with(b"?");
        let cut_short = body.len() + 2 >= MAX_SEQUENCE;
        let changes = match fields.next().map_or(0, number) {
            // The number itself may lie beyond the cut, behind a run of zeros.
            _ if cut_short && !body.contains(&b';') => true,
            4 | 5 => cut_short || fields.skip(1).step_by(2).any(is_value),
            10..=19 | 21 => cut_short || fields.any(is_value),
            104 | 105 | 110..=119 => self.touched,
            _ => false,
        };
        self.touched |= changes;
        // Sending a query again would give the agent a reply that it does not expect.
        if changes && !cut_short && !body.contains(&b'?') {
            if self.changes.len() == CHANGES_KEPT {
                self.changes.pop_front();
            }
            self.changes.push_back(format!("\x1b]{}\x1b\\", String::from_utf8_lossy(body)));
        }
    }

    /// Some terminals take U+009D, or that byte alone, for `ESC ]`. No honest program sends it.
    pub fn note_text(&mut self, text: &[u8]) {
        self.touched |= memchr::memchr(0x9d, text).is_some()
            && text
                .utf8_chunks()
                .any(|run| run.valid().contains('\u{9d}') || run.invalid() == [0x9d]);
    }

    /// Empty unless the agent changed a colour: a reset also undoes a theme that the shell has set.
    pub fn reset(&self) -> &'static str {
        if self.touched { "\x1b]104\x1b\\\x1b]105\x1b\\\x1b]110\x1b\\\x1b]111\x1b\\" } else { "" }
    }

    pub fn replay(&self) -> impl Iterator<Item = &str> {
        self.changes.iter().map(String::as_str)
    }
}
