//! Saves the old state of files just before a session changes them, and brings it back.
//!
//! [`Journal`] writes during a session. [`History`] reads afterwards and makes a [`Plan`].
//! The journal holds states, not operations: what each touched name was when a step began and
//! when it ended. So a failed operation needs no correction, and an undo can simply run again.

#![forbid(unsafe_code)]

mod content;
mod error;
#[cfg(fuzzing)]
pub mod fuzzing;
mod git;
mod history;
mod journal;
mod node;
mod patch;
mod place;
mod plan;
mod record;
mod seal;
mod sessions;
mod store;
mod survey;
mod timeline;

pub use error::Error;
pub use history::{ChangeKind, FileChange, History, Step, Summary};
pub use journal::{Change, HasWriter, Journal, Options};
pub use patch::printable;
pub use plan::{Action, Item, Plan, Progress, Reason};
pub use sessions::{Session, evict, forget, sessions, size_of};
