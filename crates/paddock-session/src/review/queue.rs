//! The questions of one session: those that are open, those that expired, and what was denied.

use std::collections::VecDeque;
use std::mem::discriminant;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use paddock_policy::{Action, Decision, Fact, Finding, Grant, OnAnswer, Target, Ticket};
use parking_lot::Mutex;

use super::Item;
use crate::judge::Process;

/// While this many questions are open, further ones are denied.
const MAX_OPEN: usize = 16;
const MAX_WAITERS: usize = 16_384;
/// Expired questions can still be answered, for the retry.
const MAX_EXPIRED: usize = 64;
/// After this many denials in one folder or domain, the next is for all of it. Otherwise a walk
/// through a folder would ask about each file in turn.
const SINGLE_DENIALS: usize = 2;

#[derive(Default)]
pub struct Queue {
    pub open: Vec<Open>,
    /// The control socket, once the first question has made it necessary.
    pub socket: Option<PathBuf>,
    pub is_closed: bool,
    expired: VecDeque<Open>,
    asked: u64,
    refused: Vec<Grant>,
    /// The folder or domain of each denial.
    refused_in: Vec<Grant>,
    refused_wholly: Vec<Grant>,
}

#[derive(Clone)]
pub struct Open {
    pub item: Item,
    pub action: Action,
    pub decision: Decision,
    pub process: Option<Process>,
    pub target: Option<Target>,
    pub expires: Instant,
    /// The folder or domain that a denial would be for, as the question says.
    pub sweeps: Option<Grant>,
    pub waiters: Waiters,
}

/// The calls that wait for one question. One that comes after the answer gets it at once.
#[derive(Clone, Default)]
pub struct Waiters(Arc<Mutex<(Vec<OnAnswer>, Option<bool>)>>);

impl Queue {
    pub fn has_room(&self) -> bool {
        self.open.len() < MAX_OPEN && !self.is_closed
    }

    /// The open question that `decision` folds into.
    pub fn about(&self, decision: &Decision) -> Option<&Open> {
        let about = subject(decision);
        self.open.iter().find(|open| subject(&open.decision) == about)
    }

    /// A question that returns after expiring keeps its id, so that a late answer still finds it.
    pub fn id_for(&mut self, session: &str, decision: &Decision) -> String {
        let about = subject(decision);
        let earlier = self.expired.iter().position(|open| subject(&open.decision) == about);
        earlier.and_then(|at| self.expired.remove(at)).map(|open| open.item.id).unwrap_or_else(
            || {
                self.asked += 1;
                format!("{session}-{}", self.asked)
            },
        )
    }

    pub fn find(&self, id: &str) -> Option<&Open> {
        self.open.iter().chain(&self.expired).find(|open| open.item.id == id)
    }

    /// Removes a question, open or expired.
    pub fn take(&mut self, id: &str) -> Option<Open> {
        let is_it = |open: &Open| open.item.id == id;
        match self.open.iter().position(is_it) {
            Some(at) => Some(self.open.remove(at)),
            None => self.expired.remove(self.expired.iter().position(is_it)?),
        }
    }

    /// Removes the questions whose time is up.
    pub fn expire(&mut self, now: Instant) -> Vec<Open> {
        let due: Vec<_> = self.open.extract_if(.., |open| open.expires <= now).collect();
        for open in &due {
            self.expired.push_front(Open { waiters: Waiters::default(), ..open.clone() });
        }
        self.expired.truncate(MAX_EXPIRED);
        due
    }

    pub fn refuse(&mut self, denied: &Open) {
        self.refused.extend(subject(&denied.decision));
        self.refused_in.extend(wider(&denied.decision).cloned());
        self.refused_wholly.extend(denied.sweeps.clone());
    }

    pub fn was_refused(&self, decision: &Decision) -> bool {
        // To deny changes in a folder says nothing about reading it.
        let holds =
            |whole: &Grant, part| discriminant(whole) == discriminant(part) && whole.includes(part);
        subject(decision).iter().any(|grant| {
            self.refused.contains(grant) || self.refused_wholly.iter().any(|all| holds(all, grant))
        })
    }

    /// The folder or domain that a denial of `decision` should now be for.
    pub fn sweep_for(&self, decision: &Decision) -> Option<Grant> {
        let denials = |wider| self.refused_in.iter().filter(|&known| known == wider).count();
        wider(decision).filter(|&wider| denials(wider) >= SINGLE_DENIALS).cloned()
    }
}

impl Waiters {
    /// `None` if too many wait already.
    pub fn ticket(&self) -> Option<Ticket> {
        let shared = Arc::clone(&self.0);
        let register = move |waiter: OnAnswer| {
            let mut state = shared.lock();
            let Some(allowed) = state.1 else { return state.0.push(waiter) };
            drop(state);
            waiter(allowed);
        };
        (self.0.lock().0.len() < MAX_WAITERS).then(|| Box::new(register) as _)
    }

    pub fn release(&self, allowed: bool) {
        let (waiting, _) = std::mem::replace(&mut *self.0.lock(), (Vec::new(), Some(allowed)));
        waiting.into_iter().for_each(|waiter| waiter(allowed));
    }
}

/// The folder, domain or command family that `decision` lies in.
pub fn wider(decision: &Decision) -> Option<&Grant> {
    decision.findings.iter().filter(|finding| finding.counts()).find_map(|f| f.wider.as_ref())
}

/// What a question is about. Calls with the same subject share one question. What the session did
/// before changes from call to call, so it is the subject only where the deed itself is allowed.
fn subject(decision: &Decision) -> Vec<Grant> {
    let of = |is_meant: fn(&Finding) -> bool| -> Vec<_> {
        let meant =
            decision.findings.iter().filter(|finding| finding.counts() && is_meant(finding));
        meant.filter_map(|finding| finding.related.clone().or(finding.grant.clone())).collect()
    };
    let deeds = of(|finding| finding.fact == Fact::Deed);
    if deeds.is_empty() { of(|_| true) } else { deeds }
}
