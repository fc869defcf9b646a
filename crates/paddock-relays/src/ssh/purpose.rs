//! Tells from the data to be signed what the signature would be good for.

use paddock_base::text::is_deceptive;

use super::wire::Reader;

const USERAUTH_REQUEST: u8 = 50;
const MAX_NAME: usize = 256;

/// What a signature would be good for. The names in it are short and safe to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Logging in to a server.
    Login {
        /// The account on the server.
        user: String,
        /// The key that signed the session, as the agent verified. `None` could be any server.
        host_key: Option<Vec<u8>>,
    },
    /// A signature as `ssh-keygen -Y sign` makes it.
    Signature {
        /// Where it is valid: `git` for commits and tags.
        namespace: String,
    },
    /// Anything else. It could be worth as much as either of the above, or be a certificate.
    Unknown,
}

/// What the agent has accepted through `session-bind@openssh.com` on this connection.
#[derive(PartialEq)]
pub(super) enum Binding {
    Unbound,
    Direct {
        host_key: Vec<u8>,
        session: Vec<u8>,
    },
    /// Requests come from another machine, which must not inherit what was allowed for a host.
    Forwarded,
}

impl Purpose {
    pub(super) fn of(data: &[u8], binding: &Binding) -> Self {
        // The formats cannot be confused: read as a length, this prefix exceeds any message.
        match data.strip_prefix(b"SSHSIG") {
            Some(rest) => signature(Reader(rest)),
            None => login(Reader(data), binding),
        }
        .unwrap_or(Self::Unknown)
    }
}

/// The format of OpenSSH's `PROTOCOL.sshsig`.
fn signature(mut reader: Reader) -> Option<Purpose> {
    let namespace = name(reader.string()?)?;
    let _reserved = reader.string()?;
    let _algorithm = reader.string()?;
    let _hash = reader.string()?;
    reader.finish(Purpose::Signature { namespace })
}

/// The format of RFC 4252, section 7, to which OpenSSH's host-bound method adds the host's key.
fn login(mut reader: Reader, binding: &Binding) -> Option<Purpose> {
    let signed_session = reader.string()?;
    let kind = reader.u8()?;
    let user = name(reader.string()?)?;
    let service = reader.string()?;
    let method = reader.string()?;
    let has_signature = reader.u8()?;
    if kind != USERAUTH_REQUEST || service != b"ssh-connection" || has_signature != 1 {
        return None;
    }
    let _algorithm = reader.string()?;
    let _key = reader.string()?;
    let signed_host = match method {
        b"publickey" => None,
        b"publickey-hostbound-v00@openssh.com" => Some(reader.string()?),
        _ => return None,
    };
    let host_key = match binding {
        Binding::Direct { host_key, session }
            if session == signed_session && signed_host.is_none_or(|key| key == host_key) =>
        {
            Some(host_key.clone())
        }
        _ => None,
    };
    reader.finish(Purpose::Login { user, host_key })
}

/// Rejects rather than cleans, so that two different names never look the same to the judge.
fn name(bytes: &[u8]) -> Option<String> {
    let name = str::from_utf8(bytes).ok()?;
    let is_plain = |c: char| (c.is_ascii() || c.is_alphanumeric()) && !is_deceptive(c);
    ((1..=MAX_NAME).contains(&name.chars().count()) && name.chars().all(is_plain))
        .then(|| name.into())
}
