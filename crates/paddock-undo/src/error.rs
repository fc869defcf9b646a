//! What can go wrong, in words that a user can act on.

use std::io;
use std::path::{Path, PathBuf};

use crate::printable;

/// A failure of the journal or of an undo. [`Journal`](crate::Journal)'s `before` calls return
/// only the first two.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Error {
    #[error(
        "saving {} would take the undo journal over its limit of {max_size} bytes; \
         raise undo.max_size or add the path to undo.skip",
        printable(path)
    )]
    Full { path: PathBuf, max_size: u64 },
    #[error("cannot save {} in the undo journal: {cause}", printable(path))]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error("session {0} has no undo journal: it changed no files, or its journal was evicted")]
    NoJournal(String),
    #[error("session {0} is running and could not be held still; end it first")]
    Running(String),
    #[error("another undo is running; try again when it has ended")]
    Busy,
    #[error("there is no step {step}; the steps are 1 to {last}")]
    NoSuchStep { step: usize, last: usize },
    #[error("{} changed after the preview; run the undo again", printable(.0))]
    Stale(PathBuf),
    #[error("cannot read {}: {cause}", printable(path))]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("cannot restore {}: {cause}; fix that and run the undo again", printable(path))]
    Restore { path: PathBuf, cause: io::Error },
    #[error("cannot write the patch: {0}")]
    Output(io::Error),
}

pub(crate) fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the journal is damaged")
}

/// Names the path and the kind of work that an I/O error belongs to.
pub(crate) trait Context<T> {
    fn saving(self, path: &Path) -> Result<T, Error>;
    fn reading(self, path: &Path) -> Result<T, Error>;
    fn restoring(self, path: &Path) -> Result<T, Error>;
}

impl<T> Context<T> for io::Result<T> {
    fn saving(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Unwritable { path: path.into(), cause })
    }

    fn reading(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Unreadable { path: path.into(), cause })
    }

    fn restoring(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Restore { path: path.into(), cause })
    }
}
