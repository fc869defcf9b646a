//! The crate's one error type. No variant can hold a secret.

use std::io;
use std::path::{Path, PathBuf};

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What failed, on what, and what the user can do. Each message is complete in itself.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum Error {
    #[error(
        "the audit log is quarantined: {damage}. \
         Run `paddock audit set-aside` to keep it as evidence and start a new one"
    )]
    Quarantined { damage: String },

    #[error(
        "the audit log cannot be written: {cause}. Free some space or fix its permissions, \
         or run `paddock audit set-aside` to keep it and start a new one"
    )]
    ReadOnly { cause: String },

    #[error(
        "{active} sessions are running and the limit is {limit}. End one \
         (`paddock supervisor list`) or raise `supervisor.max_concurrent_sessions`"
    )]
    SessionLimit { limit: usize, active: usize },

    #[error("more than one session starts with `{prefix}`; type more of the id")]
    AmbiguousSession { prefix: String },

    #[error(
        "{} is in format {found}, and this Paddock reads up to format {supported}; upgrade Paddock",
        path.display()
    )]
    NewerFormat { path: PathBuf, found: u32, supported: u32 },

    #[error("{} is damaged ({problem}) and was left as it is; restore it or move it away", path.display())]
    Damaged { path: PathBuf, problem: &'static str },

    #[error("cannot {verb} {}: {cause}", path.display())]
    Io { verb: &'static str, path: PathBuf, cause: io::Error },

    #[error("cannot write the export: {0}")]
    Output(io::Error),

    #[error("a database in the state folder failed: {0}")]
    Database(rusqlite::Error),

    #[error("the vault {} cannot be used ({problem}) and was left as it is", path.display())]
    Vault { path: PathBuf, problem: &'static str },

    #[error("a token named `{name}` exists; revoke it or choose another name")]
    TokenExists { name: String },

    #[error("the delegating token has expired or was revoked")]
    TokenNotLive,

    #[error("{0}")]
    Invalid(String),
}

impl Error {
    /// A stable name for scripts and the HTTP API.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Quarantined { .. } => "audit_chain_quarantined",
            Self::ReadOnly { .. } => "audit_read_only",
            Self::SessionLimit { .. } => "session_limit_reached",
            Self::AmbiguousSession { .. } => "session_ambiguous",
            Self::NewerFormat { .. } => "store_format_newer",
            Self::Damaged { .. } => "store_damaged",
            Self::Io { .. } | Self::Output(_) | Self::Database(_) => "store_failed",
            Self::Vault { .. } => "vault_failed",
            Self::TokenExists { .. } => "token_exists",
            Self::TokenNotLive => "token_not_live",
            Self::Invalid(_) => "invalid_request",
        }
    }

    pub(crate) fn damaged(path: &Path, problem: &'static str) -> Self {
        Self::Damaged { path: path.into(), problem }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        Self::Database(cause)
    }
}

/// Adds the step and the path to a failed system call.
pub(crate) trait Context<T> {
    fn cannot(self, verb: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn cannot(self, verb: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { verb, path: path.into(), cause: cause.into() })
    }
}
