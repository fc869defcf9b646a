//! Telling from a client's first bytes what it speaks.

#[cfg(fuzzing)]
mod fuzzing;

use std::io::{self, ErrorKind};
use std::time::Duration;

use paddock_policy::Origin;
use rustls::server::Acceptor;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::tls::{H1, H2};

const MAX_OPENING: usize = 64 << 10;
/// How long a client may stop in the middle of what could be a request line.
pub const REQUEST_LINE_TIMEOUT: Duration = Duration::from_secs(1);

pub enum Protocol {
    Http,
    /// With the name that it asks for, and whether it offers HTTP.
    Tls(Option<String>, bool),
    Other,
}

/// Reads into `opening` until it is clear what the client speaks.
pub async fn listen(client: &mut TcpStream, opening: &mut Vec<u8>) -> io::Result<Protocol> {
    loop {
        opening.reserve(4096);
        let is_tls = opening.first() == Some(&0x16);
        let timeout =
            if opening.is_empty() || is_tls { Duration::MAX } else { REQUEST_LINE_TIMEOUT };
        let read =
            tokio::time::timeout(timeout, client.read_buf(opening)).await.unwrap_or(Ok(0))?;
        let protocol =
            if opening.first() == Some(&0x16) { hello(opening)? } else { request_line(opening) };
        match protocol {
            Some(protocol) => return Ok(protocol),
            None if read > 0 && opening.len() < MAX_OPENING => {}
            None if opening.is_empty() || is_tls => return Err(ErrorKind::UnexpectedEof.into()),
            // Half a request line is left to the HTTP parser, so that stalling gains nothing.
            None => {
                return Ok(if opening.contains(&b'/') { Protocol::Http } else { Protocol::Other });
            }
        }
    }
}

fn hello(mut bytes: &[u8]) -> io::Result<Option<Protocol>> {
    if bytes.get(1).is_some_and(|&major| major != 3) {
        return Ok(Some(Protocol::Other));
    }
    let mut acceptor = Acceptor::default();
    while !bytes.is_empty() {
        acceptor.read_tls(&mut bytes)?;
        if let Some(accepted) = acceptor.accept().map_err(|(error, _)| io::Error::other(error))? {
            let hello = accepted.client_hello();
            let web = hello
                .alpn()
                .is_some_and(|mut offered| offered.any(|name| name == H1 || name == H2));
            return Ok(Some(Protocol::Tls(hello.server_name().map(String::from), web)));
        }
    }
    Ok(None)
}

/// Decides once the first line is whole, or cannot be a request line.
fn request_line(bytes: &[u8]) -> Option<Protocol> {
    let bytes = bytes.trim_ascii_start();
    let line = bytes.split(|&byte| byte == b'\n').next()?;
    let method = line.split(|&byte| byte == b' ').next()?;
    let is_token = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
    if method.len() > 64 || !method.iter().all(is_token) {
        return Some(Protocol::Other);
    }
    let is_http =
        || line.rsplit(|&byte| byte == b' ').next().is_some_and(|last| last.starts_with(b"HTTP/"));
    (line.len() < bytes.len()).then(|| if is_http() { Protocol::Http } else { Protocol::Other })
}

/// The host that a first request names, if its header has arrived.
pub fn host_in(opening: &[u8]) -> Option<paddock_policy::Host> {
    let lines = opening.split(|&byte| byte == b'\n');
    let mut fields = lines.filter_map(|line| str::from_utf8(line).ok()?.split_once(':'));
    let (_, host) = fields.find(|(name, _)| name.eq_ignore_ascii_case("host"))?;
    Some(Origin::parse(&["http://", host.trim()].concat())?.host)
}
