//! Judges what follows an allowed request: the rest of its body, or WebSocket messages.

use std::io;
use std::sync::{Arc, OnceLock};

use http::{HeaderMap, HeaderValue, Method, header};
use paddock_policy::{Attempt, Details, Host, Refusal, Sending};
use paddock_services::Request;
use paddock_services::cloud::Operation;

use super::{Link, head};
use crate::Credential;

pub struct Scan {
    pub link: Arc<Link>,
    pub method: Method,
    pub target: String,
    pub credential: Option<Arc<Credential>>,
    /// The account that it uses, and what for.
    pub account: Option<(String, Operation)>,
    pub is_model_key: bool,
    /// What the client calls the address that it has connected to.
    pub host: Option<Host>,
    pub masks: bool,
    pub is_websocket: bool,
    /// Each message may be a further call to a model.
    pub calls_model: bool,
    /// Why the rest was stopped. The connection to the server only reports that it broke.
    pub refusal: OnceLock<Refusal>,
}

impl Scan {
    /// Whether `bytes` may go on. Those for a model are masked first.
    pub async fn check(&self, bytes: &mut [u8]) -> io::Result<()> {
        let link = &self.link;
        let credentials = &link.gateway.hooks.credentials;
        let is_spent = self.calls_model && link.gateway.hooks.hosts.are_tokens_spent();
        if !is_spent && !credentials.is_suspect(bytes) {
            return Ok(());
        }
        let action = head::action(&link.origin, &self.method, &self.target);
        if self.masks {
            credentials.mask(bytes, &action);
        }
        let upgrade = (header::UPGRADE, HeaderValue::from_static("websocket"));
        let headers: HeaderMap = self.is_websocket.then_some(upgrade).into_iter().collect();
        let request = Request {
            method: &self.method,
            path_and_query: &self.target,
            headers: &headers,
            body: None,
        };
        let sending = Sending {
            request: &request,
            payload: bytes,
            name: self.host.as_ref(),
            credential: self.credential.as_ref().map(|credential| credential.name.as_str()),
            is_login: self.credential.as_ref().is_some_and(|credential| credential.usage.is_login),
            account: self.account.as_ref().map(|(name, operation)| (name.as_str(), operation)),
            is_model_key: self.is_model_key,
            needs_consent: false,
            foreign_key: None,
            begins_step: false,
        };
        let attempt =
            Attempt { action: &action, caller: link.caller, details: Details::Request(sending) };
        link.gateway.permit(&[attempt], || Ok(())).await.map(drop).map_err(|refusal| {
            self.refusal.get_or_init(|| refusal);
            io::ErrorKind::PermissionDenied.into()
        })
    }
}
