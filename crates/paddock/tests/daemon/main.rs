//! The daemon, driven as its clients drive it.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod api;
mod dashboard;
mod events;
mod fleet;
mod life;
mod proxy;
mod sessions;
mod support;
