//! The company proxy that the user's environment names.

use std::io::{self, ErrorKind};
use std::sync::OnceLock;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use paddock_policy::{Host, Reach};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const MAX_REPLY: usize = 16 << 10;

#[derive(Default)]
pub struct Proxy(OnceLock<Matcher>);

impl Proxy {
    /// The proxy that stands between this machine and `host`, if one does.
    pub fn before(&self, host: &Host, port: u16) -> Option<Intercept> {
        // Nothing on this machine is behind it, nor a database on the local network.
        let is_behind = match host.reach() {
            Reach::Public => true,
            Reach::Loopback => false,
            Reach::Private | Reach::Metadata => matches!(port, 80 | 443),
        };
        let scheme = if port == 80 { "http" } else { "https" };
        let url = is_behind.then(|| format!("{scheme}://{host}:{port}"))?;
        self.0.get_or_init(Matcher::from_env).intercept(&url.parse().ok()?)
    }
}

pub async fn connect(proxy: &Intercept) -> io::Result<TcpStream> {
    let name = proxy.uri().host().filter(|_| proxy.uri().scheme_str() == Some("http"));
    let name = name.ok_or_else(|| failed("must have an http:// address"))?.trim_matches(['[', ']']);
    let connecting = TcpStream::connect((name, proxy.uri().port_u16().unwrap_or(80)));
    let stream = tokio::time::timeout(crate::dial::CONNECT_TIMEOUT, connecting).await?;
    let stream = stream.map_err(|_| failed("does not answer"))?;
    stream.set_nodelay(true).map(|()| stream)
}

pub async fn tunnel(proxy: &Intercept, host: &Host, port: u16) -> io::Result<TcpStream> {
    let mut stream = connect(proxy).await?;
    let mut request =
        format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n").into_bytes();
    if let Some(login) = proxy.basic_auth() {
        request.extend([b"Proxy-Authorization: ", login.as_bytes(), b"\r\n"].concat());
    }
    stream.write_all(&[&request[..], b"\r\n"].concat()).await?;
    // Byte by byte, since whatever follows the head is already the host's.
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_REPLY {
        head.push(stream.read_u8().await?);
    }
    match head.split(|&byte| byte == b' ').nth(1).and_then(|status| status.get(..3)) {
        Some([b'2', ..]) => Ok(stream),
        status => Err(failed(&format!("answered {}", status.unwrap_or_default().escape_ascii()))),
    }
}

fn failed(why: &str) -> io::Error {
    io::Error::new(ErrorKind::ConnectionRefused, format!("the company proxy {why}"))
}
