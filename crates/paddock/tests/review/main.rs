//! Questions and the terminal, driven as a user drives them.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod answers;
mod command;
mod forgery;
mod host;
mod keys;
mod queue;
mod screen;
mod sessions;
mod support;
#[allow(dead_code, reason = "the tests of agents use the rest")]
mod terminal;
mod told;
mod unattended;
