//! Finds, masks and swaps secrets in bytes. Pure: no I/O and no clock.
//!
//! [`config`] is the scrubber that all configuration passes on its way into a session. The rest
//! recognises secrets on their way out, or into a log. That is no guarantee, since a hostile program
//! can encode a secret in a way that nothing here knows.

#![forbid(unsafe_code)]

pub mod config;
mod escapes;
mod fields;
mod files;
mod fold;
mod format;
mod looks;
mod names;
mod patch;
mod redact;
mod scan;
mod search;
mod shape;
mod stream;
pub mod url;
mod watchlist;

pub use files::{mask_file, values_in_file};
pub use format::Format;
pub use names::{is_secret_pair, is_secret_variable, speaks_of_secrets};
pub use patch::mask_patch;
pub use redact::{redact, redact_args};
pub use scan::{Found, scan};
pub use stream::StreamScrubber;
pub use watchlist::{Encoding, Sighting, Watchlist, is_worth_watching};
