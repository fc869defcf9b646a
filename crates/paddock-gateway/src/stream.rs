//! One TCP connection from the session: finding out what it speaks, and serving it accordingly.

use std::io::{self, ErrorKind};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use paddock_policy::{Circumstances, Host, HostRule, Origin};
use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;

use crate::http::Link;
use crate::tls::{H1, H2};
use crate::{Gateway, connecting};

const MAX_OPENING: usize = 64 << 10;
const RELAY_BUFFER: usize = 64 << 10;
/// How long a client may stop in the middle of what could be a request line.
const HESITATION: Duration = Duration::from_secs(1);

/// A way to one allowed host, waiting for the caller's socket.
pub struct Route {
    dialled: mpsc::Receiver<Result<(), ErrorKind>>,
    client: Option<oneshot::Sender<std::net::TcpStream>>,
}

impl Route {
    /// How dialling the host went, if that is known within `patience`.
    pub fn dialled(&mut self, patience: Duration) -> Option<Result<(), ErrorKind>> {
        match self.dialled.recv_timeout(patience) {
            Err(mpsc::RecvTimeoutError::Timeout) => None,
            outcome => Some(outcome.unwrap_or(Ok(()))),
        }
    }

    /// Hands over the far end of the caller's socket.
    pub fn attach(&mut self, client: std::net::TcpStream) {
        self.client.take().map(|sender| sender.send(client));
    }
}

/// What a client's first bytes are.
enum Speech {
    Http,
    /// With the name that it asks for, and whether it offers HTTP, if it offers anything.
    Tls(Option<String>, Option<bool>),
    Other,
}

impl Gateway {
    /// Starts to open a way to a host that the session may connect to.
    pub fn route(self: &Arc<Self>, host: &str, port: u16, caller: i32) -> io::Result<Route> {
        let host = Host::parse(host).ok_or(ErrorKind::InvalidInput)?;
        let ((report, dialled), (sender, client)) = (mpsc::channel(), oneshot::channel());
        let gateway = Arc::clone(self);
        self.runtime()?.spawn(async move {
            // Elsewhere the server may speak first, and callers expect to learn if nobody answers.
            let upstream = match port {
                53 | 80 | 443 => None,
                _ => Some(gateway.dial(&host, port, Some(caller)).await),
            };
            let _ = report.send(
                upstream
                    .as_ref()
                    .and_then(|dial| dial.as_ref().err())
                    .map_or(Ok(()), |error| Err(error.kind())),
            );
            let client: std::net::TcpStream = client.await.map_err(io::Error::other)?;
            client.set_nonblocking(true).and(client.set_nodelay(true))?;
            let client = TcpStream::from_std(client)?;
            match port {
                53 => gateway.serve_names(client).await,
                _ => {
                    gateway
                        .serve_stream(client, upstream.and_then(Result::ok), host, port, caller)
                        .await
                }
            }
        });
        Ok(Route { dialled, client: Some(sender) })
    }

    async fn serve_names(&self, mut client: TcpStream) -> io::Result<()> {
        loop {
            let mut query = vec![0; client.read_u16().await?.into()];
            client.read_exact(&mut query).await?;
            let reply = self.answer(&query).ok_or(ErrorKind::InvalidData)?;
            client.write_all(&[&(reply.len() as u16).to_be_bytes()[..], &reply].concat()).await?;
        }
    }

    async fn serve_stream(
        self: Arc<Self>,
        mut client: TcpStream,
        upstream: Option<TcpStream>,
        host: Host,
        port: u16,
        caller: i32,
    ) -> io::Result<()> {
        let mut opening = Vec::new();
        let speech = match &upstream {
            Some(server) => tokio::select! {
                biased;
                speech = listen(&mut client, &mut opening) => speech?,
                _ = async { server.peek(&mut [0]).await } => Speech::Other,
            },
            // Its dial has failed already, and a client that waits for a greeting must learn that.
            None if !matches!(port, 80 | 443) => {
                tokio::time::timeout(HESITATION, listen(&mut client, &mut opening)).await??
            }
            None => listen(&mut client, &mut opening).await?,
        };
        let (action, caller) = (connecting(&host, port), Some(caller));
        let engine = self.warden.engine();
        let unread =
            engine.settings().network.passthrough.iter().any(|rule| rule.matches(&host, port));
        let origin = |scheme: &str| Origin { scheme: scheme.into(), host: host.clone(), port };
        let (reading, writing) = client.into_split();
        let mut client = tokio::io::join(io::Cursor::new(opening).chain(reading), writing);

        if let Speech::Tls(Some(name), _) = &speech
            && !Host::parse(name).is_some_and(|name| self.is_name_for(&name, &host))
        {
            self.obstruct(
                &action,
                caller,
                "name-mismatch",
                &format!("The connection is to {host}, but TLS asks for {name}."),
            );
            return Ok(());
        }
        match speech {
            Speech::Http if !unread => {
                Link::new(self, origin("http"), None, caller, upstream).serve(client).await
            }
            Speech::Tls(name, web)
                if !unread
                    && web
                        .unwrap_or_else(|| port == 443 || self.expects_http(&origin("https"))) =>
            {
                let name = name.as_deref().and_then(Host::parse);
                let acceptor =
                    TlsAcceptor::from(self.tls.server_for(name.as_ref().unwrap_or(&host))?);
                let client = acceptor.accept(client).await.inspect_err(|error| {
                    if error.kind() == ErrorKind::InvalidData {
                        let reason = format!("The client does not trust the session's certificate. To leave its TLS unopened, list {} in network.passthrough.", HostRule::exactly(&host, port));
                        self.obstruct(&action, caller, "pinned-client", &reason);
                    }
                })?;
                Link::new(self, origin("https"), name, caller, upstream).serve(client).await
            }
            _ => {
                let raw = Circumstances { caller, raw: true, ..Default::default() };
                self.permit(&action, raw).await.map_err(|_| ErrorKind::PermissionDenied)?;
                let mut server = match upstream {
                    Some(server) => server,
                    None => self.dial(&host, port, caller).await?,
                };
                relay(&mut client, &mut server).await
            }
        }
    }

    /// Whether a client that connected to `host` may call it `name`.
    pub(crate) fn is_name_for(&self, name: &Host, host: &Host) -> bool {
        HostRule::exactly(name, 443) == HostRule::exactly(host, 443)
            || matches!(host, Host::Address(address) if self.warden.names_of(*address).contains(name))
    }

    /// Whether TLS that does not say what it carries should be opened all the same.
    fn expects_http(&self, origin: &Origin) -> bool {
        let engine = self.warden.engine();
        engine.is_vendor(&origin.host, origin.port)
            || engine.serves(&origin.host, origin.port)
            || self.warden.is_registry(origin)
            || self.warden.credentials(origin).map_or(true, |bound| !bound.is_empty())
    }
}

pub async fn relay(
    one: &mut (impl AsyncRead + AsyncWrite + Unpin),
    other: &mut (impl AsyncRead + AsyncWrite + Unpin),
) -> io::Result<()> {
    tokio::io::copy_bidirectional_with_sizes(one, other, RELAY_BUFFER, RELAY_BUFFER).await.map(drop)
}

/// Reads into `opening` until it is clear what the client speaks.
async fn listen(client: &mut TcpStream, opening: &mut Vec<u8>) -> io::Result<Speech> {
    loop {
        opening.reserve(4096);
        let is_tls = opening.first() == Some(&0x16);
        let patience = if opening.is_empty() || is_tls { Duration::MAX } else { HESITATION };
        let read =
            tokio::time::timeout(patience, client.read_buf(opening)).await.unwrap_or(Ok(0))?;
        let speech =
            if opening.first() == Some(&0x16) { hello(opening)? } else { request_line(opening) };
        match speech {
            Some(speech) => return Ok(speech),
            None if read > 0 && opening.len() < MAX_OPENING => {}
            None if opening.is_empty() || is_tls => return Err(ErrorKind::UnexpectedEof.into()),
            // Half a request line is left to the HTTP parser, so that stalling gains nothing.
            None => return Ok(if opening.contains(&b'/') { Speech::Http } else { Speech::Other }),
        }
    }
}

fn hello(mut bytes: &[u8]) -> io::Result<Option<Speech>> {
    if bytes.get(1).is_some_and(|&major| major != 3) {
        return Ok(Some(Speech::Other));
    }
    let mut acceptor = Acceptor::default();
    while !bytes.is_empty() {
        acceptor.read_tls(&mut bytes)?;
        if let Some(accepted) = acceptor.accept().map_err(|(error, _)| io::Error::other(error))? {
            let hello = accepted.client_hello();
            let web = hello.alpn().map(|mut offered| offered.any(|name| name == H1 || name == H2));
            return Ok(Some(Speech::Tls(hello.server_name().map(String::from), web)));
        }
    }
    Ok(None)
}

/// Decides once the first line is whole, or cannot be a request line.
fn request_line(bytes: &[u8]) -> Option<Speech> {
    let bytes = bytes.trim_ascii_start();
    let line = bytes.split(|&byte| byte == b'\n').next()?;
    let method = line.split(|&byte| byte == b' ').next()?;
    if method.len() > 20 || !method.iter().all(|byte| byte.is_ascii_alphabetic() || *byte == b'-') {
        return Some(Speech::Other);
    }
    let is_http =
        || line.rsplit(|&byte| byte == b' ').next().is_some_and(|last| last.starts_with(b"HTTP/"));
    (line.len() < bytes.len()).then(|| if is_http() { Speech::Http } else { Speech::Other })
}
