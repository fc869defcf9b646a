//! A question as a person sees it, and what each answer to it grants.

use std::time::{Duration, Instant};

use paddock_policy::{Action, Decision, Finding, Grant, Verdict};
use paddock_terminal as terminal;
pub use paddock_terminal::Answer;
use serde::{Deserialize, Serialize};

use crate::Session;
use crate::judge::{Judged, Process};

/// An open question. Its text is redacted, and must still be escaped for display.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    /// What `paddock review approve` takes.
    pub id: String,
    /// The session that asks.
    pub session_id: String,
    /// What it is about.
    pub action: serde_json::Value,
    /// The weightiest reason for asking.
    pub reason: String,
    /// `Low`, `Medium`, `High` or `Critical`.
    pub priority: String,
    /// The program and its parents.
    pub who: String,
    /// The action in words.
    pub wants: String,
    /// All reasons.
    pub why: Vec<String>,
    /// Further facts, each with a label.
    pub details: Vec<(String, String)>,
    /// The answers on offer.
    pub choices: Vec<Choice>,
    /// When it is denied unanswered, in microseconds since 1970.
    pub expires: i64,
}

/// An answer on offer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Choice {
    /// Which.
    pub answer: Answer,
    /// What it would do.
    pub effect: String,
}

impl Item {
    /// The same for drawing in a terminal.
    pub fn question(&self) -> terminal::Question {
        let left =
            Duration::from_micros((self.expires - paddock_store::now()).try_into().unwrap_or(0));
        terminal::Question {
            id: self.id.clone(),
            priority: self.priority.to_lowercase(),
            who: self.who.clone(),
            wants: self.wants.clone(),
            why: self.why.clone(),
            details: self.details.clone(),
            choices: self
                .choices
                .iter()
                .map(|choice| (choice.answer, choice.effect.clone()))
                .collect(),
            expires: Some(Instant::now() + left),
        }
    }
}

/// What `answer` grants. It is offered only if that is anything.
pub fn grants(answer: Answer, action: &Action, decision: &Decision) -> Vec<Grant> {
    let counted = || decision.findings.iter().filter(|finding| finding.counts());
    let each = |pick: fn(&Finding) -> &Option<Grant>| {
        counted().filter_map(move |finding| pick(finding).clone())
    };
    let allowed =
        || decision.grants().into_iter().chain(each(|f| &f.related)).chain(each(|f| &f.also));
    let mut grants: Vec<Grant> = match (answer, action, &decision.grants()[..]) {
        (Answer::Allow, ..) => allowed().collect(),
        (Answer::Remember, _, all)
            if super::may_last(decision) && all.iter().all(|grant| grant.setting().is_some()) =>
        {
            allowed().collect()
        }
        (Answer::Widen, ..) if each(|f| &f.wider).next().is_some() => {
            each(|f| &f.wider).chain(allowed()).collect()
        }
        (Answer::Mask, Action::FileRead { .. }, [Grant::Secret(path)]) => {
            vec![Grant::Masked(path.clone())]
        }
        (Answer::AnyPublicHost, _, [_]) => each(|f| &f.widest).collect(),
        _ => Vec::new(),
    };
    let mut kept: Vec<Grant> = Vec::new();
    grants.retain(|grant| {
        !kept.iter().any(|earlier| earlier.includes(grant)) && {
            kept.push(grant.clone());
            true
        }
    });
    grants
}

impl Session {
    /// `sweeps` is the folder or domain that a denial would be for.
    fn choices(&self, judged: &Judged, sweeps: Option<&Grant>) -> Vec<Choice> {
        let describe = |grant: &Grant| match grant {
            Grant::Read(path) | Grant::Write(path) | Grant::Delete(path)
                if path.is_dir() || matches!(judged.action, Action::DirCreate { .. }) =>
            {
                self.tidy(&format!("{grant} and all beneath"))
            }
            _ => self.tidy(&grant.to_string()),
        };
        let offer = |answer| {
            let mut grants = grants(answer, judged.action, judged.decision);
            // Of one file and all files like it, the second says it all.
            if grants.iter().any(|grant| matches!(grant, Grant::EnvFiles { .. })) {
                grants.retain(|grant| !matches!(grant, Grant::Secret(_) | Grant::Change(_)));
            }
            let what = grants.iter().map(describe).collect::<Vec<_>>().join(", and ");
            let effect = match (answer, sweeps) {
                (Answer::Deny, Some(all)) => format!("deny every request to {}", describe(all)),
                (Answer::Deny, None) => "deny, for this session".into(),
                (Answer::Terminate, _) if self.has_processes() => {
                    "deny, and end the session".into()
                }
                _ if grants.is_empty() => return None,
                (Answer::Remember, _) => {
                    format!("the same, and always in the profile {}", self.profile)
                }
                (Answer::AnyPublicHost, _) => format!(
                    "let it {what} until it reads a secret; a URL can carry a little data out"
                ),
                _ => format!("let it {what}, for this session"),
            };
            Some(Choice { answer, effect })
        };
        Answer::ALL.iter().copied().filter_map(offer).collect()
    }

    /// `text` without secrets, and with `~` for the home folder.
    fn tidy(&self, text: &str) -> String {
        let home = format!(" {}/", self.machine.dirs.home.display());
        format!(" {}", self.redact(text)).replace(&home, " ~/").split_off(1)
    }

    pub(super) fn item(
        &self,
        id: String,
        judged: &Judged,
        process: Option<&Process>,
        sweeps: Option<&Grant>,
        patience: Duration,
    ) -> Item {
        let decision = judged.decision;
        let mut why: Vec<_> =
            decision.objections().iter().map(|finding| self.tidy(&finding.message)).collect();
        why.extend(decision.adjustments.iter().map(|(.., message)| message.clone()));
        why.dedup();
        let chain = process
            .into_iter()
            .flat_map(|own| [own].into_iter().chain(own.parents.iter().flatten()));
        // Until its `execve` a new process is a copy of its parent.
        let names: Vec<_> = chain
            .skip(usize::from(
                judged.action.is_spawn()
                    && process
                        .is_some_and(|p| p.parents.as_ref().is_some_and(|all| !all.is_empty())),
            ))
            .map(Process::name)
            .collect();
        let mut details = vec![
            ("session".into(), self.id.clone()),
            ("score".into(), format!("{:.1}", decision.score)),
        ];
        details.extend(
            process.map(|own| ("program".into(), format!("{} (process {})", own.program, own.pid))),
        );
        details.extend(
            judged
                .target
                .map(|target| ("would run".into(), target.canonical_path.display().to_string())),
        );
        details.extend(
            decision
                .objections()
                .iter()
                .map(|f| (f.filter.name().into(), format!("{} ({:.1})", f.rule, f.score))),
        );
        details.extend(
            decision.remedy(&|text| self.redact(text)).map(|remedy| ("next time".into(), remedy)),
        );
        let (action, wants) = self.shown(judged.action);
        Item {
            id,
            session_id: self.id.clone(),
            action,
            reason: self.redact(&decision.reason()),
            priority: match decision.verdict {
                Verdict::Queue(priority) => priority.to_string(),
                _ => String::new(),
            },
            who: if names.is_empty() { "a client".into() } else { names.join(" ← ") },
            wants: self.tidy(&wants),
            why,
            details,
            choices: self.choices(judged, sweeps),
            expires: paddock_store::now() + patience.as_micros() as i64,
        }
    }
}
