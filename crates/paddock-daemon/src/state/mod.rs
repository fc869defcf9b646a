//! What the daemon holds. The routes and the upkeep use it, and it knows none of them.

pub mod conversations;
pub mod events;
pub mod guard;
pub mod guests;
pub mod logins;
pub mod problems;
pub mod proxy;
pub mod tally;
pub mod tenant;

use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::State;
use paddock_session::Dirs;
use paddock_store::memory::StateDb;
use parking_lot::Mutex;
use tokio::sync::watch;
use utoipa_axum::router::OpenApiRouter;

use self::{conversations::Conversations, events::Events, guard::Guard, guests::Guests};
use self::{logins::Logins, problems::Problems, proxy::Proxy, tally::Tally};
use crate::rules::{Current, Projects};

pub type Shared = State<Arc<Daemon>>;
pub type Routes = OpenApiRouter<Arc<Daemon>>;

/// All that requests share.
pub struct Daemon {
    pub dirs: Dirs,
    /// This binary. Its path is taken at the start, since an upgrade replaces the file.
    pub program: PathBuf,
    pub started: i64,
    pub port: u16,
    pub proxy_address: String,
    pub rules: Current,
    pub projects: Projects,
    pub memory: Mutex<StateDb>,
    pub guard: Guard,
    pub logins: Logins,
    pub conversations: Conversations,
    pub guests: Guests,
    pub events: Events,
    pub tally: Tally,
    pub proxy: Proxy,
    pub problems: Problems,
    pub stopping: watch::Sender<bool>,
}

impl Daemon {
    pub fn stop(&self) {
        self.stopping.send_replace(true);
    }
}
