//! One request, from the client's bytes to the form that is both judged and sent.

use std::sync::Arc;

use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Version, header};
use paddock_policy::{Action, Circumstances, Origin};
use paddock_services::{self as services, Kind, Service};

use super::reply::Treatment;
use super::upload::Upload;
use super::{Body, Failure, Link, websocket};
use crate::credential::{self, Credential};

/// These concern one hop, and the next hop has its own.
const HOP_BY_HOP: [&str; 5] =
    ["keep-alive", "proxy-connection", "proxy-authorization", "expect", "http2-settings"];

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
        let mut target = head.uri.path_and_query().map_or("/", |target| target.as_str()).to_owned();
        let authority = self.authority(&head, &target)?;
        let mut service = engine.service_at(&self.origin, &target);
        if service.is_some() {
            target = services::canonical_target(&target)
                .map_err(|why| self.ambiguous(&head, &target, why.reason))?
                .into_owned();
            service = engine.service_at(&self.origin, &target);
        }
        let action = self.action(&head.method, &target);

        let bound = warden
            .credentials(&self.origin)
            .map_err(|why| Failure::new(StatusCode::BAD_GATEWAY, "vault", why))?;
        let usable: Vec<&Credential> = bound
            .iter()
            .map(Arc::as_ref)
            .filter(|own| own.belongs_to(service.map(|(name, _)| name)))
            .collect();
        let is_vendor = engine.is_vendor(&self.origin.host, self.origin.port);
        let (credential, foreign_key) =
            self.credentials(&action, &usable, &head, &target, is_vendor)?;

        let view = |headers, body| services::Request {
            method: &head.method,
            path_and_query: &target,
            headers,
            body,
        };
        let is_model_call = services::is_model_call(&view(&head.headers, None));
        let masks = is_vendor || is_model_call && credential.is_some();
        let needs = [
            Some(services::download_needs_body(&view(&head.headers, None))),
            service.map(|(_, s)| services::needs_body(s.kind, &view(&head.headers, None))),
        ];
        let mut upload =
            Upload::read(body, &head.headers, needs.into_iter().flatten(), masks && is_model_call)
                .await?;
        if masks {
            upload.mask(|bytes| warden.mask(bytes, &action));
        }

        let mut judged = head.headers.clone();
        upload.describe_as_decoded(&mut judged);
        let request = view(&judged, upload.known());
        let calls = service.map(|(_, service)| services::calls(service, &request)).transpose();
        let calls =
            calls.map_err(|why| self.ambiguous(&head, &target, why.reason))?.unwrap_or_default();
        self.check_rights(&head.extensions, service.map(|(name, _)| name), &calls, &action)?;
        let name = credential.map(|credential| credential.name.as_str());
        let circumstances =
            Circumstances { caller: self.caller, credential: name, ..Default::default() };
        let whole = Circumstances {
            request: Some(&request),
            foreign_key: foreign_key.as_deref(),
            content: Some(upload.seen()),
            ..circumstances
        };
        self.gateway.permit(&action, whole).await?;
        if let Some((name, service)) = service {
            self.permit_calls(name, service, &calls, &action).await?;
        }
        if is_model_call && masks {
            warden.model_called();
        }

        let scan = Scan {
            link: Arc::clone(self),
            method: head.method.clone(),
            target: target.clone(),
            credential: name.map(String::from),
            masks,
        };
        let treatment = Treatment::new(self, &bound, service.map(|(_, service)| service), &head);
        let body = upload.into_body(&mut head.headers, scan.clone());
        strip_hop_by_hop(&mut head.headers, upgrade.is_some());
        treatment.prepare(&mut head.headers);
        if let Some(credential) = credential {
            let is_git =
                service.is_some_and(|(_, service)| service.kind == Kind::Github) && is_git(&target);
            let unfit = || {
                Failure::new(
                    StatusCode::BAD_GATEWAY,
                    "vault",
                    format!("{} cannot be sent in a header", credential.name),
                )
            };
            credential.inject(&mut head.headers, &mut target, is_git).ok_or_else(unfit)?;
        }
        let mut response = self.send(head, &authority, &target, body).await?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let client = upgrade.ok_or_else(|| {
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

    /// The host as the client names it, which must be the one that it connected to.
    fn authority(&self, head: &Parts, target: &str) -> Result<HeaderValue, Failure> {
        let in_headers = head
            .headers
            .get_all(header::HOST)
            .iter()
            .map(|value| value.to_str().unwrap_or_default());
        let mut named = head
            .uri
            .authority()
            .map(|authority| authority.as_str())
            .into_iter()
            .chain(in_headers)
            .peekable();
        let first = named.peek().map_or_else(
            || format!("{}:{}", self.origin.host, self.origin.port),
            |&name| name.to_owned(),
        );
        let agrees = |name: &str| {
            let named = Origin::parse(&format!("{}://{name}", self.origin.scheme))
                .filter(|_| !name.contains(['@', '/', '?', '#']));
            named.is_some_and(|named| self.gateway.is_name_for(&named.host, &self.origin.host))
        };
        let (rule, reason) = match named.find(|name| !agrees(name)) {
            Some(name) => (
                "name-mismatch",
                format!(
                    "The connection is to {}, but the request is for {name}.",
                    self.origin.host
                ),
            ),
            None if head.method == Method::CONNECT => (
                "tunnel",
                "A tunnel could lead anywhere. Connect directly; no proxy is needed.".into(),
            ),
            None if head.headers.contains_key(header::CONTENT_LENGTH)
                && head.headers.contains_key(header::TRANSFER_ENCODING) =>
            {
                return Err(self.ambiguous(
                    head,
                    target,
                    "it has both Content-Length and Transfer-Encoding",
                ));
            }
            None => {
                return first
                    .try_into()
                    .map_err(|_| self.ambiguous(head, target, "its Host is malformed"));
            }
        };
        Err(self
            .gateway
            .obstruct(&self.action(&head.method, target), self.caller, rule, &reason)
            .into())
    }

    /// The credential that the request will carry, and a mark for one that is not known to be the user's.
    fn credentials<'a>(
        &self,
        action: &Action,
        usable: &[&'a Credential],
        head: &Parts,
        target: &str,
        is_vendor: bool,
    ) -> Result<(Option<&'a Credential>, Option<String>), Failure> {
        if usable.is_empty() && !is_vendor {
            return Ok((None, None));
        }
        let presented = credential::presented(usable, &head.headers, target);
        match presented.other.iter().find(|value| !self.gateway.warden.is_users_own(value)) {
            None => Ok((presented.used, None)),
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
            self.gateway
                .permit(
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

    async fn send(
        &self,
        mut head: Parts,
        authority: &HeaderValue,
        target: &str,
        body: Body,
    ) -> Result<Response<Body>, Failure> {
        let dead = |error: std::io::Error| {
            let status = if error.kind() == std::io::ErrorKind::PermissionDenied {
                StatusCode::FORBIDDEN
            } else {
                StatusCode::BAD_GATEWAY
            };
            let mut failure = Failure::new(
                status,
                "upstream",
                format!("{} cannot be reached: {error}", self.origin.host),
            );
            if error.kind() == std::io::ErrorKind::InvalidData {
                failure.1.hint =
                    Some("If you trust its certificate, name that in network.extra_ca.".into());
            }
            failure
        };
        let sender =
            self.upstream.sender(self, head.version == Version::HTTP_2).await.map_err(dead)?;
        let uri = if sender.is_h2() {
            [header::HOST, header::CONNECTION, header::TRANSFER_ENCODING]
                .iter()
                .for_each(|name| drop(head.headers.remove(name)));
            format!("{}://{}{target}", self.origin.scheme, authority.to_str().unwrap_or_default())
        } else {
            if head.version == Version::HTTP_2 {
                head.version = Version::HTTP_11;
                join_cookies(&mut head.headers);
            }
            head.headers.insert(header::HOST, authority.clone());
            target.to_owned()
        };
        head.uri = uri.try_into().map_err(|_| {
            Failure::new(StatusCode::BAD_REQUEST, "ambiguous-request", "the target is malformed")
        })?;
        self.upstream.send(sender, Request::from_parts(head, body)).await.map_err(dead)
    }

    fn action(&self, method: &Method, target: &str) -> Action {
        let Origin { scheme, host, port } = &self.origin;
        let url = match (scheme.as_str(), port) {
            ("https", 443) | ("http", 80) => format!("{scheme}://{host}{target}"),
            _ => format!("{scheme}://{host}:{port}{target}"),
        };
        Action::HttpRequest {
            method: method.to_string(),
            url,
            headers: Default::default(),
            body: None,
        }
    }

    fn ambiguous(&self, head: &Parts, target: &str, why: &str) -> Failure {
        let reason = format!("The request can be read in more than one way: {why}.");
        Failure(
            StatusCode::BAD_REQUEST,
            self.gateway.obstruct(
                &self.action(&head.method, target),
                self.caller,
                "ambiguous-request",
                &reason,
            ),
            None,
        )
    }
}

/// Judges what follows an allowed request: the rest of its body, or WebSocket messages.
#[derive(Clone)]
pub struct Scan {
    link: Arc<Link>,
    method: Method,
    target: String,
    credential: Option<String>,
    masks: bool,
}

impl Scan {
    /// Whether `bytes` may go on. For a model they may, once they are masked.
    pub async fn passes(&self, bytes: &mut [u8]) -> bool {
        let (link, headers) = (&self.link, HeaderMap::new());
        if !link.gateway.warden.is_suspect(bytes) {
            return true;
        }
        let action = link.action(&self.method, &self.target);
        if self.masks {
            link.gateway.warden.mask(bytes, &action);
            return true;
        }
        let request = services::Request {
            method: &self.method,
            path_and_query: &self.target,
            headers: &headers,
            body: None,
        };
        let circumstances = Circumstances {
            caller: link.caller,
            credential: self.credential.as_deref(),
            request: Some(&request),
            content: Some(bytes),
            ..Default::default()
        };
        link.gateway.permit(&action, circumstances).await.is_ok()
    }
}

fn strip_hop_by_hop(headers: &mut HeaderMap, upgrades: bool) {
    HOP_BY_HOP.iter().for_each(|name| drop(headers.remove(*name)));
    // `Connection` could name a header that was judged, and have the server's front drop it.
    let closes = headers
        .remove(header::CONNECTION)
        .is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"close"));
    if upgrades {
        headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        // Compressed messages could not be scanned.
        headers.remove(header::SEC_WEBSOCKET_EXTENSIONS);
    } else {
        headers.remove(header::UPGRADE);
        headers.extend(closes.then(|| (header::CONNECTION, HeaderValue::from_static("close"))));
    }
}

/// HTTP/2 may split cookies over several lines, and HTTP/1.1 may not.
fn join_cookies(headers: &mut HeaderMap) {
    let all: Vec<_> = headers.get_all(header::COOKIE).iter().map(HeaderValue::as_bytes).collect();
    if let (2.., Ok(joined)) = (all.len(), HeaderValue::from_bytes(&all.join(&b"; "[..]))) {
        headers.insert(header::COOKIE, joined);
    }
}

fn is_git(target: &str) -> bool {
    let path = target.split('?').next().unwrap_or(target);
    ["/info/refs", "/git-upload-pack", "/git-receive-pack"].iter().any(|end| path.ends_with(end))
        || path.contains("/info/lfs/")
}
