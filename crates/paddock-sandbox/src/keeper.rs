//! The keeper: the agent's parent, and the reaper of all that the agent leaves behind.
//! It kills the tree when the agent ends or the supervisor does.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

use paddock_sys::signal::{self, Signals};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{self as process, DumpableBehavior, Pid, WaitOptions};

use crate::launch::{Event, Terminal};
use crate::locks::Locks;
use crate::{freeze, procfs};

/// What supervisor, keeper and the starting agent tell each other.
#[derive(Clone, Copy, Debug)]
pub enum Message {
    Ready {
        pid: i32,
        listener: i32,
    },
    /// Followed by the cause as text.
    Failed,
    News(Event),
    Signal {
        number: i32,
        group: bool,
    },
}

impl Message {
    pub fn send(self, mut channel: &UnixStream) -> io::Result<()> {
        let words = match self {
            Self::Failed | Self::News(Event::Lost) => [0, 0, 0],
            Self::Ready { pid, listener } => [1 << 24, pid, listener],
            Self::News(Event::Stopped) => [2 << 24, 0, 0],
            Self::News(Event::Exited(code)) => [3 << 24, code, 0],
            Self::News(Event::Killed(number)) => [4 << 24, number, 0],
            Self::Signal { number, group } => [5 << 24, number, group.into()],
        };
        // Each message starts with a zero byte, which also ends the text after `Failed`.
        channel.write_all(words.map(i32::to_le_bytes).as_flattened())
    }

    pub fn receive(mut channel: &UnixStream) -> io::Result<Self> {
        let mut words = [[0; 4]; 3];
        channel.read_exact(words.as_flattened_mut())?;
        let [tag, first, second] = words.map(i32::from_le_bytes);
        Ok(match tag >> 24 {
            1 => Self::Ready { pid: first, listener: second },
            2 => Self::News(Event::Stopped),
            3 => Self::News(Event::Exited(first)),
            4 => Self::News(Event::Killed(first)),
            5 => Self::Signal { number: first, group: second != 0 },
            _ => Self::Failed,
        })
    }
}

/// The keeper's whole life. Besides `channel`, `freezer` leads to the supervisor.
/// `agent` runs in a process of its own.
pub fn keep(
    [channel, freezer]: [&UnixStream; 2],
    signals: &Signals,
    locks: &Locks,
    terminal: Option<Terminal>,
    agent: impl FnOnce() -> i32,
) -> i32 {
    let ending = start(terminal, agent)
        .and_then(|agent| watch([channel, freezer], signals, agent, terminal));
    kill_descendants();
    locks.sweep();
    // Without news the supervisor sweeps up after the keeper.
    ending.and_then(|event| Message::News(event).send(channel)).map_or(1, |()| 0)
}

fn start(terminal: Option<Terminal>, agent: impl FnOnce() -> i32) -> io::Result<Pid> {
    // In a session of its own, nothing that is aimed at the supervisor's group hits it too.
    process::setsid()?;
    process::set_child_subreaper(Some(process::getpid()))?;
    rustix::thread::set_name(c"keeper")?;
    if let Some(Terminal { slave, replaces }) = terminal {
        process::ioctl_tiocsctty(slave)?;
        let replace =
            [rustix::stdio::dup2_stdin, rustix::stdio::dup2_stdout, rustix::stdio::dup2_stderr];
        for (replace, _) in replace.into_iter().zip(replaces).filter(|(_, wanted)| *wanted) {
            replace(slave)?;
        }
    }
    let agent = paddock_sys::process::fork(agent)?;
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    Ok(agent)
}

fn watch(
    [channel, freezer]: [&UnixStream; 2],
    signals: &Signals,
    agent: Pid,
    terminal: Option<Terminal>,
) -> io::Result<Event> {
    let mut foreground = agent;
    loop {
        let mut ready = [
            PollFd::new(channel, PollFlags::IN),
            PollFd::new(freezer, PollFlags::IN),
            PollFd::new(signals, PollFlags::IN),
        ];
        rustix::io::retry_on_intr(|| poll(&mut ready, None))?;
        if !ready[0].revents().is_empty() {
            let Ok(Message::Signal { number, group }) = Message::receive(channel) else {
                return Ok(Event::Killed(libc::SIGKILL));
            };
            let target = if group { -foreground.as_raw_pid() } else { agent.as_raw_pid() };
            let _ = signal::send(target, number);
            continue;
        }
        if !ready[1].revents().is_empty() {
            hold_still(freezer)?;
            continue;
        }
        signals.next()?;
        while let Some((pid, status)) = process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED)?
        {
            match (status.exit_status(), status.terminating_signal()) {
                _ if pid != agent => {}
                (Some(code), _) => return Ok(Event::Exited(code)),
                (_, Some(number)) => return Ok(Event::Killed(number)),
                _ => {
                    // A shell moves to a group of its own choosing.
                    foreground = process::getpgid(Some(agent))
                        .ok()
                        .filter(|_| terminal.is_some())
                        .unwrap_or(agent);
                    Message::News(Event::Stopped).send(channel)?;
                }
            }
        }
    }
}

/// One byte asks for it, one says that it is done, and a third ends it. The keeper reaps nothing
/// meanwhile, so it never sees the agent stop.
fn hold_still(mut freezer: &UnixStream) -> io::Result<()> {
    freezer.read_exact(&mut [0])?;
    let _frozen = freeze::descendants();
    freezer.write_all(&[0])?;
    freezer.read_exact(&mut [0])
}

/// Kills and reaps all descendants of this process, which must be a subreaper.
///
/// Only children are signalled, since the id of a child that is not yet reaped cannot be reused.
/// Their own children then become ours.
pub fn kill_descendants() {
    let any_kind = WaitOptions::from_bits_retain(libc::__WALL as u32);
    loop {
        match process::wait(any_kind | WaitOptions::NOHANG) {
            Ok(Some(_)) => continue,
            Ok(None) => {}
            Err(_) => return,
        }
        let children = procfs::children(process::getpid().as_raw_pid());
        for &child in &children {
            let _ = signal::send(child, libc::SIGKILL);
        }
        if !children.is_empty() {
            let _ = process::wait(any_kind);
        }
    }
}
