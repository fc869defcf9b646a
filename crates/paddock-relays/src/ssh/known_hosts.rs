//! Finds a host's name from its key, in the `known_hosts` format of sshd(8).

use data_encoding::BASE64;
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;

use super::key;

/// The names under which `known_hosts` lists `host_key`, each once, in the order of the text.
///
/// A hashed entry can only confirm a guess, so it yields those `candidates` (`host`, or
/// `[host]:port`) that it matches. A wildcard pattern is returned as written. A revoked key has no
/// name, and neither has one that only a certificate authority vouches for.
pub fn host_names(known_hosts: &str, host_key: &[u8], candidates: &[String]) -> Vec<String> {
    let encoded = BASE64.encode(&key::plain(host_key));
    let mut names = Vec::new();
    for line in known_hosts.lines() {
        let hosts = match *line.split_ascii_whitespace().collect::<Vec<_>>() {
            ["@revoked", _hosts, _type, key, ..] if key == encoded => return Vec::new(),
            [hosts, _type, key, ..] if key == encoded && !hosts.starts_with(['#', '@']) => hosts,
            _ => continue,
        };
        let found: Vec<String> = match hosts.strip_prefix('|') {
            Some(hashed) => candidates
                .iter()
                .map(|candidate| candidate.to_ascii_lowercase())
                .filter(|candidate| confirm(hashed, candidate).is_some())
                .collect(),
            None => hosts.split(',').filter(|h| !h.starts_with('!')).map(String::from).collect(),
        };
        for name in found {
            if !name.is_empty() && !names.contains(&name) {
                names.push(name);
            }
        }
    }
    names
}

/// Succeeds if `hashed`, which is `1|salt|digest`, was made from `name`.
fn confirm(hashed: &str, name: &str) -> Option<()> {
    let (salt, digest) = hashed.strip_prefix("1|")?.split_once('|')?;
    let hmac = Hmac::<Sha1>::new_from_slice(&BASE64.decode(salt.as_bytes()).ok()?).ok()?;
    hmac.chain_update(name).verify_slice(&BASE64.decode(digest.as_bytes()).ok()?).ok()
}
