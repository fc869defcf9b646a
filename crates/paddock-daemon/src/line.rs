//! One client's connection, which can be cut from outside.

use std::any::Any;
use std::io::{self, IoSlice};
use std::os::fd::{AsFd, OwnedFd};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use axum::Router;
use hyper_util::rt::{TokioIo, TokioTimer};
use paddock_base::Trace;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::OwnedSemaphorePermit;
use tower_service::Service;

const MAX_HEAD: usize = 256 << 10;
/// For a request's head to arrive, and so also for a connection to stay idle.
const HEAD_TIMEOUT: Duration = Duration::from_secs(15);

/// One client's connection, for as long as anything reads or writes it. Each request carries a
/// weak reference in its extensions.
pub struct Line {
    socket: OwnedFd,
    kept: Mutex<Option<Arc<dyn Any + Send + Sync>>>,
    _permit: OwnedSemaphorePermit,
}

/// Serves HTTP on a new connection, which holds its `permit` until it ends.
pub fn serve_client<S>(stream: S, permit: OwnedSemaphorePermit, router: Router) -> io::Result<()>
where
    S: AsFd + AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let socket = stream.as_fd().try_clone_to_owned()?;
    let line = Arc::new(Line { socket, kept: Mutex::default(), _permit: permit });
    let weak = Arc::downgrade(&line);
    let service =
        hyper::service::service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(weak.clone());
            router.clone().call(request)
        });
    let connection = hyper::server::conn::http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD)
        .serve_connection(TokioIo::new(OnLine { stream, _line: line }), service);
    tokio::spawn(async { connection.with_upgrades().await.or_trace("serving a client") });
    Ok(())
}

impl Line {
    /// Ends the connection, whatever it is waiting for.
    pub fn cut(&self) {
        rustix::net::shutdown(&self.socket, rustix::net::Shutdown::Both)
            .or_trace("cutting a connection");
    }

    /// Keeps `value` until the connection ends.
    pub fn keep(&self, value: Arc<dyn Any + Send + Sync>) {
        *self.kept.lock() = Some(value);
    }
}

/// Ties a line to its stream, which an upgrade takes away from the server.
struct OnLine<S> {
    stream: S,
    _line: Arc<Line>,
}

impl<S: AsyncRead + Unpin> AsyncRead for OnLine<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut task::Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for OnLine<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut task::Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut task::Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut task::Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut task::Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
