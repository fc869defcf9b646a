//! The connections to the real server that belong to one client's connection.

use std::io;

use http::{Request, Response};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::{Body, Link, boxed};
use crate::tls::H2;

pub struct Upstream {
    /// Made before it was known what the client speaks.
    dialled: Mutex<Option<TcpStream>>,
    h1: Mutex<Vec<http1::SendRequest<Body>>>,
    /// Locked while connecting, so that a burst of streams shares one connection.
    h2: tokio::sync::Mutex<Multiplexed>,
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

impl Sender {
    pub fn is_h2(&self) -> bool {
        matches!(self, Self::H2(_))
    }
}

impl Upstream {
    pub fn new(dialled: Option<TcpStream>) -> Self {
        Self { dialled: Mutex::new(dialled), h1: Mutex::default(), h2: Multiplexed::Untried.into() }
    }

    /// A connection that is ready for a request, in the client's version if the server has it.
    pub async fn sender(&self, link: &Link, wants_h2: bool) -> io::Result<Sender> {
        if wants_h2 {
            let mut shared = self.h2.lock().await;
            match &*shared {
                Multiplexed::Open(sender) if !sender.is_closed() => {
                    return Ok(Sender::H2(sender.clone()));
                }
                Multiplexed::Unsupported => {}
                _ => {
                    let sender = self.connect(link, true).await?;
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
                Err(_) => self.connect(link, false).await,
            },
            None => self.connect(link, false).await,
        }
    }

    pub async fn send(&self, sender: Sender, request: Request<Body>) -> io::Result<Response<Body>> {
        let response = match sender {
            Sender::H2(mut sender) => sender.send_request(request).await,
            Sender::H1(mut sender) => {
                let response = sender.send_request(request).await;
                self.h1.lock().push(sender);
                response
            }
        };
        response.map(|response| response.map(boxed)).map_err(|error| {
            // A body that was refused on its way is our own error, and says so.
            let own = std::error::Error::source(&error)
                .and_then(|source| source.downcast_ref::<io::Error>());
            own.map_or_else(
                || io::Error::other(error.to_string()),
                |own| io::Error::new(own.kind(), own.to_string()),
            )
        })
    }

    async fn connect(&self, link: &Link, wants_h2: bool) -> io::Result<Sender> {
        let (gateway, origin) = (&link.gateway, &link.origin);
        let dialled = self.dialled.lock().take();
        let stream = match dialled {
            Some(stream) => stream,
            None => gateway.dial(&origin.host, origin.port, link.caller).await?,
        };
        if origin.scheme == "http" {
            return handshake(stream, wants_h2).await;
        }
        let stream = gateway
            .tls
            .connect(stream, link.name.as_ref().unwrap_or(&origin.host), wants_h2)
            .await?;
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
        .max_headers(256)
        .handshake(stream)
        .await
        .map_err(io::Error::other)?;
    tokio::spawn(connection.with_upgrades());
    Ok(Sender::H1(sender))
}
