//! The agent's own files.

pub mod edit;
pub mod projects;
pub mod settings;
