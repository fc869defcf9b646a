//! What the agent hears of a refusal.

use std::sync::Arc;

use paddock_policy::{Action, Attempt, Refusal, Rule, Stance, Ticket};
use paddock_review::Settled;
use parking_lot::Mutex;

use super::{Case, Decisions};
use crate::tell::lines::Refused;

/// The latest program that was refused, with its caller.
#[derive(Clone, Default)]
pub struct LastStart(Arc<Mutex<Option<(i32, Action)>>>);

impl LastStart {
    /// Notes a refusal, and says whether the caller only tries the next folder on `PATH`.
    pub(super) fn is_repeated_by(&self, attempt: &Attempt) -> bool {
        let (Some(caller), Action::ProcessSpawn { command, args }) =
            (attempt.caller, attempt.action)
        else {
            return false;
        };
        let earlier = self.0.lock().replace((caller, attempt.action.clone()));
        matches!(earlier, Some((tid, Action::ProcessSpawn { command: other, args: same }))
            if tid == caller && same == *args && other.rsplit('/').next() == command.rsplit('/').next())
    }
}

impl Decisions {
    pub(super) fn refusal(&self, case: &Case) -> Refusal {
        let rule = case.decision.cause().map_or(Rule::Sum, |cause| cause.rule);
        let unasked =
            case.outcome.review.map(|_| " It needs the user's consent, and did not get it.");
        let reason = format!("{}{}", case.decision.reason(), unasked.unwrap_or_default());
        Refusal { hint: self.advice(case), ..Refusal::new(rule, self.state.redact(&reason)) }
    }

    pub(super) fn tell_refused(&self, case: &Case) {
        let Some(caller) = case.attempt.caller.filter(|_| !case.decision.has(Stance::Noise)) else {
            return;
        };
        let note = self.questions.denial_of(&case.decision).unwrap_or_default();
        self.teller.tell(caller, &self.in_words(case).line(case.outcome.review, &note));
    }

    /// `ticket`, whose caller is told of a long wait, and of an answer that refuses.
    pub(super) fn telling(&self, case: &Case, ticket: Ticket) -> Ticket {
        let Some(caller) = case.attempt.caller else { return ticket };
        let refused = self.in_words(case);
        let teller = Arc::clone(&self.teller);
        let questions = Arc::clone(&self.questions);
        let last_start = self.last_start.clone();
        let action = case.attempt.action.clone();
        let decision = case.decision.clone();
        Box::new(move |resume| {
            let waiting = teller.tell_if_waiting(caller, refused.waiting());
            ticket(Box::new(move |is_allowed| {
                drop(waiting);
                if !is_allowed {
                    let note = questions.denial_of(&decision);
                    let review = match note {
                        Some(_) => Settled::Denied,
                        None if questions.has_person() => Settled::Expired,
                        None => Settled::Unattended,
                    };
                    teller.tell(caller, &refused.line(Some(review), &note.unwrap_or_default()));
                    last_start.is_repeated_by(&Attempt {
                        caller: Some(caller),
                        ..Attempt::bare(&action)
                    });
                }
                resume(is_allowed);
            }));
        })
    }

    fn in_words(&self, case: &Case) -> Refused {
        Refused {
            action: self.state.shown(case.attempt.action).1,
            reason: self.state.redact(&case.decision.reason()),
            advice: self.advice(case),
        }
    }

    fn advice(&self, case: &Case) -> Option<String> {
        let hint = case.decision.cause().and_then(|cause| cause.hint.as_deref());
        hint.map(|hint| self.state.redact(hint)).or_else(|| {
            let remedy = case.decision.remedy(&|text| self.state.redact(text))?;
            Some(format!("The user can allow this with: {remedy}"))
        })
    }
}
