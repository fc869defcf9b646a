//! Fetching a bundle and installing it. The source decides nothing: it only supplies bytes.

use std::fmt;
use std::path::{Path, PathBuf};

use paddock_base::Trace;
use serde::Serialize;

use super::CheckRules;
use super::bundle::{MAX_BYTES, Verified};
use super::keys::Pins;
use super::ledger::Ledger;
use super::status::{LAST_PULL, LastPull};
use super::stored::{self, BUNDLE, LEDGER};
use crate::Config;
use crate::error::{Error, Refusal, Result};
use crate::files::{self, Folder};
use crate::http::Client;

/// Release pages and object stores often answer with a redirect.
const MAX_REDIRECTS: u32 = 5;

/// What a successful pull did, with the version that is in force after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pulled {
    /// A bundle was installed.
    Updated(u64),
    /// The source serves the bundle that was in force already.
    Unchanged(u64),
}

impl fmt::Display for Pulled {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Updated(version) => write!(out, "Updated to version {version}"),
            Self::Unchanged(version) => write!(out, "Unchanged at version {version}"),
        }
    }
}

/// Downloads the bundle and installs it if it passes every check. Otherwise the stored one stays.
/// Either way the outcome is kept for [`status`](super::status()).
pub fn pull(
    state_dir: &Path,
    config: &Config,
    extra_ca: &[PathBuf],
    now: i64,
    check_rules: CheckRules,
) -> Result<Pulled> {
    let pins = Pins::of(config)?;
    let folder = Folder::of(state_dir);
    // Held over the download too, so that a slow pull cannot report a rollback that never was.
    let _lock = folder.lock("pull.lock")?;
    let outcome = Client::new("url", pins.url, extra_ca, MAX_REDIRECTS)
        .and_then(|client| update(&folder, &pins, &client, now, check_rules));
    // The note is for people. Failing to write it must not hide what happened to the policy.
    folder.write_note(LAST_PULL, &LastPull::new(now, &outcome)).or_trace("noting the pull");
    outcome
}

fn update(
    folder: &Folder,
    pins: &Pins,
    client: &Client,
    now: i64,
    check_rules: CheckRules,
) -> Result<Pulled> {
    let written: Ledger = folder.read_note(LEDGER)?.unwrap_or_default();
    let mut ledger = written.clone();
    // An unusable bundle is what a pull repairs. The ledger still says what may replace it.
    let current = stored::read_bundle(folder, pins, &mut ledger)
        .or_trace("reading the stored bundle")
        .flatten();
    if ledger != written {
        // The last pull died between its two writes.
        folder.write_note(LEDGER, &ledger)?;
    }

    let mut fetch = || {
        let bytes = download(client)?;
        let bundle = Verified::new(&bytes, pins)?;
        ledger.admit(&bundle, pins)?;
        if now >= bundle.content.expires {
            return Err(Refusal::Expired(bundle.content.expires));
        }
        check_rules(&bundle.content.rules).map_err(Refusal::Rules)?;
        Ok((bytes, bundle))
    };
    let kept = current.as_ref().map(|current| current.content.version);
    let (bytes, bundle) = fetch().map_err(|why| Error::NotPulled { why, kept })?;

    if current.is_some_and(|current| current.signature == bundle.signature) {
        return Ok(Pulled::Unchanged(bundle.content.version));
    }
    files::replace(&folder.path(BUNDLE), &bytes, files::PRIVATE)?;
    folder.write_note(LEDGER, &ledger)?;
    Ok(Pulled::Updated(bundle.content.version))
}

fn download(client: &Client) -> Result<Vec<u8>, Refusal> {
    let failed = |error| Refusal::Download(client.blame(error));
    // A cache on the way would delay revocations.
    let request = client.agent.get(&client.url).header("Cache-Control", "no-cache");
    let mut response = request.call().map_err(failed)?;
    if response.status() != 200 {
        return Err(failed(ureq::Error::StatusCode(response.status().as_u16())));
    }
    response.body_mut().with_config().limit(MAX_BYTES).read_to_vec().map_err(failed)
}
