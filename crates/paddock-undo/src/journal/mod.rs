//! What the broker calls during a session.

mod moves;
mod recorder;
mod skipped;

use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::node::time_of;
use crate::record::Header;
use crate::store::Store;
use crate::{Error, Summary};
pub(crate) use recorder::Recorder;
use skipped::Skipped;

/// Whether any description of this file, which is open read-only, is open for writing or mapped so.
pub type HasWriter = fn(BorrowedFd) -> bool;

/// The settings of a journal.
pub struct Options {
    /// The canonical workspace. Folders that can be rebuilt are recognised only beneath it.
    pub workspace: PathBuf,
    /// The bytes that all journals together may take.
    pub max_size: u64,
    /// Whether changes to a path go unrecorded. It must also hold for all beneath such a path.
    #[allow(clippy::type_complexity, reason = "an alias would only hide the signature")]
    pub skip: Box<dyn Fn(&Path) -> bool + Send + Sync>,
    /// Tells which files can still change without a call to the journal.
    pub has_writer: HasWriter,
}

/// What is about to happen to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// A file, folder, symbolic link, FIFO or socket is made. The caller has seen the name absent.
    Create,
    /// It is opened for writing, or truncated.
    Write,
    /// Its mode, owner, times or extended attributes are set.
    Metadata,
    /// It is unlinked, or removed as a folder.
    Remove,
}

/// The journal of one session.
///
/// Paths are absolute and canonical up to their last name. An announced change may fail.
/// Changes may overlap each other, but no change may lie between its announcement and its
/// completion during a rename, a link, [`step`](Self::step) or [`finish`](Self::finish).
pub struct Journal(Mutex<Recorder>);

impl Journal {
    /// Does no I/O: the journal appears on disk with the first change.
    pub fn new(state_dir: &Path, session_id: &str, options: Options) -> Self {
        let header = header(&options.workspace, None);
        let skipped = Skipped::new(options.workspace, options.skip);
        let mut recorder = Recorder::new(state_dir, session_id, header, options.has_writer);
        (recorder.skipped, recorder.max_size) = (skipped, options.max_size);
        Self(Mutex::new(recorder))
    }

    /// Names another path to the state folder, on the workspace's mount, for saving files by hard link.
    pub fn link_through(&self, state_dir: &Path) {
        self.0.lock().linking_state_dir = state_dir.into();
    }

    /// Begins a step, and saves again the files that are still open for writing.
    /// After an error the step has begun all the same, but an undo to it may have to keep a file.
    pub fn step(&self, label: &str) -> Result<(), Error> {
        self.0.lock().step(label)
    }

    /// Saves what `change` would destroy.
    pub fn before(&self, path: &Path, change: Change) -> Result<(), Error> {
        self.0.lock().before(path, change)
    }

    /// Saves what a rename would destroy, and notes every name that it moves.
    pub fn before_rename(&self, old: &Path, new: &Path, exchange: bool) -> Result<(), Error> {
        self.0.lock().before_rename(old, new, exchange)
    }

    /// Notes a new hard link.
    pub fn before_link(&self, existing: &Path, new: &Path) -> Result<(), Error> {
        self.0.lock().before_link(existing, new)
    }

    /// The ids of the older journals that were removed to make room for this one.
    pub fn evicted(&self) -> Vec<String> {
        self.0.lock().evicted.clone()
    }

    /// Ends the journal, once the session's processes are gone, and counts the net changes.
    /// Without this call, [`History::open`](crate::History::open) does the same work later.
    pub fn finish(&self) -> Result<Summary, Error> {
        self.0.lock().finish(true)
    }
}

impl Recorder {
    /// The journal of an undo, which skips nothing and has no limit. `store` continues one.
    pub fn for_undo(
        state_dir: &Path,
        id: &str,
        (workspace, undoes): (&Path, &str),
        store: Option<Store>,
        has_writer: HasWriter,
    ) -> Self {
        let mut recorder = Self::new(state_dir, id, header(workspace, Some(undoes)), has_writer);
        recorder.store = store;
        recorder.label = format!("undo of {undoes}");
        recorder
    }
}

fn header(workspace: &Path, undoes: Option<&str>) -> Header {
    let started = time_of(SystemTime::now());
    Header { workspace: workspace.into(), started, undoes: undoes.map(Into::into) }
}
