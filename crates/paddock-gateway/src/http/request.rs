//! One request of a client: read, decided, and only then sent on.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use http::{Request, Response, StatusCode};
use hyper::upgrade::OnUpgrade;
use paddock_policy::{Permit, Refusal, Rule};
use paddock_services::{self as services, Kind};

use super::outgoing::{Outgoing, Scope};
use super::reply::Treatment;
use super::scan::Scan;
use super::upload::{Unread, Upload};
use super::{Body, Failure, Link, head, rights, websocket};

/// An agent may use a token that it has just been issued while it is still filing it.
const FILING_TIME: Duration = Duration::from_secs(1);

impl Link {
    /// Has a request decided, and gives the server's reply or a refusal.
    pub async fn handle(self: Arc<Self>, request: Request<Body>) -> Response<Body> {
        let method = request.method().clone();
        let uri = request.uri().clone();
        let target = uri.path_and_query().map_or("/", |target| target.as_str());
        self.exchange(request, target).await.unwrap_or_else(|failure| {
            let action = head::action(&self.origin, &method, target);
            failure.into_response(&*self.gateway.hooks.decider, &action, self.caller)
        })
    }

    async fn exchange(
        self: &Arc<Self>,
        mut request: Request<Body>,
        target: &str,
    ) -> Result<Response<Body>, Failure> {
        let hooks = &self.gateway.hooks;
        let scope = Scope {
            engine: &hooks.hosts.engine(),
            credentials: &*hooks.credentials,
            names_of: &|address| hooks.hosts.names_of(address),
            origin: &self.origin,
            name: self.name.as_ref(),
            caller: self.caller,
        };
        let upgrade =
            websocket::is_requested(request.headers()).then(|| hyper::upgrade::on(&mut request));
        let (head, body) = request.into_parts();
        let body = Unread::new(body);
        let mut outgoing = Outgoing::new(scope, head, target.into())?;
        let started = Instant::now();
        while outgoing.foreign_key.is_some() && started.elapsed() < FILING_TIME {
            tokio::time::sleep(FILING_TIME / 100).await;
            outgoing.find_credential()?;
        }
        let mut upload = outgoing.read(body).await?;
        let permit = self.decide(&outgoing, &mut upload).await?;
        self.forward(permit, outgoing, upload, upgrade).await
    }

    /// An upload cannot be shared between threads, so it is borrowed exclusively.
    async fn decide(
        &self,
        outgoing: &Outgoing<'_>,
        upload: &mut Upload,
    ) -> Result<Permit, Failure> {
        let meaning = outgoing.meaning(upload)?;
        let service = outgoing.service.map(|(name, _)| name);
        rights::check(&outgoing.head.extensions, service, &meaning.calls)?;
        let request = outgoing.request(&meaning, upload);
        let attempts = outgoing.attempts(&request, &meaning, upload);
        // A client that gave up on a question may try again, and its request must not happen twice.
        let check_client = || {
            let reason = "The client hung up before the user answered, so nothing was sent.";
            if self.has_hung_up() { Err(Refusal::new(Rule::Abandoned, reason)) } else { Ok(()) }
        };
        Ok(self.gateway.permit(&attempts, check_client).await?)
    }

    async fn forward(
        self: &Arc<Self>,
        _permit: Permit,
        outgoing: Outgoing<'_>,
        upload: Upload,
        upgrade: Option<OnUpgrade>,
    ) -> Result<Response<Body>, Failure> {
        // Most requests are whole by now, and need none.
        let scan = (upgrade.is_some() || upload.is_streamed()).then(|| {
            Arc::new(Scan {
                link: Arc::clone(self),
                method: outgoing.head.method.clone(),
                target: outgoing.target.clone(),
                credential: outgoing.credential.as_ref().map(|credential| credential.name.clone()),
                is_model_key: outgoing.is_model_key(),
                host: outgoing.host.clone(),
                masks: outgoing.masks(),
                is_websocket: upgrade.is_some(),
                refusal: OnceLock::new(),
            })
        });
        let Outgoing { mut head, mut target, authority, service, bound, credential, .. } = outgoing;
        let service = service.map(|(_, service)| service);
        let treatment = Treatment::new(self, &bound, service, &head);
        let body = upload.into_body(&mut head.headers, scan.clone());
        treatment.prepare(&mut head.headers);
        if let Some(credential) = credential {
            let is_git = service.is_some_and(|service| service.kind == Kind::Github)
                && services::is_git(&target);
            let injected = credential.inject(&mut head.headers, &mut target, is_git);
            injected.ok_or_else(|| Failure::vault("the credential does not fit its header"))?;
        }
        for credential in &bound {
            credential.inject_in_path(&mut target);
        }
        let sent = self.send(head, &authority, &target, body).await;
        if let Some(refusal) = scan.as_ref().and_then(|scan| scan.refusal.get()) {
            return Err(refusal.clone().into());
        }
        let mut response = sent?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let unasked = || Failure::upstream("the server switched protocols unasked");
            let (client, scan) = upgrade.zip(scan).ok_or_else(unasked)?;
            let server = hyper::upgrade::on(&mut response);
            tokio::spawn(websocket::relay(client, server, scan, treatment.scrubbers()));
        }
        treatment.apply(response).await
    }
}
