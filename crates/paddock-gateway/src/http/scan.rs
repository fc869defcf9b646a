//! Judges what follows an allowed request: the rest of its body, or WebSocket messages.

use std::io;
use std::sync::{Arc, OnceLock};

use http::{HeaderMap, HeaderValue, Method, header};
use paddock_policy::{Circumstances, Host, Refusal};
use paddock_services::Request;

use super::Link;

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
        let (link, warden) = (&self.link, &self.link.gateway.warden);
        if !warden.is_suspect(bytes) {
            return Ok(());
        }
        let action = link.action(&self.method, &self.target);
        if self.masks {
            warden.mask(bytes, &action);
        }
        let upgrade = (header::UPGRADE, HeaderValue::from_static("websocket"));
        let headers: HeaderMap = self.is_websocket.then_some(upgrade).into_iter().collect();
        let request = Request {
            method: &self.method,
            path_and_query: &self.target,
            headers: &headers,
            body: None,
        };
        let circumstances = Circumstances {
            caller: link.caller,
            credential: self.credential.as_deref(),
            is_model_key: self.is_model_key,
            name: self.host.as_ref(),
            request: Some(&request),
            content: Some(bytes),
            ..Default::default()
        };
        link.gateway.permit(&action, circumstances).await.map(drop).map_err(|refusal| {
            self.refusal.get_or_init(|| refusal);
            io::ErrorKind::PermissionDenied.into()
        })
    }
}
