//! How questions end: by an answer, by time, or because nobody is left to answer.
//!
//! A question leaves the queue and the screen under the queue's lock, so the first ending wins.
//! The log, the store and the waiting calls come afterwards, so that a slow disk stalls no other call.

use std::time::Instant;

use paddock_policy::Grant;
use paddock_store::audit::{Enforcement, Severity};
use paddock_store::memory::Outcome;
use parking_lot::MutexGuard;

use super::queue::{Open, Queue, wider};
use super::{Answer, Settled, item, reputation_keys, saved};
use crate::judge::Judged;
use crate::{Asking, Session};

impl Session {
    /// Carries out an answer. The first one for a question wins.
    pub(super) fn answer(&self, id: &str, answer: Answer) -> Result<(), String> {
        let mut queue = self.reviews.queue.lock();
        let is_offered = |open: &Open| open.item.choices.iter().any(|own| own.answer == answer);
        if queue.find(id).is_some_and(|open| !is_offered(open)) {
            return Err(format!("that answer is not offered for {id}"));
        }
        let answered = queue.take(id).ok_or_else(|| {
            format!("no question {id} is open; it may have been answered already")
        })?;
        let grants = item::grants(answer, &answered.action, &answered.decision);
        let allows = !grants.is_empty();
        grants.iter().for_each(|grant| self.state.write().grant(grant.clone()));
        if !allows {
            queue.refuse(&answered);
        }
        queue.is_closed |= answer == Answer::Terminate;
        // Whatever this answer also covers, or a denial is plainly also meant for, is settled with it.
        let around = wider(&answered.decision);
        let goes_with_it = |open: &mut Open| match answer {
            Answer::Terminate => true,
            Answer::Deny => around.is_some() && wider(&open.decision) == around,
            _ => self.is_covered(&open.decision),
        };
        let mut ended: Vec<_> = queue.open.extract_if(.., goes_with_it).collect();
        ended.insert(0, answered);
        self.withdraw(queue, &ended);

        self.remember(&ended[0], answer, &grants);
        if answer != Answer::Terminate {
            self.settle(&ended, if allows { Settled::Approved } else { Settled::Denied });
            return Ok(());
        }
        // These calls never return, or their programs would run on until the kill arrives.
        for open in &ended {
            self.record_ending(open, Settled::Denied);
        }
        self.terminate();
        Ok(())
    }

    /// `None` means that the terminal has closed.
    pub(super) fn answered_at_terminal(&self, id: &str, answer: Option<Answer>) {
        let _ending = self.reviews.ending.lock();
        match answer {
            // It may have been answered elsewhere first.
            Some(answer) => drop(self.answer(id, answer)),
            None if self.mode.asking == Asking::Anywhere => {}
            // The user has said nothing, so nothing is learned from it.
            None => {
                let abandoned = self.reviews.queue.lock().take(id);
                self.settle(abandoned.as_slice(), Settled::Unattended);
            }
        }
    }

    /// Denies each question when its time is up. It sleeps while there is none.
    pub(super) fn keep_expiring(&self) {
        loop {
            let ending = self.reviews.ending.lock();
            let mut queue = self.reviews.queue.lock();
            let due = queue.expire(Instant::now());
            if !due.is_empty() {
                self.withdraw(queue, &due);
                self.settle(&due, Settled::Expired);
                continue;
            }
            drop(ending);
            match queue.open.iter().map(|open| open.expires).min() {
                Some(next) => drop(self.reviews.changed.wait_until(&mut queue, next)),
                None if queue.is_closed => return,
                None => self.reviews.changed.wait(&mut queue),
            }
        }
    }

    /// Denies all that still waits, because the session ends.
    pub(crate) fn close_reviews(&self) {
        let _ending = self.reviews.ending.lock();
        let mut queue = self.reviews.queue.lock();
        queue.is_closed = true;
        queue.socket.take().inspect(|socket| super::control::close(socket));
        let left = std::mem::take(&mut queue.open);
        self.withdraw(queue, &left);
        self.settle(&left, Settled::Expired);
    }

    /// Takes questions off the screen, and only then lets another one have their id.
    fn withdraw(&self, _queue: MutexGuard<Queue>, ended: &[Open]) {
        if let Some(terminal) = self.terminal.get() {
            ended.iter().for_each(|open| terminal.withdraw(&open.item.id));
        }
        self.reviews.changed.notify_all();
    }

    /// Keeps what later sessions should know of an answer.
    fn remember(&self, answered: &Open, answer: Answer, grants: &[Grant]) {
        if answer == Answer::Remember
            && let Err(error) = saved::add(&self.machine.dirs.rules_file(&self.profile), grants)
        {
            let summary = format!("the answer holds for this session only: {error:#}");
            self.record_event("rule_not_saved", Severity::Medium, &summary);
            self.tell(&summary);
        }
        let outcome = match answer {
            Answer::Mask => return,
            Answer::Deny | Answer::Terminate => Outcome::Denied(3.0),
            _ => Outcome::Approved(1.0),
        };
        let mut keys = reputation_keys(&answered.decision);
        keys.retain(|key| self.redact(key) == *key);
        // Not learning only means asking again.
        let _ =
            self.machine.memory.lock().observe(&self.profile, &keys, outcome, paddock_store::now());
    }

    fn settle(&self, ended: &[Open], settled: Settled) {
        for open in ended {
            let recorded = self.record_ending(open, settled);
            open.waiters.release(settled.allows() && recorded);
        }
    }

    fn record_ending(&self, open: &Open, settled: Settled) -> bool {
        let judged = Judged {
            action: &open.action,
            decision: &open.decision,
            caller: None,
            process: open.process.as_ref(),
            target: open.target.as_ref(),
        };
        let enforcement =
            if settled.allows() { Enforcement::Allowed } else { Enforcement::Blocked };
        self.record(&self.engine(), &judged, enforcement, Some(settled.name()))
    }
}
