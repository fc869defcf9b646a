//! Sending the audit log to an OpenTelemetry collector, at least once and in order.

mod backlog;
mod collector;
mod events;
mod gap;
pub(crate) mod protobuf;

use std::path::{Path, PathBuf};

use paddock_store::audit::Log;
use serde::Serialize;

use self::collector::{Answer, Collector};
use self::events::Event;
use self::protobuf::Message;
use crate::Config;
use crate::error::{Error, Result};
use crate::files::Folder;

const CURSOR: &str = "otlp";
const LOCK: &str = "export.lock";

/// Half of what nginx lets through by default.
const REQUEST_BYTES: usize = 512 * 1024;

/// What one export did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Exported {
    /// Events delivered: records, starts of sessions and the signed head.
    pub sent: u64,
    /// How many of those the collector has dropped, or refused with status 400. OTLP forbids sending them again.
    pub rejected: u64,
    /// The collector's last remark on a request that it accepted.
    pub warning: Option<String>,
    /// The position in the log up to which everything is delivered.
    pub position: i64,
}

/// Sends what the collector does not have yet, then the signed head that covers it. `header` is
/// the value of the vault entry that `otlp_header_secret` names. Without an endpoint this does
/// nothing. After a failure, call it again: it resumes, and keeps any pause that was asked for.
pub fn export(
    state_dir: &Path,
    config: &Config,
    header: Option<&str>,
    extra_ca: &[PathBuf],
) -> Result<Exported> {
    let Some(endpoint) = &config.otlp_endpoint else { return Ok(Exported::default()) };
    let folder = Folder::of(state_dir);
    let _lock = folder.lock(LOCK)?;
    let log = Log::open(state_dir)?;
    let saved = log.saved_cursor(CURSOR)?;
    if saved.is_none() {
        // From here on retention spares what is unsent, even if this first attempt fails.
        log.save_cursor(CURSOR, Some(0))?;
    }
    let done = Exported { position: saved.unwrap_or(0), ..Exported::default() };
    let collector = Collector::new(endpoint, config, header, extra_ca, &folder)?;

    // Only what the head covers is on disk. Beyond it, a power cut could reuse a position.
    let head = log.signed_head()?.ok_or_else(|| stopped("the audit log is busy"))?;
    if head.position <= done.position {
        return Ok(done);
    }
    let reader = log.reader()?;
    let mut read = done.position;
    let mut run = Run { log, collector, resource: events::resource(&head), done };
    while read < head.position {
        let mut batch;
        (batch, read) = backlog::next(&reader, read, head.position)?;
        // The cursor reaches the head's position only with the head, which so is never skipped.
        batch.iter_mut().for_each(|event| event.position = event.position.min(head.position - 1));
        if read == head.position {
            batch.push(events::head(&head, paddock_store::now()));
        }
        run.deliver(&batch).map_err(|error| run.with_losses(error))?;
    }
    Ok(run.done)
}

/// Forgets how far the export has come, so that retention no longer waits for it.
pub fn stop_export(state_dir: &Path) -> Result<()> {
    let log = Log::open(state_dir)?;
    if log.saved_cursor(CURSOR)?.is_some() {
        let _lock = Folder::of(state_dir).lock(LOCK)?;
        log.save_cursor(CURSOR, None)?;
    }
    Ok(())
}

struct Run<'a> {
    log: Log,
    collector: Collector<'a>,
    resource: Message,
    done: Exported,
}

impl Run<'_> {
    /// Halves a batch until it fits our limit and the collector's.
    fn deliver(&mut self, batch: &[Event]) -> Result<()> {
        let Some(last) = batch.last() else { return Ok(()) };
        let bytes: usize = batch.iter().map(|event| event.record.bytes().len()).sum();
        let answer = if bytes > REQUEST_BYTES && batch.len() > 1 {
            Answer::TooLarge
        } else {
            self.collector.send(events::request(&self.resource, batch).bytes())?
        };
        match answer {
            Answer::Accepted { rejected, warning } => {
                self.done.sent += batch.len() as u64;
                self.done.rejected += rejected.min(batch.len() as u64);
                self.done.warning = warning.or(self.done.warning.take());
                self.advance(last.position)
            }
            Answer::Malformed => {
                self.done.sent += batch.len() as u64;
                self.done.rejected += batch.len() as u64;
                gap::record(&self.log, self.done.position, last.position)?;
                self.advance(last.position)
            }
            Answer::TooLarge if batch.len() == 1 => {
                Err(stopped("one record is too large for the collector; let it take 512 KiB"))
            }
            Answer::TooLarge => {
                let (first, second) = batch.split_at(batch.len() / 2);
                self.deliver(first)?;
                self.deliver(second)
            }
        }
    }

    fn advance(&mut self, position: i64) -> Result<()> {
        // Our position means nothing in a new log, where it would skip records.
        if self.log.saved_cursor(CURSOR)? != Some(self.done.position) {
            return Err(stopped("the audit log was set aside meanwhile"));
        }
        self.log.save_cursor(CURSOR, Some(position))?;
        self.done.position = position;
        Ok(())
    }

    /// A failure must not hide what the collector dropped before it.
    fn with_losses(&self, error: Error) -> Error {
        match self.done.rejected {
            0 => error,
            rejected => Error::Dropped { rejected, then: Box::new(error) },
        }
    }
}

fn stopped(problem: impl Into<String>) -> Error {
    Error::NotExported { problem: problem.into(), retry_after: None }
}
