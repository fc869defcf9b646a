//! What a client outside any session may do, beyond what its service's own rules say.

use http::Extensions;
use paddock_policy::{Action, Refusal};
use paddock_services::{Call, Ruling, Service};

use super::Link;

/// Narrows the request in whose extensions it is put.
#[derive(Clone)]
pub struct Rights {
    /// The service that it must turn out to be for. Several can share one origin.
    pub service: String,
    /// Further sets of rules. Each must allow every call.
    pub rules: Vec<Service>,
}

impl Link {
    pub(super) fn check_rights(
        &self,
        extensions: &Extensions,
        service: Option<&str>,
        calls: &[Call],
        action: &Action,
    ) -> Result<(), Refusal> {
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
        Err(self.gateway.obstruct(action, self.caller, "token-rights", &reason))
    }
}
