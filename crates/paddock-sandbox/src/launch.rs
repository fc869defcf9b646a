//! Starting the tree (supervisor, keeper, agent), and the supervisor's hold on it.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use landlock::{RulesetCreated, RulesetStatus};
use paddock_base::Trace;
use paddock_base::text::from_bytes;
use paddock_sys::seccomp::Listener;
use paddock_sys::signal::{self, Mask, Signals};
use rustix::fs::Mode;
use rustix::process::{
    self as process, DumpableBehavior, Pid, PidfdFlags, PidfdGetfdFlags, Resource, Signal,
    WaitOptions,
};
use rustix::thread::{CapabilitySet, CapabilitySets};

use crate::keeper::{self, Message};
use crate::locks::Locks;
use crate::probe::{self, Missing};
use crate::{floor, syscalls};

/// What to start, and on what.
pub struct Launch<'a> {
    /// The command and its arguments.
    pub command: &'a [OsString],
    /// Its whole environment.
    pub environment: &'a [(OsString, OsString)],
    /// The folders that it may run programs from.
    pub floor: &'a [PathBuf],
    /// The signals that it starts with blocked. The caller has blocked [`Mask::EXTERNAL`] since.
    pub mask: Mask,
    /// Its private terminal, if the user has one.
    pub terminal: Option<Terminal<'a>>,
    /// With this it has ports of its own. The same seed moves a port to the same place.
    pub port_seed: Option<u64>,
}

/// The agent's side of a private terminal.
#[derive(Clone, Copy)]
pub struct Terminal<'a> {
    /// Becomes the controlling terminal.
    pub slave: BorrowedFd<'a>,
    /// Which of standard input, output and error it replaces.
    pub replaces: [bool; 3],
}

/// Why nothing was started.
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    /// The machine lacks something that is required.
    #[error(transparent)]
    Missing(#[from] Missing),
    /// The floor could not be built.
    #[error("cannot build the Landlock ruleset: {0}")]
    Floor(#[from] landlock::RulesetError),
    /// An ordinary call failed.
    #[error("cannot start the session: {0}")]
    Io(#[from] io::Error),
}

impl From<paddock_sys::Errno> for LaunchError {
    fn from(errno: paddock_sys::Errno) -> Self {
        Self::Io(errno.into())
    }
}

/// What became of the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// It was stopped.
    Stopped,
    /// It exited, and nothing of the tree is left.
    Exited(i32),
    /// This signal killed it, and nothing of the tree is left.
    Killed(i32),
    /// The keeper died, and the supervisor has ended the tree.
    Lost,
}

/// A running tree. Dropping it ends every process in it.
#[derive(Debug)]
pub struct Tree {
    pub(crate) keeper: Pid,
    pub(crate) abi: u32,
    pub(crate) port_seed: Option<u64>,
    pub(crate) locks: Arc<Locks>,
    channel: UnixStream,
    freezer: UnixStream,
    agent: i32,
    signals: Signals,
}

/// No process of the tree runs until this is dropped.
pub struct Freeze<'a>(&'a UnixStream);

impl Launch<'_> {
    /// Forks the keeper, which sets the agent up. The process must not have a second thread yet.
    ///
    /// The keeper calls `let_go` to close what only the supervisor should hold.
    /// From here on the supervisor has no capabilities, and a umask of 0.
    pub fn start(self, let_go: impl FnOnce()) -> Result<Tree, LaunchError> {
        let abi = probe::landlock()?;
        probe::children()?;
        drop_capabilities()?;
        process::set_child_subreaper(Some(process::getpid()))?;
        signal::keep_exit_statuses();
        let mask = self.mask;
        let signals = Signals::open()?;
        let locks = Arc::new(Locks::new()?);

        let (channel, far_end) = UnixStream::pair()?;
        let (freezer, freezers_end) = UnixStream::pair()?;
        let mut near_ends = Some((channel, freezer));
        let keeper = paddock_sys::process::fork(|| {
            drop(near_ends.take());
            let_go();
            keeper::keep([&far_end, &freezers_end], &signals, &locks, self.terminal, || {
                self.become_agent(abi, mask, &far_end)
            })
        })?;
        let (channel, freezer) = near_ends.ok_or(paddock_sys::Errno::BADF)?;

        process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        process::umask(Mode::empty());
        // The broker holds a descriptor for each parked call and each served socket.
        let limit = process::getrlimit(Resource::Nofile);
        process::setrlimit(Resource::Nofile, process::Rlimit { current: limit.maximum, ..limit })?;
        Ok(Tree {
            keeper,
            abi,
            port_seed: self.port_seed,
            locks,
            channel,
            freezer,
            agent: 0,
            signals,
        })
    }

    /// Runs in the agent's process, and returns only if the command could not be started.
    fn become_agent(&self, abi: u32, mask: Mask, mut channel: &UnixStream) -> i32 {
        let listener = match floor::build(abi, self.floor)
            .map_err(LaunchError::from)
            .and_then(|floor| self.confine(abi, floor, mask))
        {
            Ok(listener) => listener,
            Err(error) => {
                let _ = Message::Failed.send(channel).and_then(|()| write!(channel, "{error}"));
                return 125;
            }
        };
        // `execve` is trapped, so it waits for the supervisor to take the listener and serve it.
        let ready =
            Message::Ready { pid: process::getpid().as_raw_pid(), listener: listener.as_raw_fd() };
        let [program, arguments @ ..] = self.command else { return 125 };
        if ready.send(channel).is_err() {
            return 125;
        }
        let error = Command::new(program)
            .args(arguments)
            .env_clear()
            .envs(self.environment.iter().cloned())
            .exec();
        // `exec` has reset `SIGPIPE`, so a closed standard error would change the status.
        let _ = Mask::EXTERNAL.install();
        let name = from_bytes(program.as_encoded_bytes());
        let (code, cause) = match error.kind() {
            io::ErrorKind::NotFound => {
                (127, "no such command; check its spelling and your PATH".into())
            }
            _ => (126, format!("cannot be run: {error}")),
        };
        paddock_base::notice(format_args!("{name}: {cause}"));
        code
    }

    fn confine(&self, abi: u32, floor: RulesetCreated, mask: Mask) -> Result<OwnedFd, LaunchError> {
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        process::setpgid(None, None)?;
        if let Some(terminal) = self.terminal {
            rustix::termios::tcsetpgrp(terminal.slave, process::getpid())?;
        }
        paddock_sys::process::close_on_exec_all_but(&self.named_descriptors())?;
        mask.install()?;
        if floor.restrict_self()?.ruleset == RulesetStatus::NotEnforced {
            return Err(Missing::Landlock.into());
        }
        Ok(paddock_sys::seccomp::install(&syscalls::program(abi, self.port_seed.is_some()))
            .map_err(probe::explain_listener)?)
    }

    /// Inherited descriptors that the command line names, as `<(…)` does. No others are passed on.
    fn named_descriptors(&self) -> Vec<RawFd> {
        let number = |text: &str| {
            let (_, number) = text.split_once("/dev/fd/").or(text.split_once("/proc/self/fd/"))?;
            number.parse().ok().filter(|&fd| fd > 2 && paddock_sys::process::is_inherited(fd))
        };
        self.command.iter().filter_map(|argument| number(argument.to_str()?)).collect()
    }
}

pub(crate) fn drop_capabilities() -> paddock_sys::Result<()> {
    let none = CapabilitySet::empty();
    let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
    rustix::thread::set_capabilities(None, sets)
}

impl Tree {
    /// Waits until the agent is behind its walls, and takes the listener for its calls.
    pub fn listener(&mut self) -> Result<Listener, LaunchError> {
        let Ok(Message::Ready { pid, listener }) = Message::receive(&self.channel) else {
            let mut cause = String::new();
            self.end();
            self.channel.read_to_string(&mut cause).or_trace("reading why the start failed");
            let cause = cause.split('\0').next().filter(|cause| !cause.is_empty());
            return Err(
                io::Error::other(cause.unwrap_or("the keeper ended early").to_owned()).into()
            );
        };
        self.agent = pid;
        let agent = process::pidfd_open(
            Pid::from_raw(pid).ok_or(paddock_sys::Errno::SRCH)?,
            PidfdFlags::empty(),
        )?;
        let listener = process::pidfd_getfd(agent, listener, PidfdGetfdFlags::empty());
        Ok(Listener::new(listener.map_err(|_| Missing::Descriptors)?))
    }

    /// The agent's process id, once [`Tree::listener`] has returned.
    pub fn agent(&self) -> i32 {
        self.agent
    }

    /// The keeper's process id. The session is its descendants.
    pub fn keeper(&self) -> i32 {
        self.keeper.as_raw_pid()
    }

    /// The signals that are sent to the supervisor.
    pub fn signals(&self) -> &Signals {
        &self.signals
    }

    /// Waits for news of the agent. Poll the tree itself to know when there is some.
    pub fn next(&self) -> Event {
        match Message::receive(&self.channel) {
            Ok(Message::News(event)) => event,
            _ => {
                keeper::kill_descendants();
                self.locks.sweep();
                Event::Lost
            }
        }
    }

    /// Sends a signal to the agent, or to its whole process group.
    pub fn signal(&self, number: i32, group: bool) {
        // Only the keeper knows that it has not yet reaped that process id.
        Message::Signal { number, group }.send(&self.channel).or_trace("passing a signal on");
    }

    /// Stops every process in the tree.
    pub fn freeze(&self) -> Freeze<'_> {
        let mut freezer = &self.freezer;
        // It fails only once the keeper is gone, and the tree with it.
        freezer
            .write_all(&[0])
            .and_then(|()| freezer.read_exact(&mut [0]))
            .or_trace("holding the session still");
        Freeze(freezer)
    }

    /// Has the keeper kill every process in the tree.
    pub fn end(&self) {
        self.channel.shutdown(std::net::Shutdown::Write).or_trace("telling the keeper to end");
    }
}

impl Drop for Freeze<'_> {
    fn drop(&mut self) {
        self.0.write_all(&[0]).or_trace("letting the session go on");
    }
}

impl AsFd for Tree {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.channel.as_fd()
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.end();
        process::waitpid(Some(self.keeper), WaitOptions::empty())
            .or_trace("waiting for the keeper");
    }
}
