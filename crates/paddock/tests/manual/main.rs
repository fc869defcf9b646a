//! What a newcomer meets: the manual's examples, and `paddock setup`.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod pages;
mod setup;
