//! Tells the session how many tokens the reply to a model call reports.

use std::sync::Arc;

use http::response::Parts;
use paddock_policy::Origin;
use paddock_services::{Meter, Tokens};

use super::Link;
use crate::hooks::Hosts;

pub struct Metering {
    hosts: Arc<dyn Hosts>,
    origin: Origin,
    meter: Meter,
    /// The length of the request, while a reply that reports nothing is to be estimated.
    request_bytes: Option<usize>,
}

impl Metering {
    pub fn new(link: &Link, request_bytes: Option<usize>) -> Self {
        Self {
            hosts: Arc::clone(&link.gateway.hooks.hosts),
            origin: link.origin.clone(),
            meter: Meter::default(),
            request_bytes,
        }
    }

    pub fn begin(&mut self, reply: &Parts) {
        let kind = reply.headers.get(http::header::CONTENT_TYPE);
        self.meter.is_wrapped =
            kind.is_some_and(|kind| kind == "application/vnd.amazon.eventstream");
        self.request_bytes.take_if(|_| !reply.status.is_success());
    }

    /// It counts before the client has the bytes, and so before the client's next call.
    pub fn read(&mut self, bytes: &[u8], is_last: bool) {
        let used = self.meter.read(bytes);
        self.count(used);
        if is_last {
            self.end();
        }
    }

    /// Each message of a WebSocket reports on a call of its own.
    pub fn read_message(&self, message: &[u8]) {
        self.count(Meter::default().read(message));
    }

    /// Also for a reply that is broken off.
    pub fn end(&mut self) {
        if let Some(request_bytes) = self.request_bytes.take() {
            self.count(self.meter.estimate(request_bytes));
        }
    }

    fn count(&self, used: Tokens) {
        if used != Tokens::default() {
            self.hosts.count_tokens(&self.origin, used);
        }
    }
}
