//! Puts into the audit log which of its rows a collector has refused.

use paddock_store::audit::{Cursor, Filter, Log, Record, SessionInfo, Severity, new_session_id};

use crate::error::Result;

const KIND: &str = "export_gap";

/// Records that the rows after the position `after`, and up to `last`, have not arrived.
pub fn record(log: &Log, after: i64, last: i64) -> Result<()> {
    // A collector that refuses everything must not make the log grow by itself.
    let page = log.reader()?.page(&Filter::default(), Cursor::After(after), 1000)?;
    let mut lost = page.entries.iter().filter(|entry| entry.position <= last);
    if lost.all(|entry| entry.record.kind == KIND) {
        return Ok(());
    }
    let first = after + 1;
    let summary = format!("the collector refused the rows {first} to {last} with status 400");
    let record = Record {
        time: paddock_store::now(),
        kind: KIND.into(),
        severity: Severity::High,
        action: serde_json::json!({ "type": "Event", "event": KIND, "first": first, "last": last }),
        reason: summary.clone(),
        summary,
        rule: KIND.into(),
        count: 1,
        ..Record::default()
    };
    let mut writer = log.begin(&SessionInfo {
        id: new_session_id(),
        command: "paddock policy export".into(),
        started: record.time,
        pid: std::process::id(),
        ..SessionInfo::default()
    })?;
    writer.append(&[record])?;
    Ok(writer.end(0, serde_json::json!({}))?)
}
