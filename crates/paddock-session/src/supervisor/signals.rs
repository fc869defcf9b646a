//! What the supervisor does with signals: passing them on, job control, and other commands' requests.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use paddock_sandbox::{Broker, Event, Tree};
use paddock_store::audit::Severity;
use paddock_sys::signal::{self, Received};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::hold::{self, Served};
use super::others::{NEW_CANARIES, RELOAD};
use crate::review::KILL;
use crate::session::Session;
use crate::state;

/// How long the agent has to act on SIGTERM or SIGHUP.
const GRACE: Duration = Duration::from_secs(10);

struct Supervisor<'a> {
    session: &'a Session,
    tree: &'a Tree,
    broker: &'a Arc<Broker>,
    /// When the tree is killed, because it was told to end.
    deadline: Option<Instant>,
    /// Without a terminal, a stop that nobody outside asked for would only stall the broker.
    was_told_to_stop: bool,
}

/// Passes signals on and mirrors job control, until the tree has ended.
pub fn relay(session: &Session, tree: &Tree, broker: &Arc<Broker>) -> Result<Event> {
    let mut supervisor =
        Supervisor { session, tree, broker, deadline: None, was_told_to_stop: false };
    loop {
        let mut ready =
            [PollFd::new(tree, PollFlags::IN), PollFd::new(tree.signals(), PollFlags::IN)];
        let left = supervisor.deadline.map(|at| at.saturating_duration_since(Instant::now()));
        let timeout = left.and_then(|left| Timespec::try_from(left).ok());
        if rustix::io::retry_on_intr(|| poll(&mut ready, timeout.as_ref()))? == 0 {
            supervisor.deadline = None;
            tree.end();
        } else if !ready[1].revents().is_empty() {
            supervisor.handle(tree.signals().next()?)?;
        } else {
            match tree.next() {
                Event::Stopped => supervisor.stop_too()?,
                ended => return Ok(ended),
            }
        }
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
            (KILL, _) => self.kill("the user ended the session"),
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
