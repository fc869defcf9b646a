//! The optional daemon: an HTTP API, the dashboard, the stand-alone proxy, and a fleet's upkeep.
//! It runs the same code as `exec`, and no session depends on it.

#![forbid(unsafe_code)]

mod api;
mod client;
mod dashboard;
mod error;
mod input;
mod line;
mod listener;
mod openapi;
mod presence;
mod proxy;
mod rules;
mod secret;
mod server;
mod state;
mod tokens;
mod upkeep;

pub use crate::api::Status;
pub use crate::client::{Running, start};
pub use crate::server::serve;
