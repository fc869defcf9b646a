//! The bundle on this machine. Readers take no lock, and verify it afresh each time.

use std::path::Path;

use serde::Serialize;

use super::bundle::{Content, Revoked, Verified};
use super::keys::Pins;
use super::ledger::Ledger;
use crate::Config;
use crate::error::{Error, Refusal, Result};
use crate::files::{self, Folder};

pub const BUNDLE: &str = "bundle";
pub const LEDGER: &str = "ledger";

/// The fleet policy that sessions must obey.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct InForce {
    /// The bundle's version.
    pub version: u64,
    /// TOML in the form of the settings.
    pub rules: String,
    /// What it revokes, and every key that an earlier bundle revoked.
    pub revoked: Revoked,
    /// It has expired. It binds all the same.
    pub stale: bool,
    /// When it expires.
    pub expires: i64,
    /// The public key that signed it.
    pub key: String,
}

/// The policy in force. `None` if no fleet is configured, or if no pull has succeeded yet and
/// `fail_closed` is off. On any error a session must not start. Never uses the network.
pub fn load(state_dir: &Path, config: &Config, now: i64) -> Result<Option<InForce>> {
    if !config.wants_policy() {
        return Ok(None);
    }
    let policy = in_force(&Folder::of(state_dir), &Pins::of(config)?, now)?;
    enforce_freshness(policy.as_ref(), config)?;
    Ok(policy)
}

pub fn enforce_freshness(policy: Option<&InForce>, config: &Config) -> Result<()> {
    match policy {
        None if config.fail_closed => Err(Error::Absent),
        Some(&InForce { stale: true, version, expires, .. }) if config.fail_closed => {
            Err(Error::Stale { version, expires })
        }
        _ => Ok(()),
    }
}

pub fn in_force(folder: &Folder, pins: &Pins, now: i64) -> Result<Option<InForce>> {
    // A pull writes the bundle and then the ledger. Reading in the other order, we never see a
    // bundle that is behind its ledger.
    let mut ledger = folder.read_note(LEDGER)?.unwrap_or_default();
    let Some(bundle) = read_bundle(folder, pins, &mut ledger)? else { return Ok(None) };
    let Content { version, expires, rules, revoke, .. } = bundle.content;
    let revoked = Revoked { keys: ledger.revoked_keys, ..revoke };
    Ok(Some(InForce { version, rules, revoked, stale: now >= expires, expires, key: bundle.key }))
}

/// Verifies the stored bundle, and brings `ledger` up to date with it.
pub fn read_bundle(folder: &Folder, pins: &Pins, ledger: &mut Ledger) -> Result<Option<Verified>> {
    let path = folder.path(BUNDLE);
    let bundle = match files::read(&path)? {
        None if ledger.is_empty() => return Ok(None),
        None => Err(Refusal::Missing),
        Some(bytes) => Verified::new(&bytes, pins),
    };
    bundle
        .and_then(|bundle| ledger.admit(&bundle, pins).map(|()| Some(bundle)))
        .map_err(|why| Error::Unusable { path, why })
}
