//! The agent's own files.

mod edit;
pub mod projects;
pub mod settings;
