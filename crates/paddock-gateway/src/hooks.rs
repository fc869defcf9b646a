//! What the gateway needs from the session.

use std::net::IpAddr;
use std::sync::Arc;

use paddock_policy::{Action, Decider, Engine, Host, Origin};
use paddock_services::Tokens;

use crate::{Account, Credential, IssuedFor};

/// The session, as the gateway sees it.
#[derive(Clone)]
pub struct Hooks {
    /// Rules on all that leaves.
    pub decider: Arc<dyn Decider>,
    /// Knows the user's secrets.
    pub credentials: Arc<dyn Credentials>,
    /// Knows about hosts.
    pub hosts: Arc<dyn Hosts>,
}

/// The user's secrets: those to add to a request, and those to keep out of one.
pub trait Credentials: Send + Sync {
    /// The credentials that belong to `origin`, or why the vault cannot give them.
    fn at(&self, origin: &Origin) -> Result<Vec<Arc<Credential>>, String>;
    /// Whether a header's value is a secret that the user passed to the session or, at the agent's
    /// vendor, the agent's login.
    fn is_users_own(&self, value: &str, at_vendor: bool) -> bool;
    /// Whether a full verdict on these bytes could find anything.
    fn is_suspect(&self, bytes: &[u8]) -> bool;
    /// Masks the user's secrets in what goes to a model, and says whether there were any.
    fn mask(&self, body: &mut [u8], action: &Action) -> bool;

    /// The token of a login that `placeholder` stands for, if it may go to `origin`.
    fn login(
        &self,
        _origin: &Origin,
        _placeholder: &str,
    ) -> Result<Option<Arc<Credential>>, String> {
        Ok(None)
    }

    /// The same for a request for new tokens, which gets the one that the login holds by now.
    fn login_to_exchange(&self, _origin: &Origin, _placeholder: &str) -> Option<Arc<Credential>> {
        None
    }

    /// Whether the agent's login stays outside the session, so that a new one must too.
    fn keeps_logins(&self) -> bool {
        false
    }

    /// Stores the tokens in a `reply` from `origin`, and leaves placeholders there.
    fn keep_tokens(&self, _origin: &Origin, _purpose: &IssuedFor, _reply: &mut serde_json::Value) {}

    /// The account that `placeholder` stands for, if it can be used at `origin`, and whether that
    /// is one of its own hosts.
    fn account(
        &self,
        _origin: &Origin,
        _placeholder: &str,
        _target: &str,
    ) -> Option<(Arc<Account>, bool)> {
        None
    }

    /// Whether any account belongs there.
    fn has_account_at(&self, _origin: &Origin) -> bool {
        false
    }

    /// Whether any login does.
    fn has_login_at(&self, _origin: &Origin) -> bool {
        false
    }

    /// Gives the placeholder for a role that AWS has granted under `key_id`.
    fn keep_role(&self, _role: Arc<Account>, _key_id: &str) -> Option<String> {
        None
    }
}

/// What the session knows and learns about hosts.
pub trait Hosts: Send + Sync {
    /// The rules now in force.
    fn engine(&self) -> Arc<Engine>;
    /// Whether `origin` is a registry that one of the user's package managers is set to use.
    fn is_registry(&self, origin: &Origin) -> bool;
    /// A registry keeps its files on `host`.
    fn learn_download_host(&self, host: &Host, port: u16);
    /// The names that `/etc/hosts` gives `address`.
    fn names_of(&self, address: IpAddr) -> Vec<Host>;
    /// A connection to `host` has been made.
    fn reached(&self, host: &Host, port: u16);

    /// A model at `origin` has used these.
    fn count_tokens(&self, _origin: &Origin, _used: Tokens) {}

    /// Whether the session may use no more.
    fn are_tokens_spent(&self) -> bool {
        false
    }
}

/// Runs `work`, which may wait for the disk or for a lock. On one of the gateway's threads, the
/// other connections move to another thread first.
pub fn may_block<T>(work: impl FnOnce() -> T) -> T {
    use tokio::runtime::{Handle, RuntimeFlavor};
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}
