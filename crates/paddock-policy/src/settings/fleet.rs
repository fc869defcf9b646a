//! The `[fleet]` table of the settings.

use serde::{Deserialize, Serialize};

/// Where policy comes from and where audit records go. Either half works without the other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Fleet")]
pub struct Config {
    /// Where the bundle is served: HTTPS, or plain HTTP on loopback.
    pub url: Option<String>,
    /// The public keys that may sign bundles, as `paddock policy keygen` prints them.
    pub keys: Vec<String>,
    /// The group of machines that this one belongs to. A bundle must name the same.
    pub audience: Option<String>,
    /// How often the daemon pulls.
    pub refresh_seconds: u64,
    /// Refuse sessions while the bundle is stale or absent.
    pub fail_closed: bool,
    /// The collector's OTLP/HTTP address, with or without `/v1/logs`.
    pub otlp_endpoint: Option<String>,
    /// The name of the header that carries the collector's credential.
    pub otlp_header: String,
    /// The name of the vault entry that holds that header's whole value.
    pub otlp_header_secret: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            url: None,
            keys: Vec::new(),
            audience: None,
            refresh_seconds: 300,
            fail_closed: false,
            otlp_endpoint: None,
            otlp_header: "Authorization".into(),
            otlp_header_secret: None,
        }
    }
}

impl Config {
    /// Whether bundles are asked for. Any one key counts, so that a half-written table is an
    /// error and never means "no policy".
    pub fn wants_policy(&self) -> bool {
        self.url.is_some() || !self.keys.is_empty() || self.audience.is_some() || self.fail_closed
    }
}
