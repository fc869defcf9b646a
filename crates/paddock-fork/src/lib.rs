//! Forks: private copies of a workspace, and the three-way merge that brings their work back.
//!
//! A fork keeps the files that it began with. So what it has changed is known without git, and
//! whatever has happened to the original since. Its sessions are not trusted: no link in it is
//! followed, and git runs in it only to serve a fetch.

#![forbid(unsafe_code)]

mod applied;
mod apply;
mod changes;
mod commits;
mod copy;
mod folder;
mod fork;
mod git;
mod left_out;
mod lfs;
mod listing;
mod make;
mod merge;
mod plan;
mod relocate;

pub use crate::apply::{Recorder, Touch};
pub use crate::changes::{Change, Changes};
pub use crate::copy::Progress;
pub use crate::folder::{Entry, Folder};
pub use crate::fork::{Fork, InUse};
pub use crate::left_out::{LeftOut, Stranded};
pub use crate::make::{Draft, GitDirs};
pub use crate::merge::{Conflict, Outcome};
pub use crate::plan::{Plan, Step};
