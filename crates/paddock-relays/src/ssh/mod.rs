//! A relay to an ssh-agent that lets a client list keys and has each signature judged.
//!
//! Every other request gets the agent protocol's failure reply. A message over 256 KiB, which is
//! OpenSSH's own limit, ends the connection.

mod key;
mod known_hosts;
mod purpose;
mod wire;

use std::io;
use std::os::unix::net::UnixStream;

pub use key::fingerprint;
pub use known_hosts::host_names;
use paddock_base::text::excerpt;
use purpose::Binding;
pub use purpose::Purpose;
use wire::Reader;

const FAILURE: u8 = 5;
const SUCCESS: u8 = 6;
const REQUEST_IDENTITIES: u8 = 11;
const IDENTITIES_ANSWER: u8 = 12;
const SIGN_REQUEST: u8 = 13;
const EXTENSION: u8 = 27;

/// The flags that select SHA-256 and SHA-512 for an RSA key.
const KNOWN_SIGN_FLAGS: u32 = 2 | 4;

/// A signature that the client asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signing {
    /// The agent's comment on the key, if any, and its fingerprint: `me@laptop SHA256:…`.
    pub key: String,
    /// What the signature would be good for.
    pub purpose: Purpose,
}

/// Serves `client` from the freshly connected `agent` until the client hangs up.
///
/// The protocol's refusal has no room for the judge's text.
///
/// # Errors
///
/// `InvalidData` for an empty or oversized message; otherwise what the sockets report.
pub fn relay(
    client: UnixStream,
    agent: UnixStream,
    judge: &dyn Fn(&Signing) -> Result<(), String>,
) -> io::Result<()> {
    let mut binding = Binding::Unbound;
    while let Some(message) = wire::receive(&client)? {
        let reply = match Request::parse(&message) {
            Some(Request::List) => ask(&agent, &message)?,
            Some(Request::Bind(claimed)) => {
                let reply = ask(&agent, &message)?;
                // The agent checks the host's signature; until then a bind is only a claim.
                if reply == [SUCCESS] && binding != Binding::Forwarded {
                    binding = claimed;
                }
                reply
            }
            Some(Request::Sign { key, data }) => {
                let listing = ask(&agent, &[REQUEST_IDENTITIES])?;
                // Nobody is asked about a key that the agent does not hold.
                let signing = describe(key, &listing)
                    .map(|key| Signing { key, purpose: Purpose::of(data, &binding) });
                match signing {
                    Some(signing) if judge(&signing).is_ok() => ask(&agent, &message)?,
                    _ => vec![FAILURE],
                }
            }
            None => vec![FAILURE],
        };
        wire::send(&client, &reply)?;
    }
    Ok(())
}

enum Request<'a> {
    List,
    Bind(Binding),
    Sign { key: &'a [u8], data: &'a [u8] },
}

impl<'a> Request<'a> {
    fn parse(message: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(message);
        let request = match reader.u8()? {
            REQUEST_IDENTITIES => Self::List,
            SIGN_REQUEST => {
                let key = reader.string()?;
                let data = reader.string()?;
                let flags = reader.u32()?;
                (flags & !KNOWN_SIGN_FLAGS == 0).then_some(Self::Sign { key, data })?
            }
            EXTENSION if reader.string()? == b"session-bind@openssh.com" => {
                let host_key = reader.string()?.into();
                let session = reader.string()?.into();
                let _signature = reader.string()?;
                match reader.u8()? {
                    0 => Self::Bind(Binding::Direct { host_key, session }),
                    _ => Self::Bind(Binding::Forwarded),
                }
            }
            _ => return None,
        };
        reader.finish(request)
    }
}

/// Names `key` if the agent's `listing` has it.
fn describe(key: &[u8], listing: &[u8]) -> Option<String> {
    let mut reader = Reader(listing.strip_prefix(&[IDENTITIES_ANSWER])?);
    for _ in 0..reader.u32()? {
        let listed = reader.string()?;
        let comment = reader.string()?;
        if listed == key {
            let comment = excerpt(&String::from_utf8_lossy(comment), 256);
            return Some(format!("{comment} {}", fingerprint(key)).trim_start().into());
        }
    }
    None
}

fn ask(agent: &UnixStream, message: &[u8]) -> io::Result<Vec<u8>> {
    wire::send(agent, message)?;
    wire::receive(agent)?
        .ok_or_else(|| io::Error::new(io::ErrorKind::UnexpectedEof, "ssh-agent hung up"))
}
