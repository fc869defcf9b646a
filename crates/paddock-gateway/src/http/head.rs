//! A request's line and headers: whom they name, and what belongs to this hop alone.

use std::net::IpAddr;

use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use paddock_policy::{Action, Host, HostRule, Origin, Rule};

use super::Failure;
use super::outgoing::Scope;

/// These concern one hop, and the next hop has its own.
const HOP_BY_HOP: [&str; 5] =
    ["keep-alive", "proxy-connection", "proxy-authorization", "expect", "http2-settings"];

/// The host as the client names it, which must be the one that it connected to.
pub(super) fn authority(scope: Scope, head: &Parts) -> Result<HeaderValue, Failure> {
    if head.method == Method::CONNECT {
        let reason = "A tunnel could lead anywhere. Connect directly; no proxy is needed.";
        return Err(Failure::new(StatusCode::FORBIDDEN, Rule::Tunnel, reason));
    }
    let in_headers = head.headers.get_all(header::HOST).iter();
    let in_target = head.uri.authority().map(|authority| authority.as_str());
    let mut named = in_target
        .into_iter()
        .chain(in_headers.map(|value| value.to_str().unwrap_or_default()))
        .peekable();
    let first = named.peek().copied();
    let host = scope.name.unwrap_or(&scope.origin.host);
    let agrees = |name: &str| {
        !name.contains(['@', '/', '?', '#'])
            && Origin::parse(&["http://", name].concat())
                .is_some_and(|named| is_name_for(&named.host, host, scope.names_of))
    };
    if let Some(name) = named.find(|name| !agrees(name)) {
        let reason = format!("The connection is to {host}, but the request is for {name}.");
        return Err(Failure::new(StatusCode::FORBIDDEN, Rule::NameMismatch, reason));
    }
    first
        .map_or_else(|| format!("{host}:{}", scope.origin.port).try_into(), TryInto::try_into)
        .map_err(|_| Failure::ambiguous("its Host is malformed"))
}

/// Whether a client that connected to `host` may call it `name`.
pub(crate) fn is_name_for(
    name: &Host,
    host: &Host,
    names_of: impl Fn(IpAddr) -> Vec<Host>,
) -> bool {
    HostRule::exactly(name, 443) == HostRule::exactly(host, 443)
        || matches!(host, Host::Address(address) if names_of(*address).contains(name))
}

pub(super) fn check_framing(head: &Parts) -> Result<(), Failure> {
    let mut codings = head.headers.get_all(header::TRANSFER_ENCODING).iter();
    let is_plain =
        codings.next().is_none_or(|first| first.as_bytes().eq_ignore_ascii_case(b"chunked"));
    if is_plain && codings.next().is_none() {
        return Ok(());
    }
    Err(Failure::ambiguous("its Transfer-Encoding is more than `chunked`"))
}

pub(super) fn action(origin: &Origin, method: &Method, target: &str) -> Action {
    let Origin { scheme, host, port } = origin;
    let url = match (scheme.as_str(), port) {
        ("https", 443) | ("http", 80) => format!("{scheme}://{host}{target}"),
        _ => format!("{scheme}://{host}:{port}{target}"),
    };
    Action::HttpRequest {
        method: method.as_str().into(),
        url,
        headers: Default::default(),
        body: None,
    }
}

/// What is wrong with the head that `bytes` begin with, if it is HTTP/1 and all there.
///
/// The server's parser copes with all of this, but tells neither us nor the client why.
pub fn fault(bytes: &[u8]) -> Option<String> {
    let mut headers = [httparse::EMPTY_HEADER; super::MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    match request.parse(bytes) {
        _ if bytes.starts_with(b"PRI * HTTP/2") => return None,
        Ok(httparse::Status::Partial) => return None,
        Ok(httparse::Status::Complete(_)) => {}
        Err(error) => return Some(error.to_string()),
    }
    let values = |name: &'static str| {
        let named =
            request.headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name));
        named.map(|header| header.value)
    };
    let length = values("content-length").next()?;
    let why = if values("transfer-encoding").next().is_some() {
        "it has both Content-Length and Transfer-Encoding"
    } else if values("content-length")
        .any(|value| value != length || !value.iter().all(u8::is_ascii_digit))
    {
        "its Content-Length is not one number"
    } else {
        return None;
    };
    Some(why.into())
}

pub fn strip_hop_by_hop(headers: &mut HeaderMap, upgrades: bool) {
    // One pass over a few names costs less than hashing each of ours.
    if headers.keys().any(|name| HOP_BY_HOP.contains(&name.as_str())) {
        HOP_BY_HOP.iter().for_each(|name| drop(headers.remove(*name)));
    }
    // gRPC needs `trailers`. Anything else asks for a coding that could not be scrubbed.
    if headers.remove(header::TE).is_some_and(|value| value == "trailers") {
        headers.insert(header::TE, HeaderValue::from_static("trailers"));
    }
    // `Connection` could name a header that was judged, and have the server's front drop it.
    let closes = headers
        .remove(header::CONNECTION)
        .is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"close"));
    if upgrades {
        headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
        // Compressed messages could not be scanned.
        headers.remove(header::SEC_WEBSOCKET_EXTENSIONS);
    } else {
        headers.remove(header::UPGRADE);
        headers.extend(closes.then(|| (header::CONNECTION, HeaderValue::from_static("close"))));
    }
}

/// HTTP/2 may split cookies over several lines, and HTTP/1.1 may not.
pub fn join_cookies(headers: &mut HeaderMap) {
    let all: Vec<_> = headers.get_all(header::COOKIE).iter().map(HeaderValue::as_bytes).collect();
    if let (2.., Ok(joined)) = (all.len(), HeaderValue::from_bytes(&all.join(&b"; "[..]))) {
        headers.insert(header::COOKIE, joined);
    }
}

/// Applies `mask` to the target and the headers, but not where the client signs in.
pub fn mask(headers: &mut HeaderMap, target: &mut String, mask: impl Fn(&mut [u8]) -> bool) {
    let masked = |text: &[u8]| {
        let mut copy = text.to_vec();
        mask(&mut copy).then_some(copy)
    };
    for (_, value) in headers.iter_mut().filter(|(name, _)| !crate::credential::signs_in(name)) {
        if let Some(Ok(clean)) = masked(value.as_bytes()).map(HeaderValue::try_from) {
            *value = clean;
        }
    }
    let part = |part: &str| match masked(part.as_bytes()) {
        Some(clean) if !part.starts_with("key=") => String::from_utf8_lossy(&clean).into_owned(),
        _ => part.to_owned(),
    };
    *target = target.split_inclusive(['?', '&']).map(part).collect();
}
