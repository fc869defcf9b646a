//! Why a task could not go on.

use std::io;

/// A failure that ends the task. Text that came from a server is already escaped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The settings fail [`Config::check`](crate::Config::check).
    #[error("{0}")]
    Config(String),
    /// There is nothing to do.
    #[error("the task is empty: say what the agent should do")]
    EmptyTask,
    /// The named variable holds no key.
    #[error("there is no API key: set {0}")]
    NoKey(&'static str),
    /// No certificate authority could be loaded.
    #[error("found no trusted certificates: install ca-certificates, or set SSL_CERT_FILE")]
    NoRoots,
    /// The current directory is gone or hidden.
    #[error("cannot find the current directory: {0}")]
    Directory(io::Error),
    /// A request failed for good, or kept failing.
    #[error("the request to {url} failed: {reason}")]
    Request {
        /// The endpoint.
        url: String,
        /// What went wrong, and what may help.
        reason: String,
    },
    /// The prompt is too long although nothing more can be left out.
    #[error(
        "the task does not fit the model's context ({0}): \
         shorten it, lower llm.max_tokens, or give the model a larger context"
    )]
    Overflow(String),
    /// The model's text could not be written.
    #[error("cannot write the output: {0}")]
    Output(io::Error),
}
