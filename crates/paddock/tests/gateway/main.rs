//! The gateway, between real clients and servers that each test starts in its own world.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod agreement;
mod aws;
mod bad_input;
mod caches;
mod clients;
mod cloud;
mod config_tokens;
mod credentials;
mod docker;
mod github;
mod google;
mod hosts;
mod kubernetes;
mod logins;
mod mcp;
mod net;
mod payloads;
mod registries;
mod services;
mod set_up;
mod tokens;
