//! Plumbing that exists once: text for terminals, replacing files, and the diagnostic log.

#![forbid(unsafe_code)]

pub mod text;
mod trace;

pub use crate::trace::Trace;
