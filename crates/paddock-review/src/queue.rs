//! The questions of one session: those that are open, those that expired, and what was answered.

use std::collections::VecDeque;
use std::mem::discriminant;
use std::time::{Duration, Instant};

use paddock_policy::{Action, Decision, Fact, Finding, Grant, State, Ticket};
use paddock_terminal::Answer;

use crate::grants::{grants, is_covered};
use crate::item::Item;
use crate::waiters::Waiters;

/// While this many questions are open, further ones are denied.
const MAX_OPEN: usize = 16;
/// Expired questions can still be answered, for the retry.
const MAX_EXPIRED: usize = 64;
/// After this many denials in one folder or domain, the next is for all of it. Otherwise a walk
/// through a folder would ask about each file in turn.
const SINGLE_DENIALS: usize = 2;
/// How long after an approval the call that it was for may come back, and be recorded as approved.
const RETRY_TIME: Duration = Duration::from_secs(10);

/// `T` is what the driver wants back when a question ends.
pub struct Queue<T> {
    open: Vec<Open<T>>,
    expired: VecDeque<Open<T>>,
    /// What was approved and has not happened yet, each with the time of its answer.
    approved: Vec<(Action, Decision, Instant)>,
    asked: u64,
    refused: Vec<Grant>,
    /// The folder or domain of each denial.
    refused_in: Vec<Grant>,
    refused_wholly: Vec<Grant>,
    /// The subject of each question that was denied, and what the person said.
    denials: Vec<(Vec<Grant>, String)>,
    is_closed: bool,
}

/// A question.
#[derive(Clone)]
pub struct Open<T> {
    /// As a person sees it.
    pub item: Item,
    /// What it is about.
    pub action: Action,
    /// Why it is asked.
    pub decision: Decision,
    /// When it is denied unanswered.
    pub expires: Instant,
    /// The folder or domain that a denial would be for, as the question says.
    pub sweeps: Option<Grant>,
    /// The calls that wait for it.
    pub waiters: Waiters,
    /// The driver's own.
    pub context: T,
}

/// How a question ended, or why none was asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Settled {
    Approved,
    Learned,
    Denied,
    Expired,
    Unattended,
    Flooded,
}

/// What becomes of a decision that needs a person.
pub enum Admission {
    /// An answer has come since it was judged, so that judging it afresh gives another verdict.
    Outdated,
    /// Nobody is asked.
    Settled(Settled),
    /// The same is being asked already.
    Joins(Ticket),
    /// It takes a new question, and a denial of that would be for this folder or domain.
    New(Option<Grant>),
}

/// What an answer has done.
pub struct Answered<T> {
    /// The question itself, and then those that were settled with it.
    pub ended: Vec<Open<T>>,
    /// None for a denial.
    pub grants: Vec<Grant>,
}

impl Settled {
    /// Whether the call goes ahead.
    pub fn allows(self) -> bool {
        matches!(self, Self::Approved | Self::Learned)
    }

    /// As records spell it.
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

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self {
            open: Vec::new(),
            expired: VecDeque::new(),
            approved: Vec::new(),
            asked: 0,
            refused: Vec::new(),
            refused_in: Vec::new(),
            refused_wholly: Vec::new(),
            denials: Vec::new(),
            is_closed: false,
        }
    }
}

impl<T: Clone> Queue<T> {
    /// The oldest first.
    pub fn open(&self) -> &[Open<T>] {
        &self.open
    }

    /// Whether it takes no more questions.
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// `unasked` says why nobody would be asked anyway, if that is so.
    pub fn admit(&self, decision: &Decision, state: &State, unasked: Option<Settled>) -> Admission {
        if is_covered(decision, state) {
            return Admission::Outdated;
        }
        if self.was_refused(decision) {
            return Admission::Settled(Settled::Denied);
        }
        let about = subject(decision);
        match (unasked, self.open.iter().find(|open| subject(&open.decision) == about)) {
            (Some(settled), _) => Admission::Settled(settled),
            (None, Some(open)) => {
                open.waiters.ticket().map_or(Admission::Settled(Settled::Flooded), Admission::Joins)
            }
            _ if self.is_closed => Admission::Settled(Settled::Unattended),
            _ if self.open.len() >= MAX_OPEN => Admission::Settled(Settled::Flooded),
            _ => Admission::New(self.sweep_for(decision)),
        }
    }

    /// Opens a question, and gives it its id. One that returns after expiring keeps its id, so that
    /// a late answer still finds it.
    pub fn add(&mut self, mut open: Open<T>) -> &Open<T> {
        let about = subject(&open.decision);
        let earlier = self.expired.iter().position(|old| subject(&old.decision) == about);
        open.item.id = match earlier.and_then(|at| self.expired.remove(at)) {
            Some(old) => old.item.id,
            None => {
                self.asked += 1;
                format!("{}-{}", open.item.session_id, self.asked)
            }
        };
        self.open.push(open);
        &self.open[self.open.len() - 1]
    }

    /// Carries out an answer on `state`. The first one for a question wins.
    pub fn answer(
        &mut self,
        id: &str,
        answer: Answer,
        state: &mut State,
        now: Instant,
    ) -> Result<Answered<T>, String> {
        let found = self.open.iter().chain(&self.expired).find(|open| open.item.id == id);
        if found.is_some_and(|open| open.item.choices.iter().all(|choice| choice.answer != answer))
        {
            return Err(format!("that answer is not offered for {id}"));
        }
        let answered = self.take(id).ok_or_else(|| {
            format!("no question {id} is open; it may have been answered already")
        })?;
        let grants = grants(answer, &answered.action, &answered.decision);
        for grant in &grants {
            state.grant(grant.clone());
        }
        if grants.is_empty() {
            self.refused.extend(subject(&answered.decision));
            self.refused_in.extend(wider(&answered.decision).cloned());
            self.refused_wholly.extend(answered.sweeps.clone());
        }
        self.is_closed |= answer == Answer::Terminate;
        // Whatever this answer also covers, or a denial is plainly also meant for, is settled with it.
        let around = wider(&answered.decision);
        let goes_with_it = |open: &mut Open<T>| match answer {
            Answer::Terminate => true,
            Answer::Deny => around.is_some() && wider(&open.decision) == around,
            _ => is_covered(&open.decision, state),
        };
        let mut ended: Vec<_> = self.open.extract_if(.., goes_with_it).collect();
        ended.insert(0, answered);
        let approved = ended.iter().filter(|_| !grants.is_empty());
        self.approved
            .extend(approved.map(|open| (open.action.clone(), open.decision.clone(), now)));
        Ok(Answered { ended, grants })
    }

    /// Keeps what the person said in denying these.
    pub fn note_denial(&mut self, denied: &[Open<T>], note: &str) {
        self.denials.extend(denied.iter().map(|open| (subject(&open.decision), note.to_owned())));
    }

    /// What the person said, if they have denied this. It is empty if they said nothing.
    pub fn denial_of(&self, decision: &Decision) -> Option<&str> {
        let about = subject(decision);
        let found = self.denials.iter().rfind(|(denied, _)| *denied == about);
        found.map(|(_, note)| note.as_str()).or(self.was_refused(decision).then_some(""))
    }

    /// Why `action` was asked about, if it has just been approved. Each approval counts once.
    pub fn take_approval(&mut self, action: &Action, now: Instant) -> Option<Decision> {
        self.approved.retain(|(.., answered)| now < *answered + RETRY_TIME);
        let at = self.approved.iter().position(|(approved, ..)| approved == action)?;
        Some(self.approved.remove(at).1)
    }

    /// Whether [`take_approval`](Self::take_approval) could find any.
    pub fn has_approvals(&self) -> bool {
        !self.approved.is_empty()
    }

    /// Removes a question, open or expired.
    pub fn take(&mut self, id: &str) -> Option<Open<T>> {
        let is_it = |open: &Open<T>| open.item.id == id;
        match self.open.iter().position(is_it) {
            Some(at) => Some(self.open.remove(at)),
            None => self.expired.remove(self.expired.iter().position(is_it)?),
        }
    }

    /// Removes the questions whose time is up.
    pub fn expire(&mut self, now: Instant) -> Vec<Open<T>> {
        let due: Vec<_> = self.open.extract_if(.., |open| open.expires <= now).collect();
        for open in &due {
            self.expired.push_front(Open { waiters: Waiters::default(), ..open.clone() });
        }
        self.expired.truncate(MAX_EXPIRED);
        due
    }

    /// Takes no more questions, and gives those that were open.
    pub fn close(&mut self) -> Vec<Open<T>> {
        self.is_closed = true;
        std::mem::take(&mut self.open)
    }

    fn was_refused(&self, decision: &Decision) -> bool {
        // To deny changes in a folder says nothing about reading it.
        let holds =
            |whole: &Grant, part| discriminant(whole) == discriminant(part) && whole.includes(part);
        subject(decision).iter().any(|grant| {
            self.refused.contains(grant) || self.refused_wholly.iter().any(|all| holds(all, grant))
        })
    }

    fn sweep_for(&self, decision: &Decision) -> Option<Grant> {
        let denials = |wider| self.refused_in.iter().filter(|&known| known == wider).count();
        wider(decision).filter(|&wider| denials(wider) >= SINGLE_DENIALS).cloned()
    }
}

/// The folder, domain or command family that `decision` lies in.
fn wider(decision: &Decision) -> Option<&Grant> {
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
