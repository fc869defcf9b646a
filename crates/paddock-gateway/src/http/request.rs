//! One request, from the client's bytes to the form that is both judged and sent.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode};
use paddock_policy::{Action, Circumstances, Host};
use paddock_services::{self as services, Kind, Service};

use super::reply::Treatment;
use super::scan::Scan;
use super::upload::{Unread, Upload};
use super::{Body, Failure, Link, head, websocket};
use crate::credential::{self, Credential};

const FILING_TIME: Duration = Duration::from_secs(1);

impl Link {
    /// Judges a request, and gives the server's reply or a refusal.
    pub async fn handle(self: Arc<Self>, request: Request<Body>) -> Response<Body> {
        self.exchange(request).await.unwrap_or_else(Failure::into_response)
    }

    async fn exchange(
        self: &Arc<Self>,
        mut request: Request<Body>,
    ) -> Result<Response<Body>, Failure> {
        let (warden, engine) = (&self.gateway.warden, self.gateway.warden.engine());
        let upgrade =
            websocket::is_requested(request.headers()).then(|| hyper::upgrade::on(&mut request));
        let (mut head, body) = request.into_parts();
        let body = Unread::new(body);
        let mut target = head.uri.path_and_query().map_or("/", |target| target.as_str()).to_owned();
        let authority = self.authority(&head, &target)?;
        self.check_framing(&head, &target)?;
        head::strip_hop_by_hop(&mut head.headers, upgrade.is_some());
        let mut service = engine.service_at(&self.origin, &target);
        if service.is_some() {
            target = services::canonical_target(&target)
                .map_err(|why| self.ambiguous(&head, &target, why.reason))?
                .into_owned();
            service = engine.service_at(&self.origin, &target);
        }
        let action = self.action(&head.method, &target);

        let mut bound = warden
            .credentials(&self.origin)
            .map_err(|why| Failure::new(StatusCode::BAD_GATEWAY, "vault", why))?;
        bound.retain(|own| own.usage.is_exclusive || own.is_named(&head.headers, &target));
        let owner =
            service.filter(|(_, service)| service.credential.is_some()).map(|(name, _)| name);
        let is_vendor = engine.is_vendor(&self.origin.host, self.origin.port);
        let carried = || self.credentials(&action, &bound, owner, &head, &target, is_vendor);
        let ((credential, mut foreign_key), started) = (carried()?, Instant::now());
        // An agent may use a token that it has just been issued while it is still filing it.
        while foreign_key.is_some() && started.elapsed() < FILING_TIME {
            tokio::time::sleep(FILING_TIME / 100).await;
            foreign_key = carried()?.1;
        }

        let plain = view(&head, &target);
        let is_model_call = services::is_model_call(&plain);
        let is_model_key = credential.is_some_and(|credential| credential.usage.is_model_key);
        let masks = is_vendor || is_model_call && is_model_key;
        let needs = service.map(|(_, service)| services::needs_body(service.kind, &plain));
        let needs = needs.into_iter().chain([services::download_needs_body(&plain)]);
        let mut upload = Upload::read(body, &head.headers, needs, masks && is_model_call).await?;
        if masks {
            upload.mask(|bytes| warden.mask(bytes, &action));
            head::mask(&mut head.headers, &mut target, |bytes| warden.mask(bytes, &action));
        }

        let judged = upload.as_decoded(&head.headers);
        let request =
            services::Request { headers: &judged, body: upload.known(), ..view(&head, &target) };
        let calls = service.map(|(_, service)| services::calls(service, &request)).transpose();
        let calls =
            calls.map_err(|why| self.ambiguous(&head, &target, why.reason))?.unwrap_or_default();
        self.check_rights(&head.extensions, service.map(|(name, _)| name), &calls, &action)?;
        let name = credential.map(|credential| credential.name.as_str());
        let host =
            matches!(self.origin.host, Host::Address(_)).then(|| host_of(&authority)).flatten();
        let circumstances = Circumstances {
            caller: self.caller,
            credential: name,
            is_model_key,
            name: host.as_ref(),
            ..Default::default()
        };
        let whole = Circumstances {
            request: Some(&request),
            foreign_key: foreign_key.as_deref(),
            content: Some(upload.seen()),
            ..circumstances
        };
        self.permit(&action, whole).await?;
        if let Some((name, service)) = service {
            self.permit_calls(name, service, &calls, &action).await?;
        }
        if is_model_call && masks {
            warden.model_called();
        }

        let (method, is_websocket) = (head.method.clone(), upgrade.is_some());
        // Most requests are whole by now, and need none.
        let scan = (is_websocket || upload.is_streamed()).then(|| {
            let (link, target, credential) =
                (Arc::clone(self), target.clone(), name.map(String::from));
            Arc::new(Scan {
                link,
                method,
                target,
                credential,
                is_model_key,
                host: host.clone(),
                masks,
                is_websocket,
                refusal: OnceLock::new(),
            })
        });
        let treatment = Treatment::new(self, &bound, service.map(|(_, service)| service), &head);
        let body = upload.into_body(&mut head.headers, scan.clone());
        treatment.prepare(&mut head.headers);
        if let Some(credential) = credential {
            let is_git = service.is_some_and(|(_, service)| service.kind == Kind::Github)
                && services::is_git(&target);
            let unfit = || {
                Failure::new(
                    StatusCode::BAD_GATEWAY,
                    "vault",
                    format!("{} cannot be sent in a header", credential.name),
                )
            };
            credential.inject(&mut head.headers, &mut target, is_git).ok_or_else(unfit)?;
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
            let (client, scan) = upgrade.zip(scan).ok_or_else(|| {
                Failure::new(
                    StatusCode::BAD_GATEWAY,
                    "upstream",
                    "the server switched protocols unasked",
                )
            })?;
            tokio::spawn(websocket::relay(
                client,
                hyper::upgrade::on(&mut response),
                scan,
                treatment.scrubbers(),
            ));
        }
        treatment.apply(response).await
    }

    /// A client that gave up on a question may try again, and its request must not happen twice.
    async fn permit(
        &self,
        action: &Action,
        circumstances: Circumstances<'_>,
    ) -> Result<(), Failure> {
        if self.gateway.permit(action, circumstances).await? && self.has_hung_up() {
            let reason = "The client hung up before the user answered, so nothing was sent.";
            return Err(Failure::new(StatusCode::REQUEST_TIMEOUT, "abandoned", reason));
        }
        Ok(())
    }

    /// The credential that the request will carry, and a mark for one that is not known to be the user's.
    fn credentials<'a>(
        &self,
        action: &Action,
        bound: &'a [Arc<Credential>],
        service: Option<&str>,
        head: &Parts,
        target: &str,
        is_vendor: bool,
    ) -> Result<(Option<&'a Credential>, Option<String>), Failure> {
        let usable: Vec<_> =
            bound.iter().map(Arc::as_ref).filter(|own| own.belongs_to(service)).collect();
        if usable.is_empty() && !is_vendor {
            return Ok((None, None));
        }
        let is_exclusive = usable.iter().any(|own| own.usage.is_exclusive);
        let presented = credential::presented(&usable, &head.headers, target);
        let is_own = |value: &str| {
            bound.iter().any(|own| own.is_in(value))
                || self.gateway.warden.is_users_own(value, is_vendor)
        };
        match presented.other.iter().find(|value| !is_own(value)) {
            None => Ok((presented.used, None)),
            Some(_) if !is_vendor && !is_exclusive => Ok((presented.used, None)),
            Some(value) if usable.is_empty() => {
                let digest = ring::digest::digest(&ring::digest::SHA256, value.as_bytes());
                Ok((None, Some(data_encoding::HEXLOWER.encode(&digest.as_ref()[..8]))))
            }
            Some(_) => {
                let reason = format!(
                    "{} takes only your own credential. Use the placeholder that the session was given.",
                    self.origin.host
                );
                Err(self
                    .gateway
                    .obstruct(action, self.caller, "foreign-credential", &reason)
                    .into())
            }
        }
    }

    async fn permit_calls(
        &self,
        name: &str,
        service: &Service,
        calls: &[services::Call],
        request: &Action,
    ) -> Result<(), Failure> {
        for call in calls {
            let target = match &call.target {
                services::Target::Named(target) => target.clone(),
                _ => String::new(),
            };
            let action =
                Action::ServiceCall { service: name.into(), action: call.action.clone(), target };
            self.permit(
                &action,
                Circumstances { caller: self.caller, call: Some(call), ..Default::default() },
            )
            .await?;
        }
        if service.budget.is_none() {
            return Ok(());
        }
        self.gateway
            .warden
            .spend(name, calls.iter().map(|call| service.weight(call)).sum(), request)
            .map_err(|overspent| {
                let Failure(status, mut refusal, _) =
                    Failure::new(StatusCode::TOO_MANY_REQUESTS, "budget", overspent.reason);
                refusal.hint = overspent
                    .retry_after
                    .map(|wait| format!("Try again in {} seconds.", wait.as_secs() + 1));
                Failure(status, refusal, overspent.retry_after)
            })
    }
}

/// The name in a request's `Host`, if that is no bare address.
fn host_of(authority: &HeaderValue) -> Option<Host> {
    let authority = authority.to_str().ok()?;
    let host = Host::parse(authority.split(':').next()?)?;
    matches!(host, Host::Name(_)).then_some(host)
}

fn view<'a>(head: &'a Parts, target: &'a str) -> services::Request<'a> {
    services::Request {
        method: &head.method,
        path_and_query: target,
        headers: &head.headers,
        body: None,
    }
}
