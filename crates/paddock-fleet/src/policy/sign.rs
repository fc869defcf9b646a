//! Turning an administrator's TOML file into a bundle.

use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::CheckRules;
use super::bundle::{Content, MAGIC, MAX_BYTES, Revoked};
use super::keys;
use crate::error::{Context, Error, Result};
use crate::files;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Source {
    version: u64,
    audience: String,
    expires: toml::Value,
    #[serde(default)]
    rules: toml::Table,
    #[serde(default)]
    revoke: Revoked,
}

/// Signs the TOML file `source` with the private key in `key`, and returns its version. The
/// bundle replaces `out` atomically, so `out` may be the file that is being served.
pub fn sign(
    source: &Path,
    key: &Path,
    out: &Path,
    now: i64,
    check_rules: CheckRules,
) -> Result<u64> {
    let key = keys::read_private(key)?;
    let text = fs::read_to_string(source).cannot("read", source)?;
    let content = parse(&text, &keys::public_text(&key), now, check_rules)
        .map_err(|problem| Error::input(source, problem))?;
    let bundle = content.signed_by(&key);
    if bundle.len() as u64 > MAX_BYTES {
        return Err(Error::input(source, "makes a bundle over 1 MiB, which no machine would pull"));
    }
    // Mixed-up arguments must not destroy the key or the source.
    if files::read(out)?.is_some_and(|old| !old.is_empty() && !old.starts_with(MAGIC.as_bytes())) {
        return Err(Error::input(out, "exists and is not a bundle; choose another name"));
    }
    files::replace(out, bundle.as_bytes(), files::PUBLIC)?;
    Ok(content.version)
}

fn parse(text: &str, signer: &str, now: i64, check_rules: CheckRules) -> Result<Content, String> {
    let Source { version, audience, expires, rules, revoke } =
        toml::from_str(text).map_err(|error| error.to_string())?;
    let expires = instant(&expires)
        .ok_or("`expires` needs a date, a time and an offset, as in 2030-01-31T00:00:00Z")?;
    if now >= expires {
        return Err("`expires` is in the past".into());
    }
    if let Some(key) = revoke.keys.iter().find(|key| keys::parse_public(key).is_none()) {
        return Err(format!("{key:?} in `revoke.keys` is not a public key"));
    }
    if revoke.keys.contains(signer) {
        return Err("`revoke.keys` holds the signing key; sign with another pinned key".into());
    }
    let rules = toml::to_string(&rules).map_err(|error| error.to_string())?;
    check_rules(&rules).map_err(|problem| format!("in `[rules]`: {problem}"))?;
    Ok(Content { version, audience, expires, rules, revoke })
}

/// Takes a string too, which is what templates tend to write.
fn instant(value: &toml::Value) -> Option<i64> {
    let text = match value {
        toml::Value::Datetime(time) => &time.to_string(),
        toml::Value::String(text) => text,
        _ => return None,
    };
    Some(text.parse::<jiff::Timestamp>().ok()?.as_microsecond())
}
