//! The line that a person types to say why they deny something.

use super::{Key, Motion, Token};

/// In characters.
pub const MAX_NOTE: usize = 500;

#[derive(Default)]
pub struct Note {
    pub text: String,
    pub ending: Option<Ending>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Sent,
    Dropped,
}

impl Note {
    /// Takes a token, which was sent as `bytes`.
    pub fn feed(&mut self, token: Token, bytes: &[u8]) {
        let typed = match token {
            _ if self.ending.is_some() => return,
            Token::Key(_, Motion::Release) => return,
            Token::Key(Key::CtrlC, _) => "\x1b".into(),
            Token::Key(Key::Plain(key), _) => key.to_string(),
            Token::Key(Key::Other, _) => shifted(bytes).unwrap_or_else(|| text_of(bytes)),
            Token::Pasted => text_of(bytes).replace(char::is_control, " "),
            _ => return,
        };
        match &*typed {
            "\r" | "\n" => self.ending = Some(Ending::Sent),
            "\x1b" => self.ending = Some(Ending::Dropped),
            "\x7f" | "\x08" => drop(self.text.pop()),
            "\x15" => self.text.clear(),
            _ if typed.contains(char::is_control) => {}
            _ => self.text.extend(typed.chars().take(MAX_NOTE - self.text.chars().count())),
        }
    }
}

fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// A key with Shift, where the agent has asked for all keys as sequences: kitty's `CSI KEY:SHIFTED;2u`,
/// or xterm's `CSI 27;2;KEY~`.
fn shifted(bytes: &[u8]) -> Option<String> {
    let body = str::from_utf8(bytes).ok()?.strip_prefix("\x1b[")?;
    let code = match body.strip_prefix("27;2;") {
        Some(rest) => rest.strip_suffix('~')?,
        None => {
            let (keys, rest) = body.strip_suffix('u')?.split_once(';')?;
            (rest.split([':', ';']).next() == Some("2")).then_some(())?;
            keys.split(':').take(2).filter(|code| !code.is_empty()).last()?
        }
    };
    Some(char::from_u32(code.parse().ok()?)?.to_uppercase().collect())
}
