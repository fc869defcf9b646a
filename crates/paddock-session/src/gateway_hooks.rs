//! The session as the gateway sees it.

use std::net::IpAddr;
use std::sync::Arc;

use paddock_gateway::{Credential, Credentials, Hooks, Hosts};
use paddock_policy::{Action, Engine, Facts, Host, Origin};
use paddock_store::audit::Severity;

use crate::credentials::bindings::is_users_own;
use crate::decide::Decisions;

struct GatewayHooks(Arc<Decisions>);

pub fn new(decisions: &Arc<Decisions>) -> Hooks {
    let hooks = Arc::new(GatewayHooks(Arc::clone(decisions)));
    Hooks {
        decider: Arc::clone(decisions) as _,
        credentials: Arc::clone(&hooks) as _,
        hosts: hooks,
    }
}

impl Credentials for GatewayHooks {
    fn at(&self, origin: &Origin) -> Result<Vec<Arc<Credential>>, String> {
        let engine = self.engine();
        // The stand-alone proxy has seen no connection before its first request.
        self.0.substitutes.watch_known_values(&engine);
        self.0.facts.secrets.bindings.at(origin, &engine)
    }

    fn is_users_own(&self, value: &str, at_vendor: bool) -> bool {
        let is_login = |token: &str| self.0.state.read().logins.contains(token);
        is_users_own(&self.engine(), value, at_vendor, is_login)
    }

    fn is_suspect(&self, bytes: &[u8]) -> bool {
        let state = self.0.state.read();
        let watched = [&state.secrets, &state.logins, &state.canaries];
        paddock_secrets::scan(bytes).next().is_some()
            || watched.iter().any(|list| list.find(bytes).next().is_some())
    }

    fn mask(&self, body: &mut [u8], action: &Action) -> bool {
        let labels = paddock_policy::mask(body, &self.0.state.read(), self.engine().settings());
        if !labels.is_empty() {
            let summary = format!("masked {} before the session could {action}", labels.join(", "));
            self.0.audit.event("secret_masked", Severity::Medium, &summary);
        }
        !labels.is_empty()
    }
}

impl Hosts for GatewayHooks {
    fn engine(&self) -> Arc<Engine> {
        self.0.rules.engine()
    }

    fn is_registry(&self, origin: &Origin) -> bool {
        self.0.facts.registries.is_index(self.engine().places().site(), &origin.host, origin.port)
    }

    fn learn_download_host(&self, host: &Host, port: u16) {
        self.0.facts.registries.learn_store(self.engine().places().site(), host, port);
    }

    fn names_of(&self, address: IpAddr) -> Vec<Host> {
        self.0.facts.under(self.engine().places()).names_of(address)
    }

    fn reached(&self, host: &Host, port: u16) {
        self.0.audit.tally_host(host, port);
    }
}
