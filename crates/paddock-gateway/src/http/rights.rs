//! What a client outside any session may do, beyond what its service's own rules say.

use http::{Extensions, StatusCode};
use paddock_policy::Rule;
use paddock_services::{Call, Ruling, Service};

use super::Failure;

/// Narrows the request in whose extensions it is put.
#[derive(Clone)]
pub struct Rights {
    /// The service that it must turn out to be for. Several can share one origin.
    pub service: String,
    /// Further sets of rules. Each must allow every call.
    pub rules: Vec<Service>,
}

pub(super) fn check(
    extensions: &Extensions,
    service: Option<&str>,
    calls: &[Call],
) -> Result<(), Failure> {
    let Some(rights) = extensions.get::<Rights>() else { return Ok(()) };
    let is_excluded =
        |call: &&Call| rights.rules.iter().any(|rules| rules.rule(call) != Ruling::Allow);
    let reason = match calls.iter().find(is_excluded) {
        _ if service != Some(&rights.service) => {
            format!("The path leads out of {}.", rights.service)
        }
        Some(call) => format!("This token was not given the right to {call}."),
        None => return Ok(()),
    };
    Err(Failure::new(StatusCode::FORBIDDEN, Rule::TokenRights, reason))
}
