//! The gateway: all traffic that leaves a session passes here. It answers names locally, opens TLS,
//! turns requests into actions, carries out the verdicts, and adds the real credentials.

mod credential;
mod datagram;
mod dial;
mod docker;
mod errand;
mod http;
mod names;
mod proxy;
mod speech;
mod stream;
mod tls;
mod trust;

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use paddock_policy::{Action, Circumstances, Engine, Host, Judge, Origin, Refusal, Ruling};
use parking_lot::Mutex;
use tokio::runtime::{Handle, Runtime};

pub use crate::credential::{Credential, Usage};
pub use crate::http::{Body, Link, Rights, refusal};
pub use crate::stream::Route;
pub use crate::tls::check_roots;

/// What the gateway needs from the session, besides verdicts.
pub trait Warden: Judge {
    /// The rules now in force.
    fn engine(&self) -> Arc<Engine>;
    /// The credentials that belong to `origin`, or why the vault cannot give them.
    fn credentials(&self, origin: &Origin) -> Result<Vec<Arc<Credential>>, String>;
    /// Whether a header's value is a secret that the user passed to the session or, at the agent's
    /// vendor, the agent's login.
    fn is_users_own(&self, value: &str, at_vendor: bool) -> bool;
    /// Whether a full verdict on these bytes could find anything.
    fn is_suspect(&self, bytes: &[u8]) -> bool;
    /// Masks the user's secrets in what goes to a model, and says whether there were any.
    fn mask(&self, body: &mut [u8], action: &Action) -> bool;
    /// Takes `weight` from a service's budget.
    fn spend(&self, service: &str, weight: u64, action: &Action) -> Result<(), Overspent>;
    /// Whether `origin` is a registry that one of the user's package managers is set to use.
    fn is_registry(&self, origin: &Origin) -> bool;
    /// A registry keeps its files on `host`.
    fn learn_download_host(&self, host: &Host, port: u16);
    /// The names that `/etc/hosts` gives `address`.
    fn names_of(&self, address: IpAddr) -> Vec<Host>;
    /// A connection to `host` has been made.
    fn reached(&self, host: &Host, port: u16);
    /// A request goes to a model, which begins a step.
    fn model_called(&self);
}

/// A budget has no room.
pub struct Overspent {
    /// Which one, and how full it is.
    pub reason: String,
    /// When there will be room.
    pub retry_after: Option<Duration>,
}

/// One session's gateway. It starts no thread and makes no key until one is needed.
pub struct Gateway {
    warden: Arc<dyn Warden>,
    runtime: OnceLock<io::Result<Runtime>>,
    names: Mutex<names::Names>,
    flows: Mutex<HashMap<SocketAddr, datagram::Flow>>,
    tls: tls::Tls,
    proxy: proxy::Proxy,
    /// How many of Docker's dangerous requests have been made.
    dangers: AtomicU64,
}

impl Gateway {
    /// `extra_roots` are trusted for upstream servers, besides the system's.
    pub fn new(warden: Arc<dyn Warden>, extra_roots: Vec<PathBuf>) -> Arc<Self> {
        Arc::new(Self {
            warden,
            runtime: OnceLock::new(),
            names: Mutex::default(),
            flows: Mutex::default(),
            tls: tls::Tls::new(extra_roots),
            proxy: proxy::Proxy::default(),
            dangers: AtomicU64::new(0),
        })
    }

    /// The name that a synthetic address stands for.
    pub fn name_of(&self, address: IpAddr) -> Option<String> {
        self.names.lock().name_of(address)
    }

    /// The session's certificate authority and the user's extra roots, as PEM.
    pub fn authority(&self) -> io::Result<String> {
        self.tls.authority_pem()
    }

    /// The system's roots and the session's authority, as a Java key store.
    pub fn java_roots(&self) -> io::Result<Vec<u8>> {
        self.tls.java_key_store()
    }

    fn runtime(&self) -> io::Result<&Handle> {
        let build = || {
            let threads = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 4);
            tokio::runtime::Builder::new_multi_thread()
                .worker_threads(threads)
                .thread_name("gateway")
                .enable_all()
                .build()
        };
        self.runtime
            .get_or_init(build)
            .as_ref()
            .map(Runtime::handle)
            .map_err(|error| error.kind().into())
    }

    /// Has an action judged, and waits for a person if one is asked. Says whether it waited.
    async fn permit(
        &self,
        action: &Action,
        circumstances: Circumstances<'_>,
    ) -> Result<bool, Refusal> {
        let mut waited = false;
        loop {
            let ticket = match self.warden.judge(action, &circumstances) {
                Ruling::Allow => return Ok(waited),
                Ruling::Substitute(_) => return Err(Refusal::default()),
                Ruling::Refuse(refusal) => return Err(refusal),
                Ruling::Wait(ticket) => ticket,
            };
            let (answer, answered) = tokio::sync::oneshot::channel();
            ticket(Box::new(move |allowed| answer.send(allowed).unwrap_or_default()));
            if answered.await != Ok(true) {
                let reason = "The user was asked, and did not allow this.".into();
                return Err(Refusal { rule: "not-approved".into(), reason, hint: None });
            }
            waited = true;
        }
    }

    /// Records that the gateway itself refuses an action.
    fn obstruct(
        &self,
        action: &Action,
        caller: Option<i32>,
        rule: &'static str,
        reason: &str,
    ) -> Refusal {
        drop(self.warden.judge(
            action,
            &Circumstances { caller, obstacle: Some((rule, reason)), ..Default::default() },
        ));
        Refusal { rule: rule.into(), reason: reason.into(), hint: None }
    }
}

fn connecting(host: &Host, port: u16) -> Action {
    let address = match host {
        Host::Name(name) => name.clone(),
        Host::Address(address) => address.to_string(),
    };
    Action::NetConnect { address, port }
}
