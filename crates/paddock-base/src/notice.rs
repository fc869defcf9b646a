//! Lines for the user on standard error.

use std::fmt::Display;
use std::io::{self, Write};

use crate::text::escape;

/// Tells the user something, escaped. Unlike `eprintln!`, it does not panic if nobody reads it.
pub fn notice(message: impl Display) {
    let line = format!("paddock: {}\n", escape(&message.to_string()));
    let _ = io::stderr().write_all(line.as_bytes());
}
