//! What `paddock policy status` shows.

use std::fmt;
use std::path::Path;

use paddock_base::Trace;
use paddock_base::text::escape;
use serde::{Deserialize, Serialize};

use super::keys::Pins;
use super::pull::Pulled;
use super::stored::{self, InForce};
use crate::Config;
use crate::date;
use crate::error::Result;
use crate::files::Folder;

pub const LAST_PULL: &str = "last-pull";

/// Where this machine stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Status {
    /// This machine's audience. `None` if no fleet is configured.
    pub audience: Option<String>,
    /// The stored policy, if it verifies.
    pub in_force: Option<InForce>,
    /// Why sessions are refused, if they are.
    pub refusal: Option<String>,
    /// The last attempt to pull.
    pub last_pull: Option<LastPull>,
}

/// One attempt to pull.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastPull {
    /// When it began.
    pub time: i64,
    /// Whether the source served an acceptable bundle.
    pub ok: bool,
    /// What it said.
    pub message: String,
}

/// Reports without the network. It fails only on bad settings: damage is part of the report.
pub fn status(state_dir: &Path, config: &Config, now: i64) -> Result<Status> {
    if !config.wants_policy() {
        return Ok(Status::default());
    }
    let folder = Folder::of(state_dir);
    let pins = Pins::of(config)?;
    let (in_force, refusal) = match stored::in_force(&folder, &pins, now) {
        Ok(policy) => {
            let refusal = stored::enforce_freshness(policy.as_ref(), config).err();
            (policy, refusal)
        }
        Err(error) => (None, Some(error)),
    };
    Ok(Status {
        audience: Some(pins.audience.into()),
        in_force,
        refusal: refusal.map(|error| error.to_string()),
        last_pull: folder.read_note(LAST_PULL).or_trace("reading the last pull").flatten(),
    })
}

impl LastPull {
    pub(super) fn new(time: i64, outcome: &Result<Pulled>) -> Self {
        let message = outcome.as_ref().map_or_else(ToString::to_string, ToString::to_string);
        Self { time, ok: outcome.is_ok(), message }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(audience) = &self.audience else { return write!(out, "No fleet is configured") };
        writeln!(out, "Audience:  {audience}")?;
        if let Some(InForce { version, revoked, stale, expires, key, .. }) = &self.in_force {
            writeln!(out, "In force:  version {version}, signed by {key}")?;
            writeln!(out, "Expires:   {}{}", date(*expires), if *stale { " (stale)" } else { "" })?;
            let lists = [
                ("key", &revoked.keys),
                ("token", &revoked.tokens),
                ("service", &revoked.services),
            ];
            for (kind, names) in lists {
                for name in names {
                    writeln!(out, "Revoked:   {kind} {}", escape(name))?;
                }
            }
        } else {
            writeln!(out, "In force:  nothing")?;
        }
        if let Some(refusal) = &self.refusal {
            writeln!(out, "Sessions:  refused: {refusal}")?;
        }
        match &self.last_pull {
            Some(pull) => write!(out, "Last pull: {}: {}", date(pull.time), pull.message),
            None => write!(out, "Last pull: none recorded"),
        }
    }
}
