//! The tokens that the session's model calls use, and their ceiling.

use std::collections::HashSet;

use paddock_policy::{Action, Attempt, Details, Engine, Host, Origin, Refusal, Rule};
use paddock_services::Tokens;
use parking_lot::Mutex;

use super::Decisions;

/// The hosts and ports whose replies have used tokens.
#[derive(Default)]
pub struct Models(Mutex<HashSet<(Host, u16)>>);

impl Decisions {
    pub fn count_tokens(&self, origin: &Origin, used: Tokens) {
        self.models.0.lock().insert((origin.host.clone(), origin.port));
        let tokens = self.audit.tally(|summary| {
            summary.tokens += used;
            summary.tokens
        });
        self.audit.announce("tokens_used", || serde_json::json!({ "tokens": tokens }));
    }

    /// The stand-alone proxy never ends, so it has no ceiling.
    pub fn are_tokens_spent(&self, engine: &Engine) -> bool {
        let ceiling = engine.settings().limits.max_tokens.filter(|_| self.facts.processes.exist());
        ceiling.is_some_and(|ceiling| self.audit.tally(|summary| summary.tokens.total) >= ceiling)
    }

    pub(super) fn check_tokens(&self, engine: &Engine, attempt: &Attempt) -> Result<(), Refusal> {
        let (Details::Request(sending), Action::HttpRequest { url, .. }) =
            (attempt.details, attempt.action)
        else {
            return Ok(());
        };
        if !self.are_tokens_spent(engine) {
            return Ok(());
        }
        let has_model = |at: Origin| self.models.0.lock().contains(&(at.host, at.port));
        let is_model_call = sending.begins_step
            || paddock_services::is_model_call(sending.request)
                && Origin::parse(url).is_some_and(has_model);
        if !is_model_call {
            return Ok(());
        }
        // Agents try again if they find a word such as "limit" in it, or a number such as 500.
        let reason =
            "This session has spent its tokens (--max-tokens), and gets no further model calls.";
        Err(Refusal::new(Rule::Ceiling, reason))
    }
}
