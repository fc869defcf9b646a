//! What the log and the closing summary say about a decision, and keeping secrets out of both.

use std::collections::BTreeSet;

use paddock_base::text::shorten;
use paddock_policy::places::Zone;
use paddock_policy::settings::{Completeness, LogLevel};
use paddock_policy::{Action, Engine, Host, HostRule, Reach, Stance, Target, Verdict};
use paddock_store::audit::{Enforcement, Policy, Record, Severity};

use crate::Session;
use crate::judge::{Judged, Process};
use crate::recorder::Urgency;
use crate::session::Blocked;

/// The summary lists no more than this of anything.
const MAX_SUMMARISED: usize = 100;
/// The most of one piece of text that a record keeps.
const MAX_TEXT: usize = 8 << 10;
const MAX_LISTED: usize = 1000;

/// The parts of a record that take time to put into words.
pub(crate) struct Details {
    action: Action,
    caller: Option<i32>,
    process: Option<Process>,
    target: Option<Target>,
}

impl Session {
    /// Writes the record that the settings want, and says whether the action may count as recorded.
    pub(crate) fn record(
        &self,
        engine: &Engine,
        judged: &Judged,
        enforcement: Enforcement,
        review: Option<&str>,
    ) -> bool {
        let Judged { action, decision, .. } = *judged;
        let (settings, is_routine) = (engine.settings(), decision.is_routine());
        let path = match action {
            Action::FileRead { path }
            | Action::FileWrite { path }
            | Action::FileDelete { path }
            | Action::DirCreate { path } => Some(path),
            Action::FileChmod { path, .. }
            | Action::FileRename { new_path: path, .. }
            | Action::FileLink { link_path: path, .. } => Some(path),
            _ => None,
        };
        let level = settings.audit.completeness;
        let wanted = match action {
            _ if !is_routine || level == Completeness::All => true,
            Action::ProcessSpawn { .. } => level >= Completeness::Spawns,
            Action::NetConnect { address, .. } => {
                !address.starts_with("unix:") || !decision.findings.is_empty()
            }
            Action::HttpRequest { .. } | Action::ServiceCall { .. } | Action::NetListen { .. } => {
                true
            }
            _ => {
                level >= Completeness::Io
                    && path.is_some_and(|path| engine.places().zone(path) == Zone::Workspace)
            }
        };
        if !wanted {
            return true;
        }

        let policy = match decision.verdict {
            Verdict::Allow if enforcement == Enforcement::NotEnforced => Policy::NotGoverned,
            Verdict::Allow => Policy::Allow,
            Verdict::Queue(_) => Policy::Queue,
            Verdict::Deny => Policy::Deny,
        };
        let is_read = matches!(action, Action::FileRead { .. } | Action::DirList { .. });
        let repeats = match enforcement {
            Enforcement::Blocked => true,
            _ if is_read => settings.supervisor.noise_reduction.batch_rapid_reads,
            _ => is_routine && path.is_none() && !action.is_spawn(),
        };
        let likeness = repeats.then(|| format!("{policy:?} {enforcement:?} {review:?} {action}"));
        if enforcement == Enforcement::Blocked && !decision.has(Stance::Noise) {
            self.summary.lock().blocked_calls += 1;
        } else if enforcement == Enforcement::NotEnforced && policy != Policy::NotGoverned {
            self.summary.lock().observed_calls += 1;
        }
        let make = || {
            let record = self.outline(judged, policy, enforcement, review);
            let is_compact = is_routine && (path.is_some() || is_read);
            let process = match (judged.process, judged.caller) {
                (None, Some(tid)) if !is_compact => Some(self.process(tid)),
                (known, _) => known.cloned(),
            };
            let (action, target) = (action.clone(), judged.target.cloned());
            let details = Details { action, caller: judged.caller, process, target };
            if is_routine {
                self.tally(judged, &record);
                return (record, Some(details));
            }
            let record = self.describe(record, details);
            if settings.general.log_level == LogLevel::Debug {
                let Record { summary, reason, .. } = &record;
                self.tell(&format!("{}: {summary} ({reason})", enforcement.as_str()));
            }
            self.tally(judged, &record);
            (record, None)
        };
        let urgency = if is_routine { Urgency::Soon } else { Urgency::Now };
        self.recorder.add(urgency, likeness, make, &self.describer())
    }

    pub(crate) fn describer(&self) -> impl Fn(Record, Details) -> Record {
        |record, details| self.describe(record, details)
    }

    /// Completes an outline, and takes the secrets out.
    fn describe(&self, record: Record, details: Details) -> Record {
        let (action, summary) = self.shown(&details.action);
        let process = match details.process {
            Some(known) => serde_json::to_value(known).unwrap_or_default(),
            None => serde_json::json!({ "pid": details.caller }),
        };
        let target = details.target.map(|mut target| {
            let hash = target.sha256.take();
            let hash = hash.or_else(|| self.programs.hash_of(&target, &self.machine.memory));
            let mut value = serde_json::to_value(target).unwrap_or_default();
            self.redact_json(&mut value);
            value["sha256"] = hash.into();
            value
        });
        Record { action, summary, process, target, reason: self.redact(&record.reason), ..record }
    }

    /// What the decision alone says. Its reason may still hold secrets.
    fn outline(
        &self,
        judged: &Judged,
        policy: Policy,
        enforcement: Enforcement,
        review: Option<&str>,
    ) -> Record {
        let decision = judged.decision;
        let reason = match (policy, enforcement) {
            (Policy::Deny, Enforcement::NotEnforced) => {
                format!("Observed — Policy Would Deny. {}", decision.reason())
            }
            (Policy::Queue, Enforcement::NotEnforced) => {
                format!("Observed — Policy Would Ask. {}", decision.reason())
            }
            _ => decision.reason().into_owned(),
        };
        Record {
            time: paddock_store::now(),
            kind: "decision".into(),
            severity: match decision.verdict {
                _ if decision.has(Stance::Noise) => Severity::Info,
                Verdict::Allow => Severity::Info,
                Verdict::Queue(_) if decision.is_sensitive() => Severity::Medium,
                Verdict::Queue(_) => Severity::Low,
                Verdict::Deny => Severity::High,
            },
            score: decision.score,
            reason,
            rule: decision.cause().map(|cause| cause.rule.to_string()).unwrap_or_default(),
            remedy: (decision.verdict != Verdict::Allow)
                .then(|| decision.remedy(&|text| self.redact(text)))
                .flatten(),
            policy,
            enforcement,
            review: review.map(String::from),
            count: 1,
            ..Record::default()
        }
    }

    /// An action as JSON and in words, without secrets.
    pub(crate) fn shown(&self, action: &Action) -> (serde_json::Value, String) {
        let mut value = serde_json::to_value(action).unwrap_or_default();
        self.redact_json(&mut value);
        let words = serde::Deserialize::deserialize(&value).map(|clean: Action| clean.to_string());
        (
            value,
            shorten(&words.unwrap_or_else(|_| self.redact(&action.to_string())), 2048).into_owned(),
        )
    }

    fn tally(&self, judged: &Judged, record: &Record) {
        if record.enforcement == Enforcement::Blocked {
            let mut summary = self.summary.lock();
            let is_new = summary.blocked.iter().all(|known| known.action != record.summary);
            if is_new
                && summary.blocked.len() < MAX_SUMMARISED
                && !judged.decision.has(Stance::Noise)
            {
                summary.blocked.push(Blocked {
                    action: record.summary.clone(),
                    reason: record.reason.clone(),
                    remedy: record.remedy.clone(),
                });
            }
        } else if let Action::NetConnect { address, port } = judged.action
            && !judged.decision.findings.is_empty()
            // The broker has seen a listener there. Of other hosts the gateway tells.
            && let Some(host) = Host::parse(address).filter(|host| host.reach() == Reach::Loopback)
        {
            self.tally_host(&host, *port);
        }
    }

    pub(crate) fn tally_host(&self, host: &Host, port: u16) {
        let host = HostRule::exactly(host, port).to_string();
        let is_wanted =
            |hosts: &BTreeSet<_>| hosts.len() < MAX_SUMMARISED && !hosts.contains(&host);
        if is_wanted(&self.summary.lock().hosts) {
            let host = self.redact(&host);
            self.summary.lock().hosts.insert(host);
        }
    }

    /// `text` without secrets, and short enough to keep.
    pub(crate) fn redact(&self, text: &str) -> String {
        shorten(&self.state.read_recursive().redact(text), MAX_TEXT).into_owned()
    }

    /// Redacts every string in `value`. Lists of strings are taken for arguments.
    pub(crate) fn redact_json(&self, value: &mut serde_json::Value) {
        use serde_json::Value;
        match value {
            Value::String(text) => *text = self.redact(text),
            Value::Object(members) => {
                members.values_mut().for_each(|member| self.redact_json(member))
            }
            Value::Array(items) => {
                let mut words: Vec<_> = items
                    .iter()
                    .take(MAX_LISTED)
                    .filter_map(|item| Some(self.redact(item.as_str()?)))
                    .collect();
                paddock_secrets::redact_args(&mut words);
                words.extend(
                    (items.len() > MAX_LISTED)
                        .then(|| format!("[… {} more …]", items.len() - MAX_LISTED)),
                );
                *items = words.into_iter().map(Value::String).collect();
            }
            _ => {}
        }
    }
}
