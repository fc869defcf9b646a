//! What a machine remembers of the bundles it accepted. It is kept apart from the bundle, so
//! that a damaged bundle can be replaced without letting an older one or a revoked key back in.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::bundle::Verified;
use super::keys::Pins;
use crate::error::Refusal;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    newest: Option<Newest>,
    /// Only ever grows: a later bundle cannot bring a key back.
    pub revoked_keys: BTreeSet<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Newest {
    version: u64,
    audience: String,
    key: String,
    /// Stands for the whole content.
    signature: String,
}

impl Ledger {
    /// Enters `bundle` as the newest, unless what came before rules it out.
    pub fn admit(&mut self, bundle: &Verified, pins: &Pins) -> Result<(), Refusal> {
        let Verified { key, signature, content } = bundle;
        if self.revoked_keys.contains(key) {
            return Err(Refusal::RevokedKey(key.clone()));
        }
        if let Some(newest) = self.binding(pins) {
            if content.version < newest.version {
                return Err(Refusal::Older { found: content.version, newest: newest.version });
            }
            if content.version == newest.version && *signature != newest.signature {
                return Err(Refusal::Conflict(newest.version));
            }
        }
        self.revoked_keys.extend(content.revoke.keys.iter().cloned());
        self.newest = Some(Newest {
            version: content.version,
            audience: content.audience.clone(),
            key: key.clone(),
            signature: signature.clone(),
        });
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.newest.is_none()
    }

    /// Each audience counts its own versions. And a version binds only while its key is pinned,
    /// or a stolen key could sign the highest number and block every later bundle.
    fn binding(&self, pins: &Pins) -> Option<&Newest> {
        let newest = self.newest.as_ref()?;
        (newest.audience == pins.audience && pins.has_key(&newest.key)).then_some(newest)
    }
}
