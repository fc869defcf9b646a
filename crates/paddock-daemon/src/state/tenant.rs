//! A token that the user made, with all that were delegated from it, is one session. So it has a
//! record of its own, and an answer to its question grants nothing to another token.

use std::sync::Arc;

use paddock_base::Trace;
use paddock_gateway::{Gateway, Link};
use paddock_policy::Origin;
use paddock_session::{Dirs, Session};
use parking_lot::Mutex;

use crate::error::Result;
use crate::rules;

pub struct Tenant {
    pub name: String,
    session: Session,
    connections: Mutex<Connections>,
}

/// The connections upstream, which all of a tenant's clients share.
struct Connections {
    gateway: Arc<Gateway>,
    links: Vec<(Origin, Arc<Link>)>,
}

impl Tenant {
    /// Begins the session of the token `name`.
    pub fn begin(dirs: &Dirs, name: &str) -> Result<Self> {
        let command = [paddock_store::audit::SessionInfo::PROXY, name].concat();
        let session = Session::standalone(rules::setup(dirs)?, &command)?;
        Ok(Self { name: name.into(), connections: Mutex::new(Connections::new(&session)), session })
    }

    pub fn link(&self, origin: Origin) -> Arc<Link> {
        let mut connections = self.connections.lock();
        if let Some((_, link)) = connections.links.iter().find(|(known, _)| *known == origin) {
            return Arc::clone(link);
        }
        let link = Link::to(Arc::clone(&connections.gateway), origin.clone());
        connections.links.push((origin, Arc::clone(&link)));
        link
    }

    /// Open connections go too, since they were dialled and verified under the old rules.
    pub fn refresh(&self) -> anyhow::Result<()> {
        self.session.refresh()?;
        *self.connections.lock() = Connections::new(&self.session);
        Ok(())
    }

    /// Denies its open questions and ends its record, as far as the log allows.
    pub fn end(&self) {
        self.session.end(0).or_trace("ending a token's session");
    }
}

impl Connections {
    fn new(session: &Session) -> Self {
        Self { gateway: session.gateway(), links: Vec::new() }
    }
}
