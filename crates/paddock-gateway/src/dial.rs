//! Reaching an allowed host: resolve once, have the addresses judged, and dial those addresses.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::OnceLock;
use std::time::Duration;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use paddock_policy::{Circumstances, Host, Reach, host};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::{Gateway, connecting};

const PATIENCE: Duration = Duration::from_secs(30);
/// How long one address has before the next is tried alongside it.
const HEAD_START: Duration = Duration::from_millis(250);
const MAX_PROXY_REPLY: usize = 16 << 10;

/// The company proxy that the user's environment names.
#[derive(Default)]
pub struct Proxy(OnceLock<Matcher>);

impl Gateway {
    pub(crate) async fn dial(
        &self,
        host: &Host,
        port: u16,
        caller: Option<i32>,
    ) -> io::Result<TcpStream> {
        self.dial_by(host, port, self.addresses(host, port, caller)).await
    }

    /// `addresses` is awaited only if no company proxy resolves the name instead.
    pub(crate) async fn dial_by(
        &self,
        host: &Host,
        port: u16,
        addresses: impl Future<Output = io::Result<Vec<SocketAddr>>>,
    ) -> io::Result<TcpStream> {
        let stream = match self.proxy_for(host, port) {
            Some(proxy) => tokio::time::timeout(PATIENCE, tunnel(&proxy, host, port)).await??,
            None => {
                let addresses = addresses.await?;
                tokio::time::timeout(PATIENCE, first_to_answer(addresses)).await??
            }
        };
        stream.set_nodelay(true).map(|()| stream)
    }

    /// The addresses of `host`, and whether a resolver gave them rather than the user.
    pub(crate) async fn resolve(
        &self,
        host: &Host,
        port: u16,
    ) -> io::Result<(Vec<SocketAddr>, bool)> {
        let engine = self.warden.engine();
        let fixed = engine
            .settings()
            .network
            .resolve
            .iter()
            .find(|(name, _)| Host::parse(name).as_ref() == Some(host));
        Ok(match (host, fixed) {
            (Host::Address(address), _) | (_, Some((_, address))) => {
                (vec![(*address, port).into()], false)
            }
            _ if host.reach() == Reach::Loopback => (
                vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()],
                false,
            ),
            (Host::Name(name), None) => {
                let resolved = tokio::net::lookup_host((name.as_str(), port)).await;
                (
                    resolved
                        .map_err(|_| {
                            io::Error::new(ErrorKind::HostUnreachable, "the name does not resolve")
                        })?
                        .collect(),
                    true,
                )
            }
        })
    }

    /// The addresses that the session may reach `host` at.
    pub(crate) async fn addresses(
        &self,
        host: &Host,
        port: u16,
        caller: Option<i32>,
    ) -> io::Result<Vec<SocketAddr>> {
        let (mut addresses, looked_up) = self.resolve(host, port).await?;
        if !looked_up {
            return Ok(addresses);
        }
        let is_public = |address: &SocketAddr| host::reach(address.ip()) == Reach::Public;
        if addresses.iter().any(is_public) {
            addresses.retain(is_public);
        } else if let Some(&inward) = addresses.first() {
            let circumstances =
                Circumstances { caller, resolved: Some(inward.ip()), ..Default::default() };
            let permitted = self.permit(&connecting(host, port), circumstances).await;
            permitted
                .map_err(|refusal| io::Error::new(ErrorKind::PermissionDenied, refusal.reason))?;
            addresses.truncate(1);
        }
        Ok(addresses)
    }

    fn proxy_for(&self, host: &Host, port: u16) -> Option<Intercept> {
        // A company proxy tunnels the web, and nothing on this machine is behind it.
        let is_web = matches!(port, 80 | 443) || matches!(host, Host::Name(_)) && port >= 1024;
        let scheme = if port == 80 { "http" } else { "https" };
        let url = (is_web && host.reach() != Reach::Loopback)
            .then(|| format!("{scheme}://{host}:{port}"))?;
        self.proxy.0.get_or_init(Matcher::from_env).intercept(&url.parse().ok()?)
    }
}

async fn first_to_answer(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    if let [only] = addresses[..] {
        return TcpStream::connect(only).await;
    }
    let (mut attempts, mut rest, mut last) =
        (JoinSet::new(), addresses.into_iter(), ErrorKind::HostUnreachable.into());
    loop {
        let more = rest.next().map(|address| attempts.spawn(TcpStream::connect(address))).is_some();
        match tokio::time::timeout(if more { HEAD_START } else { PATIENCE }, attempts.join_next())
            .await
        {
            Ok(Some(outcome)) => match outcome? {
                Ok(stream) => return Ok(stream),
                Err(error) => last = error,
            },
            Ok(None) => return Err(last),
            Err(_) => {}
        }
    }
}

async fn tunnel(proxy: &Intercept, host: &Host, port: u16) -> io::Result<TcpStream> {
    let failed = |why: &str| {
        io::Error::new(ErrorKind::ConnectionRefused, format!("the company proxy {why}"))
    };
    let name = proxy.uri().host().filter(|_| proxy.uri().scheme_str() == Some("http"));
    let name = name.ok_or_else(|| failed("must have an http:// address"))?.trim_matches(['[', ']']);
    let mut stream = TcpStream::connect((name, proxy.uri().port_u16().unwrap_or(80)))
        .await
        .map_err(|_| failed("does not answer"))?;
    let mut request =
        format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n").into_bytes();
    if let Some(login) = proxy.basic_auth() {
        request.extend([b"Proxy-Authorization: ", login.as_bytes(), b"\r\n"].concat());
    }
    stream.write_all(&[&request[..], b"\r\n"].concat()).await?;
    // Byte by byte, since whatever follows the head is already the host's.
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_PROXY_REPLY {
        head.push(stream.read_u8().await?);
    }
    match head.split(|&byte| byte == b' ').nth(1) {
        Some(status) if status.starts_with(b"200") => Ok(stream),
        status => Err(failed(&format!(
            "answered {}",
            status.unwrap_or_default().escape_ascii().take(3).map(char::from).collect::<String>()
        ))),
    }
}
