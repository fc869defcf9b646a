//! Recognises secrets: vendors' tokens by their shape, and the user's own by their value.
//!
//! Shapes and names give warnings and keep logs clean. They are no guarantee, since a hostile
//! program can encode a secret in a way that nothing here knows.

mod fields;
mod files;
mod fold;
mod format;
mod looks;
mod names;
mod redact;
mod scan;
mod search;
mod shape;
mod watchlist;

pub use files::{mask_file, values_in_file};
pub use format::Format;
pub use names::is_secret_variable;
pub use redact::{redact, redact_args};
pub use scan::{Found, scan};
pub use watchlist::{Encoding, Sighting, Watchlist, is_worth_watching};
