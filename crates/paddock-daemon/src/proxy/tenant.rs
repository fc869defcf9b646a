//! A token that the user made, with all that were delegated from it, is one session. So it has a
//! record of its own, and an answer to its question grants nothing to another token.

use std::sync::Arc;

use paddock_gateway::{Gateway, Link};
use paddock_policy::Origin;
use paddock_session::Session;
use paddock_store::memory::Token;
use parking_lot::Mutex;

use crate::error::{Result, blocking};
use crate::rules;
use crate::state::Daemon;

pub struct Tenant {
    pub name: String,
    session: Arc<Session>,
    ways: Mutex<Ways>,
}

/// The connections upstream, which all of a tenant's clients share.
struct Ways {
    gateway: Arc<Gateway>,
    links: Vec<(Origin, Arc<Link>)>,
}

impl Tenant {
    /// The tenant of `root`, whose session begins with its first request.
    pub async fn of(daemon: &Arc<Daemon>, root: &Token) -> Result<Arc<Self>> {
        let id = root.id;
        let known = move |daemon: &Daemon| daemon.proxy.tenants.lock().get(&id).cloned();
        if let Some(tenant) = known(daemon) {
            return Ok(tenant);
        }
        let (daemon, name) = (Arc::clone(daemon), root.name.clone());
        blocking(move || {
            let _changing = daemon.proxy.changing.lock();
            if let Some(tenant) = known(&daemon) {
                return Ok(tenant);
            }
            let session =
                Session::standalone(rules::setup(&daemon.dirs)?, &format!("proxy token {name}"))?;
            let tenant = Arc::new(Self { name, ways: Mutex::new(Ways::new(&session)), session });
            daemon.proxy.tenants.lock().insert(id, Arc::clone(&tenant));
            Ok(tenant)
        })
        .await
    }

    pub fn link(&self, origin: Origin) -> Arc<Link> {
        let mut ways = self.ways.lock();
        if let Some((_, link)) = ways.links.iter().find(|(own, _)| *own == origin) {
            return Arc::clone(link);
        }
        let link = Link::to(Arc::clone(&ways.gateway), origin.clone());
        ways.links.push((origin, Arc::clone(&link)));
        link
    }

    /// Open connections go too, since they were dialled and verified under the old rules.
    pub fn refresh(&self) -> anyhow::Result<()> {
        self.session.refresh()?;
        *self.ways.lock() = Ways::new(&self.session);
        Ok(())
    }

    /// Denies its open questions and ends its record, as far as the log allows.
    pub fn end(&self) {
        let _ = self.session.end(0);
    }
}

impl Ways {
    /// The session's own gateway would keep it alive for good.
    fn new(session: &Arc<Session>) -> Self {
        let roots = paddock_session::extra_roots(&session.engine());
        Self { gateway: Gateway::new(Arc::clone(session) as _, roots), links: Vec::new() }
    }
}
