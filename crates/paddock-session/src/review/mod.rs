//! Questions: what is asked, who may answer, and what an answer grants.

mod control;
mod item;
mod saved;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use paddock_policy::{Action, Decision, Engine, Grant, OnAnswer, Target, Ticket};
use paddock_store::audit::{Enforcement, Severity};
use paddock_store::memory::{Memory, Outcome};
use parking_lot::{Condvar, Mutex};

pub use self::control::{answer, list};
pub use self::item::{Answer, Choice, Item};
use crate::judge::{Judged, Process};
use crate::{Asking, Session};

/// While this many questions are open, further ones are denied.
const MAX_OPEN: usize = 16;
const MAX_WAITERS: usize = 16_384;
/// Expired questions can still be answered, for the retry.
const MAX_EXPIRED: usize = 64;
/// Three approvals within a few weeks.
const LEARNED: f64 = 2.5;

#[derive(Default)]
pub(crate) struct Reviews {
    queue: Mutex<Queue>,
    changed: Condvar,
    replying: Mutex<()>,
}

#[derive(Default)]
struct Queue {
    open: Vec<Open>,
    expired: VecDeque<Open>,
    refused: Vec<Grant>,
    asked: u64,
    /// The control socket, once the first question has made it necessary.
    socket: Option<std::path::PathBuf>,
    is_closed: bool,
}

struct Open {
    item: Item,
    action: Action,
    decision: Decision,
    process: Option<Process>,
    target: Option<Target>,
    expires: Instant,
    waiters: Vec<OnAnswer>,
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

fn reputation_keys(decision: &Decision) -> Vec<String> {
    if decision.is_sensitive() {
        Vec::new()
    } else {
        decision.grants().iter().map(Grant::to_string).collect()
    }
}

/// What a question is about. Calls with the same subject share one question.
fn subject(decision: &Decision) -> Vec<Grant> {
    let counted = decision.findings.iter().filter(|finding| finding.counts());
    counted.filter_map(|finding| finding.related.clone().or(finding.grant.clone())).collect()
}

impl Session {
    /// Puts a queued action to a person, unless it is settled without one.
    pub(crate) fn review(&self, engine: &Engine, judged: &Judged) -> Result<Ticket, Settled> {
        let (decision, session) = (judged.decision, self.me.upgrade().ok_or(Settled::Unattended)?);
        let about = subject(decision);
        if self.reviews.queue.lock().refused.iter().any(|refused| about.contains(refused)) {
            return Err(Settled::Denied);
        }
        if self.state.read().contained_by().is_none()
            && is_learned(engine, decision, &self.profile, &self.machine.memory)
        {
            decision.grants().into_iter().for_each(|grant| self.state.write().grant(grant));
            return Err(Settled::Learned);
        }
        let terminal = self.terminal.get().filter(|terminal| terminal.is_open());
        match self.mode.asking {
            Asking::Anywhere => {}
            Asking::Terminal if terminal.is_some() => {}
            _ => return Err(Settled::Unattended),
        }

        let mut queue = self.reviews.queue.lock();
        // It may have been answered since it was judged.
        if self.is_covered(decision) && engine.settings().proxy.filters.allowlist.enabled {
            return Ok(Box::new(|resume| resume(true)));
        }
        let id = match queue.open.iter().find(|open| subject(&open.decision) == about) {
            Some(open) if open.waiters.len() < MAX_WAITERS => open.item.id.clone(),
            None if queue.open.len() < MAX_OPEN && !queue.is_closed => {
                let earlier =
                    queue.expired.iter().position(|open| subject(&open.decision) == about);
                let earlier =
                    earlier.and_then(|at| queue.expired.remove(at)).map(|open| open.item.id);
                queue.asked += 1;
                let id = earlier.unwrap_or_else(|| format!("{}-{}", self.id, queue.asked));
                let open = self.open(engine, judged, id.clone());
                if queue.socket.is_none() {
                    queue.socket = Some(session.serve_reviews().map_err(|_| Settled::Unattended)?);
                }
                if let Some(terminal) = terminal {
                    let (session, id) = (Arc::clone(&session), id.clone());
                    // The relay's own thread must not wait for the log.
                    terminal.ask(
                        open.item.question(),
                        Box::new(move |answer| {
                            drop(std::thread::spawn(move || {
                                session.answered_at_terminal(&id, answer)
                            }))
                        }),
                    );
                }
                if queue.open.is_empty() || terminal.is_none() {
                    session.announce(open.item.clone());
                }
                queue.open.push(open);
                self.reviews.changed.notify_all();
                id
            }
            _ => return Err(Settled::Flooded),
        };
        let decision = decision.clone();
        Ok(Box::new(move |waiter| {
            let mut queue = session.reviews.queue.lock();
            match queue.open.iter_mut().find(|open| open.item.id == id) {
                Some(open) => open.waiters.push(waiter),
                None => {
                    drop(queue);
                    waiter(session.is_covered(&decision));
                }
            }
        }))
    }

    fn open(&self, engine: &Engine, judged: &Judged, id: String) -> Open {
        let patience = Duration::from_secs(engine.settings().proxy.review_timeout_seconds.into());
        let process =
            judged.process.cloned().or_else(|| judged.caller.map(|tid| self.process(tid)));
        Open {
            item: self.item(id, judged, process.as_ref(), patience),
            action: judged.action.clone(),
            decision: judged.decision.clone(),
            process,
            target: judged.target.cloned(),
            expires: Instant::now() + patience,
            waiters: Vec::new(),
        }
    }

    /// Whether answers so far cover all that `decision` objects to.
    fn is_covered(&self, decision: &Decision) -> bool {
        let state = self.state.read();
        let mut needy =
            decision.findings.iter().filter(|finding| finding.counts() && finding.grant.is_some());
        needy.all(|finding| {
            finding
                .grant
                .iter()
                .chain(&finding.related)
                .chain(&finding.widest)
                .any(|grant| state.covers(grant))
        })
    }

    fn answered_at_terminal(&self, id: &str, answer: Option<paddock_terminal::Answer>) {
        // It may have been answered elsewhere first.
        let _ = match answer {
            Some(answer) => self.answer(id, answer.into()),
            None if self.mode.asking == Asking::Anywhere => Ok(()),
            None => self.answer(id, Answer::Deny),
        };
    }

    /// The open questions.
    pub(crate) fn questions(&self) -> Vec<Item> {
        self.reviews.queue.lock().open.iter().map(|open| open.item.clone()).collect()
    }

    /// Carries out an answer. The first one for a question wins.
    pub(crate) fn answer(&self, id: &str, answer: Answer) -> Result<(), String> {
        let mut queue = self.reviews.queue.lock();
        let known = queue.open.iter().chain(&queue.expired).find(|open| open.item.id == id);
        let known = known.ok_or_else(|| {
            format!("no question {id} is open; it may have been answered already")
        })?;
        if !known.item.choices.iter().any(|choice| choice.answer == answer) {
            return Err(format!("that answer is not offered for {id}"));
        }
        let (decision, allows) =
            (known.decision.clone(), !matches!(answer, Answer::Deny | Answer::Terminate));
        let grants = item::grants(answer, &known.action, &decision);
        if answer == Answer::Remember
            && let Err(error) = saved::add(&self.machine.dirs.rules_file(&self.profile), &grants)
        {
            self.record_event(
                "rule_not_saved",
                Severity::Medium,
                &format!("the answer holds for this session only: {error:#}"),
            );
        }
        grants.into_iter().for_each(|grant| self.state.write().grant(grant));
        if !allows {
            queue.refused.extend(subject(&decision));
        }
        // Whatever this answer also covers, or a denial is plainly also meant for, is settled with it.
        let wider = |decision: &Decision| {
            decision.findings.iter().find_map(|finding| finding.wider.clone())
        };
        let is_settled = |open: &mut Open| match allows {
            _ if open.item.id == id || answer == Answer::Terminate => true,
            true => self.is_covered(&open.decision),
            false => wider(&decision).is_some() && wider(&open.decision) == wider(&decision),
        };
        let mut settled: Vec<_> = queue.open.extract_if(.., is_settled).collect();
        settled.extend(
            queue
                .expired
                .iter()
                .position(|open| open.item.id == id)
                .and_then(|at| queue.expired.remove(at)),
        );
        drop(queue);

        if answer == Answer::Terminate {
            self.terminate();
        }
        if answer != Answer::Mask {
            let outcome = if allows { Outcome::Approved(1.0) } else { Outcome::Denied(3.0) };
            let keys: Vec<_> = reputation_keys(&decision)
                .into_iter()
                .filter(|key| self.redact(key) == *key)
                .collect();
            // Not learning only means asking again.
            let _ = self.machine.memory.lock().observe(
                &self.profile,
                &keys,
                outcome,
                paddock_store::now(),
            );
        }
        settled.iter_mut().for_each(|open| {
            self.settle(open, if allows { Settled::Approved } else { Settled::Denied })
        });
        Ok(())
    }

    fn settle(&self, open: &mut Open, settled: Settled) {
        self.terminal.get().inspect(|terminal| terminal.withdraw(&open.item.id));
        let judged = Judged {
            action: &open.action,
            decision: &open.decision,
            caller: None,
            process: open.process.as_ref(),
            target: open.target.as_ref(),
        };
        let enforcement =
            if settled.allows() { Enforcement::Allowed } else { Enforcement::Blocked };
        let recorded = self.record(&self.engine(), &judged, enforcement, Some(settled.name()));
        open.waiters.drain(..).for_each(|waiter| waiter(settled.allows() && recorded));
    }

    /// Denies each question when its time is up. It sleeps while there is none.
    fn keep_expiring(&self) {
        let mut queue = self.reviews.queue.lock();
        while !queue.is_closed {
            let Some(at) = queue.open.iter().position(|open| open.expires <= Instant::now()) else {
                match queue.open.iter().map(|open| open.expires).min() {
                    Some(next) => drop(self.reviews.changed.wait_until(&mut queue, next)),
                    None => self.reviews.changed.wait(&mut queue),
                }
                continue;
            };
            let mut open = queue.open.remove(at);
            self.settle(&mut open, Settled::Expired);
            queue.expired.push_front(open);
            queue.expired.truncate(MAX_EXPIRED);
        }
    }

    /// Denies all that still waits, because the session ends.
    pub(crate) fn close_reviews(&self) {
        let _replied = self.reviews.replying.lock();
        let mut queue = self.reviews.queue.lock();
        queue.is_closed = true;
        queue.socket.take().map(std::fs::remove_file);
        std::mem::take(&mut queue.open)
            .iter_mut()
            .for_each(|open| self.settle(open, Settled::Expired));
        self.reviews.changed.notify_all();
    }
}
