//! Paddock's own events, on their way from a session to the daemon. `docs/api.md` lists them.
//!
//! Each is one datagram. Without a daemon there is no socket, and no event is even put together.

use std::fs;
use std::io;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use paddock_base::Trace;
use serde_json::{Value, json};

use crate::files::by_short_name;

/// Fields and types may be added within a version.
pub const VERSION: u32 = 1;
/// The `source` of every event of Paddock's own.
pub const SOURCE: &str = "paddock";
const SOCKET: &str = "events.paddock.sock";
/// How long a sender waits for a daemon that has fallen behind.
const PATIENCE: Duration = Duration::from_millis(50);

/// A daemon that has stopped reading is waited for only once.
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Adds what every event has to the object `fields`.
pub fn complete(kind: &str, mut fields: Value) -> Value {
    fields["type"] = kind.into();
    fields["source"] = SOURCE.into();
    fields["version"] = VERSION.into();
    fields["time"] = crate::now().into();
    fields
}

/// Tells the daemon, if one runs. `fields` gives an object.
pub fn send(state_dir: &Path, session: &str, kind: &str, fields: impl FnOnce() -> Value) {
    let socket = state_dir.join(SOCKET);
    if !socket.exists() {
        return;
    }
    let mut event = complete(kind, fields());
    event["session_id"] = json!(session);
    let sent = UnixDatagram::unbound().and_then(|sender| {
        sender.set_write_timeout(Some(PATIENCE))?;
        sender.set_nonblocking(HAS_FAILED.load(Relaxed))?;
        by_short_name(&socket, |name| sender.send_to(event.to_string().as_bytes(), name))
    });
    HAS_FAILED.store(sent.or_trace("sending an event").is_none(), Relaxed);
}

/// Opens the socket, in place of any that a killed daemon has left.
pub fn listen(state_dir: &Path) -> io::Result<UnixDatagram> {
    stop_listening(state_dir);
    by_short_name(&state_dir.join(SOCKET), UnixDatagram::bind)
}

/// Removes the socket.
pub fn stop_listening(state_dir: &Path) {
    fs::remove_file(state_dir.join(SOCKET)).or_trace("removing the socket for events");
}
