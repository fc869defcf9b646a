//! The session as the gateway sees it.

use std::net::IpAddr;
use std::sync::Arc;

use paddock_gateway::{Account, Credential, Credentials, Hooks, Hosts, IssuedFor};
use paddock_policy::{Action, Engine, Facts, Host, Origin};
use paddock_services::Tokens;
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

    fn login(&self, origin: &Origin, placeholder: &str) -> Result<Option<Arc<Credential>>, String> {
        let secrets = &self.0.facts.secrets;
        let engine = self.engine();
        let is_vendor = || secrets.bindings.homes().of_vendor().origins.contains(origin);
        match &secrets.key_helper {
            Some(helper) if helper.placeholder == placeholder && is_vendor() => {
                helper.credential(&secrets.runner, engine.places()).map(Some)
            }
            _ => Ok(secrets.logins_under(&engine).credential(origin, placeholder, false)),
        }
    }

    fn login_to_exchange(&self, origin: &Origin, placeholder: &str) -> Option<Arc<Credential>> {
        self.0.facts.secrets.logins_under(&self.engine()).credential(origin, placeholder, true)
    }

    fn keeps_logins(&self) -> bool {
        self.0.facts.secrets.logins_under(&self.engine()).are_kept()
    }

    fn keep_tokens(&self, origin: &Origin, purpose: &IssuedFor, reply: &mut serde_json::Value) {
        self.0.facts.secrets.logins_under(&self.engine()).keep(origin, purpose, reply);
    }

    fn has_login_at(&self, origin: &Origin) -> bool {
        self.0.facts.secrets.logins.belong_to(origin)
    }

    fn account(
        &self,
        origin: &Origin,
        placeholder: &str,
        target: &str,
    ) -> Option<(Arc<Account>, bool)> {
        self.0.facts.secrets.accounts.find(origin, placeholder, target)
    }

    fn has_account_at(&self, origin: &Origin) -> bool {
        self.0.facts.secrets.accounts.are_at(origin)
    }

    fn keep_role(&self, role: Arc<Account>, key_id: &str) -> Option<String> {
        let secrets = &self.0.facts.secrets;
        secrets.accounts.keep_role(role, key_id, &secrets.bindings)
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

    fn count_tokens(&self, origin: &Origin, used: Tokens) {
        self.0.count_tokens(origin, used);
    }

    fn are_tokens_spent(&self) -> bool {
        self.0.are_tokens_spent(&self.engine())
    }
}
