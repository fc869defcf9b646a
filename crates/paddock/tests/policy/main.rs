//! Policy and settings, through `proxy test` and in live sessions.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod agreement;
mod defaults;
mod execution;
mod exposure;
mod filters;
mod input;
mod modes;
mod profiles;
mod settings;
mod support;
