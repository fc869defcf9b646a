//! The stand-alone proxy's tokens, their sessions, and the requests that are under way.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use axum::http::{HeaderMap, StatusCode};
use paddock_base::Trace;
use paddock_session::Dirs;
use paddock_store::memory::{StateDb, Token};
use paddock_store::now;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::tenant::Tenant;
use crate::error::{Error, Result};
use crate::line::Line;
use crate::rules::{Current, Rules};
use crate::secret::bearer;

pub struct Proxy {
    /// Only read, so that no request waits for a write.
    tokens: Mutex<StateDb>,
    /// By the id of the token that the user made.
    tenants: Mutex<HashMap<i64, Arc<Tenant>>>,
    /// Held while a tenant is made or the rules change, so that none misses a change.
    changing: Mutex<()>,
    pub exchanges: Mutex<Vec<Weak<Exchange>>>,
}

/// A token, followed by those that it was delegated from.
pub struct Chain(pub Vec<Token>);

/// One request, from its head to the end of its reply.
pub struct Exchange {
    pub chain: Chain,
    pub line: Weak<Line>,
    /// Whether the reply has begun, so that it is too late for a refusal.
    pub is_streaming: AtomicBool,
    pub withdrawn: Notify,
}

impl Proxy {
    pub fn new(dirs: &Dirs) -> Self {
        Self {
            tokens: Mutex::new(StateDb::open(&dirs.state)),
            tenants: Mutex::default(),
            changing: Mutex::default(),
            exchanges: Mutex::default(),
        }
    }

    /// The tenant of the token with this id, if its session has begun.
    pub fn tenant(&self, id: i64) -> Option<Arc<Tenant>> {
        self.tenants.lock().get(&id).cloned()
    }

    /// The tenant of `root`, whose session begins now unless another request was first.
    pub fn begin_tenant(&self, dirs: &Dirs, root: &Token) -> Result<Arc<Tenant>> {
        let _changing = self.changing.lock();
        if let Some(tenant) = self.tenant(root.id) {
            return Ok(tenant);
        }
        let tenant = Arc::new(Tenant::begin(dirs, &root.name)?);
        self.tenants.lock().insert(root.id, Arc::clone(&tenant));
        Ok(tenant)
    }

    /// Ends whatever still goes on under a token that has expired or was revoked.
    pub fn sweep(&self, rules: &Current) {
        let rules = rules.get().ok();
        for exchange in self.open_exchanges() {
            let is_good = rules.as_ref().is_some_and(|rules| !exchange.chain.is_withdrawn(rules));
            if is_good && self.is_live(exchange.chain.holder().id) {
                continue;
            }
            exchange.withdrawn.notify_one();
            if let Some(line) =
                exchange.line.upgrade().filter(|_| exchange.is_streaming.load(Relaxed))
            {
                line.cut();
            }
        }
        let is_withdrawn =
            |name: &str| rules.as_ref().is_some_and(|rules| rules.revoked_tokens.contains(name));
        let tenants = self.tenants.lock().clone();
        for (id, tenant) in tenants {
            if !self.is_live(id) || is_withdrawn(&tenant.name) {
                self.end(id);
            }
        }
    }

    fn open_exchanges(&self) -> Vec<Arc<Exchange>> {
        let mut exchanges = self.exchanges.lock();
        exchanges.retain(|exchange| exchange.strong_count() > 0);
        exchanges.iter().filter_map(Weak::upgrade).collect()
    }

    /// Has every tenant read the settings again. One that cannot starts afresh at its next request.
    pub fn refresh(&self) {
        let _changing = self.changing.lock();
        let tenants = self.tenants.lock().clone();
        for (id, tenant) in tenants {
            if tenant.refresh().or_trace("reloading a token's rules").is_none() {
                self.end(id);
            }
        }
    }

    pub fn end_all(&self) {
        self.tenants.lock().drain().for_each(|(_, tenant)| tenant.end());
    }

    fn end(&self, id: i64) {
        let tenant = self.tenants.lock().remove(&id);
        if let Some(tenant) = tenant {
            tenant.end();
        }
    }

    pub fn is_live(&self, id: i64) -> bool {
        self.tokens.lock().is_live(id, now()).or_trace("looking up a token").unwrap_or(false)
    }

    pub fn authenticate(&self, headers: &HeaderMap, rules: &Rules) -> Result<Chain> {
        let secret = bearer(headers).ok_or_else(|| {
            let message = "Send `Authorization: Bearer` with a token from `paddock token create`.";
            Error::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
        })?;
        let chain = self.tokens.lock().authenticate(secret, now())?.map(Chain);
        chain.filter(|chain| !chain.is_withdrawn(rules)).ok_or_else(not_live)
    }
}

pub fn not_live() -> Error {
    let message = "The token is unknown, has expired or was revoked.";
    Error::new(StatusCode::UNAUTHORIZED, "token_not_live", message)
}

impl Chain {
    pub fn holder(&self) -> &Token {
        &self.0[0]
    }

    pub fn root(&self) -> &Token {
        &self.0[self.0.len() - 1]
    }

    pub fn reaches(&self, service: &str) -> bool {
        self.0.iter().all(|token| token.services.iter().any(|name| name == service))
    }

    fn is_withdrawn(&self, rules: &Rules) -> bool {
        self.0.iter().any(|token| rules.revoked_tokens.contains(&token.name))
    }
}
