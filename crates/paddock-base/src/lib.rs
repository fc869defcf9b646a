//! Plumbing that exists once: text for terminals, finding programs, making folders, replacing files,
//! and the diagnostic log.

#![forbid(unsafe_code)]

mod folders;
mod notice;
mod programs;
mod replace;
pub mod text;
mod trace;

pub use crate::folders::make_private;
pub use crate::notice::notice;
pub use crate::programs::find_program;
pub use crate::replace::Replace;
pub use crate::trace::Trace;
