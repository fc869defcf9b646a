//! Sending a request that has been allowed, with the real credentials in it.

use std::sync::{Arc, OnceLock};

use http::request::Parts;
use http::{HeaderValue, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use hyper::upgrade::OnUpgrade;
use paddock_policy::Permit;
use paddock_services::cloud::Effect;
use paddock_services::{self as services, Kind};
use serde_json::{Value, json};

use super::metering::Metering;
use super::outgoing::Outgoing;
use super::reply::Treatment;
use super::scan::Scan;
use super::tokens::TokenRequest;
use super::upload::Upload;
use super::{Body, Failure, Link, failure, full, websocket};
use crate::account::roles;
use crate::hooks::may_block;

/// The most of a reply that is read to take credentials out of it.
const MAX_ISSUED: usize = 1 << 20;

impl Link {
    pub(super) async fn forward(
        self: &Arc<Self>,
        _permit: Permit,
        mut outgoing: Outgoing<'_>,
        upload: Upload,
        upgrade: Option<OnUpgrade>,
    ) -> Result<Response<Body>, Failure> {
        // Most requests are whole by now, and need none.
        let scan = (upgrade.is_some() || upload.is_streamed())
            .then(|| self.scan(&outgoing, upgrade.is_some()));
        let engine = outgoing.scope.engine;
        let keys =
            outgoing.account.as_ref().map(|used| used.account.keys(engine, &self.gateway.uplink));
        let keys = keys.transpose()?;
        if let Some(placeholder) = outgoing.asks_token_for.take() {
            let token =
                json!({ "access_token": placeholder, "token_type": "Bearer", "expires_in": 3600 });
            return Ok(failure::json_response(StatusCode::OK, token.to_string()));
        }
        if let Some(request) = outgoing.token_request.take() {
            return self.exchange_tokens(outgoing, request).await;
        }
        let metering = self.metering(&outgoing, &upload);
        let Outgoing {
            mut head,
            mut target,
            authority,
            service,
            bound,
            credential,
            account,
            operation,
            ..
        } = outgoing;
        let service = service.map(|(_, service)| service);
        let mut treatment = Treatment::new(self, &bound, service, &head);
        treatment.metering = metering;
        let body_hash = account.as_ref().and_then(|used| used.hash_of(upload.whole()));
        let mut body = upload.into_body(&mut head.headers, scan.clone());
        if let Some((used, keys)) = account.as_ref().zip(keys.as_ref()) {
            treatment.add_keys(keys, used.stores_objects(&self.origin));
        }
        treatment.prepare(&mut head.headers);
        if let Some(credential) = credential {
            let is_git = service.is_some_and(|service| service.kind == Kind::Github)
                && services::is_git(&target);
            let injected = credential.inject(&mut head.headers, &mut target, is_git);
            injected.ok_or_else(misfit)?;
        }
        for credential in &bound {
            credential.inject_in_path(&mut target);
        }
        if let Some((used, keys)) = account.as_ref().zip(keys.as_ref()) {
            body = used.prove(keys, &mut head, &authority, &mut target, (body, body_hash))?;
        }
        let special = keys.and_then(|keys| keys.tls.clone()).map(|tls| self.upstream_with(tls));
        let upstream = special.as_deref().unwrap_or(&self.upstream);
        let sent = self.send(upstream, head, &authority, &target, body).await;
        if let Some(refusal) = scan.as_ref().and_then(|scan| scan.refusal.get()) {
            return Err(refusal.clone().into());
        }
        let mut response = sent?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let unasked = || Failure::upstream("the server switched protocols unasked");
            let (client, scan) = upgrade.zip(scan).ok_or_else(unasked)?;
            let server = hyper::upgrade::on(&mut response);
            let metering = treatment.metering.take();
            tokio::spawn(websocket::relay(client, server, scan, treatment.scrubbers(), metering));
        }
        let Some(used) = account else { return treatment.apply(response).await };
        if response.status() == StatusCode::UNAUTHORIZED {
            used.account.forget_keys();
        }
        let gives_role = operation.is_some_and(|operation| operation.effect == Effect::Role);
        if gives_role && response.status().is_success() {
            let credentials = &*self.gateway.hooks.credentials;
            let swap = |reply: &[u8]| {
                let reply = roles::with_placeholders(
                    str::from_utf8(reply).ok()?,
                    &used.account,
                    credentials,
                );
                reply.map(String::into_bytes)
            };
            response = rewritten(response, swap).await?;
        }
        treatment.apply(response).await
    }

    /// Other servers have paths like a model's, so only a known model's silence is estimated.
    fn metering(&self, outgoing: &Outgoing, upload: &Upload) -> Option<Metering> {
        let only_counts =
            ["count_tokens", "count-tokens", "countTokens", "input_tokens", "tokenize"];
        let is_free = only_counts.iter().any(|word| outgoing.target.contains(word));
        let request_bytes = (outgoing.is_model_call() && !is_free).then(|| upload.seen().len());
        outgoing.may_be_model_call().then(|| Metering::new(self, request_bytes))
    }

    fn scan(self: &Arc<Self>, outgoing: &Outgoing, is_websocket: bool) -> Arc<Scan> {
        let account = outgoing.account.as_ref().map(|used| used.name.clone());
        Arc::new(Scan {
            link: Arc::clone(self),
            method: outgoing.head.method.clone(),
            target: outgoing.target.clone(),
            credential: outgoing.credential.clone(),
            account: account.zip(outgoing.operation.clone()),
            is_model_key: outgoing.is_model_key(),
            host: outgoing.host.clone(),
            masks: outgoing.masks(),
            is_websocket,
            calls_model: is_websocket && outgoing.may_be_model_call(),
            refusal: OnceLock::new(),
        })
    }

    /// A refresh token may be good for one use, so the new one must be stored whatever the client does.
    async fn exchange_tokens(
        self: &Arc<Self>,
        outgoing: Outgoing<'_>,
        request: TokenRequest,
    ) -> Result<Response<Body>, Failure> {
        let Outgoing { mut head, mut target, authority, mut bound, credential, .. } = outgoing;
        bound.extend(request.logins.iter().map(|(_, login)| Arc::clone(login)));
        let treatment = Treatment::new(self, &bound, None, &head);
        treatment.prepare(&mut head.headers);
        if let Some(credential) = credential {
            let injected = credential.inject(&mut head.headers, &mut target, false);
            injected.ok_or_else(misfit)?;
        }
        let link = Arc::clone(self);
        let unfinished = self.gateway.uplink.hold_open();
        let exchange = async move {
            let _unfinished = unfinished;
            link.keep_issued(head, authority, target, request).await
        };
        let response = tokio::spawn(exchange).await.map_err(Failure::upstream)??;
        treatment.apply(response).await
    }

    async fn keep_issued(
        &self,
        mut head: Parts,
        authority: HeaderValue,
        target: String,
        mut request: TokenRequest,
    ) -> Result<Response<Body>, Failure> {
        // Another refresh may have spent the token since this one was judged.
        let _turn = self.gateway.uplink.exchanging.lock().await;
        for (_, login) in &mut request.logins {
            let current =
                self.gateway.hooks.credentials.login_to_exchange(&self.origin, &login.placeholder);
            if let Some(current) = current.filter(|current| current.usage == login.usage) {
                *login = current;
            }
        }
        let purpose = request.purpose();
        let body = request.real_body();
        head.headers.remove(header::TRANSFER_ENCODING);
        head.headers.insert(header::CONTENT_LENGTH, body.len().into());
        head.headers.insert(header::ACCEPT, HeaderValue::from_static("application/json"));
        let response = self.send(&self.upstream, head, &authority, &target, full(body)).await?;
        if !response.status().is_success() {
            return Ok(response);
        }
        let swap = |reply: &[u8]| {
            let mut reply: Value = serde_json::from_slice(reply).ok()?;
            let credentials = &self.gateway.hooks.credentials;
            may_block(|| credentials.keep_tokens(&self.origin, &purpose, &mut reply));
            Some(reply.to_string().into_bytes())
        };
        rewritten(response, swap).await
    }
}

fn misfit() -> Failure {
    Failure::vault("the credential does not fit its header")
}

/// A reply that holds credentials, with what `swap` makes of its body. If that is nothing, it fails.
async fn rewritten(
    response: Response<Body>,
    swap: impl FnOnce(&[u8]) -> Option<Vec<u8>>,
) -> Result<Response<Body>, Failure> {
    let (mut head, body) = response.into_parts();
    let sent =
        Limited::new(body, MAX_ISSUED).collect().await.map_err(Failure::upstream)?.to_bytes();
    let plain = match super::encoding::of(&head.headers) {
        Ok(Some(encoding)) => encoding.decode(&sent, MAX_ISSUED).ok(),
        Ok(None) => Some(sent.into()),
        Err(_) => None,
    };
    let unknown = "The reply may hold credentials in a form that is not known, so it is withheld.";
    let body = plain.and_then(|plain| swap(&plain)).ok_or_else(|| Failure::login(unknown))?;
    head.headers.remove(header::CONTENT_ENCODING);
    head.headers.remove(header::TRANSFER_ENCODING);
    head.headers.insert(header::CONTENT_LENGTH, body.len().into());
    Ok(Response::from_parts(head, full(body)))
}
