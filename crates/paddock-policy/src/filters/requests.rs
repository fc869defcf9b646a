//! HTTP requests: what each needs of its host, and what it carries there.

use http::{Method, header};
use paddock_services::cloud::Effect;

use super::Case;
use super::network::Need;
use crate::attempt::Sending;
use crate::decision::{Filter, Finding};
use crate::grant::Grant;
use crate::host::{Host, HostRule, Origin};
use crate::rule::Rule;

/// The longest URL that counts as a short GET.
const SHORT_URL: usize = 512;
/// The longest URL or header block that is read.
const MAX_HEAD: usize = 256 << 10;

impl Case<'_> {
    pub(super) fn request(&mut self, url: &str, sending: &Sending) {
        let request = sending.request;
        let head = url.len()
            + request
                .headers
                .iter()
                .map(|(name, value)| name.as_str().len() + value.len())
                .sum::<usize>();
        let Some(origin) = Origin::parse(url).filter(|_| head <= MAX_HEAD) else {
            return self.forbid(
                Filter::Argument,
                Rule::MalformedRequest,
                "The URL is malformed, or the head is over 256 KiB.",
            );
        };
        let host = &origin.host;
        let port = origin.port;
        if !matches!(origin.scheme.as_str(), "http" | "https" | "ws" | "wss") {
            return self.deny(
                Filter::EgressPolicy,
                Rule::Scheme,
                format!("`{}` is not a scheme of the web.", origin.scheme),
            );
        }
        let is_read = matches!(*request.method, Method::GET | Method::HEAD);
        let is_bodiless = request.body.is_some_and(<[u8]>::is_empty);
        let name = if let Host::Name(name) = host { name.as_str() } else { "" };
        let need = match paddock_services::is_download(name, request) {
            _ if request.headers.contains_key(header::UPGRADE)
                || origin.scheme.starts_with("ws") =>
            {
                Need::Anything
            }
            true if is_read && !is_bodiless => Need::Anything,
            true if is_read && url.len() <= SHORT_URL && head <= 4 * SHORT_URL => Need::ShortGet,
            true => Need::Download,
            false => Need::Anything,
        };
        let sends = need == Need::Anything;
        let is_vendor = self.engine.is_vendor(host, port);
        let is_model_call = match sending.account {
            Some((_, operation)) => operation.effect == Effect::Model,
            None => sending.is_model_key && paddock_services::is_model_call(request),
        };
        match (self.engine.service_at(&origin, request.path_and_query), sending.credential) {
            // Each of the request's calls is an attempt of its own.
            (Some(_), credential) => {
                self.is_forbidden_host(host, port);
                if let Some(login) = credential.filter(|_| sending.is_login) {
                    self.use_of_login(login, sending, &origin, sends);
                }
            }
            (None, _) if let Some((account, operation)) = sending.account => {
                self.use_of_account(account, operation, host, port);
            }
            (None, Some(login)) if sending.is_login && !is_model_call => {
                self.reach(host, port, need, sends);
                self.use_of_login(login, sending, &origin, sends);
            }
            // What the session has read is bound to reach its model, and is no reason to ask.
            (None, Some(_)) if is_model_call => drop(self.is_forbidden_host(host, port)),
            (None, Some(token)) if sending.needs_consent => {
                self.reach(host, port, need, sends);
                let message = format!(
                    "Only a file of the project's says that your {token} belongs to {host}."
                );
                self.use_of_key(Grant::token(token, &HostRule::exactly(host, port)), message);
            }
            (None, Some(credential)) => {
                self.reach(host, port, Need::Download, sends);
                if sends && !is_vendor {
                    let message =
                        format!("It would change something at {host} with your {credential}.");
                    let grant = Grant::rule(
                        Rule::WriteWithCredential,
                        format!("write to {host} with {credential}"),
                    );
                    self.add(
                        Finding::new(Filter::EgressPolicy, Rule::WriteWithCredential, 4.5, message)
                            .granted_by(grant)
                            .sensitive(),
                    );
                }
            }
            (None, None) => self.reach(host, port, need, sends),
        }
        // The agent may be in the middle of logging in, so this asks rather than refuses.
        if let Some(key) = sending.foreign_key.filter(|_| is_vendor && sends) {
            let message = "It uses a key that is neither in your environment nor in the agent's login, so the data may go to another account.";
            let grant = Grant::rule(Rule::UnknownKey, format!("use the key {key} at {host}"));
            self.add(
                Finding::new(Filter::EgressPolicy, Rule::UnknownKey, 5.0, message)
                    .granted_by(grant)
                    .sensitive(),
            );
        }
        // One text, because each search has a cost of its own.
        let mut text = Vec::with_capacity(head + 2 * request.headers.len());
        text.extend_from_slice(url.as_bytes());
        for part in
            request.headers.iter().flat_map(|(name, value)| [name.as_ref(), value.as_bytes()])
        {
            text.push(b'\n');
            text.extend_from_slice(part);
        }
        let texts = [&text[..], sending.payload];
        match is_model_call {
            true if is_vendor => {}
            true => self.logins(&texts),
            false => self.payload(&texts, host, port),
        }
    }
}
