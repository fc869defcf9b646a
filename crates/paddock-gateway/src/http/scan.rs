//! Judges what follows an allowed request: the rest of its body, or WebSocket messages.

use std::io;
use std::sync::{Arc, OnceLock};

use http::{HeaderMap, HeaderValue, Method, header};
use paddock_policy::{Attempt, Details, Host, Refusal, Sending};
use paddock_services::Request;

use super::{Link, head};

pub struct Scan {
    pub link: Arc<Link>,
    pub method: Method,
    pub target: String,
    pub credential: Option<String>,
    pub is_model_key: bool,
    /// What the client calls the address that it has connected to.
    pub host: Option<Host>,
    pub masks: bool,
    pub is_websocket: bool,
    /// Why the rest was stopped. The connection to the server only reports that it broke.
    pub refusal: OnceLock<Refusal>,
}

impl Scan {
    /// Whether `bytes` may go on. Those for a model are masked first.
    pub async fn check(&self, bytes: &mut [u8]) -> io::Result<()> {
        let link = &self.link;
        let credentials = &link.gateway.hooks.credentials;
        if !credentials.is_suspect(bytes) {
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
            credential: self.credential.as_deref(),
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
