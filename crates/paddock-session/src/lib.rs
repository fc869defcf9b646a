//! One session: the path from an attempt to its permit, and the parts that this path uses.
//!
//! A module imports only those that come before it here:
//!
//! 1. `files`, `links`, `dirs`, `control`, `outside`, `rules`, `state`, `screen`: plumbing, and what all share.
//! 2. `agent`, `private`, `credentials`, `workspace`: one concern each.
//! 3. `setup` reads the settings, `learn` the user's own set-up, and `inspect` finds the facts for an attempt.
//! 4. `audit` records, `review` asks, and `tell` words a refusal for the agent.
//! 5. `decide` is the path.
//! 6. `gateway_hooks`, `editor`, `dry`, `session`, `supervisor`, `apply`, `forks` and `fleet` wire it up.
//!
//! There are two exceptions: `screen` holds the `editor` that shows questions, and `dirs` installs
//! the files of `outside`.

mod agent;
mod apply;
mod audit;
mod control;
mod credentials;
mod decide;
mod dirs;
pub mod dry;
mod editor;
mod files;
pub mod fleet;
pub mod forks;
mod gateway_hooks;
mod inspect;
mod learn;
mod links;
mod outside;
mod private;
pub mod review;
mod rules;
mod screen;
mod session;
mod setup;
mod state;
pub mod supervisor;
mod tell;
#[cfg(test)]
mod tests;
mod workspace;

pub use paddock_services::Tokens;

pub use crate::apply::Applying;
pub use crate::audit::{Blocked, Summary};
pub use crate::decide::{agents_journal, budget_limits, journals_of};
pub use crate::dirs::Dirs;
pub use crate::private::probe as probe_overlays;
pub use crate::review::Asking;
pub use crate::session::{Mode, Session};
pub use crate::setup::{
    PROJECT_FILE, Request, Setup, check_roots, profiles, project_file_here, read_settings,
    workspace_around,
};
pub use crate::supervisor::hold;
