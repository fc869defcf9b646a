//! The gateway: all traffic that leaves a session passes here. It answers names locally, opens TLS,
//! turns requests into attempts, carries out the rulings, and adds the real credentials.

mod account;
mod as_proxy;
mod credential;
mod datagram;
mod dial;
mod docker;
mod fetch;
mod gateway;
mod hooks;
mod http;
mod names;
mod protocol;
mod proxy;
mod records;
mod stream;
mod tls;
mod trust;
mod uplink;

pub use crate::account::{Account, AwsKeys, Cloud, KeySource, Keys, Proof};
pub use crate::credential::{Credential, Usage};
pub use crate::gateway::Gateway;
pub use crate::hooks::{Credentials, Hooks, Hosts, may_block};
pub use crate::http::{Body, IssuedFor, Link, Rights, WrittenRequest, refusal};
pub use crate::stream::Route;
pub use crate::tls::{ServerTls, Trust, check_roots, sign_rs256};
pub use crate::uplink::Uplink;
