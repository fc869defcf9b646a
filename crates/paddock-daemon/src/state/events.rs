//! The channel from those who post events to those who read them.

use std::time::{Duration, Instant};

use axum::extract::ws::Utf8Bytes;
use tokio::sync::broadcast;

/// A reader that falls further behind is dropped.
const BACKLOG: usize = 512;

pub struct Events(pub broadcast::Sender<Utf8Bytes>);

impl Default for Events {
    fn default() -> Self {
        Self(broadcast::Sender::new(BACKLOG))
    }
}

impl Events {
    /// Gives readers time to be told that the daemon stops.
    pub fn wait_for_readers(&self, timeout: Duration) {
        let began = Instant::now();
        while self.0.receiver_count() > 0 && began.elapsed() < timeout {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}
