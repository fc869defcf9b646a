//! From a verdict to what happens: have it recorded, ask about it, or carry it out.

use std::sync::atomic::Ordering::Relaxed;

use paddock_base::text::from_path;
use paddock_policy::{Action, Circumstances, Decision, Judge, Refusal, Ruling, Stance, Verdict};
use paddock_sandbox::procfs;
use paddock_store::audit::Enforcement;
use serde::Serialize;

use crate::{Session, now};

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
        let written = circumstances.content.filter(|_| !circumstances.is_provisional);
        let restored = written.and_then(|content| self.restored(&engine, action, content));
        let split = restored.as_ref().and_then(|restored| restored.split.as_ref());
        let circumstances = &Circumstances {
            inside: circumstances.inside || link.is_some(),
            rewrite: restored.as_ref().map(|restored| &restored.rewrite),
            content: split.map(|(_, split)| &split.through[..]).or(circumstances.content),
            ..*circumstances
        };
        if matches!(action, Action::NetConnect { port: 1.., .. }) && !circumstances.inside {
            self.watch_known_values(&engine);
        }
        let decision = {
            let state = self.state.read();
            let mut facts = self.machine.under(engine.places());
            facts.opened = circumstances.opened;
            let decision = engine.evaluate(action, circumstances, &facts, &state, now);
            if decision.findings.is_empty() && matches!(action, Action::FileRead { .. }) {
                state.note_read(now);
            }
            decision
        };
        let process = circumstances
            .caller
            .zip(circumstances.target)
            .map(|(tid, own)| self.lineage(tid, Some(own.parent)));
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
        let observed = self.observes.load(Relaxed) && !decision.has(Stance::Absolute);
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
        if let (Action::FileWrite { path }, Some(caller), None) =
            (action, circumstances.caller, written)
        {
            self.opens_for_writing(path, caller);
        }
        match action {
            Action::FileRead { path } => self.serve(&engine, path, &decision, circumstances.caller),
            _ => restored.map_or(Ruling::Allow, |restored| self.write(&engine, restored)),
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
        self.lineage(tid, parent_of(tid))
    }

    fn lineage(&self, tid: i32, parent: Option<i32>) -> Process {
        let one = |pid| Process {
            pid,
            program: procfs::program(pid)
                .map(|path| from_path(&path).into_owned())
                .unwrap_or_default(),
            parents: None,
        };
        let agent = self.machine.agent.load(Relaxed);
        let up = |pid: &i32| (*pid != agent).then(|| parent_of(*pid)).flatten();
        let parents = std::iter::successors(parent.filter(|_| tid != agent), up)
            .take_while(|&pid| self.is_contained(pid));
        Process { parents: Some(parents.take(MAX_PARENTS).map(one).collect()), ..one(tid) }
    }
}

fn parent_of(pid: i32) -> Option<i32> {
    procfs::stat(pid).ok().map(|stat| stat.parent)
}
