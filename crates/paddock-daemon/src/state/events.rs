//! The channel from those who post events to those who read them.

use std::collections::HashMap;
use std::os::unix::net::UnixDatagram;
use std::time::{Duration, Instant};

use axum::extract::ws::Utf8Bytes;
use paddock_base::Trace;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::broadcast;

/// A reader that falls further behind is dropped.
const BACKLOG: usize = 512;
/// More than a socket's buffer lets one datagram have.
const MAX_DATAGRAM: usize = 1 << 20;

pub struct Events {
    pub readers: broadcast::Sender<Utf8Bytes>,
    /// What each running session has last said of its model calls.
    pub tokens: Mutex<HashMap<String, Value>>,
}

impl Default for Events {
    fn default() -> Self {
        Self { readers: broadcast::Sender::new(BACKLOG), tokens: Mutex::default() }
    }
}

impl Events {
    pub fn post(&self, event: &Value) {
        // It fails only if nobody reads.
        let _ = self.readers.send(event.to_string().into());
    }

    /// Passes on what sessions send, for as long as the daemon runs.
    pub fn receive(&self, socket: &UnixDatagram) {
        let mut buffer = vec![0; MAX_DATAGRAM];
        while let Some(length) = socket.recv(&mut buffer).or_trace("receiving an event") {
            let Ok(event) = serde_json::from_slice::<Value>(&buffer[..length]) else { continue };
            let session = event["session_id"].as_str().unwrap_or_default();
            if event["type"] == "tokens_used" {
                self.tokens.lock().insert(session.into(), event["tokens"].clone());
            } else if event["type"] == "session_ended" {
                self.tokens.lock().remove(session);
            }
            self.post(&event);
        }
    }

    /// Gives readers time to be told that the daemon stops.
    pub fn wait_for_readers(&self, timeout: Duration) {
        let began = Instant::now();
        while self.readers.receiver_count() > 0 && began.elapsed() < timeout {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}
