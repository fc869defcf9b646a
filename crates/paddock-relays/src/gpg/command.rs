//! The allow-list of gpg-agent's commands.
//!
//! A forwarded line is rebuilt from words that were each checked, so that the agent cannot read
//! more into it than the relay did.

use super::Operation;

/// Queries, and what prepares a signature: the command, its flags and what its other words are.
const FORWARDED: &[(&str, &[&str], Operands)] = &[
    ("NOP", &[], Operands::Nothing),
    ("HAVEKEY", &["--list", "--info"], Operands::Hex),
    ("KEYINFO", &["--list", "--data", "--with-ssh", "--ssh-fpr"], Operands::Hex),
    ("READKEY", &["--", "--no-data"], Operands::Hex),
    ("SETHASH", &["--hash", "--pss", "--inquire"], Operands::Hex),
    ("GETINFO", &[], Operands::OneOf(&["version", "restricted"])),
];

/// Options that gpg needs to hear OK for, but that steer pinentry or report on it.
const DROPPED_OPTIONS: &[&str] = &[
    "allow-pinentry-notify",
    "display",
    "lc-ctype",
    "lc-messages",
    "pinentry-mode",
    "pinentry-user-data",
    "ttyname",
    "ttytype",
    "xauthority",
];

#[derive(Debug, PartialEq)]
pub(super) enum Command {
    /// Gets no response.
    Comment,
    Forward(String),
    /// Gets OK and never reaches the agent.
    Drop,
    Select(String),
    Use(Operation, String),
    Reset,
    Bye,
    UnknownOption,
    Forbidden,
}

impl Command {
    pub fn parse(line: &[u8]) -> Self {
        // Descriptions and paths come in any encoding, but are never forwarded.
        let line = String::from_utf8_lossy(line);
        let words: Vec<&str> = line.split_ascii_whitespace().collect();
        let Some((name, words)) = words.split_first() else { return Self::Comment };
        let name = name.to_ascii_uppercase();
        let rebuilt = [&[name.as_str()], words].concat().join(" ");
        match (name.as_str(), words) {
            _ if name.starts_with('#') => Self::Comment,
            ("RESET", []) => Self::Reset,
            ("BYE", _) => Self::Bye,
            ("OPTION", [setting, ..]) => option(setting),
            ("SETKEYDESC", _) => Self::Drop,
            ("SIGKEY" | "SETKEY", [keygrip]) if keygrip.len() == 40 && is_hex(keygrip) => {
                Self::Select(keygrip.to_ascii_uppercase())
            }
            ("PKSIGN", []) => Self::Use(Operation::Sign, rebuilt),
            ("PKDECRYPT", [] | ["--kem=PGP"]) => Self::Use(Operation::Decrypt, rebuilt),
            _ if is_forwarded(&name, words) => Self::Forward(rebuilt),
            _ => Self::Forbidden,
        }
    }
}

fn option(setting: &str) -> Command {
    let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
    match (name, value) {
        // These two only keep pinentry from appearing.
        ("pinentry-mode", "cancel" | "error") => Command::Forward(format!("OPTION {setting}")),
        ("agent-awareness", version) if version.split('.').all(is_hex) => {
            Command::Forward(format!("OPTION {setting}"))
        }
        _ if DROPPED_OPTIONS.contains(&name) => Command::Drop,
        _ => Command::UnknownOption,
    }
}

enum Operands {
    Nothing,
    /// Keygrips, digests and algorithm numbers.
    Hex,
    OneOf(&'static [&'static str]),
}

fn is_forwarded(name: &str, words: &[&str]) -> bool {
    let Some((_, flags, operands)) = FORWARDED.iter().find(|row| row.0 == name) else {
        return false;
    };
    words.iter().all(|word| {
        let (flag, value) = word.split_once('=').unwrap_or((word, ""));
        if flags.contains(&flag) {
            return value.bytes().all(|byte| byte.is_ascii_alphanumeric());
        }
        match operands {
            Operands::Nothing => false,
            Operands::Hex => is_hex(word),
            Operands::OneOf(known) => known.contains(word),
        }
    })
}

fn is_hex(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}
