//! One session's gateway, and how it gets a permit.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use paddock_policy::{Action, Attempt, Connection, Details, Halt, Host, Permit, Refusal};
use parking_lot::Mutex;

use crate::datagram::Flow;
use crate::hooks::Hooks;
use crate::names::Names;
use crate::uplink::Uplink;

/// One session's gateway.
pub struct Gateway {
    pub(crate) hooks: Hooks,
    pub(crate) uplink: Arc<Uplink>,
    pub(crate) names: Mutex<Names>,
    pub(crate) flows: Mutex<HashMap<SocketAddr, Flow>>,
    /// How many of Docker's dangerous requests have been made.
    pub(crate) dangers: AtomicU64,
}

impl Gateway {
    /// It does nothing until it is given a connection.
    pub fn new(hooks: Hooks, uplink: Arc<Uplink>) -> Arc<Self> {
        Arc::new(Self {
            hooks,
            uplink,
            names: Mutex::default(),
            flows: Mutex::default(),
            dangers: AtomicU64::new(0),
        })
    }

    /// The name that a synthetic address stands for.
    pub fn name_of(&self, address: IpAddr) -> Option<String> {
        self.names.lock().name_of(address)
    }

    /// Has attempts decided, and waits for a person if one is asked. After each wait,
    /// `check_client` may find that they are no longer wanted.
    pub(crate) async fn permit(
        &self,
        attempts: &[Attempt<'_>],
        check_client: impl Fn() -> Result<(), Refusal>,
    ) -> Result<Permit, Refusal> {
        loop {
            let ticket = match self.hooks.decider.decide(attempts) {
                Ok(permit) => return Ok(permit),
                Err(Halt::Refused(refusal)) => return Err(refusal),
                Err(Halt::Wait(ticket)) => ticket,
            };
            let (answer, answered) = tokio::sync::oneshot::channel();
            ticket(Box::new(move |allowed| answer.send(allowed).unwrap_or_default()));
            if answered.await != Ok(true) {
                return Err(Refusal::not_approved());
            }
            if let (Err(refusal), [first, ..]) = (check_client(), attempts) {
                self.hooks.decider.record_refusal(first.action, first.caller, &refusal);
                return Err(refusal);
            }
        }
    }

    pub(crate) async fn permit_connection(
        &self,
        host: &Host,
        port: u16,
        caller: Option<i32>,
        connection: Connection<'_>,
    ) -> Result<Permit, Refusal> {
        let action = connecting(host, port);
        let attempt = Attempt { action: &action, caller, details: Details::Connection(connection) };
        self.permit(&[attempt], || Ok(())).await
    }
}

pub(crate) fn connecting(host: &Host, port: u16) -> Action {
    let address = match host {
        Host::Name(name) => name.clone(),
        Host::Address(address) => address.to_string(),
    };
    Action::NetConnect { address, port }
}
