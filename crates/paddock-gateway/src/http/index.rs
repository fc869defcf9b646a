//! Learns from a registry's replies where it keeps its files, before the client can.

use std::sync::Arc;

use http::Uri;
use paddock_policy::{Origin, Reach};
use paddock_services::registries;

use super::encoding::Encoding;
use crate::Hosts;

/// How much of an index's answer is searched for the hosts of its files.
const START: usize = 32 << 10;

/// A registry, and what it was asked for.
pub struct Registry {
    pub hosts: Arc<dyn Hosts>,
    pub reach: Reach,
    pub asked: Uri,
}

impl Registry {
    pub fn learn(&self, url: &str) {
        let Some(Origin { host, port, .. }) = Origin::parse(url) else { return };
        // A host that the request itself named is the client's choice, not the registry's.
        let asked = self.asked.path_and_query().map_or("", |target| target.as_str());
        let asked = percent_encoding::percent_decode_str(asked).decode_utf8_lossy().to_lowercase();
        if [Reach::Public, self.reach].contains(&host.reach()) && !asked.contains(&host.to_string())
        {
            self.hosts.learn_download_host(&host, port);
        }
    }
}

/// An index's answer on its way through.
pub struct Index {
    registry: Registry,
    content_type: String,
    encoding: Option<Encoding>,
    start: Vec<u8>,
}

impl Index {
    pub fn new(registry: Registry, content_type: String, encoding: Option<Encoding>) -> Self {
        Self { registry, content_type, encoding, start: Vec::new() }
    }

    /// Returns whether more is wanted.
    pub fn read(&mut self, bytes: &[u8]) -> bool {
        self.start.extend_from_slice(&bytes[..bytes.len().min(START - self.start.len())]);
        let decoded = self.encoding.map(|encoding| encoding.peek(&self.start, 4 * START));
        let origins =
            registries::linked_origins(&self.content_type, decoded.as_ref().unwrap_or(&self.start));
        origins.iter().for_each(|origin| self.registry.learn(origin));
        origins.is_empty() && self.start.len() < START
    }
}
