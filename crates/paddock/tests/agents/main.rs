//! The real agents, driven against a scripted model. They come from `.ci/tools`.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod ceilings;
mod editors;
mod headless;
mod interactive;
mod logins;
mod resumed;
mod stage;
#[path = "../review/terminal.rs"]
#[allow(dead_code, reason = "the tests of questions use the rest")]
mod terminal;
mod told;
mod watched;
