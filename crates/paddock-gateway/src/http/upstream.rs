//! The connections to the real server that belong to one client's connection.

use std::io::{self, ErrorKind};
use std::sync::{Arc, OnceLock};

use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode, Version, header};
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1, http2};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::head::join_cookies;
use super::{Body, Failure, Link, boxed};
use crate::dial::CONNECT_TIMEOUT;
use crate::tls::{H2, ServerTls, Trust};

pub struct Upstream {
    /// Made before it was known what the client speaks.
    dialled: Mutex<Option<TcpStream>>,
    h1: Mutex<Vec<http1::SendRequest<Body>>>,
    /// Locked while connecting, so that a burst of streams shares one connection.
    h2: tokio::sync::Mutex<Multiplexed>,
    /// The company proxy, if it takes plain requests to this origin.
    proxy: OnceLock<Option<Intercept>>,
    /// An account's own way to trust the server and to be known by it.
    tls: Option<Arc<ServerTls>>,
}

enum Multiplexed {
    Untried,
    Open(http2::SendRequest<Body>),
    Unsupported,
}

pub enum Sender {
    H1(http1::SendRequest<Body>),
    H2(http2::SendRequest<Body>),
}

impl Link {
    /// The connections that are made with `tls`.
    pub(super) fn upstream_with(&self, tls: Arc<ServerTls>) -> Arc<Upstream> {
        let mut all = self.of_accounts.lock();
        if let Some(known) = all.iter().find(|known| known.tls.as_ref() == Some(&tls)) {
            return Arc::clone(known);
        }
        let dialled = self.upstream.dialled.lock().take();
        let upstream = Arc::new(Upstream { tls: Some(tls), ..Upstream::new(dialled) });
        all.push(Arc::clone(&upstream));
        upstream
    }

    /// Sends a request that has been allowed.
    pub(super) async fn send(
        &self,
        upstream: &Upstream,
        mut head: Parts,
        authority: &HeaderValue,
        target: &str,
        body: Body,
    ) -> Result<Response<Body>, Failure> {
        let wants_h2 = head.version == Version::HTTP_2;
        // Most proxies tunnel only to port 443, and want a plain request to name its whole URL.
        let proxy = upstream.proxy.get_or_init(|| {
            let is_plain = self.origin.scheme == "http" && self.origin.port == 80;
            self.gateway
                .uplink
                .proxy
                .before(&self.host, 80)
                .filter(|proxy| is_plain && !crate::proxy::is_socks(proxy))
        });
        let is_upgrade = head.headers.contains_key(header::UPGRADE);
        let via = proxy.as_ref().filter(|_| !wants_h2 && !is_upgrade);
        let sender = match is_upgrade && proxy.is_some() {
            true => upstream.connect(self, false, None).await,
            false => upstream.sender(self, wants_h2, via).await,
        };
        let sender = sender.map_err(|error| self.unreachable(&error))?;

        let is_h2 = matches!(sender, Sender::H2(_));
        if is_h2 {
            for name in [header::HOST, header::CONNECTION, header::TRANSFER_ENCODING] {
                head.headers.remove(name);
            }
        } else {
            if wants_h2 {
                head.version = Version::HTTP_11;
                join_cookies(&mut head.headers);
            }
            head.headers.insert(header::HOST, authority.clone());
        }
        let login = via.and_then(Intercept::basic_auth);
        head.headers.extend(login.map(|login| (header::PROXY_AUTHORIZATION, login.clone())));
        let uri = match via {
            // The proxy dials what the URL names, so the client's idea of the port must not count.
            Some(_) => {
                format!("http://{}{target}", self.name.as_ref().unwrap_or(&self.host)).try_into()
            }
            None if is_h2 => {
                let authority = authority.to_str().unwrap_or_default();
                format!("{}://{authority}{target}", self.origin.scheme).try_into()
            }
            None => target.try_into(),
        };
        head.uri = uri.map_err(|_| Failure::ambiguous("its target is malformed"))?;

        let mut sent = upstream.send(sender, Request::from_parts(head, body)).await;
        // The server had closed an idle connection, and has seen nothing of this request.
        if let Some(request) = sent.as_mut().err().and_then(TrySendError::take_message) {
            let sender = upstream.sender(self, is_h2, via).await;
            sent = upstream.send(sender.map_err(|error| self.unreachable(&error))?, request).await;
        }
        sent.map(|response| response.map(boxed))
            .map_err(|error| self.unreachable(&io::Error::other(error.into_error().to_string())))
    }

    fn unreachable(&self, error: &io::Error) -> Failure {
        let status = match error.kind() {
            ErrorKind::PermissionDenied => StatusCode::FORBIDDEN,
            _ => StatusCode::BAD_GATEWAY,
        };
        let reason = format!("{} cannot be reached: {error}", self.origin.host);
        let mut failure = Failure::upstream(reason);
        failure.status = status;
        if error.kind() == ErrorKind::InvalidData {
            failure.refusal.hint =
                Some("If you trust its issuer, name that in network.extra_ca.".into());
        }
        failure
    }
}

impl Upstream {
    pub fn new(dialled: Option<TcpStream>) -> Self {
        Self {
            dialled: Mutex::new(dialled),
            h1: Mutex::default(),
            h2: Multiplexed::Untried.into(),
            proxy: OnceLock::new(),
            tls: None,
        }
    }

    /// A connection that is ready for a request, in the client's version if the server has it.
    async fn sender(
        &self,
        link: &Link,
        wants_h2: bool,
        via: Option<&Intercept>,
    ) -> io::Result<Sender> {
        if wants_h2 {
            let mut shared = self.h2.lock().await;
            match &*shared {
                Multiplexed::Open(sender) if !sender.is_closed() => {
                    return Ok(Sender::H2(sender.clone()));
                }
                Multiplexed::Unsupported => {}
                _ => {
                    let sender = self.connect(link, true, None).await?;
                    *shared = match &sender {
                        Sender::H2(sender) => Multiplexed::Open(sender.clone()),
                        Sender::H1(_) => Multiplexed::Unsupported,
                    };
                    return Ok(sender);
                }
            }
        }
        // An HTTP/1.1 client has had its last reply whole, so that connection is about to be free.
        let idle = {
            let mut all = self.h1.lock();
            all.retain(|sender| !sender.is_closed());
            let at = all
                .iter()
                .position(|sender| sender.is_ready() || !wants_h2 && link.caller.is_some());
            at.map(|at| all.swap_remove(at))
        };
        match idle {
            Some(mut sender) => match sender.ready().await {
                Ok(()) => Ok(Sender::H1(sender)),
                Err(_) => self.connect(link, false, via).await,
            },
            None => self.connect(link, false, via).await,
        }
    }

    async fn send(
        &self,
        sender: Sender,
        request: Request<Body>,
    ) -> Result<Response<Incoming>, TrySendError<Request<Body>>> {
        match sender {
            Sender::H2(mut sender) => sender.try_send_request(request).await,
            Sender::H1(mut sender) => {
                let response = sender.try_send_request(request).await?;
                self.h1.lock().push(sender);
                Ok(response)
            }
        }
    }

    /// Boxed, or every request's future would be as large as a TLS handshake, and be copied about.
    async fn connect(
        &self,
        link: &Link,
        wants_h2: bool,
        via: Option<&Intercept>,
    ) -> io::Result<Sender> {
        Box::pin(self.open(link, wants_h2, via)).await
    }

    async fn open(
        &self,
        link: &Link,
        wants_h2: bool,
        via: Option<&Intercept>,
    ) -> io::Result<Sender> {
        let gateway = &link.gateway;
        let origin = &link.origin;
        // The server may have closed it while the user was being asked.
        let dialled = self.dialled.lock().take().filter(|stream| {
            stream.try_read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
        });
        let stream = match (dialled, via) {
            (Some(stream), _) => stream,
            (None, Some(proxy)) => crate::proxy::connect(proxy).await?,
            (None, None) => gateway.dial(&link.host, origin.port, link.caller).await?,
        };
        gateway.hooks.hosts.reached(&origin.host, origin.port);
        if origin.scheme == "http" {
            return handshake(stream, wants_h2).await;
        }
        // A session chooses its own authorities, so they vouch for no server that gets anything of the user's.
        let engine = gateway.hooks.hosts.engine();
        let is_plain = !engine.is_vendor(&origin.host, origin.port)
            && gateway.hooks.credentials.at(origin).is_ok_and(|bound| bound.is_empty())
            && !gateway.hooks.credentials.has_account_at(origin)
            && !gateway.hooks.credentials.has_login_at(origin)
            && link.caller.is_some();
        let trust = if is_plain { Trust::AlsoClients } else { Trust::Users };
        let name = link.name.as_ref().unwrap_or(&link.host);
        let opening = async {
            match &self.tls {
                Some(special) => {
                    gateway.uplink.tls.connect_with(stream, name, wants_h2, special).await
                }
                None => gateway.uplink.tls.connect(stream, name, wants_h2, trust).await,
            }
        };
        let stream = tokio::time::timeout(CONNECT_TIMEOUT, opening).await??;
        let is_h2 = stream.get_ref().1.alpn_protocol() == Some(H2);
        handshake(stream, is_h2).await
    }
}

pub async fn handshake(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    is_h2: bool,
) -> io::Result<Sender> {
    let stream = TokioIo::new(stream);
    if is_h2 {
        let mut client = http2::Builder::new(TokioExecutor::new());
        client.initial_stream_window_size(4 << 20).initial_connection_window_size(8 << 20);
        let (sender, connection) = client.handshake(stream).await.map_err(io::Error::other)?;
        tokio::spawn(connection);
        return Ok(Sender::H2(sender));
    }
    let (sender, connection) = http1::Builder::new()
        .preserve_header_case(true)
        .max_headers(super::MAX_HEADERS)
        .handshake(stream)
        .await
        .map_err(io::Error::other)?;
    tokio::spawn(connection.with_upgrades());
    Ok(Sender::H1(sender))
}
