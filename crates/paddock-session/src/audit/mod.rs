//! What the log and the closing summary say about a session, with the secrets taken out of both.

mod batches;
mod summary;

use std::sync::Arc;
use std::time::Duration;

use paddock_policy::places::Zone;
use paddock_policy::settings::{Completeness, LogLevel};
use paddock_policy::{
    Action, Decision, Engine, Host, HostRule, Reach, Rule, Stance, Target, Verdict,
};
use paddock_review::Settled;
use paddock_store::audit::{Enforcement, Policy, Record, Severity, Writer};
use paddock_undo::Evicted;
use parking_lot::Mutex;

use self::batches::{Batches, Urgency};
pub use self::summary::{Blocked, Summary};
use crate::inspect::{HostFacts, Process};
use crate::screen::Screen;
use crate::state::SharedState;

/// The summary lists no more than this of anything.
const MAX_SUMMARISED: usize = 100;

pub struct Audit {
    session_id: String,
    batches: Batches<Details>,
    summary: Mutex<Summary>,
    state: Arc<SharedState>,
    facts: Arc<HostFacts>,
    screen: Arc<Screen>,
}

/// One judged action on its way into the log.
#[derive(Clone, Copy)]
pub struct Judged<'a> {
    pub action: &'a Action,
    pub decision: &'a Decision,
    pub caller: Option<i32>,
    pub process: Option<&'a Process>,
    pub target: Option<&'a Target>,
}

/// What became of it.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub enforcement: Enforcement,
    /// How its question ended, if it needed one.
    pub review: Option<Settled>,
}

/// The parts of a record that take time to put into words.
struct Details {
    action: Action,
    caller: Option<i32>,
    process: Option<Process>,
    target: Option<Target>,
}

impl From<Enforcement> for Outcome {
    fn from(enforcement: Enforcement) -> Self {
        Self { enforcement, review: None }
    }
}

impl From<Settled> for Outcome {
    fn from(settled: Settled) -> Self {
        let enforcement =
            if settled.allows() { Enforcement::Allowed } else { Enforcement::Blocked };
        Self { enforcement, review: Some(settled) }
    }
}

impl Audit {
    pub fn new(
        session_id: &str,
        writer: Writer,
        state: Arc<SharedState>,
        facts: Arc<HostFacts>,
        screen: Arc<Screen>,
    ) -> Self {
        let batches = Batches::new(writer, &facts.dirs.state);
        Self {
            session_id: session_id.into(),
            batches,
            summary: Mutex::default(),
            state,
            facts,
            screen,
        }
    }

    /// Writes the record that the settings want, and says whether the action may count as recorded.
    pub fn record(&self, engine: &Engine, judged: &Judged, outcome: Outcome) -> bool {
        let Judged { action, decision, .. } = *judged;
        let processes = &self.facts.processes;
        if let Some(tid) = judged.caller
            && (action.is_spawn() || matches!(action, Action::NetConnect { .. }))
        {
            processes.forget_client(tid);
        }
        let is_routine = decision.is_routine();
        if is_routine && !is_wanted(engine, judged) {
            return true;
        }
        let is_blocked = outcome.enforcement == Enforcement::Blocked;
        let is_read = matches!(action, Action::FileRead { .. } | Action::DirList { .. });
        let is_of_file = is_read || file_of(action).is_some();
        let folds_repeats = match is_read {
            _ if is_blocked => true,
            true => engine.settings().supervisor.noise_reduction.batch_rapid_reads,
            false => is_routine && !is_of_file && !action.is_spawn(),
        };
        let likeness =
            folds_repeats.then(|| format!("{:?} {outcome:?} {action}", policy(decision, outcome)));
        let make = || {
            let describe = || match action {
                _ if is_routine && is_of_file => None,
                Action::HttpRequest { .. } | Action::ServiceCall { .. } if is_routine => {
                    judged.caller.map(|tid| processes.describe_client(tid))
                }
                _ => judged.caller.map(|tid| processes.describe(tid)),
            };
            let details = Details {
                action: action.clone(),
                caller: judged.caller,
                process: judged.process.cloned().or_else(describe),
                target: judged.target.cloned(),
            };
            let outline = self.outline(decision, outcome);
            if is_routine {
                self.tally_record(judged, &outline);
                return (outline, Some(details));
            }
            let record = self.complete(outline, details);
            if engine.settings().general.log_level >= LogLevel::Debug {
                let Record { summary, reason, .. } = &record;
                self.screen
                    .tell(&format!("{}: {summary} ({reason})", outcome.enforcement.as_str()));
            }
            self.tally_record(judged, &record);
            (record, None)
        };
        let urgency = if is_routine { Urgency::Soon } else { Urgency::Now };
        let is_recorded = self.batches.add(urgency, likeness, make, &self.completer());
        if is_blocked && !decision.has(Stance::Noise) || !is_blocked && !is_recorded {
            self.summary.lock().blocked_calls += 1;
        } else if outcome.enforcement == Enforcement::NotEnforced
            && decision.verdict != Verdict::Allow
        {
            self.summary.lock().observed_calls += 1;
        }
        is_recorded
    }

    /// Records something that is not a decision, and says whether it could.
    pub fn event(&self, kind: &str, severity: Severity, summary: &str) -> bool {
        let summary = self.state.redact(summary);
        let record = Record {
            time: paddock_store::now(),
            kind: kind.into(),
            severity,
            action: serde_json::json!({ "type": "Event", "event": kind }),
            reason: summary.clone(),
            summary,
            rule: kind.into(),
            count: 1,
            ..Record::default()
        };
        self.batches.add(Urgency::Now, None, || (record, None), &self.completer())
    }

    /// Tells the daemon's readers of something that the log does not hold.
    pub fn announce(&self, kind: &str, fields: impl FnOnce() -> serde_json::Value) {
        paddock_store::events::send(&self.facts.dirs.state, &self.session_id, kind, fields);
    }

    /// Starts the thread that writes each batch of routine records once it is `window` old.
    pub fn start_flushing(self: &Arc<Self>, window: Duration) -> std::io::Result<()> {
        let audit = Arc::clone(self);
        let flush = move || audit.batches.keep_flushing(window, &audit.completer());
        std::thread::Builder::new().name("recorder".into()).spawn(flush).map(drop)
    }

    /// Writes what is left, and the session's end.
    pub fn end(&self, status: i32) -> anyhow::Result<Summary> {
        self.batches.flush(&self.completer());
        let summary = self.summary.lock().clone();
        self.batches.end(status, serde_json::to_value(&summary)?)?;
        Ok(summary)
    }

    /// Reads or changes the summary. `change` must do nothing else.
    pub fn tally<T>(&self, change: impl FnOnce(&mut Summary) -> T) -> T {
        change(&mut self.summary.lock())
    }

    pub fn tally_changes(&self, changed: &paddock_undo::Summary, evicted: Evicted) {
        let [folders, git] = [&changed.folders, &changed.git].map(|all| {
            all.iter().take(MAX_SUMMARISED).map(|text| self.state.redact(text)).collect()
        });
        let mut summary = self.summary.lock();
        summary.created = changed.created;
        summary.modified = changed.modified;
        summary.deleted = changed.deleted;
        summary.folders = folders;
        summary.git = git;
        summary.evicted = evicted.journals.into_iter().collect();
        summary.thinned = evicted.thinned.into_iter().collect();
    }

    pub fn tally_host(&self, host: &Host, port: u16) {
        let host = HostRule::exactly(host, port).to_string();
        if self
            .tally(|summary| summary.hosts.len() < MAX_SUMMARISED && !summary.hosts.contains(&host))
        {
            let host = self.state.redact(&host);
            self.summary.lock().hosts.insert(host);
        }
    }

    fn completer(&self) -> impl Fn(Record, Details) -> Record {
        |record, details| self.complete(record, details)
    }

    /// Completes an outline, and takes the secrets out.
    fn complete(&self, record: Record, details: Details) -> Record {
        let (action, summary) = self.state.shown(&details.action);
        let process = match details.process {
            Some(known) => serde_json::to_value(known).unwrap_or_default(),
            None => serde_json::json!({ "pid": details.caller }),
        };
        let target = details.target.map(|target| {
            let hash = self.facts.programs.hash_of(&target, &self.facts.db);
            let mut value = serde_json::to_value(target).unwrap_or_default();
            self.state.redact_json(&mut value);
            value["sha256"] = hash.into();
            value
        });
        Record {
            action,
            summary,
            process,
            target,
            reason: self.state.redact(&record.reason),
            ..record
        }
    }

    /// What the decision alone says. Its reason may still hold secrets.
    fn outline(&self, decision: &Decision, outcome: Outcome) -> Record {
        let Outcome { enforcement, review } = outcome;
        let policy = policy(decision, outcome);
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
                .then(|| decision.remedy(&|text| self.state.redact(text)))
                .flatten(),
            policy,
            enforcement,
            review: review.map(|settled| settled.name().into()),
            count: 1,
            ..Record::default()
        }
    }

    fn tally_record(&self, judged: &Judged, record: &Record) {
        if record.enforcement == Enforcement::Blocked {
            let mut summary = self.summary.lock();
            let is_new = summary.blocked.iter().all(|known| known.action != record.summary);
            // The end of a command or of the session must not go unsaid among other refusals.
            let room = MAX_SUMMARISED * if record.rule == Rule::Ceiling.id() { 2 } else { 1 };
            if is_new && summary.blocked.len() < room && !judged.decision.has(Stance::Noise) {
                summary.blocked.push(Blocked {
                    action: record.summary.clone(),
                    rule: record.rule.clone(),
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
}

/// Whether the settings want a record of this routine action.
fn is_wanted(engine: &Engine, judged: &Judged) -> bool {
    let level = engine.settings().audit.completeness;
    match judged.action {
        _ if level == Completeness::All => true,
        Action::ProcessSpawn { .. } => level >= Completeness::Spawns,
        Action::NetConnect { address, .. } => {
            !address.starts_with("unix:") || !judged.decision.findings.is_empty()
        }
        Action::HttpRequest { .. } | Action::ServiceCall { .. } | Action::NetListen { .. } => true,
        action => {
            level >= Completeness::Io
                && file_of(action).is_some_and(|path| engine.places().zone(path) == Zone::Workspace)
        }
    }
}

fn file_of(action: &Action) -> Option<&std::path::Path> {
    match action {
        Action::FileRead { path }
        | Action::FileWrite { path }
        | Action::FileDelete { path }
        | Action::DirCreate { path }
        | Action::FileChmod { path, .. }
        | Action::FileRename { new_path: path, .. }
        | Action::FileLink { link_path: path, .. } => Some(path),
        _ => None,
    }
}

fn policy(decision: &Decision, outcome: Outcome) -> Policy {
    match decision.verdict {
        Verdict::Allow if outcome.enforcement == Enforcement::NotEnforced => Policy::NotGoverned,
        Verdict::Allow => Policy::Allow,
        Verdict::Queue(_) => Policy::Queue,
        Verdict::Deny => Policy::Deny,
    }
}
