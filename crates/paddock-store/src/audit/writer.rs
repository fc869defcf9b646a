//! Writing one session's records.

use std::path::PathBuf;

use rusqlite::params_from_iter;
use rusqlite::types::ValueRef;
use serde_json::{Value, json};

use super::Log;
use super::record::{Enforcement, Record, SessionInfo};
use super::row::{self, Draft};
use super::store::Store;
use crate::error::Result;
use crate::{events, sqlite};

/// One session's connection to the log. A forked child must neither use nor drop it.
pub struct Writer {
    store: Store,
    state_dir: PathBuf,
    session: String,
    written: i64,
    retain_days: Option<u32>,
}

impl Log {
    /// Fails as [`Log::begin`] would, and records nothing.
    pub fn check_writable(&self) -> Result<()> {
        Store::open_to_write(&self.state_dir)?.write(|_| Ok(()))
    }

    /// Records the start of a session. Fails with `audit_chain_quarantined` or `audit_read_only`.
    pub fn begin(&self, session: &SessionInfo) -> Result<Writer> {
        let writer = Writer {
            store: Store::open_to_write(&self.state_dir)?,
            state_dir: self.state_dir.clone(),
            session: session.id.clone(),
            written: 0,
            retain_days: self.retain_days,
        };
        let start = Record { time: session.started, action: json!(session), ..Record::default() };
        writer.insert(row::START, &[start])?;
        writer.announce("session_started", || json!({ "session": session }));
        Ok(writer)
    }
}

impl Writer {
    /// Adds all of `records` or none. Once this returns, SIGKILL cannot lose them.
    pub fn append(&mut self, records: &[Record]) -> Result<()> {
        if !records.is_empty() {
            self.insert(self.written + 1, records)?;
            self.written += records.len() as i64;
        }
        for record in records.iter().filter(|record| record.enforcement == Enforcement::Blocked) {
            self.announce("refusal", || json!({ "record": record }));
        }
        Ok(())
    }

    /// Records the end of the session. Now and then this also syncs the log and applies retention.
    pub fn end(&mut self, exit_status: i32, summary: Value) -> Result<()> {
        // Housekeeping comes first because only a write in this same process can restart the
        // write-ahead log after a checkpoint. Its failure must not cost us the record.
        let housekeeping = self.keep_house();
        let time = crate::now();
        let action = json!({ "time": time, "exit_status": exit_status, "summary": summary });
        self.insert(row::END, &[Record { time, action, ..Record::default() }])?;
        self.announce("session_ended", || json!({ "exit_status": exit_status }));
        housekeeping
    }

    fn announce(&self, kind: &str, fields: impl FnOnce() -> Value) {
        events::send(&self.state_dir, &self.session, kind, fields);
    }

    fn keep_house(&self) -> Result<()> {
        // A long session may end just after a checkpoint, and must still do its share.
        if self.written < 1000 && !sqlite::wal_is_long(&self.store.db)? {
            return Ok(());
        }
        if let Some(days) = self.retain_days
            && let Some(time) = self.store.settled_time(days)?
        {
            // Removing more than was added lets retention catch up, at a bounded cost to each.
            self.store.expire(time, days, 1000 + 2 * self.written)?;
        }
        self.store.sync().map(drop)
    }

    fn insert(&self, first_seq: i64, records: &[Record]) -> Result<()> {
        let drafts: Vec<_> = records.iter().map(Draft::new).collect();
        self.store.write(|head| {
            let mut insert = self.store.db.prepare_cached(row::INSERT)?;
            let mut scratch = Vec::with_capacity(1024);
            for (seq, draft) in (first_seq..).zip(&drafts) {
                let fields = draft.fields(head.position + 1, &self.session, seq);
                *head = head.next(&fields, &mut scratch);
                let seal = self.store.key.seal_row(head);
                let values = fields.into_iter().chain([ValueRef::Blob(&seal)]);
                insert.execute(params_from_iter(values))?;
            }
            Ok(())
        })
    }
}
