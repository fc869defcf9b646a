//! A home that has been lived in: real tools, set up as their users set them up.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod day;
mod home;
mod hooks;
mod intentions;
mod saved;
mod set_up;
mod tools_state;
