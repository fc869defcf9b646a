//! The relay's one loop. No descriptor blocks, so neither side can stall the other.

use std::io;
use std::ops::ControlFlow;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use paddock_base::Trace;
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::termios;

use super::asking::Asking;
use super::keyboard::{Keyboard, Typed};
use super::output::{BATCH, Output};
use super::{Command, Mailbox};
use crate::private::{PrivateTerminal, Stream, open_slave};
use crate::tty::{Tty, poll_until, write_some};

/// How long a terminal may take no output before we suspend or finish without it.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);
/// More than a pseudo-terminal buffers, and a bound if something still writes while we finish.
const MAX_FINAL_OUTPUT: usize = 1 << 20;
const HUNG_UP: PollFlags = PollFlags::HUP.union(PollFlags::ERR).union(PollFlags::NVAL);

pub struct Pump {
    user: Tty,
    master: OwnedFd,
    mailbox: Arc<Mailbox>,
    keyboard: Keyboard,
    output: Output,
    asking: Asking,
    suspended: bool,
}

impl Pump {
    pub fn new(terminal: PrivateTerminal, mailbox: Arc<Mailbox>) -> io::Result<Self> {
        let mut pump = Self {
            keyboard: Keyboard::new(open_slave(&terminal.master)?, terminal.is_shared())?,
            output: Output::new(terminal.user.size()),
            asking: Asking::new(terminal.streams[1] == Stream::Pipe),
            user: terminal.user,
            master: terminal.master,
            mailbox,
            suspended: false,
        };
        pump.resize();
        pump.claim_keyboard(Instant::now())?;
        Ok(pump)
    }

    /// An error means that a terminal is gone, which ends the relay as finishing does.
    pub fn run(mut self) {
        while let Some(ControlFlow::Continue(())) = self.turn().or_trace("relaying") {}
    }

    fn turn(&mut self) -> io::Result<ControlFlow<()>> {
        let began = Instant::now();
        let again = self.write(began)?;
        let deadlines = [self.asking.deadline(began), self.keyboard.deadline()];
        let deadline = deadlines.into_iter().flatten().min().filter(|_| !self.suspended);
        let [bell, user, agent, modes] = self.wait(if again { Some(began) } else { deadline })?;
        if (user | agent).intersects(HUNG_UP) {
            return Ok(ControlFlow::Break(()));
        }
        if !modes.is_empty() {
            self.keyboard.check_modes();
        }
        if agent.contains(PollFlags::IN) {
            self.read_agent()?;
        }
        // Input comes before commands, as it was typed at the question that showed until now.
        let now = Instant::now();
        if user.contains(PollFlags::IN) {
            let prompting = self.output.screen.is_mid_line();
            let typed = self.keyboard.read(&mut self.user, prompting, now)?;
            self.input(&typed, now);
        } else if self.keyboard.listens(&self.user) {
            self.keyboard.found_nothing();
            self.asking.input(&[], now);
        }
        if !bell.is_empty() && self.obey()?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
        // We know of no further key only up to the time before the poll.
        self.asking.settle(&self.output, began);
        Ok(ControlFlow::Continue(()))
    }

    /// Writes what both terminals take. Returns whether to come back at once.
    fn write(&mut self, now: Instant) -> io::Result<bool> {
        if self.suspended {
            return Ok(false);
        }
        self.claim_keyboard(now)?;
        self.pass_output();
        let was_asking = self.asking.needs_terminal();
        self.asking.draw(&mut self.output, self.user.is_raw(), now);
        write_some(&self.master, &mut self.asking.gate.passed)?;
        let had_output = !self.output.ready.is_empty();
        write_some(&self.user, &mut self.output.ready)?;
        if !self.output.ready.is_empty() {
            return Ok(false);
        }
        self.asking.flushed(Instant::now());
        // A question skips frames while the terminal is busy, and frees the keyboard once it is gone.
        Ok((was_asking && had_output) || (self.output.is_holding() && !self.asking.is_showing()))
    }

    fn wait(&self, deadline: Option<Instant>) -> io::Result<[PollFlags; 4]> {
        let events = |read: bool, write: bool| {
            let mut events = PollFlags::empty();
            events.set(PollFlags::IN, read && !self.suspended);
            events.set(PollFlags::OUT, write && !self.suspended);
            events
        };
        let showing = self.asking.is_showing();
        let for_agent = &self.asking.gate.passed;
        let listens = self.keyboard.listens(&self.user) && (showing || for_agent.len() < BATCH);
        let bell = self.mailbox.bell.as_fd();
        let watch = self.keyboard.watch();
        let mut fds = [
            PollFd::new(&bell, PollFlags::IN),
            PollFd::new(&self.user, events(listens, !self.output.ready.is_empty())),
            PollFd::new(&self.master, events(self.output.has_room(showing), !for_agent.is_empty())),
            PollFd::from_borrowed_fd(watch.unwrap_or(bell), events(watch.is_some(), false)),
        ];
        poll_until(&mut fds, deadline)?;
        Ok(fds.map(|fd| fd.revents()))
    }

    fn obey(&mut self) -> io::Result<ControlFlow<()>> {
        let mut finish = None;
        for command in self.mailbox.take() {
            match command {
                Command::Ask(question, on_answer) => self.asking.add(question, on_answer),
                Command::Withdraw(id) => self.asking.withdraw(&id),
                Command::Print(text) => self.output.add(&text),
                Command::Resize => self.resize(),
                Command::Suspend(_done) => {
                    // If the terminal is gone, the next turn finds out.
                    self.drain().or_trace("draining output");
                    self.user.leave_raw();
                    self.suspended = true;
                }
                Command::Resume => {
                    // After a stop from outside the shell has reset the modes, so start afresh.
                    self.asking.hide(&mut self.output);
                    self.user.leave_raw();
                    self.suspended = false;
                    self.resize();
                }
                Command::Finish { tidy } => finish = finish.max(Some(tidy)),
            }
        }
        let Some(tidy) = finish else { return Ok(ControlFlow::Continue(())) };
        self.drain()?;
        self.output.end();
        if tidy && self.user.is_foreground() {
            self.output.ready.extend(self.output.screen.tidy().bytes());
        }
        self.flush().map(ControlFlow::Break)
    }

    fn resize(&mut self) {
        // Both calls fail only after a hang-up, which the next turn finds.
        let size = termios::tcgetwinsize(&self.user);
        size.and_then(|size| termios::tcsetwinsize(&self.master, size))
            .or_trace("passing on the size");
        self.output.screen.resize(self.user.size());
        self.asking.resized();
    }

    fn claim_keyboard(&mut self, now: Instant) -> io::Result<()> {
        let ahead = self.keyboard.claim(&mut self.user, self.asking.needs_terminal(), now)?;
        if !ahead.bytes.is_empty() {
            self.input(&ahead, now);
        }
        Ok(())
    }

    fn input(&mut self, typed: &Typed, now: Instant) {
        if typed.echoed_twice {
            self.output.expect_echo(&typed.bytes);
        }
        self.asking.input(&typed.bytes, now);
    }

    /// Reads about one batch at most, and returns how much that was.
    fn read_agent(&mut self) -> io::Result<usize> {
        let mut buffer = [0; 4096];
        let mut total = 0;
        while total < BATCH {
            let length = match rustix::io::read(&self.master, &mut buffer) {
                Err(Errno::AGAIN | Errno::INTR) => 0,
                other => other?,
            };
            self.output.receive(&buffer[..length]);
            total += length;
            // A short read is an echo or a prompt, which should not wait for another call.
            if length < buffer.len() / 4 {
                break;
            }
        }
        Ok(total)
    }

    fn pass_output(&mut self) {
        if self.output.is_holding() && self.output.ready.is_empty() && !self.asking.is_showing() {
            self.output.pass(self.user.adds_returns());
        }
    }

    /// Removes the question and writes all that the agent has written so far.
    fn drain(&mut self) -> io::Result<()> {
        self.asking.hide(&mut self.output);
        let mut total = 0;
        while total < MAX_FINAL_OUTPUT
            && let Ok(length @ 1..) = self.read_agent()
        {
            total += length;
        }
        self.flush()?;
        while self.output.is_holding() {
            self.pass_output();
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut give_up = Instant::now() + FLUSH_TIMEOUT;
        loop {
            let before = self.output.ready.len();
            write_some(&self.user, &mut self.output.ready)?;
            match self.output.ready.len() {
                0 => return Ok(()),
                left if left < before => give_up = Instant::now() + FLUSH_TIMEOUT,
                _ if give_up <= Instant::now() => return Err(io::ErrorKind::TimedOut.into()),
                _ => {}
            }
            poll_until(&mut [PollFd::new(&self.user, PollFlags::OUT)], Some(give_up))?;
        }
    }
}

/// However the loop ends, no caller is left waiting. Closing the master hangs up on the agent.
impl Drop for Pump {
    fn drop(&mut self) {
        self.user.leave_raw();
        self.mailbox.close();
        self.asking.abandon();
    }
}
