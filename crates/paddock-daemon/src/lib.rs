//! The optional daemon: an HTTP API, the dashboard, the stand-alone proxy, and a fleet's upkeep.
//! It runs the same code as `exec`, and no session depends on it.

#![forbid(unsafe_code)]

mod api;
mod client;
mod dashboard;
mod error;
mod line;
mod listener;
mod presence;
mod proxy;
mod rules;
mod server;
mod upkeep;

pub use crate::api::Status;
pub use crate::client::{Running, start};
pub use crate::server::serve;

/// 256 random bits as text.
fn new_secret() -> String {
    let mut bytes = [0; 32];
    rustix::io::retry_on_intr(|| {
        rustix::rand::getrandom(&mut bytes[..], rustix::rand::GetRandomFlags::empty())
    })
    .expect("every supported kernel has getrandom");
    data_encoding::HEXLOWER.encode(&bytes)
}
