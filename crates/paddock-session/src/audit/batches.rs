//! Writing records: at once where an action waits for it, and in batches otherwise.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use paddock_base::Trace;
use paddock_gateway::may_block;
use paddock_store::audit::{Enforcement, Record, Writer};
use parking_lot::{Condvar, Mutex};

/// A fuller batch is written by whoever adds to it.
const MAX_BATCH: usize = 4096;

/// `D` is what completes a record later.
pub struct Batches<D> {
    batch: Mutex<Batch<D>>,
    filled: Condvar,
    /// Taken before `batch`, so that batches reach the log in order.
    writer: Mutex<Writer>,
    state_dir: PathBuf,
}

struct Batch<D> {
    records: Vec<(Record, Option<D>)>,
    /// What has been recorded lately, and which row counts its repeats.
    recent: HashMap<String, Option<usize>>,
    /// The last write failed.
    is_stuck: bool,
    is_ended: bool,
}

/// When a record must be in the log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// Before the action takes effect.
    Now,
    Soon,
}

/// Completes a record with what is too costly to work out while a routine call waits.
pub type Describe<'a, D> = &'a dyn Fn(Record, D) -> Record;

impl<D> Batches<D> {
    pub fn new(writer: Writer, state_dir: &Path) -> Self {
        Self {
            batch: Mutex::new(Batch {
                records: Vec::new(),
                recent: HashMap::new(),
                is_stuck: false,
                is_ended: false,
            }),
            filled: Condvar::new(),
            writer: Mutex::new(writer),
            state_dir: state_dir.into(),
        }
    }

    /// Adds the record that `make` gives, and says whether the log is taking records.
    /// Records with the same `likeness` share a row while they follow each other closely.
    pub fn add(
        &self,
        urgency: Urgency,
        likeness: Option<String>,
        make: impl FnOnce() -> (Record, Option<D>),
        describe: Describe<D>,
    ) -> bool {
        let is_repeat = match &likeness {
            Some(likeness) => {
                let mut batch = self.batch.lock();
                match batch.recent.get(likeness).copied() {
                    Some(Some(row)) if !batch.is_stuck => {
                        batch.records[row].0.count += 1;
                        return true;
                    }
                    known => known.is_some(),
                }
            }
            None => false,
        };
        let is_overfull = self.batch.lock().records.len() >= 2 * MAX_BATCH;
        if is_overfull && !self.flush(describe) {
            return false;
        }
        let record = make();
        let time = record.0.time;
        let mut batch = self.batch.lock();
        let row = batch.records.len();
        batch.records.push(record);
        batch.recent.extend(likeness.map(|likeness| (likeness, Some(row))));
        let must_wait = urgency == Urgency::Now && !is_repeat || row >= MAX_BATCH || batch.is_stuck;
        drop(batch);
        if row == 0 {
            self.filled.notify_one();
        }
        !must_wait || may_block(|| self.write(describe, Some(time)))
    }

    pub fn flush(&self, describe: Describe<D>) -> bool {
        may_block(|| self.write(describe, None))
    }

    /// If this fails, the call that was recorded at `waiting_since` is refused, and its record says so.
    fn write(&self, describe: Describe<D>, waiting_since: Option<i64>) -> bool {
        let mut writer = self.writer.lock();
        let waiting = {
            let mut batch = self.batch.lock();
            batch.recent.values_mut().for_each(|row| *row = None);
            if batch.recent.len() > 256 {
                batch.recent.clear();
            }
            std::mem::take(&mut batch.records)
        };
        let complete = |(record, details)| match details {
            Some(details) => describe(record, details),
            None => record,
        };
        let mut records: Vec<_> = waiting.into_iter().map(complete).collect();
        let written = records.is_empty()
            || writer.append(&records).or_trace("writing the audit log").is_some()
            || paddock_undo::use_reserve(&self.state_dir) && writer.append(&records).is_ok();
        let mut batch = self.batch.lock();
        batch.is_stuck = !written;
        if !written {
            let is_refused = |record: &&mut Record| {
                Some(record.time) == waiting_since && record.kind == "decision"
            };
            if let Some(record) = records.iter_mut().rfind(is_refused) {
                record.enforcement = Enforcement::Blocked;
                record.reason.push_str(" The audit log could not be written.");
            }
            // They are tried again with the next batch. Rows move, so none counts repeats any more.
            batch.recent.clear();
            batch.records.splice(..0, records.into_iter().map(|record| (record, None)));
        }
        written
    }

    /// Writes each batch once it is `window` old. It sleeps while there is none.
    pub fn keep_flushing(&self, window: Duration, describe: Describe<D>) {
        loop {
            let mut batch = self.batch.lock();
            self.filled.wait_while(&mut batch, |batch| batch.records.is_empty() && !batch.is_ended);
            // The daemon outlives its sessions.
            if batch.is_ended {
                return;
            }
            drop(batch);
            std::thread::sleep(window);
            if !self.flush(describe) {
                std::thread::sleep(Duration::from_secs(1));
            }
            self.batch.lock().recent.retain(|_, row| row.is_some());
        }
    }

    pub fn end(&self, status: i32, summary: serde_json::Value) -> paddock_store::Result<()> {
        self.batch.lock().is_ended = true;
        self.filled.notify_one();
        paddock_undo::use_reserve(&self.state_dir);
        self.writer.lock().end(status, summary)
    }
}
