//! HTTP, in both versions: every request is judged, and only then sent on.

mod encoding;
mod failure;
mod forward;
#[cfg(fuzzing)]
mod fuzzing;
pub(crate) mod head;
mod index;
mod metering;
mod outgoing;
mod reply;
mod request;
mod rights;
mod scan;
mod tokens;
pub(crate) mod upload;
pub(crate) mod upstream;
mod websocket;
mod written;

use std::convert::Infallible;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::{TokioExecutor, TokioIo};
use paddock_policy::{Host, Origin, Refusal, Rule};
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

pub(crate) use self::failure::Failure;
pub use self::failure::refusal;
pub use self::rights::Rights;
pub use self::tokens::IssuedFor;
use self::upstream::Upstream;
pub use self::written::WrittenRequest;
use crate::gateway::Gateway;

/// The body of a request or reply on its way through.
pub type Body = UnsyncBoxBody<Bytes, io::Error>;

/// The most that a request's line and headers may take.
const MAX_HEAD: usize = 256 << 10;
const MAX_HEADERS: usize = 256;
/// How far an HTTP/2 upload may run ahead. `git push` on libcurl 7.88 can hang when its body ends
/// on a full window, which a small or adaptive one makes likely.
const WINDOW: u32 = 16 << 20;

/// One client's way to one origin.
pub struct Link {
    gateway: Arc<Gateway>,
    origin: Origin,
    /// What the client connected to, which may be a bare address of the origin's host.
    host: Host,
    /// What the client calls that.
    name: Option<Host>,
    caller: Option<i32>,
    socket: Option<OwnedFd>,
    upstream: Upstream,
    /// Those whose TLS is an account's, which no other request may use.
    of_accounts: Mutex<Vec<Arc<Upstream>>>,
}

/// A connection from a session.
pub(crate) struct Client {
    pub caller: i32,
    pub socket: OwnedFd,
    pub host: Host,
    pub name: Option<Host>,
    /// The way to `host`, if that was opened before it was known what the client speaks.
    pub dialled: Option<TcpStream>,
}

impl Link {
    pub(crate) fn new(gateway: Arc<Gateway>, origin: Origin, client: Client) -> Arc<Self> {
        let Client { caller, socket, host, name, dialled } = client;
        let upstream = Upstream::new(dialled);
        Arc::new(Self {
            gateway,
            origin,
            host,
            name,
            caller: Some(caller),
            socket: Some(socket),
            upstream,
            of_accounts: Mutex::default(),
        })
    }

    /// A way to `origin` for a client outside any session. It runs on the caller's runtime.
    pub fn to(gateway: Arc<Gateway>, origin: Origin) -> Arc<Self> {
        let host = origin.host.clone();
        let upstream = Upstream::new(None);
        Arc::new(Self {
            gateway,
            origin,
            host,
            name: None,
            caller: None,
            socket: None,
            upstream,
            of_accounts: Mutex::default(),
        })
    }

    fn malformed(&self, why: &str) -> Refusal {
        let action = crate::gateway::connecting(&self.origin.host, self.origin.port);
        let reason = format!("The request is not well-formed HTTP: {why}.");
        let refusal = Refusal::new(Rule::MalformedRequest, reason);
        self.gateway.hooks.decider.record_refusal(&action, self.caller, &refusal);
        refusal
    }

    fn has_hung_up(&self) -> bool {
        self.socket.as_ref().is_some_and(|socket| {
            poll(&mut [PollFd::new(socket, PollFlags::RDHUP)], Some(&Timespec::default())) == Ok(1)
        })
    }

    pub(crate) async fn serve(
        self: Arc<Self>,
        client: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> io::Result<()> {
        let mut client = BufReader::new(client);
        if let Some(why) = head::fault(client.fill_buf().await?) {
            let body = failure::explanation(
                Rule::MalformedRequest.id(),
                &self.malformed(&why).reason,
                None,
            );
            let head =
                "HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-type: application/json";
            let reply = format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
            client.write_all(reply.as_bytes()).await?;
            return client.shutdown().await;
        }
        let link = Arc::clone(&self);
        let service =
            hyper::service::service_fn(move |request: http::Request<hyper::body::Incoming>| {
                let link = Arc::clone(&link);
                async move { Ok::<_, Infallible>(link.handle(request.map(boxed)).await) }
            });
        let mut server = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
        server
            .http1()
            .preserve_header_case(true)
            .auto_date_header(false)
            .half_close(true)
            .max_headers(MAX_HEADERS)
            .max_buf_size(MAX_HEAD);
        server
            .http2()
            .auto_date_header(false)
            .max_header_list_size(MAX_HEAD as u32)
            .initial_stream_window_size(WINDOW)
            .initial_connection_window_size(2 * WINDOW);
        let served = server.serve_connection_with_upgrades(TokioIo::new(client), service).await;
        // The parser answers these itself, with a bare status.
        let error = served.as_ref().err().and_then(|error| error.downcast_ref::<hyper::Error>());
        if let Some(error) = error.filter(|error| error.is_parse()) {
            self.malformed(&error.to_string());
        }
        served.map_err(io::Error::other)
    }
}

pub(crate) fn full(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

pub(crate) fn boxed(body: hyper::body::Incoming) -> Body {
    body.map_err(io::Error::other).boxed_unsync()
}
