//! Requests that are only written down, as for `proxy test`.

use std::net::IpAddr;

use http::StatusCode;
use paddock_policy::{Action, Attempt, Details, Engine, Host, Origin, Rule};

use super::outgoing::{Outgoing, Scope};
use super::upload::Unread;
use super::{Body, Failure};
use crate::hooks::Credentials;

/// Turns such a request into attempts.
pub struct WrittenRequest<'a> {
    /// The rules.
    pub engine: &'a Engine,
    /// The credentials that a session would have.
    pub credentials: &'a dyn Credentials,
    /// The names that `/etc/hosts` gives an address.
    pub names_of: &'a (dyn Fn(IpAddr) -> Vec<Host> + Sync),
}

impl WrittenRequest<'_> {
    /// Gives `judge` the attempts that the request `action` would make in a session.
    pub fn inspect<T>(&self, action: &Action, judge: impl Fn(&[Attempt]) -> T) -> T {
        self.try_inspect(action, &judge).unwrap_or_else(|failure| {
            judge(&[Attempt {
                details: Details::Refused(&failure.refusal),
                ..Attempt::bare(action)
            }])
        })
    }

    fn try_inspect<T>(
        &self,
        action: &Action,
        judge: impl Fn(&[Attempt]) -> T,
    ) -> Result<T, Failure> {
        let malformed = |what: &str| {
            Failure::new(
                StatusCode::BAD_REQUEST,
                Rule::MalformedRequest,
                format!("{what} is malformed."),
            )
        };
        let Action::HttpRequest { method, url, headers, body } = action else {
            return Err(malformed("The request"));
        };
        let origin = Origin::parse(url).ok_or_else(|| malformed("The URL"))?;
        let mut builder = http::Request::builder().method(&*method.to_ascii_uppercase());
        for (name, value) in headers {
            builder = builder.header(name, value);
        }
        let body: Body = super::full(body.clone().unwrap_or_default());
        let request = builder.body(body).map_err(|_| malformed("The method or a header"))?;
        let (head, body) = request.into_parts();
        let Self { engine, credentials, names_of } = *self;
        let scope =
            Scope { engine, credentials, names_of, origin: &origin, name: None, caller: None };
        let mut outgoing = Outgoing::new(scope, head, target_of(url))?;
        let upload =
            at_once(outgoing.read(Unread::new(body))).ok_or_else(|| malformed("The body"))??;
        let meaning = outgoing.meaning(&upload)?;
        let request = outgoing.request(&meaning, &upload);
        Ok(judge(&outgoing.attempts(&request, &meaning, &upload)))
    }
}

/// What a client would send of `url` as its path and query.
fn target_of(url: &str) -> String {
    let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
    let sent = after_scheme.split('#').next().unwrap_or(after_scheme);
    let rest = sent.find(['/', '?']).map_or("", |at| &sent[at..]);
    if rest.starts_with('/') { rest.into() } else { format!("/{rest}") }
}

/// The result of work that has nothing to wait for.
fn at_once<T>(work: impl Future<Output = T>) -> Option<T> {
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    match std::pin::pin!(work).poll(&mut context) {
        std::task::Poll::Ready(result) => Some(result),
        std::task::Poll::Pending => None,
    }
}
