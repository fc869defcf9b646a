//! Plumbing that exists once: text for terminals, finding programs, replacing files, and the diagnostic log.

#![forbid(unsafe_code)]

mod programs;
mod replace;
pub mod text;
mod trace;

pub use crate::programs::find_program;
pub use crate::replace::Replace;
pub use crate::trace::Trace;
