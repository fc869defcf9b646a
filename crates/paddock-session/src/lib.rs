//! The judge (policy, state, review and audit), and the wiring of one session.

mod announce;
mod credentials;
mod dirs;
pub mod dry;
mod environment;
pub mod fleet;
mod git;
mod judge;
mod links;
mod machine;
mod made;
mod overseer;
pub mod profiles;
mod programs;
mod recorder;
mod records;
mod registries;
mod relays;
pub mod review;
mod session;
mod setup;
mod site;
mod substitutes;
pub mod supervisor;
mod warden;

pub use crate::dirs::Dirs;
pub use crate::session::{Asking, Blocked, Mode, Session, Summary, check_roots, extra_roots};
pub use crate::setup::{PROJECT_FILE, Request, Setup, read_settings};
pub use crate::site::workspace_around;
pub use crate::warden::budget_limits;

use std::time::{Duration, SystemTime};

/// The time since 1970.
fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The content of a regular file, unless it is longer than `limit`. A FIFO cannot make it wait.
fn read_file(path: &std::path::Path, limit: usize) -> std::io::Result<Vec<u8>> {
    use std::io::{ErrorKind, Read};
    use std::os::unix::fs::OpenOptionsExt;

    let file = std::fs::File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(path)?;
    let about = file.metadata()?;
    if !about.is_file() {
        return Err(std::io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"));
    }
    let mut content = Vec::with_capacity(limit.min(about.len() as usize) + 1);
    file.take(limit as u64 + 1).read_to_end(&mut content)?;
    if content.len() > limit {
        return Err(std::io::Error::new(
            ErrorKind::FileTooLarge,
            format!("it is longer than {limit} bytes"),
        ));
    }
    Ok(content)
}
