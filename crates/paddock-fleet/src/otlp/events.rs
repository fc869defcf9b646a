//! The audit log in OTLP's terms. Field numbers are those of `opentelemetry/proto/logs/v1`.

use paddock_store::audit::{Entry, SessionEntry, Severity, SignedHead};
use serde_json::{Value, json};

use super::protobuf::Message;

/// The version of the events' layout, sent as that of the instrumentation scope.
const FORMAT: &str = "1";

/// The agent chooses what records say, and a giant one must not jam the export.
const BODY_BYTES: usize = 256 * 1024;
const ATTRIBUTE_BYTES: usize = 256;

/// A `LogRecord`, and where the cursor may go once it is delivered.
pub struct Event {
    pub position: i64,
    pub record: Message,
}

/// An `ExportLogsServiceRequest` with one resource and one scope.
pub fn request(resource: &Message, events: &[Event]) -> Message {
    let scope = Message::new().text(1, "paddock.audit").text(2, FORMAT);
    let scope_logs = Message::new().message(1, &scope);
    let scope_logs = events.iter().fold(scope_logs, |logs, event| logs.message(2, &event.record));
    Message::new().message(1, &Message::new().message(1, resource).message(2, &scope_logs))
}

/// The `Resource`. The log's key and an event's position name that event across a whole fleet.
pub fn resource(head: &SignedHead) -> Message {
    Message::new()
        .message(1, &attribute("service.name", "paddock"))
        .message(1, &attribute("service.version", env!("CARGO_PKG_VERSION")))
        .message(1, &attribute("host.name", &rustix::system::uname().nodename().to_string_lossy()))
        .message(1, &attribute("paddock.log.key", &head.public_key))
}

pub fn record(entry: &Entry) -> Event {
    let record = &entry.record;
    let labels = [
        ("paddock.session_id", entry.session_id.as_str()),
        ("paddock.kind", &record.kind),
        ("paddock.rule", &record.rule),
        ("paddock.policy", record.policy.as_str()),
        ("paddock.enforcement", record.enforcement.as_str()),
    ];
    event("paddock.record", entry.position, record.time, record.severity, &json!(entry), &labels)
}

pub fn session(SessionEntry { position, session, .. }: &SessionEntry) -> Event {
    let labels = [("paddock.session_id", session.id.as_str())];
    event("paddock.session", *position, session.started, Severity::Info, &json!(session), &labels)
}

pub fn head(head: &SignedHead, now: i64) -> Event {
    event("paddock.head", head.position, now, Severity::Info, &json!(head), &[])
}

fn event(
    name: &str,
    position: i64,
    time: i64,
    severity: Severity,
    body: &Value,
    labels: &[(&str, &str)],
) -> Event {
    // OTLP's INFO, INFO2, WARN, ERROR and FATAL.
    let severity_number = match severity {
        Severity::Info => 9,
        Severity::Low => 10,
        Severity::Medium => 13,
        Severity::High => 17,
        Severity::Critical => 21,
    };
    let body = body.to_string();
    let mut record = Message::new()
        .fixed64(1, u64::try_from(time).unwrap_or(0).saturating_mul(1000))
        .varint(2, severity_number)
        .text(3, severity.as_str())
        .message(5, &Message::new().text(1, clip(&body, BODY_BYTES)))
        .message(6, &pair("paddock.position", &Message::new().varint(3, position.cast_unsigned())))
        // Older collectors drop the field for the name.
        .message(6, &attribute("event.name", name));
    for (key, value) in labels {
        record = record.message(6, &attribute(key, value));
    }
    if body.len() > BODY_BYTES {
        record = record.message(6, &pair("paddock.truncated", &Message::new().varint(2, 1)));
    }
    Event { position, record: record.text(12, name) }
}

fn attribute(key: &str, value: &str) -> Message {
    pair(key, &Message::new().text(1, clip(value, ATTRIBUTE_BYTES)))
}

/// A `KeyValue`. In its `AnyValue`, field 1 is a string, 2 a boolean and 3 an integer.
fn pair(key: &str, value: &Message) -> Message {
    Message::new().text(1, key).message(2, value)
}

fn clip(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
