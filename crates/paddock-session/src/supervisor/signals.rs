//! What the supervisor does with signals: passing them on, job control, and other commands' requests.
//! Between signals it keeps the time, and has the ceilings looked at.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use paddock_policy::settings::Period;
use paddock_policy::{Action, Decider, Refusal, Rule};
use paddock_sandbox::{Broker, Event, Tree, procfs};
use paddock_store::audit::Severity;
use paddock_sys::signal::{self, Received};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::ceilings::Ceilings;
use super::hold::{self, Served};
use super::others::{NEW_CANARIES, RELOAD};
use crate::review::KILL;
use crate::session::Session;
use crate::state;

/// How long the agent has to act on SIGTERM or SIGHUP.
const GRACE: Duration = Duration::from_secs(10);
/// The same once its time is up.
const LAST_MOMENT: Duration = Duration::from_secs(3);

struct Supervisor<'a> {
    session: &'a Session,
    tree: &'a Tree,
    broker: &'a Arc<Broker>,
    started: Instant,
    /// When the tree is killed, because it was told to end.
    deadline: Option<Instant>,
    /// Without a terminal, a stop that nobody outside asked for would only stall the broker.
    was_told_to_stop: bool,
}

/// Passes signals on and mirrors job control, until the tree has ended.
pub fn relay(
    session: &Session,
    tree: &Tree,
    broker: &Arc<Broker>,
    ceilings: &mut Ceilings,
) -> Result<Event> {
    let started = Instant::now();
    let mut supervisor =
        Supervisor { session, tree, broker, started, deadline: None, was_told_to_stop: false };
    loop {
        let mut ready =
            [PollFd::new(tree, PollFlags::IN), PollFd::new(tree.signals(), PollFlags::IN)];
        let due =
            [supervisor.deadline, supervisor.time_up().map(|(at, _)| at)].into_iter().flatten();
        let due = due.fold(ceilings.next_look, Instant::min);
        let left = Timespec::try_from(due.saturating_duration_since(Instant::now()))?;
        rustix::io::retry_on_intr(|| poll(&mut ready, Some(&left)))?;
        if !ready[1].revents().is_empty() {
            supervisor.handle(tree.signals().next()?)?;
            ceilings.wake();
        } else if !ready[0].revents().is_empty() {
            let is_stopped = || procfs::stat(tree.agent()).is_ok_and(|stat| stat.state == 'T');
            match tree.next() {
                Event::Stopped if ceilings.has_halted && !is_stopped() => {}
                Event::Stopped => supervisor.stop_too()?,
                ended => return Ok(ended),
            }
        }
        if Instant::now() >= ceilings.next_look {
            ceilings.look();
        }
        supervisor.keep_time();
    }
}

/// A file is judged once it is complete, which may be after its writer has ended.
pub fn await_answers(tree: &Tree, broker: &Broker) -> Result<()> {
    const ENDING: [i32; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, KILL];
    let pause = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
    while broker.awaits_answer() {
        let mut ready = [PollFd::new(tree.signals(), PollFlags::IN)];
        if poll(&mut ready, Some(&pause)) == Ok(1)
            && ENDING.contains(&tree.signals().next()?.number)
        {
            break;
        }
    }
    Ok(())
}

impl Supervisor<'_> {
    /// When the session's time is up, unless it has been already, and how long that is.
    fn time_up(&self) -> Option<(Instant, Period)> {
        let timeout = self.session.decisions.rules.engine().settings().limits.timeout?;
        self.started
            .checked_add(timeout.0)
            .filter(|_| !self.session.has_timed_out())
            .map(|at| (at, timeout))
    }

    fn keep_time(&mut self) {
        if self.deadline.take_if(|at| Instant::now() >= *at).is_some() {
            self.tree.end();
        }
        let Some((_, timeout)) = self.time_up().filter(|(at, _)| Instant::now() >= *at) else {
            return;
        };
        let decisions = &self.session.decisions;
        decisions.audit.tally(|summary| summary.timed_out = true);
        let reason = format!("It was ended, since it may run for {timeout} (--timeout).");
        let action = Action::KeepRunning { command: "the session".into() };
        decisions.record_refusal(&action, None, &Refusal::new(Rule::Ceiling, reason));
        self.deadline = Some(Instant::now() + LAST_MOMENT);
        self.tree.signal(libc::SIGTERM, true);
    }

    fn handle(&mut self, received: Received) -> Result<()> {
        let decisions = &self.session.decisions;
        match (received.number, self.session.screen.terminal()) {
            // These are about the supervisor's own children, pipes and leases.
            (libc::SIGCHLD | libc::SIGPIPE | libc::SIGIO | libc::SIGURG | libc::SIGXFSZ, _) => {}
            (libc::SIGWINCH, Some(terminal)) => terminal.resize(),
            // An undo wakes a stopped supervisor, which then stops again.
            (libc::SIGCONT | hold::SIGNAL, terminal) => {
                match hold::serve(self.session, self.tree, self.broker) {
                    Served::ReleasedStopped => signal::stop_self()?,
                    _ if received.number == hold::SIGNAL => {}
                    Served::Released | Served::NobodyAsked => {
                        if let Some(terminal) = terminal {
                            terminal.resume();
                        }
                        self.tree.signal(libc::SIGCONT, true);
                    }
                }
            }
            (KILL, _) => {
                decisions.audit.tally(|summary| summary.ended_by_user = true);
                self.kill("the user ended the session");
            }
            (RELOAD, _) => self.kill_unless(self.session.refresh()),
            (NEW_CANARIES, _) => {
                let planted = state::planted(&decisions.facts.dirs.state);
                self.kill_unless(planted.map(|all| decisions.state.write().canaries = all));
            }
            _ => self.pass_on(received),
        }
        Ok(())
    }

    fn pass_on(&mut self, Received { number, from_terminal }: Received) {
        if matches!(number, libc::SIGTERM | libc::SIGINT) {
            let name = if number == libc::SIGTERM { "SIGTERM" } else { "SIGINT" };
            let summary = format!("the supervisor received {name}");
            self.session.decisions.audit.event(
                "shutdown_signal_received",
                Severity::High,
                &summary,
            );
        }
        if matches!(number, libc::SIGTERM | libc::SIGHUP) {
            self.deadline.get_or_insert(Instant::now() + GRACE);
        }
        self.was_told_to_stop |= number == libc::SIGTSTP;
        self.tree.signal(number, from_terminal || matches!(number, libc::SIGTSTP | libc::SIGHUP));
    }

    /// The agent has stopped, and the user's shell should see the whole job stop.
    fn stop_too(&mut self) -> Result<()> {
        let terminal = self.session.screen.terminal();
        if !std::mem::take(&mut self.was_told_to_stop) && terminal.is_none() {
            return Ok(());
        }
        if let Some(terminal) = terminal {
            terminal.suspend();
        }
        Ok(signal::stop_self()?)
    }

    fn kill_unless(&self, taken_up: Result<()>) {
        if let Err(error) = taken_up {
            self.kill(&format!("new rules could not be taken up: {error:#}"));
        }
    }

    fn kill(&self, why: &str) {
        self.session.decisions.audit.event("session_killed", Severity::High, why);
        self.tree.end();
    }
}
