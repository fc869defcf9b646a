//! The crate as its callers use it. The tests of pulls need the programs `nginx` and `openssl`.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod collector;
mod exporting;
mod nginx;
mod publisher;
mod pulling;
mod signing;
