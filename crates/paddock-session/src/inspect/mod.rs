//! The facts for an attempt, live or dry. They are found on this machine when first needed.

pub mod commands;
mod facts;
mod floor;
mod processes;
mod programs;
mod registries;

pub use self::facts::HostFacts;
pub use self::processes::Process;
