//! Puts a question into words, without secrets.

use std::sync::Arc;
use std::time::Duration;

use paddock_base::text::shorten;
use paddock_policy::{Action, Grant, Verdict};
use paddock_review::{Answer, Choice, Item, grants};

use crate::audit::Judged;
use crate::inspect::{HostFacts, Process};
use crate::state::SharedState;

const MAX_COMMAND: usize = 300;

pub struct Wording {
    pub session_id: String,
    pub workspace: String,
    pub profile: String,
    pub has_project: bool,
    pub state: Arc<SharedState>,
    pub facts: Arc<HostFacts>,
}

impl Wording {
    /// Its id is left to the queue.
    pub fn item(
        &self,
        judged: &Judged,
        process: Option<&Process>,
        command: Option<&str>,
        sweeps: Option<&Grant>,
        timeout: Duration,
    ) -> Item {
        let decision = judged.decision;
        let mut why: Vec<_> =
            decision.objections().iter().map(|finding| self.tidy(&finding.message)).collect();
        why.extend(decision.adjustments.iter().map(|(.., message)| message.clone()));
        why.dedup();
        let (action, wants) = self.state.shown(judged.action);
        let wants =
            match decision.objections().iter().find_map(|finding| finding.intention.as_ref()) {
                Some(intention) => format!("{intention}, and first to {wants}"),
                None => wants,
            };
        if let Some(command) = command.filter(|command| !wants.contains(command)) {
            why.push(format!("It is part of: {}", shorten(&self.tidy(command), MAX_COMMAND)));
        }
        Item {
            id: String::new(),
            session_id: self.session_id.clone(),
            workspace: self.workspace.clone(),
            action,
            reason: self.state.redact(&decision.reason()),
            priority: match decision.verdict {
                Verdict::Queue(priority) => priority.to_string(),
                _ => String::new(),
            },
            who: process.map_or("a client".into(), |process| who(process, judged.action)),
            wants: self.tidy(&wants),
            why,
            details: self.details(judged, process),
            choices: self.choices(judged, sweeps),
            expires: paddock_store::now() + timeout.as_micros() as i64,
        }
    }

    fn details(&self, judged: &Judged, process: Option<&Process>) -> Vec<(String, String)> {
        let decision = judged.decision;
        let mut details =
            vec![("session", self.session_id.clone()), ("score", format!("{:.1}", decision.score))];
        if let Some(Process { program, pid, .. }) = process {
            details.push(("program", format!("{program} (process {pid})")));
        }
        if let Some(target) = judged.target {
            details.push(("would run", target.canonical_path.display().to_string()));
        }
        for finding in decision.objections() {
            details
                .push((finding.filter.name(), format!("{} ({:.1})", finding.rule, finding.score)));
        }
        if let Some(remedy) = decision.remedy(&|text| self.state.redact(text)) {
            details.push(("next time", remedy));
        }
        details.into_iter().map(|(label, text)| (label.into(), text)).collect()
    }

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
                (Answer::Terminate, _) if self.facts.processes.exist() => {
                    "deny, and end the session".into()
                }
                _ if grants.is_empty() => return None,
                (Answer::Remember, _) => {
                    format!("the same, and always in the profile {}", self.profile)
                }
                (Answer::Project | Answer::WidenInProject, _) if !self.has_project => return None,
                (Answer::Project | Answer::WidenInProject, _) => {
                    "the same, and always in this project".into()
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
        let home = format!(" {}/", self.facts.dirs.home.display());
        format!(" {}", self.state.redact(text)).replace(&home, " ~/").split_off(1)
    }
}

/// The program and its parents.
fn who(process: &Process, action: &Action) -> String {
    let parents = process.parents.as_deref().unwrap_or_default();
    // Until its `execve` a new process is a copy of its parent.
    let is_copy = action.is_spawn() && !parents.is_empty();
    let chain = [process].into_iter().chain(parents).skip(is_copy.into());
    chain.map(Process::name).collect::<Vec<_>>().join(" ← ")
}
