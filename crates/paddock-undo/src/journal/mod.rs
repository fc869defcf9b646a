//! What the broker calls during a session.

mod large;
mod moves;
mod phases;
mod rebuildable;
mod recorder;
mod room;
mod saver;
mod skipped;
mod versions;

use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::node::now;
use crate::record::Header;
use crate::store::Store;
use crate::{Error, Summary};
pub use large::LargeFile;
pub(crate) use recorder::Recorder;
pub use room::Evicted;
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
/// completion during a rename, a link, or any call that is not named `before`.
pub struct Journal(Mutex<Recorder>);

impl Journal {
    /// Does no I/O: the journal appears on disk with the first change.
    pub fn new(state_dir: &Path, session_id: &str, options: Options) -> Self {
        let header = header(&options.workspace, None);
        let mut recorder =
            Recorder::new(state_dir, session_id, header, options.max_size, options.has_writer);
        recorder.skipped = Skipped::new(options.skip);
        Self(Mutex::new(recorder))
    }

    /// Names another path to the state folder, on the workspace's mount, for saving files by hard link.
    pub fn link_through(&self, state_dir: &Path) {
        self.0.lock().link_through(state_dir);
    }

    /// Begins a step, and saves again the files that are still open for writing.
    /// After an error the step has begun all the same, but an undo to it may have to keep a file.
    pub fn step(&self, label: &str) -> Result<(), Error> {
        self.0.lock().step(label)
    }

    /// A shell is about to open `path`. If that is still open when the next step begins, it counts
    /// as part of that step.
    pub fn redirect(&self, path: &Path) -> Result<(), Error> {
        self.0.lock().before_redirect(path)
    }

    /// Whether it is on disk, because something has changed.
    pub fn exists(&self) -> bool {
        self.0.lock().store.is_some()
    }

    /// Whether [`settle`](Self::settle) is due, because nothing has changed since the last call.
    pub fn has_fallen_idle(&self) -> bool {
        self.0.lock().has_fallen_idle()
    }

    /// Notes how the session has left things so far, so that what others do next is known as theirs.
    pub fn settle(&self) -> Result<(), Error> {
        self.0.lock().next_phase()
    }

    /// Lets an undo work on this journal. None of the session's processes may run until
    /// [`resume`](Self::resume).
    pub fn pause(&self) -> Result<(), Error> {
        self.0.lock().pause()
    }

    /// Goes on after [`pause`](Self::pause).
    pub fn resume(&self) -> Result<(), Error> {
        self.0.lock().resume()
    }

    /// Saves what `change` would destroy.
    pub fn before(&self, path: &Path, change: Change) -> Result<(), Error> {
        self.0.lock().before(path, change)
    }

    /// The file at `path`, if saving it for a write would take long. It had better be given to
    /// [`copy`](Self::copy) first.
    pub fn large_file(&self, path: &Path) -> Option<Arc<LargeFile>> {
        path.symlink_metadata().ok().filter(|about| about.len() >= large::LARGE)?;
        self.0.lock().large_file(path)
    }

    /// Copies it into the journal, or waits for whoever does. Any other call may overlap this one.
    pub fn copy(&self, large: &LargeFile) {
        large.copying.call_once(|| {
            let copy = large.copy();
            self.0.lock().keep_copy(large, copy);
        });
    }

    /// Saves what a rename would destroy, and notes every name that it moves.
    pub fn before_rename(&self, old: &Path, new: &Path, exchange: bool) -> Result<(), Error> {
        self.0.lock().before_rename(old, new, exchange)
    }

    /// Notes a new hard link.
    pub fn before_link(&self, existing: &Path, new: &Path) -> Result<(), Error> {
        self.0.lock().before_link(existing, new)
    }

    /// What was removed to make room for this journal.
    pub fn evicted(&self) -> Evicted {
        self.0.lock().saver.room.evicted.clone()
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
        let header = header(workspace, Some(undoes));
        let mut recorder = Self::new(state_dir, id, header, u64::MAX, has_writer);
        recorder.store = store;
        recorder.progress.label = format!("undo of {undoes}");
        recorder
    }
}

fn header(workspace: &Path, undoes: Option<&str>) -> Header {
    let started = now();
    Header { workspace: workspace.into(), started, undoes: undoes.map(Into::into) }
}
