//! Questions: what is asked, who may answer, and what an answer grants.

mod control;
mod item;
mod queue;
mod saved;
mod settle;

use std::time::{Duration, Instant};

use paddock_policy::{Decision, Engine, Finding, Grant, Ticket};
use paddock_store::memory::Memory;
use parking_lot::{Condvar, Mutex};

pub(crate) use self::control::by_short_name;
pub use self::control::{answer, list};
pub use self::item::{Answer, Choice, Item};
use self::queue::{Open, Queue, Waiters};
use crate::judge::Judged;
use crate::{Asking, Session};

/// Three approvals within a few weeks.
const LEARNED: f64 = 2.5;

/// The locks are taken in the order of the fields, and before the session's state.
#[derive(Default)]
pub(crate) struct Reviews {
    /// Held while a question ends, so that the session does not end before that is on record.
    ending: Mutex<()>,
    queue: Mutex<Queue>,
    changed: Condvar,
}

/// How a question ended, or why none was asked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Settled {
    Approved,
    Learned,
    Denied,
    Expired,
    Unattended,
    Flooded,
}

impl Settled {
    pub fn allows(self) -> bool {
        matches!(self, Self::Approved | Self::Learned)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Approved => "approved",
            Self::Learned => "learned",
            Self::Denied => "denied",
            Self::Expired => "expired",
            Self::Unattended => "unattended",
            Self::Flooded => "flooded",
        }
    }
}

/// Whether earlier approvals allow a queued action. Never a sensitive one.
pub(crate) fn is_learned(
    engine: &Engine,
    decision: &Decision,
    profile: &str,
    memory: &Mutex<Memory>,
) -> bool {
    let trusted = |key: &String| {
        memory.lock().score(profile, key, paddock_store::now()).is_ok_and(|score| score >= LEARNED)
    };
    let keys = reputation_keys(decision);
    engine.settings().review.learn && !keys.is_empty() && keys.iter().all(trusted)
}

/// Whether an answer may outlast the session. One that opens a control socket may not.
fn may_last(decision: &Decision) -> bool {
    let opens_socket = |f: &Finding| f.counts() && matches!(f.also, Some(Grant::SocketsOf(_)));
    !decision.is_sensitive() && !decision.findings.iter().any(opens_socket)
}

fn reputation_keys(decision: &Decision) -> Vec<String> {
    decision.grants().iter().filter(|_| may_last(decision)).map(Grant::to_string).collect()
}

impl Session {
    /// Puts a queued action to a person, unless it is settled without one.
    pub(crate) fn review(&self, engine: &Engine, judged: &Judged) -> Result<Ticket, Settled> {
        let (decision, session) = (judged.decision, self.me.upgrade().ok_or(Settled::Unattended)?);
        let is_contained = self.state.read().contained_by().is_some();
        let learned =
            !is_contained && is_learned(engine, decision, &self.profile, &self.machine.memory);

        let mut queue = self.reviews.queue.lock();
        // It may have been answered since it was judged.
        if self.is_covered(decision) && engine.settings().proxy.filters.allowlist.enabled {
            return Ok(Box::new(|resume| resume(true)));
        }
        if queue.was_refused(decision) {
            return Err(Settled::Denied);
        }
        if learned {
            decision.grants().into_iter().for_each(|grant| self.state.write().grant(grant));
            return Err(Settled::Learned);
        }
        let terminal = self.terminal.get().filter(|terminal| terminal.is_open());
        match self.mode.asking {
            Asking::Anywhere => {}
            Asking::Terminal if terminal.is_some() => {}
            _ => return Err(Settled::Unattended),
        }
        if let Some(open) = queue.about(decision) {
            return open.waiters.ticket().ok_or(Settled::Flooded);
        }
        if !queue.has_room() {
            return Err(if queue.is_closed { Settled::Unattended } else { Settled::Flooded });
        }
        if queue.socket.is_none() {
            queue.socket = Some(session.serve_reviews().map_err(|_| Settled::Unattended)?);
        }

        let open = self.open(engine, judged, &mut queue);
        // One notification is enough to bring the user to the terminal.
        session.announce(open.item.clone(), queue.open.is_empty() || terminal.is_none());
        if let Some(terminal) = terminal {
            let id = open.item.id.clone();
            // The relay's own thread must not wait for the log.
            let on_answer = move |answer: Option<Answer>| {
                std::thread::spawn(move || session.answered_at_terminal(&id, answer));
            };
            terminal.ask(open.item.question(), Box::new(on_answer));
        }
        let ticket = open.waiters.ticket();
        queue.open.push(open);
        self.reviews.changed.notify_all();
        ticket.ok_or(Settled::Flooded)
    }

    fn open(&self, engine: &Engine, judged: &Judged, queue: &mut Queue) -> Open {
        let patience = Duration::from_secs(engine.settings().proxy.review_timeout_seconds.into());
        let process =
            judged.process.cloned().or_else(|| judged.caller.map(|tid| self.process(tid)));
        let (id, sweeps) =
            (queue.id_for(&self.id, judged.decision), queue.sweep_for(judged.decision));
        Open {
            item: self.item(id, judged, process.as_ref(), sweeps.as_ref(), patience),
            action: judged.action.clone(),
            decision: judged.decision.clone(),
            process,
            target: judged.target.cloned(),
            expires: Instant::now() + patience,
            sweeps,
            waiters: Waiters::default(),
        }
    }

    /// Whether answers so far cover all that `decision` objects to, so that judging it afresh
    /// gives another verdict.
    fn is_covered(&self, decision: &Decision) -> bool {
        let state = self.state.read();
        let mut needy =
            decision.findings.iter().filter(|f| f.counts() && f.grant.is_some()).peekable();
        needy.peek().is_some()
            && needy
                .all(|f| f.grant.iter().chain(&f.related).chain(&f.widest).any(|g| state.covers(g)))
    }
}
