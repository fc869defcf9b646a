//! The judge (policy, state, review and audit), and the wiring of one session.

mod agent;
mod announce;
mod desktop;
mod dirs;
pub mod dry;
mod environment;
mod files;
pub mod fleet;
mod git;
mod hard_links;
pub mod hold;
mod journals;
mod judge;
mod links;
mod machine;
mod made;
mod overseer;
mod private;
pub mod profiles;
mod programs;
mod recorder;
mod records;
mod registries;
mod relays;
pub mod review;
mod secrets;
mod session;
mod setup;
mod site;
mod substitutes;
pub mod supervisor;
mod warden;

pub use crate::dirs::Dirs;
pub use crate::journals::agents_journal;
pub use crate::private::probe as probe_overlays;
pub use crate::session::{Asking, Blocked, Mode, Session, Summary, check_roots, extra_roots};
pub use crate::setup::{PROJECT_FILE, Request, Setup, read_settings};
pub use crate::site::workspace_around;
pub use crate::warden::budget_limits;

use std::time::{Duration, SystemTime};

use crate::files::{FileVersion, open_regular, read_file};

/// The time since 1970.
fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
