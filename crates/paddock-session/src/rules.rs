//! The rules now in force, which new settings can replace while the session runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use paddock_policy::Engine;
use parking_lot::RwLock;

pub struct Rules {
    engine: RwLock<Arc<Engine>>,
    observes: AtomicBool,
}

impl Rules {
    pub fn new(engine: Engine, observes: bool) -> Self {
        Self { engine: RwLock::new(Arc::new(engine)), observes: observes.into() }
    }

    pub fn engine(&self) -> Arc<Engine> {
        Arc::clone(&self.engine.read())
    }

    /// Whether what policy objects to is only recorded.
    pub fn observes(&self) -> bool {
        self.observes.load(Relaxed)
    }

    /// Adds to the rules. Calls that are under way keep those that they began with.
    pub fn extend(&self, add: impl FnOnce(&mut Engine)) {
        add(Arc::make_mut(&mut self.engine.write()));
    }

    /// A fleet's policy is always enforced.
    pub fn replace(&self, engine: Engine, is_fleets: bool) {
        self.observes.fetch_and(!is_fleets, Relaxed);
        *self.engine.write() = Arc::new(engine);
    }
}
