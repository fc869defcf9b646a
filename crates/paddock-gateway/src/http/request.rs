//! One request of a client: read, decided, and only then sent on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::request::Parts;
use http::{Request, Response};
use hyper::upgrade::OnUpgrade;
use paddock_policy::{Permit, Refusal, Rule};

use super::outgoing::{Outgoing, Scope};
use super::upload::{Unread, Upload};
use super::{Body, Failure, Link, head, rights, websocket};
use crate::account::errors::Xml;

/// An agent may use a token that it has just been issued while it is still filing it.
const FILING_TIME: Duration = Duration::from_secs(1);

impl Link {
    /// Has a request decided, and gives the server's reply or a refusal.
    pub async fn handle(self: Arc<Self>, mut request: Request<Body>) -> Response<Body> {
        let upgrade =
            websocket::is_requested(request.headers()).then(|| hyper::upgrade::on(&mut request));
        let (head, body) = request.into_parts();
        let method = head.method.clone();
        let uri = head.uri.clone();
        let target = uri.path_and_query().map_or("/", |target| target.as_str());
        let xml = Xml::expected_by(&head, target);
        self.exchange(head, Unread::new(body), upgrade, target).await.unwrap_or_else(|failure| {
            let action = head::action(&self.origin, &method, target);
            failure.in_form(xml).into_response(&*self.gateway.hooks.decider, &action, self.caller)
        })
    }

    async fn exchange(
        self: &Arc<Self>,
        head: Parts,
        body: Unread,
        upgrade: Option<OnUpgrade>,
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
}
