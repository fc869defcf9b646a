//! A server's reply: scrubbed of real credentials, and read for what a registry, a model or an MCP
//! server says.

use std::borrow::Cow;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Frame, SizeHint};
use paddock_policy::Rule;
use paddock_secrets::StreamScrubber;
use paddock_services::registries::is_index;
use paddock_services::{Kind, Service};

use super::encoding::{self, Decoder};
use super::index::{Index, Registry};
use super::metering::Metering;
use super::upload::MAX_WHOLE;
use super::{Body, Failure, Link};
use crate::{Credential, Keys};

/// Compressed input is decoded in pieces of this size, which bounds what one piece can become.
const PIECE: usize = 4096;

/// What is to be done to the reply to one request.
pub struct Treatment {
    scrubbers: Vec<StreamScrubber>,
    mcp: Option<Service>,
    registry: Option<Registry>,
    pub metering: Option<Metering>,
    is_head: bool,
    /// A stored object must arrive as it was stored, or its checksum would not fit.
    is_object: bool,
}

impl Treatment {
    pub fn new(
        link: &Link,
        bound: &[Arc<Credential>],
        service: Option<&Service>,
        head: &Parts,
    ) -> Self {
        let hosts = &link.gateway.hooks.hosts;
        Self {
            scrubbers: bound.iter().map(|credential| credential.scrubber.clone()).collect(),
            mcp: service.filter(|service| service.kind == Kind::Mcp).cloned(),
            registry: (matches!(head.method, Method::GET | Method::HEAD)
                && hosts.is_registry(&link.origin))
            .then(|| Registry {
                hosts: Arc::clone(hosts),
                reach: link.origin.host.reach(),
                asked: head.uri.clone(),
            }),
            metering: None,
            is_head: head.method == Method::HEAD,
            is_object: false,
        }
    }

    pub fn add_keys(&mut self, keys: &Keys, stores_objects: bool) {
        self.scrubbers.push(keys.scrubber.clone());
        self.is_object = stores_objects;
    }

    pub fn scrubbers(&self) -> Vec<StreamScrubber> {
        self.scrubbers.clone()
    }

    fn rewrites(&self) -> bool {
        !self.scrubbers.is_empty() || self.mcp.is_some() || self.metering.is_some()
    }

    /// Asks only for an encoding that can be read. A cookie is a credential too.
    pub fn prepare(&self, headers: &mut HeaderMap) {
        if (self.rewrites() || self.registry.is_some())
            && let Some(accepted) = headers.get(header::ACCEPT_ENCODING)
        {
            let has_gzip = accepted.to_str().is_ok_and(|list| list.contains("gzip"));
            let readable = HeaderValue::from_static(if has_gzip { "gzip" } else { "identity" });
            headers.insert(header::ACCEPT_ENCODING, readable);
        }
        if !self.scrubbers.is_empty() {
            headers.remove(header::COOKIE);
        }
    }

    pub async fn apply(mut self, response: Response<Body>) -> Result<Response<Body>, Failure> {
        let (mut head, body) = response.into_parts();
        let text =
            |name| head.headers.get(name).and_then(|value: &HeaderValue| value.to_str().ok());
        if let Some((registry, url)) = self.registry.as_ref().zip(text(header::LOCATION))
            && head.status.is_redirection()
        {
            registry.learn(url);
        }
        let content_type = text(header::CONTENT_TYPE).unwrap_or_default();
        let is_events = content_type.starts_with("text/event-stream");
        self.registry.take_if(|registry| {
            head.status != StatusCode::OK || !is_index(registry.asked.path(), content_type)
        });
        let index = self.registry.as_ref().map(|_| content_type.to_owned());
        if !self.rewrites() && self.registry.is_none() {
            return Ok(Response::from_parts(head, body));
        }

        if let Some(metering) = &mut self.metering {
            metering.begin(&head);
        }
        scrub_headers(&mut self.scrubbers, &mut head.headers);
        head.extensions.remove::<hyper::ext::ReasonPhrase>();
        if !self.scrubbers.is_empty() {
            head.headers.remove(header::SET_COOKIE);
        }
        let unreadable = || {
            Failure::new(
                StatusCode::BAD_GATEWAY,
                Rule::Encoding,
                "The reply is in an encoding that cannot be checked for credentials.",
            )
        };
        let mut encoding = encoding::of(&head.headers);
        let mut decoder = None;
        let is_object = self.is_object && head.status.is_success();
        if self.rewrites() && !self.is_head && !is_object && !body.is_end_stream() {
            if let Some(encoded) =
                std::mem::replace(&mut encoding, Ok(None)).map_err(|_| unreadable())?
            {
                decoder = Some(encoded.stream().ok_or_else(unreadable)?);
                head.headers.remove(header::CONTENT_ENCODING);
            }
            if decoder.is_some() || self.mcp.is_some() {
                head.headers.remove(header::CONTENT_LENGTH);
            }
        }
        let index = self.registry.take().zip(index).map(|(registry, content_type)| {
            Index::new(registry, content_type, encoding.ok().flatten())
        });
        let tools = self.mcp.take().map(|service| Tools { service, is_events, held: Vec::new() });
        let keeps_length = decoder.is_none() && tools.is_none();
        let left = body.size_hint().exact().filter(|_| keeps_length);
        let treated = Treated {
            body,
            unread: Bytes::new(),
            decoder,
            scrubbers: self.scrubbers,
            tools,
            index,
            metering: self.metering,
            trailers: None,
            ended: false,
            left,
        };
        Ok(Response::from_parts(head, treated.boxed_unsync()))
    }
}

fn scrub_headers(scrubbers: &mut [StreamScrubber], headers: &mut HeaderMap) {
    for value in headers.values_mut() {
        if !scrubbers.iter().any(|scrubber| scrubber.finds(value.as_bytes())) {
            continue;
        }
        let clean = scrub(scrubbers, Bytes::copy_from_slice(value.as_bytes()), true);
        *value =
            HeaderValue::from_maybe_shared(clean).unwrap_or(HeaderValue::from_static("scrubbed"));
    }
}

/// Passes `bytes` through each scrubber. What one holds back comes out when it is the `last`.
pub fn scrub(scrubbers: &mut [StreamScrubber], mut bytes: Bytes, last: bool) -> Bytes {
    for scrubber in scrubbers {
        bytes = match scrubber.push(&bytes) {
            Cow::Borrowed(same) => bytes.slice_ref(same),
            Cow::Owned(changed) => changed.into(),
        };
        let held = if last { scrubber.finish() } else { Vec::new() };
        if !held.is_empty() {
            bytes = [&bytes[..], &held].concat().into();
        }
    }
    bytes
}

/// Takes forbidden tools out of an MCP server's lists.
struct Tools {
    service: Service,
    /// Messages come as server-sent events, and not as one document.
    is_events: bool,
    held: Vec<u8>,
}

impl Tools {
    fn push(&mut self, bytes: &[u8], last: bool) -> io::Result<Bytes> {
        if self.held.len() + bytes.len() > MAX_WHOLE {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let line_end = memchr::memrchr(b'\n', bytes)
            .filter(|_| self.is_events)
            .map(|at| self.held.len() + at + 1);
        self.held.extend_from_slice(bytes);
        let whole: Vec<_> =
            self.held.drain(..if last { self.held.len() } else { line_end.unwrap_or(0) }).collect();
        let hide = |message: &[u8]| paddock_services::hide_tools(&self.service, message);
        if !self.is_events {
            return Ok(hide(&whole).unwrap_or(whole).into());
        }
        let line = |line: &[u8]| match line
            .strip_prefix(b"data:")
            .and_then(|message| hide(message.trim_ascii()))
        {
            Some(message) => [b"data: ", &message[..], b"\n"].concat(),
            None => line.to_vec(),
        };
        Ok(whole.split_inclusive(|&byte| byte == b'\n').flat_map(line).collect())
    }
}

struct Treated {
    body: Body,
    /// Received, but not yet decoded.
    unread: Bytes,
    decoder: Option<Decoder>,
    scrubbers: Vec<StreamScrubber>,
    tools: Option<Tools>,
    index: Option<Index>,
    metering: Option<Metering>,
    trailers: Option<HeaderMap>,
    ended: bool,
    /// How much is still to come, if the length is known and stays the same.
    left: Option<u64>,
}

impl Treated {
    fn treat(&mut self) -> io::Result<Bytes> {
        let mut bytes = match &mut self.decoder {
            Some(decoder) => {
                decoder.push(&self.unread.split_to(PIECE.min(self.unread.len())))?.into()
            }
            None => std::mem::take(&mut self.unread),
        };
        let last = self.ended && self.unread.is_empty();
        if let Some(metering) = &mut self.metering {
            metering.read(&bytes, last);
        }
        bytes = scrub(&mut self.scrubbers, bytes, last);
        self.index.take_if(|index| !index.read(&bytes));
        self.left = self.left.map(|left| left.saturating_sub(bytes.len() as u64));
        self.tools.as_mut().map_or(Ok(bytes.clone()), |tools| tools.push(&bytes, last))
    }
}

impl Drop for Treated {
    fn drop(&mut self) {
        if let Some(metering) = &mut self.metering {
            metering.end();
        }
    }
}

impl hyper::body::Body for Treated {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let this = &mut *self;
        while !(this.ended && this.unread.is_empty()) {
            if this.unread.is_empty() {
                match ready!(Pin::new(&mut this.body).poll_frame(context))
                    .transpose()?
                    .map(Frame::into_data)
                {
                    Some(Ok(data)) => (this.unread, this.ended) = (data, this.body.is_end_stream()),
                    end => {
                        (this.trailers, this.ended) =
                            (end.and_then(|end| end.err()?.into_trailers().ok()), true)
                    }
                }
            }
            let bytes = this.treat()?;
            if !bytes.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(bytes))));
            }
        }
        Poll::Ready(this.trailers.take().map(|mut trailers| {
            scrub_headers(&mut this.scrubbers, &mut trailers);
            Ok(Frame::trailers(trailers))
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.left == Some(0) && self.trailers.is_none() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.left.map(SizeHint::with_exact).unwrap_or_default()
    }
}
