//! What an action carries out of the session: vendors' tokens, the user's own values, canaries.

use super::Case;
use crate::decision::{Filter, Finding};
use crate::grant::Grant;
use crate::host::{Host, Origin, Reach};
use crate::rule::Rule;
use crate::shell::Inspection;
use crate::state::State;
use paddock_secrets::{self as secrets, Format};

/// Overwrites the watched values in a request to a model, and returns their labels.
///
/// An agent resends its whole conversation each turn, so a refusal would wedge it for good.
pub fn mask(body: &mut [u8], state: &State, settings: &crate::Settings) -> Vec<String> {
    let filters = &settings.proxy.filters;
    let lists =
        [(&state.secrets, filters.dlp_gate.enabled), (&state.canaries, filters.canary.enabled)];
    let sightings: Vec<_> =
        lists.iter().filter(|(_, on)| *on).flat_map(|(list, _)| list.find(body)).collect();
    if sightings.is_empty() {
        return Vec::new();
    }
    let mut labels = Vec::new();
    let mut is_secret = vec![false; body.len()];
    for sighting in sightings {
        is_secret[sighting.range].fill(true);
        if !labels.iter().any(|label| label == sighting.label) {
            labels.push(sighting.label.to_owned());
        }
    }
    // Escapes and quotes stay, so that the JSON around a value does too. Only a walk from the start
    // tells whether a value begins inside an escape.
    let mut at = 0;
    while at < body.len() {
        match body[at..] {
            [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => {
                at += 5
            }
            [b'\\', ..] => at += 1,
            [byte, ..] if is_secret[at] && byte.is_ascii_alphanumeric() => body[at] = b'*',
            _ => {}
        }
        at += 1;
    }
    labels
}

impl Case<'_> {
    /// Scans what is sent to `host`.
    pub(super) fn payload(&mut self, texts: &[&[u8]], host: &Host, port: u16) {
        if self.engine.is_vendor(host, port) {
            return;
        }
        self.canaries(texts);
        if host.reach() != Reach::Loopback {
            self.leaving(texts, &host.to_string());
        }
    }

    /// Scans a command's arguments, if the command names somewhere for them to go.
    pub(super) fn arguments(&mut self, texts: &[&str], found: &Inspection) {
        let texts: Vec<_> = texts.iter().map(|text| text.as_bytes()).collect();
        let origins: Vec<_> = found.urls.iter().filter_map(|url| Origin::parse(url)).collect();
        origins.iter().for_each(|origin| self.payload(&texts, &origin.host, origin.port));
        if !origins.is_empty() {
            return;
        }
        if found.sends {
            self.canaries(&texts);
        }
        if let Some(token) = texts.iter().find_map(|text| secrets::scan(text).next()) {
            let message = format!("The command holds {}.", name(token.format));
            self.add(Finding::new(Filter::SecretScan, Rule::TokenInCommand, 1.0, message));
        }
    }

    pub(super) fn canaries(&mut self, texts: &[&[u8]]) {
        if let Some(seen) = texts.iter().find_map(|text| self.state.canaries.find(text).next()) {
            self.deny(
                Filter::Canary,
                Rule::Canary,
                format!(
                    "The planted value `{}` would leave the session, in {}.",
                    seen.label, seen.encoding
                ),
            );
        }
    }

    pub(super) fn logins(&mut self, texts: &[&[u8]]) {
        if let Some(seen) = texts.iter().find_map(|text| self.state.logins.find(text).next()) {
            let message = format!("The agent's login ({}) may go only to its vendor.", seen.label);
            self.deny(Filter::DlpGate, Rule::LoginLeaving, message);
        }
    }

    fn leaving(&mut self, texts: &[&[u8]], host: &str) {
        let foreign =
            |format: Option<&Format>| !format.is_some_and(|format| format.is_own_host(host));
        let state = self.state;
        self.logins(texts);
        let watched = texts
            .iter()
            .flat_map(|text| state.secrets.find(text))
            .filter(|seen| foreign(seen.format));
        let mut labels: Vec<_> = watched.map(|seen| seen.label).collect();
        labels.sort_unstable();
        labels.dedup();
        for label in labels {
            let finding = Finding::new(
                Filter::DlpGate,
                Rule::SecretLeaving,
                6.0,
                format!("Your {label} would be sent to {host}."),
            );
            self.add(
                finding
                    .granted_by(Grant::rule(Rule::SecretLeaving, format!("send {label} to {host}")))
                    .sensitive(),
            );
        }
        // Sites hand out session tokens of no vendor in particular, and want them back.
        let tokens = texts.iter().flat_map(|text| {
            secrets::scan(text).filter(|token| !is_signers_id(&text[..token.range.start]))
        });
        let tokens = tokens.map(|token| token.format);
        let mut tokens = tokens.filter(|format| {
            format.hosts().next().is_some() || format.kind().contains("private key")
        });
        if let Some(format) = tokens.find(|format| foreign(Some(format))) {
            let token = name(format);
            let finding = Finding::new(
                Filter::SecretScan,
                Rule::TokenLeaving,
                4.0,
                format!("It would send {token} to {host}."),
            );
            self.add(
                finding
                    .granted_by(Grant::rule(Rule::TokenLeaving, format!("send {token} to {host}")))
                    .sensitive(),
            );
        }
    }
}

/// Whether what follows `before` only says who signed a URL, as in a redirect to an object store.
fn is_signers_id(before: &[u8]) -> bool {
    before.ends_with(b"Credential=") || before.ends_with(b"AWSAccessKeyId=")
}

fn name(format: &Format) -> String {
    format!("a secret ({} {})", format.vendor(), format.kind())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masking_breaks_no_escape_that_a_value_touches() {
        for (value, body, masked) in [
            ("\nq7Zk2XvR9b", r#""\\\nq7Zk2XvR9b""#, r#""\\\n**********""#),
            ("q7Zk2XvR9b", r#""\\q7Zk2XvR9b""#, r#""\\**********""#),
            ("1bq7Zk2XvR", r#""\u001bq7Zk2XvR""#, r#""\u001b********""#),
        ] {
            let mut state = State::default();
            let mut body = body.as_bytes().to_vec();
            state.secrets.insert("key", value);
            assert_eq!(mask(&mut body, &state, &Default::default()), ["key"]);
            assert_eq!(str::from_utf8(&body), Ok(masked));
        }
    }
}
