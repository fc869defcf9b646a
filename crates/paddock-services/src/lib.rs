//! What Paddock knows about the protocols that pass its gateway.
//!
//! Requests, file contents and the time are arguments. All that it reads itself is time zone data.

#![forbid(unsafe_code)]

mod call;
pub mod cloud;
pub mod docker;
mod github;
mod json;
mod limits;
mod mcp;
mod overrides;
mod pattern;
mod purpose;
pub mod registries;
mod request;
mod rule;
mod service;
mod target;
mod usage;

pub use call::{Call, Target, calls, needs_body};
pub use limits::{Budget, Day, Schedule};
pub use mcp::hide_tools;
pub use pattern::glob;
pub use purpose::{download_needs_body, is_download, is_git, is_model_call, makes_key};
pub use request::{Body, Refusal, Request};
pub use rule::{Rule, Ruling};
pub use service::{Invalid, Kind, Service};
pub use target::canonical_target;
pub use usage::{Meter, Tokens};
