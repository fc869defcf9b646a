//! The proxies and the authorities that a tool's settings name.

use std::path::Path;

use paddock_policy::places::Learned;
use paddock_policy::{Host, HostRule};

use super::Learner;
use super::mentions::Mention;
use crate::files::certificates_in;

/// How the keys begin that name a proxy, once their separators are gone.
const PROXY_KEYS: [&str; 5] = ["proxy", "httpproxy", "httpsproxy", "allproxy", "socksproxy"];

impl Learner<'_> {
    /// As in `proxy = http://proxy.corp:3128` and `https-proxy: "socks5://localhost:1080"`.
    pub(super) fn find_proxies(&mut self, text: &str) {
        for line in text.lines().map(|line| line.trim().trim_start_matches("export ")) {
            let Some((key, value)) = line.split_once(['=', ':', ' ']) else { continue };
            let name = key
                .rsplit('.')
                .next()
                .unwrap_or(key)
                .replace(|c: char| !c.is_ascii_alphabetic(), "");
            if !key.starts_with(['#', ';'])
                && PROXY_KEYS.contains(&name.to_ascii_lowercase().as_str())
            {
                self.found.proxies.extend(proxy(value.trim_matches(['=', ' ', '\t', '"', '\''])));
            }
        }
    }

    /// Says whether `mention` names authorities to trust, as in `cafile=~/corp.pem`.
    pub(super) fn find_roots(&mut self, mention: &Mention) -> bool {
        let key =
            mention.line.split(['/', '~', '$']).next().unwrap_or_default().to_ascii_lowercase();
        let key = key.replace(['-', '_'], "");
        let is_for_roots = ["cafile", "cainfo", "cacert", "cabundle", "sslverify", "certfile"]
            .iter()
            .any(|word| key.contains(word))
            || key.trim_end_matches([' ', '=']) == "cert";
        let holds_roots = |path: &Path| {
            self.resolve(path)
                .is_some_and(|real| self.is_users(&real) && certificates_in(&real).is_some())
        };
        is_for_roots
            && holds_roots(&mention.path)
            && self.note(&mention.path, Learned::Roots).is_some()
    }
}

/// Where the proxy listens, and its whole URL.
fn proxy(value: &str) -> Option<(HostRule, String)> {
    let (scheme, rest) = value.split_once("://").unwrap_or(("http", value));
    let address = rest.rsplit('@').next()?.trim_end_matches('/');
    let (host, port) =
        address.rsplit_once(':').filter(|_| matches!(scheme, "http" | "socks5" | "socks5h"))?;
    let at = HostRule::exactly(&Host::parse(host.trim_matches(['[', ']']))?, port.parse().ok()?);
    Some((at, format!("{scheme}://{rest}")))
}
