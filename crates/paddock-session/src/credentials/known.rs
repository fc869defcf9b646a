//! The values that are secret wherever they stand: those of the environment and of the vault.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use paddock_gateway::may_block;
use paddock_policy::places::SessionPaths;
use paddock_secrets::{Watchlist, is_secret_variable, is_worth_watching};
use paddock_store::vault::{ExposeSecret, Vault};
use parking_lot::RwLock;

use crate::files::FileVersion;

/// How soon a change to the vault is seen.
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

pub struct KnownValues {
    vault: Vault,
    latest: RwLock<Option<Latest>>,
}

struct Latest {
    values: Arc<Values>,
    /// Of the vault's file that they were read from.
    version: Option<FileVersion>,
    checked: Instant,
}

pub struct Values {
    pub all: Watchlist,
    /// Those of the vault, each after its name.
    pub from_vault: Vec<(String, String)>,
}

impl KnownValues {
    pub fn new(state_dir: &Path) -> Self {
        Self { vault: Vault::open(state_dir), latest: RwLock::default() }
    }

    /// The values as they are now. It is the same `Arc` until the vault changes.
    pub fn get(&self, site: &SessionPaths) -> Arc<Values> {
        let is_fresh = |latest: &&Latest| latest.checked.elapsed() < CHECK_INTERVAL;
        let fresh = self
            .latest
            .try_read()
            .and_then(|latest| Some(latest.as_ref().filter(is_fresh)?.values.clone()));
        fresh.unwrap_or_else(|| may_block(|| self.check(site)))
    }

    fn check(&self, site: &SessionPaths) -> Arc<Values> {
        let mut latest = self.latest.write();
        let version = FileVersion::at(self.vault.path());
        if let Some(latest) = latest.as_mut().filter(|latest| latest.version == version) {
            latest.checked = Instant::now();
            return Arc::clone(&latest.values);
        }
        // A vault that cannot be read gives no value to anybody, and says so when one is needed.
        let entries = self.vault.all().unwrap_or_default().into_iter();
        let mut from_vault: Vec<_> =
            entries.map(|(name, value)| (name, value.expose_secret().to_owned())).collect();
        from_vault.retain(|(_, value)| is_distinctive(value));
        let mut all = in_environment(site);
        for (name, value) in &from_vault {
            all.insert(name, value);
        }
        let values = Arc::new(Values { all, from_vault });
        *latest = Some(Latest { values: Arc::clone(&values), version, checked: Instant::now() });
        values
    }
}

/// The values of the user's secret variables.
pub fn in_environment(site: &SessionPaths) -> Watchlist {
    let mut values = Watchlist::default();
    for (name, value) in &site.variables {
        // A URL is known by the password in it, if at all.
        let is_whole = is_worth_watching(value) || is_distinctive(value) && !value.contains("://");
        if is_secret_variable(name, value) && is_whole {
            values.insert(name, value);
        }
    }
    values
}

/// Whether a secret could be told from ordinary words if it stood among them, unlike `postgres`.
fn is_distinctive(value: &str) -> bool {
    let has_more_than_letters = value.contains(|c: char| !c.is_alphabetic());
    is_worth_watching(value) || value.len() >= 16 || value.len() >= 10 && has_more_than_letters
}
