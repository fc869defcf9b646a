//! All that can still fail once attempts are allowed. It comes before their records, so that those
//! state what happened.

use std::time::Duration;

use paddock_gateway::may_block;
use paddock_policy::{Action, Details, Engine, Halt, Refusal, Rule};
use paddock_services::{Budget, Call};
use paddock_store::memory::Reservation;

use super::{Case, Decisions};

/// Gives what is to be served or written in place of the real content.
pub(super) fn all(
    parts: &Decisions,
    engine: &Engine,
    cases: &mut [Case],
) -> Result<Option<Vec<u8>>, Halt> {
    let mut substitute = None;
    for case in cases.iter_mut() {
        let within_ceiling = parts.check_tokens(engine, &case.attempt);
        within_ceiling.map_err(|refusal| parts.refuse(&case.attempt, refusal))?;
        let content = match (case.attempt.action, case.restored.take()) {
            (Action::FileRead { path }, _) => read(parts, engine, path, case),
            (_, Some(restored)) => parts.substitutes.write(engine, restored).map(Some),
            (_, None) => Ok(None),
        };
        substitute = content.map_err(|refusal| parts.refuse(&case.attempt, refusal))?;
    }
    spend(parts, engine, cases).map_err(|refusal| parts.refuse(&cases[0].attempt, refusal))?;
    Ok(substitute)
}

fn read(
    parts: &Decisions,
    engine: &Engine,
    path: &std::path::Path,
    case: &Case,
) -> Result<Option<Vec<u8>>, Refusal> {
    if parts.steps.links.is_muted(path, case.attempt.caller) {
        return Ok(Some(Vec::new()));
    }
    let served = parts.substitutes.serve(engine, path, &case.decision).map_err(|error| {
        Refusal::new(Rule::Unservable, format!("No safe copy of it can be made: {error}."))
    })?;
    if served.is_some() && case.attempt.file().needs_original {
        let reason = "The session sees only a copy of it, which cannot be opened in this way.";
        return Err(Refusal::new(Rule::NeedsOriginal, reason));
    }
    Ok(served)
}

/// Takes the weight of a request's calls from their service's budget, all of it or none.
fn spend(parts: &Decisions, engine: &Engine, cases: &[Case]) -> Result<(), Refusal> {
    let Some(Action::ServiceCall { service: name, .. }) =
        cases.last().map(|case| case.attempt.action)
    else {
        return Ok(());
    };
    let service = engine.settings().services.get(name);
    let Some((service, budget)) =
        service.and_then(|service| Some((service, service.budget.as_ref()?)))
    else {
        return Ok(());
    };
    let weight = |call: &Call| service.weight(call);
    let weights = cases.iter().filter_map(|case| match case.attempt.details {
        Details::Call(call) => Some(weight(call)),
        _ => None,
    });
    let weight = weights.sum::<u64>().try_into().unwrap_or(u32::MAX);
    let limits = budget_limits(budget);
    match may_block(|| parts.facts.db.lock().reserve(name, weight, &limits, paddock_store::now())) {
        Ok(Reservation::Granted) => Ok(()),
        Ok(Reservation::Refused { usage, retry_after }) => {
            let seconds = usage.window.as_secs();
            let reason = format!(
                "The budget of {name} is spent: {} of {} in {seconds} seconds.",
                usage.used, usage.limit
            );
            let hint =
                retry_after.map(|wait| format!("Try again in {} seconds.", wait.as_secs() + 1));
            Err(Refusal { hint, retry_after, ..Refusal::new(Rule::Budget, reason) })
        }
        Err(error) => Err(Refusal::new(
            Rule::Budget,
            format!("The budget of {name} cannot be checked: {error}."),
        )),
    }
}

/// Each window of a budget, with what it may hold.
pub fn budget_limits(budget: &Budget) -> Vec<(Duration, u64)> {
    let windows = [(60, budget.per_minute), (3600, budget.per_hour), (86_400, budget.per_day)];
    let limit = |(seconds, limit): (u64, Option<u64>)| Some((Duration::from_secs(seconds), limit?));
    windows.into_iter().filter_map(limit).collect()
}
