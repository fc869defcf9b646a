//! Drives the queue: shows its questions, lets them expire, and carries out the answers.
//!
//! A question leaves the queue and the screen under the queue's lock, so the first ending wins.
//! The log, the store and the waiting calls come afterwards, so that a slow disk stalls no other call.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use paddock_base::Trace;
use paddock_gateway::may_block;
use paddock_policy::{Action, Decision, Engine, Facts, Target, Ticket};
use paddock_review::{
    Admission, Answer, Answered, Item, Open, Queue, Settled, Waiters, reputation_keys,
};
use paddock_store::audit::Severity;
use paddock_store::memory::Outcome;
use parking_lot::{Condvar, Mutex, MutexGuard};
use serde_json::json;

use super::announce::Announcer;
use super::outcome::{self, Answerer};
use super::wording::Wording;
use super::{command, saved};
use crate::audit::{Audit, Judged};
use crate::control::{self, Replied, Reply, Request};
use crate::inspect::{HostFacts, Process};
use crate::rules::Rules;
use crate::screen::Screen;

/// The real-time signal that has a supervisor end its session.
pub const KILL: i32 = 60;
/// Three approvals within a few weeks.
const LEARNED: f64 = 2.5;

/// Who answers questions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Asking {
    /// The person at the terminal. Without one, a queued call is denied.
    #[default]
    Terminal,
    /// Also without a terminal, a call waits for `paddock review` or the dashboard.
    Anywhere,
    /// No person, but `review.command` if there is one.
    OnlyCommand,
    /// Nobody.
    Never,
}

pub struct Questions {
    asking: Asking,
    wording: Wording,
    announcer: Announcer,
    rules: Arc<Rules>,
    audit: Arc<Audit>,
    screen: Arc<Screen>,
    /// Held while a question ends, so that the session does not end before that is on record.
    ending: Mutex<()>,
    /// The control socket, once the first question has made it necessary.
    socket: Mutex<Option<PathBuf>>,
    queue: Mutex<Queue<Asker>>,
    changed: Condvar,
    /// Saves routine calls the queue's lock.
    has_approvals: AtomicBool,
}

/// Who asked, for the record of a denial.
#[derive(Clone)]
struct Asker {
    process: Option<Process>,
    target: Option<Target>,
}

/// Whether earlier approvals allow a queued action. Never a sensitive one.
pub fn is_learned(engine: &Engine, decision: &Decision, profile: &str, facts: &HostFacts) -> bool {
    let is_trusted = |key: &String| {
        let score = facts.db.lock().score(profile, key, paddock_store::now());
        score.or_trace("reading what was learned").is_some_and(|score| score >= LEARNED)
    };
    let keys = reputation_keys(decision);
    engine.settings().review.learn && !keys.is_empty() && may_block(|| keys.iter().all(is_trusted))
}

impl Questions {
    pub fn new(
        asking: Asking,
        wording: Wording,
        announcer: Announcer,
        rules: Arc<Rules>,
        audit: Arc<Audit>,
        screen: Arc<Screen>,
    ) -> Arc<Self> {
        Arc::new(Self {
            asking,
            wording,
            announcer,
            rules,
            audit,
            screen,
            ending: Mutex::default(),
            socket: Mutex::default(),
            queue: Mutex::default(),
            changed: Condvar::new(),
            has_approvals: AtomicBool::new(false),
        })
    }

    /// Settles a queued action without a person if it can, and else gives a ticket to wait with.
    pub fn ask(self: &Arc<Self>, engine: &Engine, judged: &Judged) -> Result<Settled, Ticket> {
        let state = &self.wording.state;
        let unasked = self.unasked(engine, judged.decision);
        let mut prepared = None;
        loop {
            let mut queue = self.queue.lock();
            let admission = queue.admit(judged.decision, &state.read(), unasked);
            match (admission, prepared.take()) {
                (Admission::Outdated, _) => return Err(Box::new(|resume| resume(true))),
                (Admission::Joins(ticket), _) => return Err(ticket),
                (Admission::Settled(Settled::Learned), _) => {
                    judged
                        .decision
                        .grants()
                        .into_iter()
                        .for_each(|grant| state.write().grant(grant));
                    return Ok(Settled::Learned);
                }
                (Admission::Settled(settled), _) => return Ok(settled),
                (Admission::New(_), Some(open)) => {
                    let is_first = queue.open().is_empty();
                    let open = queue.add(open).clone();
                    self.show(&open, queue);
                    // One notification is enough to bring the user to the terminal.
                    let notifies = is_first || !self.screen.can_ask();
                    self.announcer.announce(self.rules.engine(), open.item.clone(), notifies);
                    if let Err(why) = self.consult(engine, &open.item) {
                        let questions = Arc::clone(self);
                        std::thread::spawn(move || {
                            let _ending = questions.ending.lock();
                            questions.reviewed(&open.item.id, Err(why));
                        });
                    }
                    return open.waiters.ticket().map_or(Ok(Settled::Flooded), Err);
                }
                // Wording it takes time, and meanwhile the same may be asked or answered.
                (Admission::New(sweeps), None) => {
                    drop(queue);
                    if self.listen().or_trace("opening the control socket").is_none() {
                        return Ok(Settled::Unattended);
                    }
                    prepared = Some(self.word(engine, judged, sweeps));
                }
            }
        }
    }

    /// Why `action` was asked about, if it has just been approved.
    pub fn take_approval(&self, action: &Action) -> Option<Decision> {
        if !self.has_approvals.load(SeqCst) {
            return None;
        }
        let mut queue = self.queue.lock();
        let decision = queue.take_approval(action, Instant::now());
        self.has_approvals.store(queue.has_approvals(), SeqCst);
        decision
    }

    /// What the user said, if they have denied this.
    pub fn denial_of(&self, decision: &Decision) -> Option<String> {
        self.queue.lock().denial_of(decision).map(String::from)
    }

    /// Denies all that still waits, because the session ends.
    pub fn close(&self) {
        let _ending = self.ending.lock();
        let mut queue = self.queue.lock();
        let left = queue.close();
        self.withdraw(queue, &left);
        if let Some(socket) = self.socket.lock().take() {
            control::close(&socket);
        }
        self.deny(&left, Settled::Expired);
    }

    /// Why nobody would be asked about `decision`, if that is so.
    fn unasked(&self, engine: &Engine, decision: &Decision) -> Option<Settled> {
        let Wording { profile, facts, state, .. } = &self.wording;
        let is_contained = state.read().contained_by().is_some();
        if !is_contained && is_learned(engine, decision, profile, facts) {
            return Some(Settled::Learned);
        }
        (!self.is_attended()).then_some(Settled::Unattended)
    }

    /// Whether anybody can be asked.
    pub fn is_attended(&self) -> bool {
        self.has_person() || self.has_command()
    }

    pub fn has_person(&self) -> bool {
        match self.asking {
            Asking::Anywhere => true,
            Asking::Terminal => self.screen.can_ask(),
            Asking::OnlyCommand | Asking::Never => false,
        }
    }

    fn has_command(&self) -> bool {
        self.asking != Asking::Never && command::line(&self.rules.engine()).is_some()
    }

    fn consult(&self, engine: &Engine, item: &Item) -> Result<(), String> {
        let socket = self.socket.lock().clone().unwrap_or_default();
        command::consult(engine, self.announcer.reviewer.as_ref(), &socket, item)
    }

    /// Takes what `review.command` has printed. If that is no answer, only a person can give one.
    fn reviewed(&self, id: &str, printed: Result<String, String>) {
        if !self.queue.lock().open().iter().any(|open| open.item.id == id) {
            return;
        }
        let answer = printed.and_then(|printed| command::parse(&printed));
        let Err(why) =
            answer.and_then(|(answer, note)| self.answer(id, answer, &note, Answerer::Command))
        else {
            return;
        };
        let summary = format!("review.command gave no answer to {id}: {why}");
        self.audit.event("review_command_abstained", Severity::Low, &summary);
        if !self.has_person() {
            self.abandon(id);
        }
    }

    /// Nobody has said anything, so nothing is learned from it.
    fn abandon(&self, id: &str) {
        let abandoned = self.queue.lock().take(id);
        self.deny(abandoned.as_slice(), Settled::Unattended);
    }

    fn word(
        &self,
        engine: &Engine,
        judged: &Judged,
        sweeps: Option<paddock_policy::Grant>,
    ) -> Open<Asker> {
        let timeout = Duration::from_secs(engine.settings().proxy.review_timeout_seconds.into());
        let describe = || judged.caller.map(|tid| self.wording.facts.processes.describe(tid));
        let process = judged.process.cloned().or_else(describe);
        let facts = self.wording.facts.under(engine.places());
        let command = judged.caller.and_then(|tid| facts.command_of(tid));
        let command = command.as_ref().map(|command| &*command.line);
        Open {
            item: self.wording.item(judged, process.as_ref(), command, sweeps.as_ref(), timeout),
            action: judged.action.clone(),
            decision: judged.decision.clone(),
            expires: Instant::now() + timeout,
            sweeps,
            waiters: Waiters::default(),
            context: Asker { process, target: judged.target.cloned() },
        }
    }

    /// Puts a question on the screen before anybody can answer it elsewhere.
    fn show(self: &Arc<Self>, open: &Open<Asker>, _queue: MutexGuard<Queue<Asker>>) {
        self.changed.notify_all();
        self.audit.announce("question_asked", || json!({ "question": open.item }));
        if self.asking == Asking::OnlyCommand {
            return;
        }
        let questions = Arc::clone(self);
        let id = open.item.id.clone();
        // The relay's own thread must not wait for the log.
        let on_answer = move |answer: Option<Answer>, note: String| {
            std::thread::spawn(move || questions.answered_on_screen(&id, answer, &note));
        };
        self.screen.ask(open.item.question(paddock_store::now()), Box::new(on_answer));
    }

    /// Takes questions off the screen, and only then lets another one have their id.
    fn withdraw(&self, _queue: MutexGuard<Queue<Asker>>, ended: &[Open<Asker>]) {
        ended.iter().for_each(|open| self.screen.withdraw(&open.item.id));
        self.changed.notify_all();
    }

    /// Starts to take answers and to let questions expire, unless that has been done.
    fn listen(self: &Arc<Self>) -> std::io::Result<()> {
        let mut socket = self.socket.lock();
        if socket.is_some() {
            return Ok(());
        }
        let (listener, path) = control::listen(&self.wording.facts.dirs, &self.wording.session_id)?;
        let serving = Arc::clone(self);
        std::thread::Builder::new().name("control".into()).spawn(move || {
            for client in
                listener.incoming().flatten().take_while(|_| !serving.queue.lock().is_closed())
            {
                // The session may end the moment that it has its answer, but not before the reply is out.
                let reply = |request| {
                    let ending = serving.ending.lock();
                    (serving.reply(request), ending)
                };
                control::serve(&client, reply).or_trace("serving the control socket");
            }
        })?;
        let expiring = Arc::clone(self);
        std::thread::Builder::new()
            .name("expiry".into())
            .spawn(move || expiring.keep_expiring())?;
        *socket = Some(path);
        Ok(())
    }

    fn reply(&self, request: Request) -> Reply {
        match request {
            Request::List => {
                let items = self.queue.lock().open().iter().map(|open| open.item.clone()).collect();
                Ok(Replied::Items(items))
            }
            Request::Answer(id, answer) => {
                self.answer(&id, answer, "", Answerer::User).map(Replied::Outcome)
            }
            Request::Explain(id, note) => {
                self.answer(&id, Answer::Deny, &note, Answerer::User).map(Replied::Outcome)
            }
            Request::Reviewed(id, printed) => {
                self.reviewed(&id, printed);
                Ok(Replied::Items(Vec::new()))
            }
        }
    }

    /// `None` means that the terminal has closed, or that the editor has dropped the question.
    fn answered_on_screen(&self, id: &str, answer: Option<Answer>, note: &str) {
        let _ending = self.ending.lock();
        match answer {
            // It may have been answered elsewhere first.
            Some(answer) => {
                self.answer(id, answer, note, Answerer::User).or_trace("taking an answer");
            }
            None if self.asking == Asking::Anywhere || self.has_command() => {}
            None => self.abandon(id),
        }
    }

    /// Says what the answer has done.
    fn answer(&self, id: &str, answer: Answer, note: &str, by: Answerer) -> Result<String, String> {
        let note = self.wording.state.redact(note.trim());
        let mut queue = self.queue.lock();
        let had_expired = queue.open().iter().all(|open| open.item.id != id);
        let answered = queue.answer(id, answer, &mut self.wording.state.write(), Instant::now())?;
        self.has_approvals.store(queue.has_approvals(), SeqCst);
        if answered.grants.is_empty() {
            queue.note_denial(&answered.ended, &note);
        }
        self.withdraw(queue, &answered.ended);
        let not_saved = self.save(&answered, answer).err();
        // A program must be asked each time, and not be replaced by its own earlier answers.
        if by == Answerer::User {
            self.learn(&answered, answer);
        }
        let Answered { ended, grants } = answered;
        let (who, wants) = (by.name(), &ended[0].item.wants);
        if grants.is_empty() && by == Answerer::Command {
            self.audit.event(
                "question_denied",
                Severity::Low,
                &format!("{who} denied it to {wants}"),
            );
        }
        if !note.is_empty() {
            self.audit.event("denial_explained", Severity::Low, &format!("{who} said: {note}"));
        }
        let summary = format!("{who} allowed it to {wants}");
        let is_allowed =
            !grants.is_empty() && self.audit.event("question_approved", Severity::Low, &summary);
        for open in &ended {
            let settled = if is_allowed { Settled::Approved } else { Settled::Denied };
            self.announce_end(open, settled, Some((answer, by)));
            // An allowed call is decided afresh, and recorded then, if it still happens at all.
            if grants.is_empty() {
                self.record_denial(open, Settled::Denied);
            }
            // Otherwise its program would run on until the kill arrives.
            if answer != Answer::Terminate {
                open.waiters.release(is_allowed);
            }
        }
        if answer == Answer::Terminate {
            paddock_sys::signal::send(std::process::id() as i32, KILL)
                .or_trace("ending the session");
        } else if !grants.is_empty() && !is_allowed {
            return Err("the call was denied, since the audit log cannot be written".into());
        }
        let ended = ended.iter().map(|open| &open.item).collect();
        Ok(outcome::Outcome { answer, ended, had_expired, not_saved }.describe())
    }

    /// Keeps an answer that is to last, or says why that failed.
    fn save(&self, answered: &Answered<Asker>, answer: Answer) -> Result<(), String> {
        let Wording { profile, facts, .. } = &self.wording;
        let engine = self.rules.engine();
        let site = engine.places().site();
        let saved = match (answer, facts.dirs.project_file(site)) {
            (Answer::Remember, _) => {
                saved::add(&facts.dirs.rules_file(profile), None, &answered.grants)
            }
            (Answer::Project | Answer::WidenInProject, Some(file)) => {
                saved::add(&file, site.project(), &answered.grants)
            }
            _ => Ok(()),
        };
        saved.map_err(|error| format!("{error:#}")).inspect_err(|cause| {
            let summary = format!("the answer holds for this session only: {cause}");
            self.audit.event("rule_not_saved", Severity::Medium, &summary);
            self.screen.tell(&summary);
        })
    }

    fn learn(&self, answered: &Answered<Asker>, answer: Answer) {
        let Wording { profile, facts, state, .. } = &self.wording;
        let outcome = match answer {
            // What is learned holds in every project.
            Answer::Mask | Answer::Project | Answer::WidenInProject => return,
            Answer::Deny | Answer::Terminate => Outcome::Denied(3.0),
            _ => Outcome::Approved(1.0),
        };
        let mut keys = reputation_keys(&answered.ended[0].decision);
        keys.retain(|key| state.redact(key) == *key);
        let learned = facts.db.lock().observe(profile, &keys, outcome, paddock_store::now());
        learned.or_trace("learning an answer");
    }

    fn announce_end(&self, open: &Open<Asker>, settled: Settled, by: Option<(Answer, Answerer)>) {
        self.audit.announce("question_ended", || {
            json!({
                "question_id": open.item.id,
                "review": settled.name(),
                "answer": by.map(|(answer, _)| answer),
                "answered_by": by.map(|(_, answerer)| answerer.name()),
            })
        });
    }

    /// Denies each question when its time is up. It sleeps while there is none.
    fn keep_expiring(&self) {
        loop {
            let ending = self.ending.lock();
            let mut queue = self.queue.lock();
            let due = queue.expire(Instant::now());
            if !due.is_empty() {
                self.withdraw(queue, &due);
                self.deny(&due, Settled::Expired);
                continue;
            }
            drop(ending);
            match queue.open().iter().map(|open| open.expires).min() {
                Some(next) => drop(self.changed.wait_until(&mut queue, next)),
                None if queue.is_closed() => return,
                None => self.changed.wait(&mut queue),
            }
        }
    }

    fn deny(&self, ended: &[Open<Asker>], settled: Settled) {
        for open in ended {
            self.announce_end(open, settled, None);
            self.record_denial(open, settled);
            open.waiters.release(false);
        }
    }

    fn record_denial(&self, open: &Open<Asker>, settled: Settled) {
        let judged = Judged {
            action: &open.action,
            decision: &open.decision,
            caller: None,
            process: open.context.process.as_ref(),
            target: open.context.target.as_ref(),
        };
        self.audit.record(&self.rules.engine(), &judged, settled.into());
    }
}
