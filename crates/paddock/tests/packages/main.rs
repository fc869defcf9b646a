//! What a release publishes: the packages, the install script, the action and the container profile.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod containers;
mod install;
mod release;
