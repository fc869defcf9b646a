//! Plumbing that exists once: text for terminals, replacing files, and the diagnostic log.

#![forbid(unsafe_code)]

mod replace;
pub mod text;
mod trace;

pub use crate::replace::Replace;
pub use crate::trace::Trace;
