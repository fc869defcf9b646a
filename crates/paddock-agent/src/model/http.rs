//! Sends a request and opens its streamed answer.

use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;
use std::time::Duration;

use paddock_base::Trace;
use serde_json::Value;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::failure::Failure;
use crate::Error;

/// Generous: a local model may read a long prompt in silence, and a connection may be
/// waiting for a person's approval.
const IDLE_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_REPLY_BYTES: u64 = 128 << 20;
const MAX_ERROR_BYTES: u64 = 64 << 10;

pub struct Endpoint {
    pub url: String,
    headers: Vec<(&'static str, String)>,
    client: ureq::Agent,
    has_answered: bool,
}

impl Endpoint {
    pub fn new(url: String, headers: Vec<(&'static str, String)>) -> Result<Self, Error> {
        let roots = if url.starts_with("https:") { roots()? } else { Vec::new() };
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is light to build"
        )]
        let crypto = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::new_with_certs(&roots))
            .unversioned_rustls_crypto_provider(Arc::new(crypto))
            .build();
        let client = ureq::Agent::config_builder()
            .tls_config(tls)
            .proxy(None)
            // A redirect would carry the key and the prompt to a host that nobody chose.
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(concat!("paddock/", env!("CARGO_PKG_VERSION")))
            .timeout_per_read(Some(IDLE_TIMEOUT))
            .timeout_per_write(Some(IDLE_TIMEOUT))
            .build()
            .new_agent();
        Ok(Self { url, headers, client, has_answered: false })
    }

    pub fn post(&mut self, body: &Value) -> Result<impl BufRead + use<>, Failure> {
        let mut request = self.client.post(&self.url).content_type("application/json");
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        let response = request
            .send(body.to_string())
            .map_err(|error| Failure::of_transport(&error, self.has_answered))?;
        self.has_answered = true;

        let (head, body) = response.into_parts();
        let whole = matches!(body.mime_type(), Some("application/json" | "text/html"));
        if head.status.is_success() && !whole {
            return Ok(BufReader::new(body.into_reader().take(MAX_REPLY_BYTES)));
        }
        let mut text = Vec::new();
        // The status is enough to go on if the explanation breaks off.
        body.into_reader()
            .take(MAX_ERROR_BYTES)
            .read_to_end(&mut text)
            .or_trace("reading an error");
        Err(Failure::of_response(head.status.as_u16(), &head.headers, &text))
    }
}

/// The roots in `SSL_CERT_FILE`, where a session puts its gateway's, or else the system's.
fn roots() -> Result<Vec<Certificate<'static>>, Error> {
    let found = rustls_native_certs::load_native_certs().certs;
    if found.is_empty() {
        return Err(Error::NoRoots);
    }
    Ok(found.iter().map(|der| Certificate::from_der(der).to_owned()).collect())
}
