//! From a verdict to what happens: record it, ask about it, or carry it out.

use std::sync::atomic::Ordering::Relaxed;

use paddock_policy::places::Zone;
use paddock_policy::settings::{Completeness, LogLevel};
use paddock_policy::text::from_path;
use paddock_policy::{
    Action, Circumstances, Decision, Engine, Judge, Origin, Refusal, Ruling, Stance, Verdict,
};
use paddock_sandbox::procfs;
use paddock_store::audit::{Enforcement, Policy, Record, Severity};
use serde::Serialize;

use crate::recorder::Urgency;
use crate::session::Blocked;
use crate::{Session, now};

/// The summary lists no more than this of anything.
const MAX_SUMMARISED: usize = 100;
const MAX_PARENTS: usize = 32;

/// Who acts, by what they really run now.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Process {
    pub pid: i32,
    pub program: String,
    /// The nearest first, up to the session's first process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parents: Option<Vec<Process>>,
}

impl Process {
    pub fn name(&self) -> &str {
        self.program.rsplit('/').next().unwrap_or_default()
    }
}

/// One judged action on its way into the log.
pub(crate) struct Judged<'a> {
    pub action: &'a Action,
    pub decision: &'a Decision,
    pub caller: Option<i32>,
    pub process: Option<&'a Process>,
    pub target: Option<&'a paddock_policy::Target>,
}

impl Judge for Session {
    fn judge(&self, action: &Action, circumstances: &Circumstances) -> Ruling {
        let (engine, now) = (self.engine(), now());
        let link = circumstances.target.and_then(crate::announce::link_in);
        let circumstances =
            &Circumstances { inside: circumstances.inside || link.is_some(), ..*circumstances };
        let decision = {
            let state = self.state.read();
            let decision = engine.evaluate(
                action,
                circumstances,
                &self.machine.under(engine.places()),
                &state,
                now,
            );
            if decision.findings.is_empty() && matches!(action, Action::FileRead { .. }) {
                state.note_read(now);
            }
            decision
        };
        let process =
            circumstances.caller.filter(|_| action.is_spawn()).map(|tid| self.process(tid));
        let judged = Judged {
            action,
            decision: &decision,
            caller: circumstances.caller,
            process: process.as_ref(),
            target: circumstances.target,
        };

        if self.machine.registries.could_explain(&decision) {
            return self.after_discovery();
        }
        let observed = self.mode.observe && !decision.has(Stance::Absolute);
        let (enforcement, review) = match decision.verdict {
            Verdict::Allow if decision.has(Stance::Ungoverned) => (Enforcement::NotEnforced, None),
            Verdict::Allow => (Enforcement::Allowed, None),
            _ if observed => (Enforcement::NotEnforced, None),
            Verdict::Deny => (Enforcement::Blocked, None),
            Verdict::Queue(_) => match self.review(&engine, &judged) {
                Ok(ticket) => return Ruling::Wait(ticket),
                Err(settled) => (
                    if settled.allows() { Enforcement::Allowed } else { Enforcement::Blocked },
                    Some(settled.name()),
                ),
            },
        };
        let recorded = circumstances.carried && decision.is_routine()
            || self.record(&engine, &judged, enforcement, review);
        let happens = enforcement != Enforcement::Blocked && recorded;
        if !decision.findings.is_empty() && !circumstances.carried || action.is_spawn() {
            self.state.write().note(action, &decision, happens, now);
        }
        match (happens, recorded) {
            (true, _) => {}
            (_, true) => return Ruling::Refuse(self.refusal(&decision, review)),
            (_, false) => {
                self.summary.lock().blocked_calls += u64::from(enforcement != Enforcement::Blocked);
                let reason =
                    "The audit log cannot be written, and nothing happens unrecorded.".into();
                return Ruling::Refuse(Refusal {
                    rule: "audit_read_only".into(),
                    reason,
                    hint: None,
                });
            }
        }
        if let (Some(process), Some(target)) = (&process, circumstances.target) {
            self.spawned(action, process, target);
            link.inspect(|url| self.show_link(url, process, target));
        }
        match action {
            Action::FileRead { path } => self.serve(&engine, path, &decision, circumstances.caller),
            _ => Ruling::Allow,
        }
    }
}

impl Session {
    /// Before anybody is asked about a host, the package managers are: it may be their registry.
    fn after_discovery(&self) -> Ruling {
        let session = self.me.upgrade();
        Ruling::Wait(Box::new(move |resume| {
            std::thread::spawn(move || {
                session.inspect(|own| {
                    own.machine.registries.discover(
                        &own.machine,
                        own.engine().places(),
                        Some(own.gateway()),
                    )
                });
                resume(true);
            });
        }))
    }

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
            let record = self.make_record(
                judged,
                policy,
                enforcement,
                review,
                is_routine && (path.is_some() || is_read),
            );
            if !is_routine && settings.general.log_level == LogLevel::Debug {
                self.tell(&format!(
                    "{}: {} ({})",
                    enforcement.as_str(),
                    record.summary,
                    record.reason
                ));
            }
            self.tally(judged, &record);
            (record, judged.target.cloned())
        };
        let urgency = if is_routine { Urgency::Soon } else { Urgency::Now };
        self.recorder.add(urgency, likeness, make, &|target| self.describe_target(target))
    }

    fn make_record(
        &self,
        judged: &Judged,
        policy: Policy,
        enforcement: Enforcement,
        review: Option<&str>,
        compact: bool,
    ) -> Record {
        let Judged { action, decision, .. } = *judged;
        let process = match (judged.process, judged.caller) {
            (Some(known), _) => serde_json::to_value(known),
            (None, Some(tid)) if !compact => serde_json::to_value(self.process(tid)),
            (None, caller) => Ok(serde_json::json!({ "pid": caller })),
        };
        let reason = match (policy, enforcement) {
            (Policy::Deny, Enforcement::NotEnforced) => {
                format!("Observed — Policy Would Deny. {}", decision.reason())
            }
            (Policy::Queue, Enforcement::NotEnforced) => {
                format!("Observed — Policy Would Ask. {}", decision.reason())
            }
            _ => decision.reason().into_owned(),
        };
        let (action, summary) = self.shown(action);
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
            action,
            summary,
            process: process.unwrap_or_default(),
            target: None,
            score: decision.score,
            reason: self.redact(&reason),
            rule: decision.cause().map(|cause| cause.rule.to_string()).unwrap_or_default(),
            remedy: decision
                .remedy(&|text| self.redact(text))
                .filter(|_| decision.verdict != Verdict::Allow),
            policy,
            enforcement,
            review: review.map(String::from),
            count: 1,
        }
    }

    /// An action as JSON and in words, without secrets.
    pub(crate) fn shown(&self, action: &Action) -> (serde_json::Value, String) {
        let mut value = serde_json::to_value(action).unwrap_or_default();
        self.redact_json(&mut value);
        let words = serde::Deserialize::deserialize(&value).map(|clean: Action| clean.to_string());
        (
            value,
            paddock_policy::text::shorten(
                &words.unwrap_or_else(|_| self.redact(&action.to_string())),
                2048,
            )
            .into_owned(),
        )
    }

    fn tally(&self, judged: &Judged, record: &Record) {
        let mut summary = self.summary.lock();
        if record.enforcement == Enforcement::Blocked {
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
            return;
        }
        let host = match judged.action {
            Action::HttpRequest { url, .. } => {
                Origin::parse(url).map(|origin| (origin.host, origin.port))
            }
            Action::NetConnect { address, port } if !judged.decision.findings.is_empty() => {
                paddock_policy::Host::parse(address).map(|host| (host, *port))
            }
            _ => None,
        };
        if let Some((host, port)) = host.filter(|_| summary.hosts.len() < MAX_SUMMARISED) {
            summary
                .hosts
                .insert(self.redact(&paddock_policy::HostRule::exactly(&host, port).to_string()));
        }
    }

    fn refusal(&self, decision: &Decision, review: Option<&str>) -> Refusal {
        let cause = decision.cause();
        let remedy = decision
            .remedy(&|text| self.redact(text))
            .map(|remedy| format!("The user can allow this with: {remedy}"));
        let unasked =
            review.map(|_| " It needs the user's consent, and did not get it.").unwrap_or_default();
        Refusal {
            rule: cause.map(|cause| cause.rule.to_string()).unwrap_or_default(),
            reason: self.redact(&format!("{}{unasked}", decision.reason())),
            hint: cause.and_then(|cause| cause.hint.clone()).or(remedy),
        }
    }

    pub(crate) fn process(&self, tid: i32) -> Process {
        let one = |pid| Process {
            pid,
            program: procfs::program(pid)
                .map(|path| from_path(&path).into_owned())
                .unwrap_or_default(),
            parents: None,
        };
        let (agent, parent) = (self.machine.agent.load(Relaxed), |pid: &i32| {
            procfs::stat(*pid).ok().map(|stat| stat.parent)
        });
        let up = |pid: &i32| (*pid != agent).then(|| parent(pid)).flatten();
        let parents = std::iter::successors(up(&tid), up).take_while(|&pid| self.is_contained(pid));
        Process { parents: Some(parents.take(MAX_PARENTS).map(one).collect()), ..one(tid) }
    }
}
