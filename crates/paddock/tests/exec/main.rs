//! `paddock exec`, driven as a user drives it.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod command;
