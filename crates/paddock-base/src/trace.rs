//! Errors that change no outcome go to the diagnostic log, and not nowhere.

use std::fmt::Display;
use std::panic::Location;

/// For results whose failure the caller can do nothing about.
pub trait Trace<T> {
    /// Gives the value, or logs the error with `doing`, as in "removing the socket".
    fn or_trace(self, doing: &'static str) -> Option<T>;
}

impl<T, E: Display> Trace<T> for Result<T, E> {
    #[track_caller]
    fn or_trace(self, doing: &'static str) -> Option<T> {
        match self {
            Ok(value) => Some(value),
            Err(error) => {
                tracing::debug!("{}: {doing} failed: {error:#}", Location::caller());
                None
            }
        }
    }
}
