//! Paddock on many machines: policy arrives as a signed bundle from any static host, and audit
//! records leave over OTLP. `docs/fleets.md` describes both. Times are microseconds since the
//! Unix epoch.

#![forbid(unsafe_code)]

mod error;
mod files;
#[cfg(fuzzing)]
pub mod fuzzing;
mod http;
mod otlp;
mod policy;

pub use error::{Error, Refusal, Result};
pub use otlp::{Exported, export, stop_export};
pub use paddock_policy::settings::fleet::Config;
pub use policy::{
    CheckRules, InForce, LastPull, Pulled, Revoked, Status, keygen, load, pull, sign, status,
};

/// A time for people to read.
fn date(time: i64) -> String {
    jiff::Timestamp::from_microsecond(time).map_or(time.to_string(), |time| format!("{time:.0}"))
}

/// The start of a server's text, made fit for a terminal.
fn excerpt(text: &str) -> String {
    paddock_base::text::excerpt(text, 300)
}
