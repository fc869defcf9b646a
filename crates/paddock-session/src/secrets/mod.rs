//! The user's secrets as one session knows them, and the placeholders that it gets for them.

pub mod config_files;
pub mod credentials;
pub mod homes;
pub mod known;
pub mod workspace;
