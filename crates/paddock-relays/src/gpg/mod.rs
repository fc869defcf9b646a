//! A relay to gpg-agent that lets a client list keys and has each use of one judged.
//!
//! Commands outside an allow-list get an error. A line over 1,000 bytes, which is the limit of the
//! Assuan protocol, or over 64 KiB in answer to an inquiry ends the connection.
//!
//! The client has no say in where pinentry appears or what it shows: the agent uses the display
//! or terminal that it was started with, and the relay writes the text.

mod command;
mod keybox;

use std::io::{self, BufReader, Write};
use std::os::unix::net::UnixStream;

use paddock_base::text::excerpt;

use crate::{invalid, line};
use command::Command;
pub use keybox::relay_keybox;

/// The agent would take the tail of a longer line for a new command.
const MAX_LINE: usize = 1000;
const MAX_INQUIRY: usize = 64 << 10;

/// What the agent may ask the client for. It never gets to ask it for a passphrase or a consent.
const INQUIRIES: &[&[u8]] = &[b"CIPHERTEXT", b"OPTION", b"TBSDATA"];

// Codes of libgpg-error, with gpg-agent as their source.
const FORBIDDEN: u32 = 4 << 24 | 251;
const UNKNOWN_OPTION: u32 = 4 << 24 | 174;

/// A use of a private key that the client asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyUse {
    /// What the key would do.
    pub operation: Operation,
    /// Forty upper-case hex digits, as `gpg --list-secret-keys --with-keygrip` prints them.
    pub keygrip: String,
}

/// What a private key can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Sign a digest. The agent never sees what it is a digest of.
    Sign,
    /// Decrypt a session key. With an RSA key, whoever may do this can also compute signatures.
    Decrypt,
}

/// Serves `client` from the freshly connected `agent` until the client leaves.
///
/// # Errors
///
/// `InvalidData` if a side breaks the protocol or a limit; otherwise what the sockets report.
pub fn relay(
    client: UnixStream,
    agent: UnixStream,
    judge: &dyn Fn(&KeyUse) -> Result<(), String>,
) -> io::Result<()> {
    let mut link =
        Link { client: Peer(BufReader::new(client)), agent: Peer(BufReader::new(agent)) };
    // The agent speaks first, with a greeting.
    link.pass_response()?;
    // The agent has one slot for the key, whichever operation follows.
    let mut selected = None;
    while let Some(line) = line::read(&mut link.client.0, MAX_LINE)? {
        match Command::parse(&line) {
            Command::Comment => {}
            Command::Forward(line) => drop(link.forward(&line)?),
            Command::Drop => link.client.send(b"OK")?,
            Command::Select(keygrip) => {
                selected = link.forward(&format!("SIGKEY {keygrip}"))?.then_some(keygrip);
            }
            Command::Reset => {
                selected = None;
                link.forward("RESET")?;
            }
            Command::Use(operation, line) => match selected.clone() {
                Some(keygrip) => link.use_key(&KeyUse { operation, keygrip }, &line, judge)?,
                None => link.refuse(FORBIDDEN, "No key is selected")?,
            },
            Command::Bye => return link.client.send(b"OK closing connection"),
            // gpg carries on after this error when it offers its environment.
            Command::UnknownOption => link.refuse(UNKNOWN_OPTION, "Paddock refuses this option")?,
            Command::Forbidden => link.refuse(FORBIDDEN, "Paddock refuses this command")?,
        }
    }
    Ok(())
}

struct Link {
    client: Peer,
    agent: Peer,
}

impl Link {
    fn use_key(
        &mut self,
        key_use: &KeyUse,
        line: &str,
        judge: &dyn Fn(&KeyUse) -> Result<(), String>,
    ) -> io::Result<()> {
        if let Err(reason) = judge(key_use) {
            return self.refuse(FORBIDDEN, &reason);
        }
        let verb = match key_use.operation {
            Operation::Sign => "sign",
            Operation::Decrypt => "decrypt",
        };
        let text = format!(
            "A program contained by Paddock wants to {verb} with the key that has the keygrip%0A{}",
            key_use.keygrip
        );
        self.agent.send(format!("SETKEYDESC {}", text.replace(' ', "+")).as_bytes())?;
        if self.agent.receive()? != b"OK" {
            return Err(invalid("gpg-agent did not accept the text for pinentry"));
        }
        self.forward(line).map(drop)
    }

    /// Returns whether the agent carried the command out.
    fn forward(&mut self, command: &str) -> io::Result<bool> {
        self.agent.send(command.as_bytes())?;
        self.pass_response()
    }

    fn pass_response(&mut self) -> io::Result<bool> {
        loop {
            let line = self.agent.receive()?;
            let mut words = line.split(|&byte| byte == b' ');
            match (words.next().unwrap_or_default(), words.next().unwrap_or_default()) {
                (b"OK", _) => return self.client.send(&line).map(|()| true),
                (b"ERR", _) => return self.client.send(&line).map(|()| false),
                (b"D" | b"S" | b"#", _) => self.client.send(&line)?,
                (b"INQUIRE", keyword) if INQUIRIES.contains(&keyword) => {
                    self.client.send(&line)?;
                    self.pass_data()?;
                }
                (b"INQUIRE", _) => self.agent.send(b"CAN")?,
                _ => return Err(invalid("gpg-agent sent an unknown kind of line")),
            }
        }
    }

    /// Passes only data, so that no command rides along should the agent stop inquiring early.
    fn pass_data(&mut self) -> io::Result<()> {
        let mut total = 0;
        loop {
            let line = self.client.receive()?;
            total += line.len();
            match line.as_slice() {
                b"END" | b"CAN" => return self.agent.send(&line),
                [b'D', b' ', ..] if total <= MAX_INQUIRY => self.agent.send(&line)?,
                _ => {
                    return Err(invalid("gpg client answered an inquiry with no or too much data"));
                }
            }
        }
    }

    fn refuse(&mut self, code: u32, reason: &str) -> io::Result<()> {
        // At four bytes a character, this still fits in a line.
        self.client.send(format!("ERR {code} {}", excerpt(reason, 240)).as_bytes())
    }
}

struct Peer(BufReader<UnixStream>);

impl Peer {
    fn send(&mut self, line: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(&[line, b"\n"].concat())
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        line::read(&mut self.0, MAX_LINE)?.ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }
}
