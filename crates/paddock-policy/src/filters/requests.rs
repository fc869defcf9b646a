//! HTTP requests: what each needs of its host, and what it carries there.

use std::collections::BTreeMap;

use http::{HeaderMap, Method, header};
use paddock_services::Request;

use super::Case;
use super::network::Need;
use crate::decision::{Filter, Finding};
use crate::grant::Grant;
use crate::host::Origin;

/// The longest URL that counts as a short GET.
const SHORT_URL: usize = 512;
/// The longest URL or header block that is read.
const MAX_HEAD: usize = 256 << 10;

impl Case<'_> {
    /// A request that was written as JSON, rather than received by the gateway.
    pub(super) fn written_request(
        &mut self,
        method: &str,
        url: &str,
        headers: &BTreeMap<String, String>,
        body: &str,
    ) {
        let headers: Option<HeaderMap> = headers
            .iter()
            .map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)))
            .collect();
        let (Some(headers), Ok(method)) = (headers, method.to_ascii_uppercase().parse()) else {
            return self.forbid(
                Filter::Argument,
                "malformed-request",
                "The method or a header is malformed.",
            );
        };
        let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
        let path_and_query = after_scheme.find('/').map_or("/", |at| &after_scheme[at..]);
        self.request(
            url,
            &Request {
                method: &method,
                path_and_query,
                headers: &headers,
                body: Some(body.as_bytes()),
            },
        );
    }

    pub(super) fn request(&mut self, url: &str, request: &Request) {
        let head = url.len()
            + request
                .headers
                .iter()
                .map(|(name, value)| name.as_str().len() + value.len())
                .sum::<usize>();
        let Some(origin) = Origin::parse(url).filter(|_| head <= MAX_HEAD) else {
            return self.forbid(
                Filter::Argument,
                "malformed-request",
                "The URL is malformed, or the head is over 256 KiB.",
            );
        };
        let (host, port) = (&origin.host, origin.port);
        if !matches!(origin.scheme.as_str(), "http" | "https" | "ws" | "wss") {
            return self.deny(
                Filter::EgressPolicy,
                "scheme",
                format!("`{}` is not a scheme of the web.", origin.scheme),
            );
        }
        let is_read = matches!(*request.method, Method::GET | Method::HEAD);
        let is_bodiless = request.body.is_some_and(<[u8]>::is_empty);
        let need = match paddock_services::is_download(request) {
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
        let (sends, is_vendor) = (need == Need::Anything, self.engine.is_vendor(host, port));
        let is_model_call =
            self.circumstances.is_model_key && paddock_services::is_model_call(request);
        match (
            self.engine.service_at(&origin, request.path_and_query),
            self.circumstances.credential,
        ) {
            (Some(_), _) if self.is_forbidden_host(host, port) => {}
            // The gateway has each of the request's calls judged by itself.
            (Some(_), _) if self.circumstances.request.is_some() => {}
            (Some((name, service)), _) => self.service_request(name, service, request),
            // What the session has read is bound to reach its model, and is no reason to ask.
            (None, Some(_)) if is_model_call => drop(self.is_forbidden_host(host, port)),
            (None, Some(credential)) => {
                self.reach(host, port, Need::Download, sends);
                if sends && !is_vendor {
                    let message =
                        format!("It would change something at {host} with your {credential}.");
                    let grant = Grant::rule(
                        "write-with-credential",
                        format!("write to {host} with {credential}"),
                    );
                    self.add(
                        Finding::new(Filter::EgressPolicy, "write-with-credential", 4.5, message)
                            .granted_by(grant)
                            .sensitive(),
                    );
                }
            }
            (None, None) => self.reach(host, port, need, sends),
        }
        // The agent may be in the middle of logging in, so this asks rather than refuses.
        if let Some(key) = self.circumstances.foreign_key.filter(|_| is_vendor && sends) {
            let message = "It uses a key that is neither in your environment nor in the agent's login, so the data may go to another account.";
            let grant = Grant::rule("unknown-key", format!("use the key {key} at {host}"));
            self.add(
                Finding::new(Filter::EgressPolicy, "unknown-key", 5.0, message)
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
        let texts = [&text[..], self.circumstances.content.or(request.body).unwrap_or_default()];
        match is_model_call {
            true if is_vendor => {}
            true => self.logins(&texts),
            false => self.payload(&texts, host, port),
        }
    }
}
