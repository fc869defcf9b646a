//! HTTP, in both versions: every request is judged, and only then sent on.

mod encoding;
mod reply;
mod request;
mod rights;
pub(crate) mod upload;
pub(crate) mod upstream;
mod websocket;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::{TokioExecutor, TokioIo};
use paddock_policy::{Host, Origin, Refusal};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

pub use self::rights::Rights;
use self::upstream::Upstream;
use crate::Gateway;

/// The body of a request or reply on its way through.
pub type Body = UnsyncBoxBody<Bytes, io::Error>;

/// The most that a request's line and headers may take.
const MAX_HEAD: usize = 256 << 10;

/// One client's way to one origin.
pub struct Link {
    gateway: Arc<Gateway>,
    origin: Origin,
    /// What the client calls the host, if it connected to a bare address.
    name: Option<Host>,
    caller: Option<i32>,
    upstream: Upstream,
}

impl Link {
    pub(crate) fn new(
        gateway: Arc<Gateway>,
        origin: Origin,
        name: Option<Host>,
        caller: Option<i32>,
        dialled: Option<TcpStream>,
    ) -> Arc<Self> {
        Arc::new(Self { gateway, origin, name, caller, upstream: Upstream::new(dialled) })
    }

    /// A way to `origin` for a client outside any session. It runs on the caller's runtime.
    pub fn to(gateway: Arc<Gateway>, origin: Origin) -> Arc<Self> {
        Self::new(gateway, origin, None, None, None)
    }

    pub(crate) async fn serve(
        self: Arc<Self>,
        client: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> io::Result<()> {
        let service =
            hyper::service::service_fn(move |request: http::Request<hyper::body::Incoming>| {
                let link = Arc::clone(&self);
                async move { Ok::<_, Infallible>(link.handle(request.map(boxed)).await) }
            });
        let mut server = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
        server
            .http1()
            .preserve_header_case(true)
            .auto_date_header(false)
            .half_close(true)
            .max_headers(256)
            .max_buf_size(MAX_HEAD);
        server
            .http2()
            .auto_date_header(false)
            .max_header_list_size(MAX_HEAD as u32)
            .adaptive_window(true);
        server
            .serve_connection_with_upgrades(TokioIo::new(client), service)
            .await
            .map_err(io::Error::other)
    }
}

/// The JSON that a client gets in place of the server's reply.
pub fn refusal(status: StatusCode, refusal: &Refusal) -> Response<Body> {
    // Docker's client shows `message`, and those of model vendors `error.message`.
    let message = format!("Paddock: {}", refusal.reason);
    let error = serde_json::json!({ "type": refusal.rule, "message": message });
    let body = serde_json::json!({ "reason": refusal.reason, "hint": refusal.hint, "message": message, "error": error });
    let mut response = Response::new(full(format!("{body}\n")));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// Why a request got no reply from its server.
pub(crate) struct Failure(pub StatusCode, pub Refusal, pub Option<std::time::Duration>);

impl Failure {
    pub fn new(status: StatusCode, rule: &str, reason: impl ToString) -> Self {
        Self(status, Refusal { rule: rule.into(), reason: reason.to_string(), hint: None }, None)
    }

    pub fn into_response(self) -> Response<Body> {
        let mut response = refusal(self.0, &self.1);
        if let Some(wait) = self.2 {
            response.headers_mut().insert(header::RETRY_AFTER, (wait.as_secs() + 1).into());
        }
        response
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self(StatusCode::FORBIDDEN, refusal, None)
    }
}

pub(crate) fn full(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

pub(crate) fn boxed(body: hyper::body::Incoming) -> Body {
    body.map_err(io::Error::other).boxed_unsync()
}
