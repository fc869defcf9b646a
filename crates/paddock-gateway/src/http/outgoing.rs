//! A request in the form that is both judged and sent. A live request and one that is only written
//! down become attempts by this same code.

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::Arc;

use http::request::Parts;
use http::{HeaderMap, HeaderValue, StatusCode};
use paddock_policy::{Action, Attempt, Details, Engine, Host, Origin, Rule, Sending};
use paddock_services::cloud::{Effect, Operation};
use paddock_services::{self as services, Call, Service};

use super::tokens::TokenRequest;
use super::upload::{Unread, Upload};
use super::{Failure, head, websocket};
use crate::account::{Cloud, Use};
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
    /// The account that it uses instead.
    pub account: Option<Use>,
    /// What it does with that.
    pub operation: Option<Operation>,
    /// That account's placeholder, if it only asks for a token. The same placeholder serves as one.
    pub asks_token_for: Option<String>,
    /// Set if it asks for tokens that must stay outside the session.
    pub token_request: Option<TokenRequest>,
    /// The login that it is judged for then.
    exchanged: Option<Arc<Credential>>,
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
        for token in credential::tokens_in(&head.headers) {
            bound.extend(scope.credentials.login(scope.origin, &token).map_err(Failure::login)?);
        }
        let account = Use::find(scope.credentials, scope.origin, &head, &target);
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
            account: account.filter(|_| service.is_none()),
            operation: None,
            asks_token_for: None,
            token_request: None,
            exchanged: None,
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
        if usable.is_empty() && !self.is_vendor || self.account.is_some() {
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
            None => {
                // An agent outside shares the login, and must not lose it.
                let is_usable =
                    |used: &&Arc<Credential>| !used.usage.is_login || !ends_login(&self.target);
                self.credential = presented.used.filter(is_usable).cloned();
            }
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
        self.is_vendor || self.is_model_call()
    }

    /// Whether it has that form, wherever it goes.
    pub fn may_be_model_call(&self) -> bool {
        self.is_model_call() || services::is_model_call(&self.view())
    }

    pub fn is_model_call(&self) -> bool {
        match &self.operation {
            Some(operation) => operation.effect == Effect::Model,
            None => {
                (self.is_vendor || self.is_model_key()) && services::is_model_call(&self.view())
            }
        }
    }

    /// Reads as much of the body as a verdict needs, and masks what is known by then.
    pub async fn read(&mut self, body: Unread) -> Result<Upload, Failure> {
        let plain = self.view();
        let needs = self.service.map(|(_, service)| services::needs_body(service.kind, &plain));
        let needs = needs.into_iter().chain([services::download_needs_body(&plain)]);
        let needs = needs.chain(self.account.as_ref().map(|used| used.needs_body(&self.head)));
        // A model call is known by its head.
        let used = self.account.as_ref();
        let by_head = used.map(|used| used.operation(self.scope.origin, &plain)).transpose()?;
        let is_whole =
            by_head.map_or_else(|| self.is_model_call(), |by_head| by_head.effect == Effect::Model);
        let no_encoding = HeaderMap::new();
        let is_object = used.is_some_and(|used| used.stores_objects(self.scope.origin));
        let headers = if is_object { &no_encoding } else { &self.head.headers };
        let mut upload = Upload::read(body, headers, needs, is_whole).await?;
        if let Some(used) = &self.account {
            let request = services::Request { body: upload.known(), ..self.view() };
            self.operation = Some(used.operation(self.scope.origin, &request)?);
        } else if let Some(body) = upload.whole().filter(|_| !is_whole && self.service.is_none()) {
            self.find_token_request(body);
        }
        if self.masks() {
            let mask = |bytes: &mut [u8]| self.scope.credentials.mask(bytes, &self.action);
            upload.mask(mask);
            head::mask(&mut self.head.headers, &mut self.target, mask);
        }
        Ok(upload)
    }

    /// Finds the user's logins in a request for tokens.
    fn find_token_request(&mut self, body: &[u8]) {
        let Scope { credentials, origin, .. } = self.scope;
        let request = TokenRequest::parse(&self.head.headers, body);
        let Some(mut request) = request.filter(|_| is_for_tokens(&self.target)) else { return };
        let googles = request.presented().find_map(|(_, token)| {
            let (account, _) = credentials.account(origin, token, &self.target)?;
            (account.cloud == Cloud::Google).then_some((account, token))
        });
        if let Some((account, token)) = googles {
            self.account = Some(Use::for_token(account));
            self.operation = Some(Operation { name: "get a token".into(), effect: Effect::Read });
            self.asks_token_for = Some(token.into());
            return;
        }
        let login = |(field, token)| Some((field, credentials.login_to_exchange(origin, token)?));
        request.logins = request.presented().filter_map(login).collect();
        // Of several, one that needs consent is judged, and no other that does is sent.
        let logins = request.logins.iter().map(|(_, login)| login).chain(&self.credential);
        let judged = logins.max_by_key(|login| login.usage.needs_consent).cloned();
        request.logins.retain(|(_, login)| {
            !login.usage.needs_consent
                || judged.as_ref().is_some_and(|judged| judged.name == login.name)
        });
        if !request.logins.is_empty() || self.is_vendor && credentials.keeps_logins() {
            self.exchanged = judged;
            self.token_request = Some(request);
        }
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
        let credential = self.exchanged.as_ref().or(self.credential.as_ref());
        let account = self.account.as_ref().map(|used| used.name.as_str());
        let sending = Sending {
            request,
            payload: upload.seen(),
            name: self.host.as_ref(),
            credential: credential.map(|credential| credential.name.as_str()),
            needs_consent: credential.is_some_and(|credential| credential.usage.needs_consent),
            is_login: credential.is_some_and(|credential| credential.usage.is_login),
            account: account.zip(self.operation.as_ref()),
            is_model_key: self.is_model_key(),
            foreign_key: self.foreign_key.as_deref(),
            begins_step: self.is_model_call(),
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

/// At any other path a server could store the token, and show it later.
fn is_for_tokens(target: &str) -> bool {
    let path = target.split('?').next().unwrap_or(target).trim_end_matches('/');
    path.ends_with("token")
        && !path.contains(['%', ';'])
        && !path.contains("upload")
        && !ends_login(path)
}

/// Whether a request revokes the token that it carries.
fn ends_login(target: &str) -> bool {
    let path = target.split('?').next().unwrap_or(target);
    let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy().to_ascii_lowercase();
    ["revoke", "logout", "signout"].iter().any(|word| path.contains(word))
}

/// The name in a request's `Host`, if that is no bare address.
fn host_of(authority: &HeaderValue) -> Option<Host> {
    let authority = authority.to_str().ok()?;
    let host = Host::parse(authority.split(':').next()?)?;
    matches!(host, Host::Name(_)).then_some(host)
}
