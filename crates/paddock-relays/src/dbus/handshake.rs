//! The SASL exchange that precedes D-Bus messages.
//!
//! The relay holds one exchange with each side and forwards none of the client's bytes, so the
//! bus and the relay cannot disagree on where messages begin.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;

use crate::{invalid, line};

const MAX_LINE: usize = 512;
const MAX_COMMANDS: usize = 32;

/// The server's states, as the specification names them.
#[derive(Clone, Copy)]
enum WaitingFor {
    Auth,
    Data,
    Begin,
}

/// Leaves both streams at their first message. Returns false if the client left instead.
pub(super) fn perform(client: &UnixStream, bus: &UnixStream) -> io::Result<bool> {
    // The bus takes our identity from the socket, so whatever the client claims is moot.
    if ask(bus, "\0AUTH EXTERNAL")?.trim_end() != "DATA" {
        return Err(invalid("the bus does not offer EXTERNAL authentication"));
    }
    // Passed on as it is, since clients compare the bus's id in it with their address.
    let accepted = ask(bus, "DATA")?;
    if !accepted.starts_with("OK ") {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the bus rejected this user"));
    }

    let mut state = WaitingFor::Auth;
    for count in 0..MAX_COMMANDS {
        let Some(line) = receive(client)? else { return Ok(false) };
        let command = match count {
            0 => line.strip_prefix('\0').ok_or_else(|| invalid("not a D-Bus client"))?,
            _ => &line,
        };
        let words: Vec<&str> = command.split_ascii_whitespace().collect();
        let answer;
        (state, answer) = match (state, words.as_slice()) {
            (WaitingFor::Auth, ["AUTH", "EXTERNAL"]) => (WaitingFor::Data, "DATA".into()),
            (WaitingFor::Auth, ["AUTH", "EXTERNAL", _]) | (WaitingFor::Data, ["DATA", ..]) => {
                (WaitingFor::Begin, accepted.clone())
            }
            (WaitingFor::Auth, ["AUTH", ..]) | (_, ["CANCEL" | "ERROR", ..]) => {
                (WaitingFor::Auth, "REJECTED EXTERNAL".into())
            }
            (WaitingFor::Begin, ["NEGOTIATE_UNIX_FD"]) => (state, ask(bus, "NEGOTIATE_UNIX_FD")?),
            (WaitingFor::Begin, ["BEGIN"]) => return send(bus, "BEGIN").map(|()| true),
            (_, ["BEGIN", ..]) => return Err(invalid("D-Bus client began out of turn")),
            _ => (state, "ERROR".into()),
        };
        send(client, &answer)?;
    }
    Err(invalid("D-Bus client does not finish authenticating"))
}

fn ask(bus: &UnixStream, command: &str) -> io::Result<String> {
    send(bus, command)?;
    receive(bus)?.ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

fn send(mut stream: &UnixStream, line: &str) -> io::Result<()> {
    stream.write_all(format!("{line}\r\n").as_bytes())
}

/// Reads unbuffered: a message may follow BEGIN in the same write.
fn receive(mut stream: &UnixStream) -> io::Result<Option<String>> {
    let Some(line) = line::read(&mut stream, MAX_LINE)? else { return Ok(None) };
    match line.strip_suffix(b"\r").map(str::from_utf8) {
        Some(Ok(text)) => Ok(Some(text.into())),
        _ => Err(invalid("malformed line in D-Bus authentication")),
    }
}
