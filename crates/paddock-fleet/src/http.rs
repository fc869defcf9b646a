//! The HTTP client that pulls and exports share: TLS unless on loopback, and bounded in time.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::error::{Error, Result};

/// For a whole request, from the name lookup to the last byte.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Client {
    pub agent: Agent,
    pub url: Uri,
}

impl Client {
    /// A client for the URL in the setting `key`. Redirects are followed only from HTTPS to HTTPS.
    pub fn new(key: &'static str, url: &str, extra_ca: &[PathBuf], redirects: u32) -> Result<Self> {
        let url = parse_url(url).map_err(|problem| Error::Setting { key, problem })?;
        let mut config = Agent::config_builder()
            .timeout_global(Some(REQUEST_TIMEOUT))
            .http_status_as_error(false)
            .user_agent(concat!("paddock/", env!("CARGO_PKG_VERSION")))
            .max_redirects(0);
        if is_loopback(&url) {
            // A proxy from the environment would carry the request off this machine.
            config = config.proxy(None);
        }
        if url.scheme_str() == Some("https") {
            config = config.https_only(true).max_redirects(redirects).tls_config(tls(extra_ca)?);
        }
        Ok(Self { agent: config.build().new_agent(), url })
    }

    /// Describes a failure by the host alone, since the rest of a URL can be a credential.
    pub fn blame(&self, problem: impl ToString) -> String {
        let host = self.url.host().unwrap_or_default();
        format!("{host}: {}", crate::excerpt(&problem.to_string()))
    }
}

fn parse_url(text: &str) -> Result<Uri, &'static str> {
    let url: Uri = text.parse().map_err(|_| "is not a URL")?;
    match url.scheme_str() {
        Some("https") => Ok(url),
        Some("http") if is_loopback(&url) => Ok(url),
        _ => Err("must start with https://, or with http:// for a loopback address"),
    }
}

fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

fn tls(extra_ca: &[PathBuf]) -> Result<TlsConfig> {
    // A system root that cannot be read only makes us trust less.
    let mut roots = rustls_native_certs::load_native_certs().certs;
    for path in extra_ca {
        let found: Vec<_> = CertificateDer::pem_file_iter(path)
            .and_then(Iterator::collect)
            .map_err(|error| Error::input(path, error))?;
        if found.is_empty() {
            return Err(Error::input(path, "holds no PEM certificate"));
        }
        roots.extend(found);
    }
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
    let provider = rustls::crypto::ring::default_provider();
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .root_certs(RootCerts::Specific(Arc::new(roots.collect())))
        .build())
}

#[cfg(test)]
mod tests {
    use super::parse_url;

    #[test]
    fn plain_http_is_for_loopback_only() {
        for url in ["https://a.test/b", "http://127.0.0.1:1/", "http://[::1]/", "http://localhost"]
        {
            assert!(parse_url(url).is_ok(), "{url}");
        }
        for url in [
            "http://a.test/",
            "http://127.0.0.1.a.test/",
            "http://localhost@a.test/",
            "http://192.0.2.1/",
            "ftp://localhost/",
            "localhost",
            "",
        ] {
            assert!(parse_url(url).is_err(), "{url}");
        }
    }
}
