//! Saves the old state of files just before a session changes them, and brings it back.
//!
//! [`Journal`] writes during a session. [`History`] reads it, and makes a [`Plan`].
//! The journal holds states, not operations: what each touched name was when a phase of a step
//! began and when it ended. So a failed operation needs no correction, and an undo can simply run
//! again.

#![forbid(unsafe_code)]

mod change;
mod content;
mod disk;
mod error;
#[cfg(fuzzing)]
pub mod fuzzing;
mod git;
mod history;
mod journal;
mod node;
mod place;
mod plan;
mod record;
mod sessions;
mod sqlite;
mod store;
mod survey;
mod timeline;
mod view;
mod workspaces;

pub use change::{ChangeKind, FileChange};
pub use disk::use_reserve;
pub use error::Error;
pub use history::{BY_AGENT, History, Step};
pub use journal::{Change, Evicted, HasWriter, Journal, LargeFile, Options};
pub use plan::{Action, Item, Plan, Progress, Reason};
pub use sessions::{Session, crowding, forget, log_of, session, sessions, size_of, undos};
pub use sqlite::database_of;
pub use view::{Line, Patches, Side, Style, Summary, printable, write_patch};
pub use workspaces::follow_workspace;
