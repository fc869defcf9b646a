//! A request in the form that is both judged and sent. A live request and one that is only written
//! down become attempts by this same code.

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::Arc;

use http::request::Parts;
use http::{HeaderMap, HeaderValue, StatusCode};
use paddock_policy::{Action, Attempt, Details, Engine, Host, Origin, Rule, Sending};
use paddock_services::{self as services, Call, Service};

use super::upload::{Unread, Upload};
use super::{Body, Failure, head, websocket};
use crate::credential::{self, Credential};
use crate::hooks::Credentials;

/// Where a request goes, and what is known there.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub engine: &'a Engine,
    pub credentials: &'a dyn Credentials,
    /// The names that `/etc/hosts` gives an address.
    pub names_of: &'a (dyn Fn(IpAddr) -> Vec<Host> + Sync),
    pub origin: &'a Origin,
    /// What the client has called the origin's host before, if that differs.
    pub name: Option<&'a Host>,
    pub caller: Option<i32>,
}

pub(super) struct Outgoing<'a> {
    pub scope: Scope<'a>,
    pub head: Parts,
    /// The path and query.
    pub target: String,
    pub authority: HeaderValue,
    pub action: Action,
    pub service: Option<(&'a str, &'a Service)>,
    /// The credentials that it names, or that its replies are scrubbed of.
    pub bound: Vec<Arc<Credential>>,
    /// The one that it will carry.
    pub credential: Option<Arc<Credential>>,
    /// A mark for a key in it that is not known to be the user's.
    pub foreign_key: Option<String>,
    /// The name in its `Host`, if the connection is to a bare address.
    pub host: Option<Host>,
    is_vendor: bool,
}

/// What a request turns out to mean, once enough of its body is known.
pub(super) struct Meaning<'a> {
    headers: Cow<'a, HeaderMap>,
    pub calls: Vec<Call>,
    call_actions: Vec<Action>,
}

impl<'a> Outgoing<'a> {
    pub fn new(scope: Scope<'a>, mut head: Parts, mut target: String) -> Result<Self, Failure> {
        let authority = head::authority(scope, &head)?;
        head::check_framing(&head)?;
        let upgrades = websocket::is_requested(&head.headers);
        head::strip_hop_by_hop(&mut head.headers, upgrades);
        let mut service = scope.engine.service_at(scope.origin, &target);
        if service.is_some() {
            let canonical = services::canonical_target(&target);
            target = canonical.map_err(|why| Failure::ambiguous(why.reason))?.into_owned();
            service = scope.engine.service_at(scope.origin, &target);
        }
        let mut bound = scope.credentials.at(scope.origin).map_err(Failure::vault)?;
        bound.retain(|credential| {
            credential.usage.is_exclusive || credential.is_named(&head.headers, &target)
        });
        let is_bare = matches!(scope.origin.host, Host::Address(_));
        let mut outgoing = Self {
            scope,
            action: head::action(scope.origin, &head.method, &target),
            host: is_bare.then(|| host_of(&authority)).flatten(),
            is_vendor: scope.engine.is_vendor(&scope.origin.host, scope.origin.port),
            head,
            target,
            authority,
            service,
            bound,
            credential: None,
            foreign_key: None,
        };
        outgoing.find_credential()?;
        Ok(outgoing)
    }

    /// Sorts the keys in it into the user's and others.
    pub fn find_credential(&mut self) -> Result<(), Failure> {
        let owner = self.service.filter(|(_, service)| service.credential.is_some());
        let owner = owner.map(|(name, _)| name);
        let usable: Vec<_> =
            self.bound.iter().filter(|credential| credential.belongs_to(owner)).collect();
        self.foreign_key = None;
        if usable.is_empty() && !self.is_vendor {
            return Ok(());
        }
        let presented = credential::presented(&usable, &self.head.headers, &self.target);
        let is_foreign = |value: &&String| {
            !self.bound.iter().any(|credential| credential.is_in(value))
                && !self.scope.credentials.is_users_own(value, self.is_vendor)
        };
        let takes_only_ours =
            self.is_vendor || usable.iter().any(|credential| credential.usage.is_exclusive);
        match presented.other.iter().find(is_foreign).filter(|_| takes_only_ours) {
            None => self.credential = presented.used.cloned(),
            Some(value) if usable.is_empty() => {
                let digest = ring::digest::digest(&ring::digest::SHA256, value.as_bytes());
                self.foreign_key = Some(data_encoding::HEXLOWER.encode(&digest.as_ref()[..8]));
            }
            Some(_) => {
                let reason = format!(
                    "{} takes only your own credential. Use the placeholder that the session was given.",
                    self.scope.origin.host
                );
                return Err(Failure::new(StatusCode::FORBIDDEN, Rule::ForeignCredential, reason));
            }
        }
        match self.credential.as_ref().filter(|credential| !credential.fits_a_header()) {
            Some(unfit) => {
                Err(Failure::vault(format!("{} cannot be sent in a header", unfit.name)))
            }
            None => Ok(()),
        }
    }

    pub fn is_model_key(&self) -> bool {
        self.credential.as_ref().is_some_and(|credential| credential.usage.is_model_key)
    }

    /// Whether it goes to a model or its vendor, so that secrets in it are masked and not refused.
    pub fn masks(&self) -> bool {
        self.is_vendor || self.is_model_key() && services::is_model_call(&self.view())
    }

    /// Reads as much of the body as a verdict needs, and masks what is known by then.
    pub async fn read(&mut self, body: Unread) -> Result<Upload, Failure> {
        let plain = self.view();
        let needs = self.service.map(|(_, service)| services::needs_body(service.kind, &plain));
        let needs = needs.into_iter().chain([services::download_needs_body(&plain)]);
        let masks = self.masks();
        let is_whole = masks && services::is_model_call(&plain);
        let mut upload = Upload::read(body, &self.head.headers, needs, is_whole).await?;
        if masks {
            let mask = |bytes: &mut [u8]| self.scope.credentials.mask(bytes, &self.action);
            upload.mask(mask);
            head::mask(&mut self.head.headers, &mut self.target, mask);
        }
        Ok(upload)
    }

    pub fn meaning(&self, upload: &Upload) -> Result<Meaning<'_>, Failure> {
        let headers = upload.as_decoded(&self.head.headers);
        let mut meaning = Meaning { headers, calls: Vec::new(), call_actions: Vec::new() };
        let Some((name, service)) = self.service else { return Ok(meaning) };
        let calls = services::calls(service, &self.request(&meaning, upload));
        meaning.calls = calls.map_err(|why| Failure::ambiguous(why.reason))?;
        let action = |call: &Call| Action::ServiceCall {
            service: name.into(),
            action: call.action.clone(),
            target: match &call.target {
                services::Target::Named(target) => target.clone(),
                _ => String::new(),
            },
        };
        meaning.call_actions = meaning.calls.iter().map(action).collect();
        Ok(meaning)
    }

    pub fn request<'b>(
        &'b self,
        meaning: &'b Meaning,
        upload: &'b Upload,
    ) -> services::Request<'b> {
        services::Request { headers: &meaning.headers, body: upload.known(), ..self.view() }
    }

    /// The request itself, and then each call to a service in it.
    pub fn attempts<'b>(
        &'b self,
        request: &'b services::Request<'b>,
        meaning: &'b Meaning,
        upload: &'b Upload,
    ) -> Vec<Attempt<'b>> {
        let sending = Sending {
            request,
            payload: upload.seen(),
            name: self.host.as_ref(),
            credential: self.credential.as_ref().map(|credential| credential.name.as_str()),
            needs_consent: self
                .credential
                .as_ref()
                .is_some_and(|credential| credential.usage.needs_consent),
            is_model_key: self.is_model_key(),
            foreign_key: self.foreign_key.as_deref(),
            begins_step: self.masks() && services::is_model_call(request),
        };
        let calls = meaning.call_actions.iter().zip(meaning.calls.iter().map(Details::Call));
        let all = [(&self.action, Details::Request(sending))].into_iter().chain(calls);
        all.map(|(action, details)| Attempt { action, caller: self.scope.caller, details })
            .collect()
    }

    fn view(&self) -> services::Request<'_> {
        services::Request {
            method: &self.head.method,
            path_and_query: &self.target,
            headers: &self.head.headers,
            body: None,
        }
    }
}

/// A request that is only written down, as for `proxy test`.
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

/// The name in a request's `Host`, if that is no bare address.
fn host_of(authority: &HeaderValue) -> Option<Host> {
    let authority = authority.to_str().ok()?;
    let host = Host::parse(authority.split(':').next()?)?;
    matches!(host, Host::Name(_)).then_some(host)
}
