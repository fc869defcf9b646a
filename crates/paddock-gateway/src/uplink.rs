//! The gateway's own side of the network: its threads, its certificates and the company proxy.
//! It judges nothing.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::{Handle, Runtime};

use crate::proxy::Proxy;
use crate::tls::{Tls, Trust};

const FINISH_TIMEOUT: Duration = Duration::from_secs(10);

/// It starts no thread and makes no key until one is needed.
pub struct Uplink {
    runtime: OnceLock<Runtime>,
    /// Held while the runtime is started.
    starting: Mutex<()>,
    /// Each exchange of tokens that is under way holds a clone.
    unfinished: Arc<()>,
    /// Held for one such exchange at a time.
    pub(crate) exchanging: tokio::sync::Mutex<()>,
    pub(crate) tls: Tls,
    pub(crate) proxy: Proxy,
}

impl Uplink {
    /// `extra_roots` are trusted for upstream servers, besides the system's.
    pub fn new(extra_roots: Vec<PathBuf>) -> Arc<Self> {
        Arc::new(Self {
            runtime: OnceLock::new(),
            starting: Mutex::default(),
            unfinished: Arc::default(),
            exchanging: Default::default(),
            tls: Tls::new(extra_roots),
            proxy: Proxy::default(),
        })
    }

    /// The session's certificate authority and the user's extra roots, as PEM.
    pub fn authority(&self) -> io::Result<String> {
        self.tls.authority_pem()
    }

    /// The hash of that authority's key, as Chromium takes it.
    pub fn authority_pin(&self) -> io::Result<String> {
        self.tls.authority_pin()
    }

    /// Has the authorities in `pem` vouch for upstream servers from now on.
    pub fn trust(&self, pem: &[u8], trust: Trust) {
        self.tls.trust(pem, trust);
    }

    /// The system's roots and the session's authority, as a Java key store.
    pub fn java_roots(&self) -> io::Result<Vec<u8>> {
        self.tls.java_key_store()
    }

    /// Waits a while for new tokens that are on their way, since the old ones may be spent.
    pub fn finish(&self) {
        let started = Instant::now();
        while Arc::strong_count(&self.unfinished) > 1 && started.elapsed() < FINISH_TIMEOUT {
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// [`Self::finish`] waits until this is dropped.
    pub(crate) fn hold_open(&self) -> Arc<()> {
        Arc::clone(&self.unfinished)
    }

    /// If it cannot start, as for want of descriptors, the next call tries again.
    pub(crate) fn runtime(&self) -> io::Result<&Handle> {
        if let Some(runtime) = self.runtime.get() {
            return Ok(runtime.handle());
        }
        let _starting = self.starting.lock();
        if let Some(runtime) = self.runtime.get() {
            return Ok(runtime.handle());
        }
        let threads = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 4);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name("gateway")
            .enable_all()
            .build()?;
        Ok(self.runtime.get_or_init(|| runtime).handle())
    }
}

impl Drop for Uplink {
    fn drop(&mut self) {
        // The last owner may be one of the runtime's own threads, which cannot wait for itself.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
