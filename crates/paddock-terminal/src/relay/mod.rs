//! The handle to the thread that copies between the two terminals.

mod asking;
mod keyboard;
mod output;
mod pump;
#[cfg(test)]
mod tests;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, JoinHandle, ThreadId};

use paddock_base::Trace;
use rustix::event::{EventfdFlags, eventfd};

use crate::{OnAnswer, PrivateTerminal, Question};
use pump::Pump;

/// Relays between the user's terminal and the agent's, and asks questions there.
///
/// Only [`suspend`](Self::suspend) and [`finish`](Self::finish) wait. Callbacks run on the relay's
/// thread: they may call any method here, but should be quick, and must not need a lock that is
/// held around one of those two.
pub struct Relay {
    mailbox: Arc<Mailbox>,
    thread: Mutex<Option<JoinHandle<()>>>,
    thread_id: ThreadId,
}

enum Command {
    Ask(Question, OnAnswer),
    Withdraw(String),
    Print(String),
    Resize,
    /// Dropping the sender tells the caller that it is done.
    Suspend(mpsc::Sender<()>),
    Resume,
    Finish {
        tidy: bool,
    },
}

struct Mailbox {
    /// `None` once the relay has ended.
    commands: Mutex<Option<Vec<Command>>>,
    bell: OwnedFd,
}

impl Relay {
    pub(crate) fn start(terminal: PrivateTerminal) -> io::Result<Self> {
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let mailbox = Arc::new(Mailbox { commands: Mutex::new(Some(Vec::new())), bell });
        let pump = Pump::new(terminal, Arc::clone(&mailbox))?;
        let thread = thread::Builder::new().name("terminal".into()).spawn(|| pump.run())?;
        Ok(Self { mailbox, thread_id: thread.thread().id(), thread: Mutex::new(Some(thread)) })
    }

    /// Queues a question. `on_answer` gets `None` if the terminal closes or the relay finishes.
    ///
    /// With the id of an open question, this replaces its text and restarts the guard against
    /// accidents. Every callback given for that id then gets the answer.
    pub fn ask(&self, question: Question, on_answer: OnAnswer) {
        self.send(Command::Ask(question, on_answer));
    }

    /// Removes a question and drops its callbacks uncalled. An answer may have come first.
    pub fn withdraw(&self, id: &str) {
        self.send(Command::Withdraw(id.into()));
    }

    /// Adds a line to the agent's output, so that it cannot disturb a question. The caller escapes it.
    pub fn print(&self, line: &str) {
        self.send(Command::Print(format!("\r\n{line}\r\n")));
    }

    /// Copies the window size to the agent's terminal. Call it on `SIGWINCH`.
    pub fn resize(&self) {
        self.send(Command::Resize);
    }

    /// Hands the terminal back as the agent left it. Open questions return on resuming.
    pub fn suspend(&self) {
        let (done, wait) = mpsc::channel();
        self.send(Command::Suspend(done));
        if thread::current().id() != self.thread_id {
            // The relay answers by dropping `done`.
            let _ = wait.recv();
        }
    }

    /// Takes the terminal again, as soon as this job is in the foreground. Call it on `SIGCONT`.
    pub fn resume(&self) {
        self.send(Command::Resume);
    }

    /// Removes any question, writes the remaining output, restores the terminal's modes and hangs
    /// up the agent's. Gives up on the output if the terminal takes none for three seconds.
    pub fn finish(&self) {
        self.end(false);
    }

    /// Like [`finish`](Self::finish), for an agent that was killed and could not clean up: also
    /// leaves the alternate screen, shows the cursor and turns mouse and key reports off.
    pub fn finish_and_tidy(&self) {
        self.end(true);
    }

    /// False once the user's terminal has closed or the relay has finished.
    pub fn is_open(&self) -> bool {
        lock(&self.mailbox.commands).is_some()
    }

    fn end(&self, tidy: bool) {
        self.send(Command::Finish { tidy });
        if thread::current().id() != self.thread_id {
            // Joining under the lock makes a second caller wait too.
            let mut thread = lock(&self.thread);
            if let Some(thread) = thread.take() {
                thread.join().map_err(|_| "it panicked").or_trace("joining the relay");
            }
        }
    }

    fn send(&self, command: Command) {
        let mut commands = lock(&self.mailbox.commands);
        let Some(queue) = commands.as_mut() else {
            drop(commands);
            return command.refuse();
        };
        queue.push(command);
        // The counter cannot overflow, so this cannot fail.
        rustix::io::write(&self.mailbox.bell, &1u64.to_ne_bytes()).or_trace("waking the relay");
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.finish();
    }
}

impl Command {
    fn refuse(self) {
        if let Self::Ask(_, on_answer) = self {
            on_answer(None, String::new());
        }
    }
}

impl Mailbox {
    fn take(&self) -> Vec<Command> {
        let mut commands = lock(&self.commands);
        // This fails only if the bell has not rung.
        let _ = rustix::io::read(&self.bell, &mut [0; 8]);
        commands.as_mut().map(std::mem::take).unwrap_or_default()
    }

    fn close(&self) {
        let unread = lock(&self.commands).take();
        unread.into_iter().flatten().for_each(Command::refuse);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
