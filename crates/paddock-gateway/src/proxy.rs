//! The company proxy that the user's environment, or a tool's settings, name.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::OnceLock;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use paddock_policy::{Host, Reach};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_socks::tcp::Socks5Stream;

const MAX_HEAD: usize = 16 << 10;
const MAX_CHOSEN: usize = 10_000;

#[derive(Default)]
pub struct Proxy {
    /// The values of `all_proxy`, `http_proxy`, `https_proxy` and `no_proxy`.
    variables: OnceLock<[String; 4]>,
    /// The hosts that a tool has asked a proxy of its own for, each with that proxy's URL.
    chosen: Mutex<HashMap<(Host, u16), String>>,
}

impl Proxy {
    /// The proxy that stands between this machine and `host`, if one does.
    pub fn before(&self, host: &Host, port: u16) -> Option<Intercept> {
        let scheme = if port == 80 { "http" } else { "https" };
        let url = || format!("{scheme}://{host}:{port}").parse().ok();
        if let Some(proxy) = self.chosen.lock().get(&(host.clone(), port)) {
            return Matcher::builder().all(proxy.clone()).build_lossy().intercept(&url()?);
        }
        // Nothing on this machine is behind it, nor a database on the local network.
        let is_behind = match host.reach() {
            Reach::Public => true,
            Reach::Loopback => false,
            Reach::Private | Reach::Metadata => matches!(port, 80 | 443),
        };
        let [all, http, https, no] =
            self.variables.get_or_init(|| ["all", "http", "https", "no"].map(variable));
        (is_behind && [all, http, https].iter().any(|value| !value.is_empty())).then_some(())?;
        let matcher =
            Matcher::builder().all(all).http(http).https(https).no(exceptions_on(no, port));
        matcher.build_lossy().intercept(&url()?)
    }

    /// From now on `host` is reached through the proxy at `url`.
    pub fn choose(&self, host: &Host, port: u16, url: &str) {
        let mut chosen = self.chosen.lock();
        // A proxy would take these names for its own machine.
        if chosen.len() < MAX_CHOSEN && host.reach() != Reach::Loopback {
            chosen.insert((host.clone(), port), url.into());
        }
    }
}

fn variable(kind: &str) -> String {
    let name = format!("{kind}_proxy");
    std::env::var(name.to_ascii_uppercase()).or_else(|_| std::env::var(name)).unwrap_or_default()
}

/// The entries of `no_proxy` that hold on `port`, without their ports and with `*.a` as `.a`.
fn exceptions_on(list: &str, port: u16) -> String {
    let entries = list.split([',', ' ']).filter_map(|entry| {
        let named =
            entry.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
        let (host, only) = named.map_or((entry, None), |(host, only)| (host, Some(only)));
        let host = host.strip_prefix('*').filter(|rest| rest.starts_with('.')).unwrap_or(host);
        only.is_none_or(|only| only.parse() == Ok(port)).then(|| host.trim_matches(['[', ']']))
    });
    entries.collect::<Vec<_>>().join(",")
}

pub fn is_socks(proxy: &Intercept) -> bool {
    matches!(proxy.uri().scheme_str(), Some("socks5" | "socks5h"))
}

pub async fn connect(proxy: &Intercept) -> io::Result<TcpStream> {
    let name =
        proxy.uri().host().filter(|_| proxy.uri().scheme_str() == Some("http") || is_socks(proxy));
    let name = name.ok_or_else(|| failed("must have an http:// or socks5:// address"))?;
    let port = proxy.uri().port_u16().unwrap_or(if is_socks(proxy) { 1080 } else { 80 });
    let connecting = TcpStream::connect((name.trim_matches(['[', ']']), port));
    let stream = tokio::time::timeout(crate::dial::CONNECT_TIMEOUT, connecting).await?;
    let stream = stream.map_err(|_| failed("does not answer"))?;
    stream.set_nodelay(true).map(|()| stream)
}

pub async fn tunnel(proxy: &Intercept, host: &Host, port: u16) -> io::Result<TcpStream> {
    let mut stream = connect(proxy).await?;
    if is_socks(proxy) {
        let target = format!("{host}:{port}");
        let opened = match proxy.raw_auth() {
            Some((user, password)) => {
                Socks5Stream::connect_with_password_and_socket(stream, target, user, password).await
            }
            None => Socks5Stream::connect_with_socket(stream, target).await,
        };
        return opened
            .map(Socks5Stream::into_inner)
            .map_err(|error| failed(&format!("answered: {error}")));
    }
    let mut request =
        format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n").into_bytes();
    if let Some(login) = proxy.basic_auth() {
        request.extend([b"Proxy-Authorization: ", login.as_bytes(), b"\r\n"].concat());
    }
    stream.write_all(&[&request[..], b"\r\n"].concat()).await?;
    let head = read_head(&mut stream).await?;
    match head.split(|&byte| byte == b' ').nth(1).and_then(|status| status.get(..3)) {
        Some([b'2', ..]) => Ok(stream),
        status => Err(failed(&format!("answered {}", status.unwrap_or_default().escape_ascii()))),
    }
}

/// Byte by byte, since whatever follows the head belongs to the tunnel.
pub async fn read_head(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEAD {
        head.push(stream.read_u8().await?);
    }
    Ok(head)
}

fn failed(why: &str) -> io::Error {
    io::Error::new(ErrorKind::ConnectionRefused, format!("the company proxy {why}"))
}
