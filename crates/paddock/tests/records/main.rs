//! Undo and the audit log, through real sessions and under faults.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod audit;
mod beside;
mod cost;
mod diff;
mod faults;
mod random;
mod released;
mod running;
mod support;
mod undo;
