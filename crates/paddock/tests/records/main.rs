//! Undo and the audit log, through real sessions and under faults.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod audit;
mod beside;
mod faults;
mod random;
mod support;
mod undo;
