//! What can go wrong. No message holds a secret, or a URL's path or query, which may be one.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::date;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What failed, on what, and what the user can do. Each message is complete in itself.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum Error {
    #[error("`fleet.{key}` {problem}")]
    Setting { key: &'static str, problem: &'static str },

    #[error("{}: {problem}", path.display())]
    Input { path: PathBuf, problem: String },

    #[error("no bundle was installed: {why}. {}", still_in_force(*kept))]
    NotPulled { why: Refusal, kept: Option<u64> },

    #[error(
        "the stored fleet policy {} cannot be used: {why}. Run `paddock policy pull`",
        path.display()
    )]
    Unusable { path: PathBuf, why: Refusal },

    #[error(
        "{} is damaged, or from a newer Paddock. Upgrade, or move it away and run \
         `paddock policy pull`",
        path.display()
    )]
    Damaged { path: PathBuf },

    #[error(
        "there is no fleet policy yet and `fleet.fail_closed` is set. Run `paddock policy pull`"
    )]
    Absent,

    #[error(
        "fleet policy version {version} expired at {} and `fleet.fail_closed` is set. \
         Publish a newer one and run `paddock policy pull`",
        date(*expires)
    )]
    Stale { version: u64, expires: i64 },

    #[error("the export stopped: {problem}. The next one resumes at the same record")]
    NotExported { problem: String, retry_after: Option<Duration> },

    #[error("the collector dropped {rejected} events for good, and then {then}")]
    Dropped { rejected: u64, then: Box<Error> },

    #[error("cannot {verb} {}: {cause}", path.display())]
    Io { verb: &'static str, path: PathBuf, cause: io::Error },

    #[error(transparent)]
    Store(#[from] paddock_store::Error),
}

/// Why a bundle was not accepted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum Refusal {
    #[error("the download failed ({0})")]
    Download(String),

    #[error("it is missing, although one was installed")]
    Missing,

    #[error("it is not a complete bundle")]
    Malformed,

    #[error("it is in format {0}, which this Paddock cannot read")]
    Format(u32),

    #[error("it is signed by {0}, which is not in `fleet.keys`")]
    UnknownKey(String),

    #[error("it is signed by {0}, which is revoked")]
    RevokedKey(String),

    #[error("its signature does not match its content")]
    Tampered,

    #[error("it is meant for the audience {0:?}")]
    Audience(String),

    #[error("it expired at {}", date(*.0))]
    Expired(i64),

    #[error("its version {found} is older than version {newest}")]
    Older { found: u64, newest: u64 },

    #[error("it differs from the version {0} accepted before, and a change needs a higher version")]
    Conflict(u64),

    #[error("this Paddock cannot read its rules ({0})")]
    Rules(String),
}

impl Error {
    /// A stable name for scripts and the HTTP API.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Setting { .. } | Self::Input { .. } => "fleet_invalid",
            Self::NotPulled { .. } => "fleet_pull_failed",
            Self::Unusable { .. } | Self::Damaged { .. } => "fleet_policy_damaged",
            Self::Absent => "fleet_policy_absent",
            Self::Stale { .. } => "fleet_policy_stale",
            Self::NotExported { .. } | Self::Dropped { .. } => "fleet_export_failed",
            Self::Io { .. } => "fleet_failed",
            Self::Store(error) => error.code(),
        }
    }

    pub(crate) fn input(path: &Path, problem: impl ToString) -> Self {
        Self::Input { path: path.into(), problem: problem.to_string() }
    }
}

fn still_in_force(version: Option<u64>) -> String {
    match version {
        Some(version) => format!("Version {version} stays in force"),
        None => "This machine has no verified fleet policy".into(),
    }
}

/// Adds the step and the path to a failed system call.
pub(crate) trait Context<T> {
    fn cannot(self, verb: &'static str, path: &Path) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn cannot(self, verb: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { verb, path: path.into(), cause })
    }
}
