//! The one path: inspect, evaluate, ask, prepare, record, and only then a permit.

mod adapt;
mod changes;
mod journals;
mod prepare;
mod refusals;
mod steps;
mod substitutes;
mod tokens;

use std::sync::Arc;

use paddock_gateway::Uplink;
use paddock_policy::{
    Attempt, Decider, Decision, Details, Engine, FileUse, Halt, Permit, Refusal, Rule, Stance,
    Verdict,
};
use paddock_review::Settled;
use paddock_sandbox::{Change, Journal, Unmade};
use paddock_store::audit::Enforcement;

pub use self::adapt::Adaptation;
pub use self::changes::Changes;
pub use self::journals::{Journals, agents_journal, journals_of};
pub use self::prepare::budget_limits;
pub use self::refusals::LastStart;
pub use self::steps::Steps;
use self::substitutes::Restored;
pub use self::substitutes::Substitutes;
use self::tokens::Models;
use crate::audit::{Audit, Judged, Outcome};
use crate::files::now;
use crate::inspect::{HostFacts, Process};
use crate::review::Questions;
use crate::rules::Rules;
use crate::state::SharedState;
use crate::tell::Teller;

/// The parts that the path goes through.
pub struct Decisions {
    pub rules: Arc<Rules>,
    pub state: Arc<SharedState>,
    pub facts: Arc<HostFacts>,
    pub adaptation: Arc<Adaptation>,
    pub questions: Arc<Questions>,
    pub substitutes: Substitutes,
    pub changes: Changes,
    pub audit: Arc<Audit>,
    pub steps: Steps,
    pub teller: Arc<Teller>,
    pub last_start: LastStart,
    pub models: Models,
    pub uplink: Arc<Uplink>,
}

/// An attempt on its way.
struct Case<'a> {
    attempt: Attempt<'a>,
    decision: Decision,
    /// Who starts a program.
    process: Option<Process>,
    /// What a file is to hold in place of what was written.
    restored: Option<Restored>,
    outcome: Outcome,
}

impl Decider for Decisions {
    fn decide(&self, attempts: &[Attempt]) -> Result<Permit, Halt> {
        let engine = self.rules.engine();
        let cases = self.admit_all(&engine, attempts)?;
        self.conclude(&engine, cases)
    }
}

impl Journal for Decisions {
    fn change(
        &self,
        attempts: &[Attempt],
        change: Change,
        act: &mut dyn FnMut(Permit) -> bool,
    ) -> Result<(), Unmade> {
        let engine = self.rules.engine();
        let mut cases = self.admit_all(&engine, attempts)?;
        let Some(last) = cases.last_mut() else { return Ok(()) };
        self.changes.journals.copy_if_large(change, engine.places())?;
        self.steps.before_change(&last.attempt, change);
        let saving = self.changes.save(change, engine.places());
        let saving = saving.map_err(|refusal| self.refuse(&last.attempt, refusal))?;
        // That it could not be undone is a fact like any other, and may take a question.
        let failure = saving.failure.clone();
        if let Some(cause) = &failure {
            let file = FileUse { unsaved: Some(cause), ..last.attempt.file() };
            *last =
                self.admit(&engine, Attempt { details: Details::File(file), ..last.attempt })?;
        }
        let permit = self.conclude(&engine, cases)?;
        saving.make(engine.places(), || act(permit));
        Ok(())
    }
}

impl Decisions {
    fn admit_all<'a>(
        &self,
        engine: &Engine,
        attempts: &[Attempt<'a>],
    ) -> Result<Vec<Case<'a>>, Halt> {
        attempts.iter().map(|attempt| self.admit(engine, *attempt)).collect()
    }

    /// Evaluates an attempt, and asks about it if need be. A refusal is recorded here.
    fn admit<'a>(&self, engine: &Engine, attempt: Attempt<'a>) -> Result<Case<'a>, Halt> {
        let mut case = self.evaluate(engine, attempt);
        self.adaptation.check(engine, attempt.action, &case.decision)?;
        let is_observed = self.rules.observes() && !case.decision.has(Stance::Absolute);
        case.outcome = match case.decision.verdict {
            Verdict::Allow if !case.decision.has(Stance::Ungoverned) => Enforcement::Allowed.into(),
            Verdict::Allow => Enforcement::NotEnforced.into(),
            _ if is_observed => Enforcement::NotEnforced.into(),
            Verdict::Deny => Enforcement::Blocked.into(),
            Verdict::Queue(_) => {
                let asked = self.questions.ask(engine, &case.judged());
                asked.map_err(|ticket| Halt::Wait(self.telling(&case, ticket)))?.into()
            }
        };
        tracing::trace!("{:?}: {}", case.outcome, self.state.shown(attempt.action).1);
        if case.outcome.enforcement != Enforcement::Blocked {
            return Ok(case);
        }
        if !self.last_start.is_repeated_by(&attempt) {
            self.audit.record(engine, &case.judged(), case.outcome);
            self.remember(&case, false);
            self.tell_refused(&case);
        }
        Err(Halt::Refused(self.refusal(&case)))
    }

    /// Prepares what was admitted, records it, and gives the permit.
    fn conclude(&self, engine: &Engine, mut cases: Vec<Case>) -> Result<Permit, Halt> {
        let substitute = prepare::all(self, engine, &mut cases)?;
        for case in &cases {
            let approval = self.questions.take_approval(case.attempt.action);
            let is_recorded = match &approval {
                Some(decision) => {
                    let judged = Judged { decision, ..case.judged() };
                    self.audit.record(engine, &judged, Settled::Approved.into())
                }
                None if case.attempt.file().is_carried && case.decision.is_routine() => true,
                None => self.audit.record(engine, &case.judged(), case.outcome),
            };
            self.remember(case, is_recorded);
            if !is_recorded {
                let reason = "The audit log cannot be written, and nothing happens unrecorded.";
                return Err(Halt::Refused(Refusal::new(Rule::AuditReadOnly, reason)));
            }
        }
        for case in &cases {
            self.steps.after_permit(&case.attempt, case.process.as_ref(), &self.teller);
        }
        Ok(Permit { substitute })
    }

    fn evaluate<'a>(&self, engine: &Engine, attempt: Attempt<'a>) -> Case<'a> {
        self.substitutes.before_leaving(engine, &attempt);
        let restored = self.substitutes.restored(engine, &attempt);
        let inspected = restored.as_ref().map_or(attempt, |restored| restored.applied_to(attempt));
        let decision = self.facts.evaluate(engine, inspected, &self.state.read());
        let spawner = attempt.caller.zip(attempt.target());
        let process = spawner
            .map(|(tid, target)| self.facts.processes.describe_below(tid, Some(target.parent)));
        Case { attempt, decision, process, restored, outcome: Enforcement::Blocked.into() }
    }

    /// Sends a refusal that preparing has met down the same path.
    fn refuse(&self, attempt: &Attempt, refusal: Refusal) -> Halt {
        self.record_refusal(attempt.action, attempt.caller, &refusal);
        Halt::Refused(Refusal { reason: self.state.redact(&refusal.reason), ..refusal })
    }

    /// Adds it to what later verdicts rest on.
    fn remember(&self, case: &Case, happens: bool) {
        let Attempt { action, .. } = case.attempt;
        if !case.decision.findings.is_empty() && !case.attempt.file().is_carried
            || action.is_spawn()
        {
            self.state.write().note(action, &case.decision, happens, now());
        } else if matches!(action, paddock_policy::Action::FileRead { .. }) {
            self.state.read().note_read(now());
        }
    }
}

impl Case<'_> {
    fn judged(&self) -> Judged<'_> {
        Judged {
            action: self.attempt.action,
            decision: &self.decision,
            caller: self.attempt.caller,
            process: self.process.as_ref(),
            target: self.attempt.target(),
        }
    }
}
