//! The audit log: one hash chain over all sessions. `docs/audit.md` describes the format.

mod chain;
mod export;
mod folder;
mod reader;
mod record;
mod retention;
mod row;
mod sessions;
mod shipping;
mod store;
mod verify;
mod witness;
mod writer;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use export::ExportFormat;
pub use reader::{Bucket, Cursor, Filter, Page, Reader};
pub use record::{Enforcement, Entry, Policy, Record, SessionInfo, Severity, new_session_id};
pub use retention::Compacted;
pub use sessions::{SessionEnd, SessionEntry};
pub use shipping::SignedHead;
pub use verify::Verified;
pub use writer::Writer;

use crate::error::{Context, Result};

/// The audit log of one state folder. It holds no descriptor, so it can be kept across a fork
/// and stays valid when the log is set aside.
#[derive(Clone, Debug)]
pub struct Log {
    state_dir: PathBuf,
    retain_days: Option<u32>,
}

impl Log {
    /// Names the log. Its files are created and checked at first use.
    pub fn open(state_dir: &Path) -> Result<Self> {
        let state_dir = std::path::absolute(state_dir).cannot("find", state_dir)?;
        Ok(Self { state_dir, retain_days: None })
    }

    /// Lets the ends of sessions and [`Log::compact`] remove what is older than `days`.
    /// Without this, everything is kept.
    #[must_use]
    pub fn retain_days(self, days: u32) -> Self {
        Self { retain_days: Some(days), ..self }
    }

    /// Tells this log from one that has taken its place. `None` if there is none yet.
    pub fn identity(&self) -> Option<(u64, Option<SystemTime>)> {
        let about = self.state_dir.join(folder::FOLDER).metadata().ok()?;
        Some((about.ino(), about.created().ok()))
    }

    /// Moves the log, broken or not, to a folder of its own and returns that folder. The next
    /// session starts a new log, and running sessions finish in the old one.
    pub fn set_aside(&self) -> Result<Option<PathBuf>> {
        folder::set_aside(&self.state_dir)
    }
}
