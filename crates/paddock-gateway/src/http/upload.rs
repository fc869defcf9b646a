//! A request's body: read whole where that is possible, and else scanned as it streams.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode, header};
use http_body_util::BodyExt;
use http_body_util::channel::{Channel, Sender};
use hyper::body::{Body as _, Frame};
use paddock_policy::Rule;
use paddock_services::Body as Need;

use super::scan::Scan;
use super::{Body, Failure, encoding, full};

/// A body of known length up to this is read whole before it is judged.
const SMALL: u64 = 1 << 20;
/// The most that is held when a body has to be read whole, before and after decompression.
pub const MAX_WHOLE: usize = 64 << 20;
/// A stream is scanned with this much overlap, which is more than any token takes.
pub const OVERLAP: usize = 4096;
/// The end of a stream is held back this long, in case it is the start of a secret.
const HOLD_BACK_TIME: Duration = Duration::from_millis(20);

/// How long a refused client may go on sending.
const LINGER: Duration = Duration::from_secs(10);

/// A body that is read to its end when nobody wants it. Most clients look for a reply only once
/// they have sent all, and would see a broken connection in place of the refusal.
pub struct Unread(Body);

impl Unread {
    pub fn new(body: Body) -> Self {
        Self(body)
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        if !self.0.is_end_stream()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let mut body = std::mem::take(&mut self.0);
            let drain = async move { while let Some(Ok(_)) = body.frame().await {} };
            runtime.spawn(async { tokio::time::timeout(LINGER, drain).await });
        }
    }
}

pub struct Upload {
    start: Vec<u8>,
    /// `start` without its content encoding, if it has one.
    decoded: Option<Vec<u8>>,
    /// What has not been read yet.
    rest: Option<Unread>,
    /// Only a prefix was asked for, and is there.
    has_prefix: bool,
    changed: bool,
}

impl Upload {
    pub async fn read(
        mut unread: Unread,
        headers: &HeaderMap,
        needs: impl Iterator<Item = Need>,
        whole: bool,
    ) -> Result<Self, Failure> {
        let body = &mut unread.0;
        let encoding = encoding::of(headers)
            .map_err(|why| Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, Rule::Encoding, why))?;
        let is_small = body.size_hint().exact().is_some_and(|length| length <= SMALL);
        let wanted = needs.map(|need| match need {
            Need::No => 0,
            Need::Prefix(length) => length,
            Need::Whole => usize::MAX,
        });
        let wanted = if whole || is_small || encoding.is_some() {
            usize::MAX
        } else {
            wanted.max().unwrap_or(0)
        };
        let too_large = || {
            Failure::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                Rule::TooLarge,
                "This body must be read whole to be judged, and is over 64 MiB.",
            )
        };

        let mut start = Vec::new();
        let mut ended = body.is_end_stream();
        while !ended && start.len() < wanted {
            let frame = body
                .frame()
                .await
                .transpose()
                .map_err(|error| Failure::new(StatusCode::BAD_REQUEST, Rule::Body, error))?;
            ended = frame.is_none();
            match frame.map(Frame::into_data) {
                Some(Ok(data)) if start.len() + data.len() > MAX_WHOLE => return Err(too_large()),
                Some(Ok(data)) => start.extend_from_slice(&data),
                // Trailers are dropped, since they would not be judged.
                _ => {}
            }
        }
        let decoded = encoding
            .filter(|_| !start.is_empty())
            .map(|encoding| encoding.decode(&start, MAX_WHOLE))
            .transpose();
        let decoded = decoded.map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge => too_large(),
            _ => Failure::new(
                StatusCode::BAD_REQUEST,
                Rule::Encoding,
                "The body is not in the encoding that it claims.",
            ),
        })?;
        Ok(Self {
            start,
            decoded,
            rest: (!ended).then_some(unread),
            has_prefix: wanted > 0,
            changed: false,
        })
    }

    /// As much as was asked for.
    pub fn known(&self) -> Option<&[u8]> {
        (self.rest.is_none() || self.has_prefix).then(|| self.seen())
    }

    /// All that has been read so far.
    pub fn seen(&self) -> &[u8] {
        self.decoded.as_ref().unwrap_or(&self.start)
    }

    /// The headers that go with what was seen.
    pub fn as_decoded<'a>(&self, headers: &'a HeaderMap) -> Cow<'a, HeaderMap> {
        let mut headers = Cow::Borrowed(headers);
        if self.decoded.is_some() {
            headers.to_mut().remove(header::CONTENT_ENCODING);
        }
        headers
    }

    /// The body as it will be sent, if all of it has been read.
    pub fn whole(&self) -> Option<&[u8]> {
        let masked = self.decoded.as_deref().filter(|_| self.changed);
        self.rest.is_none().then(|| masked.unwrap_or(&self.start))
    }

    pub fn is_streamed(&self) -> bool {
        self.rest.is_some()
    }

    pub fn mask(&mut self, mask: impl FnOnce(&mut [u8]) -> bool) {
        self.changed = mask(self.decoded.as_mut().unwrap_or(&mut self.start));
    }

    /// The body to send. What has not been judged yet passes `scan` on its way.
    pub fn into_body(self, headers: &mut HeaderMap, scan: Option<Arc<Scan>>) -> Body {
        if let Some((rest, scan)) = self.rest.zip(scan) {
            let (mut sender, body) = Channel::new(2);
            tokio::spawn(async move {
                if let Err(error) = pump(self.start, rest, &mut sender, &scan).await {
                    sender.abort(error);
                }
            });
            return body.boxed_unsync();
        }
        let bytes = match self.decoded.filter(|_| self.changed) {
            Some(masked) => {
                headers.remove(header::CONTENT_ENCODING);
                masked
            }
            None => self.start,
        };
        if headers.remove(header::TRANSFER_ENCODING).is_some()
            || headers.contains_key(header::CONTENT_LENGTH)
        {
            headers.insert(header::CONTENT_LENGTH, bytes.len().into());
        }
        full(bytes)
    }
}

async fn pump(
    start: Vec<u8>,
    mut rest: Unread,
    sender: &mut Sender<Bytes, io::Error>,
    scan: &Scan,
) -> io::Result<()> {
    // `window[..sent]` has gone already, and is kept for the overlap.
    let mut window = start;
    let mut sent = 0;
    loop {
        let timeout = if sent < window.len() { HOLD_BACK_TIME } else { Duration::MAX };
        let (hold, ended) = match tokio::time::timeout(timeout, rest.0.frame()).await {
            Err(_) => (0, false),
            Ok(None) => (0, true),
            Ok(Some(frame)) => {
                window.extend_from_slice(&frame?.into_data().unwrap_or_default());
                scan.check(&mut window).await?;
                // Small messages are a conversation, and bulk can wait.
                (if window.len() - sent > OVERLAP { OVERLAP } else { 0 }, false)
            }
        };
        let until = window.len() - hold;
        if sent < until {
            sender
                .send_data(Bytes::copy_from_slice(&window[sent..until]))
                .await
                .map_err(io::Error::other)?;
        }
        if ended {
            return Ok(());
        }
        let gone = until.saturating_sub(OVERLAP - hold);
        window.drain(..gone);
        sent = until - gone;
    }
}
