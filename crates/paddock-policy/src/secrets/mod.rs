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

/// The secrets in a start-up file, as name and value: what is assigned to a secret's name, and
/// vendors' tokens wherever they stand.
pub fn exported(content: &[u8]) -> Vec<(String, String)> {
    let Ok(text) = str::from_utf8(content) else { return Vec::new() };
    let mut found = values_in_file(text);
    found.retain(|(name, value)| is_secret_variable(name, value) && !value.contains(['$', '`']));
    let tokens = scan(content).filter_map(|token| {
        Some((token.format.vendor().to_owned(), text.get(token.range)?.to_owned()))
    });
    found.extend(tokens.filter(|(_, value)| is_worth_watching(value)));
    found
}
