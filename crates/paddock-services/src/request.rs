//! A request as the gateway holds it, and the refusal of one that has two readings.

use std::borrow::Cow;
use std::fmt;

use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, Method};
use percent_encoding::percent_decode_str;

/// One HTTP request. It has no `Debug`, because its headers hold credentials.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The method.
    pub method: &'a Method,
    /// The target in origin form, such as `/v1/issues?state=open`.
    pub path_and_query: &'a str,
    /// The headers.
    pub headers: &'a HeaderMap,
    /// As much of the body as [`Body`] asked for. An empty body is `Some(&[])`.
    pub body: Option<&'a [u8]>,
}

/// How much of its body must be read before a request can be judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body {
    /// None of it.
    No,
    /// All of it.
    Whole,
    /// This many bytes, or all of a shorter body.
    Prefix(usize),
}

/// Why a request cannot be judged. It never quotes the request, which may hold a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// What is wrong, in words for the agent.
    pub reason: &'static str,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.reason)
    }
}

impl std::error::Error for Refusal {}

pub(crate) fn refuse<T>(reason: &'static str) -> Result<T, Refusal> {
    Err(Refusal { reason })
}

impl<'a> Request<'a> {
    pub(crate) fn path(&self) -> &'a str {
        self.path_and_query.split_once('?').map_or(self.path_and_query, |(path, _)| path)
    }

    pub(crate) fn query(&self) -> &'a str {
        self.path_and_query.split_once('?').map_or("", |(_, query)| query)
    }

    pub(crate) fn is_read(&self) -> bool {
        matches!(*self.method, Method::GET | Method::HEAD)
    }

    /// The content type in lower case, or an empty string.
    pub(crate) fn content_type(&self) -> String {
        let value = self.headers.get(CONTENT_TYPE).map_or(&[][..], |value| value.as_bytes());
        String::from_utf8_lossy(value).trim().to_ascii_lowercase()
    }

    /// The body, provided that the server will read the same bytes as we do.
    pub(crate) fn plain_body(&self) -> Result<&'a [u8], Refusal> {
        let mut encodings = self.headers.get_all(CONTENT_ENCODING).iter();
        if encodings.any(|value| !value.as_bytes().eq_ignore_ascii_case(b"identity")) {
            return refuse("this body is judged, so send it without a Content-Encoding");
        }
        let is_utf8 = |rest: &str| {
            let name = rest.split(';').next().unwrap_or(rest).trim_matches(['=', '"', ' ']);
            matches!(name, "utf-8" | "utf8" | "us-ascii" | "iso-8859-1")
        };
        if !self.content_type().split("charset").skip(1).all(is_utf8) {
            return refuse("this body is judged, so send it as UTF-8");
        }
        self.body
            .ok_or(Refusal { reason: "the body is needed to judge this request, but was not read" })
    }
}

/// The decoded pairs of a query or form. Some servers also split at `;`, so we do.
pub(crate) fn pairs(form: &str) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
    form.split(['&', ';']).filter(|pair| !pair.is_empty()).map(|pair| {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        (decode(name), decode(value))
    })
}

pub(crate) fn decode(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}
