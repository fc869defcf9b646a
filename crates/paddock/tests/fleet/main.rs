//! The built-in agent, a fleet's policy and its collector, and the documented CI job.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod agent;
mod bundles;
mod ci;
mod team;
