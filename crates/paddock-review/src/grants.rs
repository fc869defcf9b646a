//! What each answer grants, and which answers may outlast the session.

use paddock_policy::{Action, Decision, Finding, Grant, Rule, State};
use paddock_terminal::Answer;

/// What `answer` grants. It is offered only if that is anything.
pub fn grants(answer: Answer, action: &Action, decision: &Decision) -> Vec<Grant> {
    let counted = || decision.findings.iter().filter(|finding| finding.counts());
    let each = |pick: fn(&Finding) -> &Option<Grant>| {
        counted().filter_map(move |finding| pick(finding).clone())
    };
    let allowed =
        || decision.grants().into_iter().chain(each(|f| &f.related)).chain(each(|f| &f.also));
    let grants: Vec<Grant> = match (answer, action, &decision.grants()[..]) {
        (Answer::Allow, ..) => allowed().collect(),
        (Answer::Remember, _, all)
            if may_last(decision) && all.iter().all(|grant| grant.setting().is_some()) =>
        {
            allowed().collect()
        }
        (Answer::Project, ..) if may_last_in_project(decision) => allowed().collect(),
        (Answer::WidenInProject, ..) if !may_last_in_project(decision) => Vec::new(),
        (Answer::Widen | Answer::WidenInProject, ..) if each(|f| &f.wider).next().is_some() => {
            each(|f| &f.wider).chain(allowed()).collect()
        }
        (Answer::Mask, Action::FileRead { .. }, [Grant::Secret(path)]) => {
            vec![Grant::Masked(path.clone())]
        }
        (Answer::AnyPublicHost, _, [_]) => each(|f| &f.widest).collect(),
        _ => Vec::new(),
    };
    let mut kept: Vec<Grant> = Vec::new();
    for grant in grants {
        if !kept.iter().any(|earlier| earlier.includes(&grant)) {
            kept.push(grant);
        }
    }
    kept
}

/// What an answer to `decision` is learned under. A sensitive one has none.
pub fn reputation_keys(decision: &Decision) -> Vec<String> {
    decision.grants().iter().filter(|_| may_last(decision)).map(Grant::to_string).collect()
}

/// Whether answers so far cover all that `decision` objects to.
pub(crate) fn is_covered(decision: &Decision, state: &State) -> bool {
    let mut needy = decision.findings.iter().filter(|f| f.counts() && f.grant.is_some()).peekable();
    needy.peek().is_some()
        && needy.all(|f| f.grant.iter().chain(&f.related).chain(&f.widest).any(|g| state.covers(g)))
}

/// Whether an answer may hold for one project's later sessions. So may one about its own secrets.
fn may_last_in_project(decision: &Decision) -> bool {
    let may_last = |finding: &Finding| {
        let is_projects = match (finding.rule, &finding.grant) {
            (Rule::EnvFile | Rule::ProjectSecret, Some(Grant::Secret(_))) | (Rule::KeyUse, _) => {
                true
            }
            _ => !finding.sensitive && !matches!(finding.also, Some(Grant::SocketsOf(_))),
        };
        is_projects && finding.grant.as_ref().is_some_and(|grant| grant.setting().is_some())
    };
    // That a secret was read earlier is no part of what is saved.
    let is_saved = |finding: &&Finding| {
        finding.counts() && finding.grant.is_some() && finding.rule != Rule::AfterSecret
    };
    let mut saved = decision.findings.iter().filter(is_saved).peekable();
    saved.peek().is_some() && saved.all(may_last)
}

/// Whether an answer may outlast the session. One that opens a control socket may not.
fn may_last(decision: &Decision) -> bool {
    let opens_socket = |f: &Finding| f.counts() && matches!(f.also, Some(Grant::SocketsOf(_)));
    !decision.is_sensitive() && !decision.findings.iter().any(opens_socket)
}
