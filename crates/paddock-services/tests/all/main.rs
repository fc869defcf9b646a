//! Tests of the public API, in one binary so that they link once.

mod cloud;
mod docker;
mod github;
mod mcp;
mod purpose;
mod registries;
mod service;
mod target;
mod usage;

use http::{HeaderMap, HeaderName, Method};
use paddock_services::{Body, Request, Ruling, Service, calls, needs_body};

/// A request, written as `METHOD /target`, header lines, and a body.
struct Sent {
    method: Method,
    target: String,
    headers: HeaderMap,
    body: Vec<u8>,
}

fn sent(head: &str, body: &str) -> Sent {
    let mut lines = head.lines();
    let (method, target) =
        lines.next().and_then(|line| line.split_once(' ')).expect("a request line");
    let header = |line: &str| {
        let (name, value) = line.split_once(": ").expect("a header");
        (name.parse::<HeaderName>().expect("a name"), value.parse().expect("a value"))
    };
    Sent {
        method: method.parse().expect("a method"),
        target: target.into(),
        headers: lines.map(header).collect(),
        body: body.into(),
    }
}

impl Sent {
    /// The request with only as much body as `needs` asks for, as the gateway gives it.
    fn with(&self, needs: impl Fn(&Request) -> Body) -> Request<'_> {
        let head = Request {
            method: &self.method,
            path_and_query: &self.target,
            headers: &self.headers,
            body: None,
        };
        let body = match needs(&head) {
            Body::No => None,
            Body::Whole => Some(&self.body[..]),
            Body::Prefix(length) => Some(&self.body[..length.min(self.body.len())]),
        };
        Request { body, ..head }
    }
}

fn service(settings: &str) -> Service {
    let service: Service = toml::from_str(settings).expect("settings");
    service.validate().expect("valid settings");
    service
}

/// The strictest ruling on a request's calls.
fn verdict(service: &Service, head: &str, body: &str) -> &'static str {
    let Ok(calls) = calls(service, &sent(head, body).with(|head| needs_body(service.kind, head)))
    else {
        return "refuse";
    };
    let rank = |call| match service.rule(call) {
        Ruling::Allow => 0,
        Ruling::Ask { .. } => 1,
        Ruling::Deny { .. } => 2,
    };
    ["allow", "ask", "deny"][calls.iter().map(rank).max().unwrap_or(0)]
}

/// Xorshift, so that every run sees the same cases.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 16) as usize % limit
    }

    fn text(&mut self, pieces: &[&str], most: usize) -> String {
        (0..self.below(most + 1)).map(|_| pieces[self.below(pieces.len())]).collect()
    }

    fn recase(&mut self, text: &str) -> String {
        text.chars()
            .map(
                |c| {
                    if self.below(2) == 0 { c.to_ascii_uppercase() } else { c.to_ascii_lowercase() }
                },
            )
            .collect()
    }
}
