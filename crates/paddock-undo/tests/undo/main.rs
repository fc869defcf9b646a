//! Drives the journal as the broker does, in scratch folders, and checks what an undo leaves.

#![allow(clippy::unwrap_used, reason = "helpers of tests fail by panicking too")]

mod edits;
mod faults;
mod git;
mod random;
mod reading;
mod skipping;
mod world;
