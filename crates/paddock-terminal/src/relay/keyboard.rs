//! Whose keys they are.
//!
//! An agent that has the terminal to itself gets every key. In a pipeline another program may want
//! them, so the user's terminal stays as it is until the agent shows that it wants input.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use paddock_base::Trace;
use rustix::event::{PollFlags, Timespec, epoll};
use rustix::io::Errno;
use rustix::termios::{self, LocalModes, OutputModes, SpecialCodeIndex};

use crate::tty::Tty;

/// How often we look for what no event announces: `fg` on a running job, and a reader for input
/// that was typed too early.
const MODE_POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct Keyboard {
    /// Our own description of the agent's terminal, which does not block.
    slave: OwnedFd,
    /// In a pipeline: becomes readable when the modes of the agent's terminal may have changed.
    watch: Option<OwnedFd>,
    /// The output modes to give the user's terminal, while the agent wants each key as it comes.
    wanted: Option<OutputModes>,
    look_again: Option<Instant>,
    /// Whether the input that waits has been offered to other programs for a while.
    unclaimed: bool,
}

/// Input, and whether both terminals echo it.
#[derive(Default)]
pub struct Typed {
    pub bytes: Vec<u8>,
    pub echoed_twice: bool,
}

impl Keyboard {
    pub fn new(slave: OwnedFd, shared: bool) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&slave, true)?;
        let watch = shared.then(|| epoll::create(epoll::CreateFlags::CLOEXEC)).transpose()?;
        if let Some(watch) = &watch {
            // A change of modes wakes a terminal's writers, and edge triggering reports that.
            let events = epoll::EventFlags::OUT | epoll::EventFlags::ET;
            epoll::add(watch, &slave, epoll::EventData::new_u64(0), events)?;
        }
        let wanted = (!shared).then(OutputModes::empty);
        Ok(Self { slave, watch, wanted, look_again: None, unclaimed: false })
    }

    pub fn watch(&self) -> Option<BorrowedFd<'_>> {
        self.watch.as_ref().map(AsFd::as_fd)
    }

    /// Call it when [`Self::watch`] is readable.
    pub fn check_modes(&mut self) {
        let Some(watch) = &self.watch else { return };
        epoll::wait(watch, &mut [MaybeUninit::uninit()], Some(&Timespec::default()))
            .or_trace("clearing the watch on modes");
        let modes = termios::tcgetattr(&self.slave).or_trace("reading the agent's modes");
        let by_line = LocalModes::ICANON | LocalModes::ECHO;
        self.wanted = modes.filter(|m| !m.local_modes.contains(by_line)).map(|m| m.output_modes);
    }

    /// Puts the user's terminal into raw mode or takes it out, as the agent or a question needs.
    /// Returns what was typed ahead.
    pub fn claim(&mut self, user: &mut Tty, asking: bool, now: Instant) -> io::Result<Typed> {
        self.look_again.take_if(|at| *at <= now);
        let for_question = asking.then_some(OutputModes::OPOST | OutputModes::ONLCR);
        let Some(output) = self.wanted.or(for_question) else {
            user.leave_raw();
            return Ok(Typed::default());
        };
        if user.is_raw() {
            return user.enter_raw(output).map(|()| Typed::default());
        }
        if !user.is_foreground() {
            self.look_again.get_or_insert(now + MODE_POLL_INTERVAL);
            return Ok(Typed::default());
        }
        // Whole lines come first, since raw mode turns an end-of-file mark into a zero byte.
        let mut typed = Typed { bytes: Vec::new(), echoed_twice: self.both_echo(user) };
        while typed.bytes.len() < 4096 && self.read_waiting(user, &mut typed.bytes)? {}
        user.enter_raw(output)?;
        self.read_waiting(user, &mut typed.bytes)?;
        Ok(typed)
    }

    /// Whether to wake for input.
    pub fn listens(&self, user: &Tty) -> bool {
        user.is_raw() || self.look_again.is_none()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.look_again
    }

    /// Reads the input that waits, if it is for us. `prompting` says that the agent's last line
    /// is unfinished, which is the only sign of a program that waits in `poll`.
    pub fn read(&mut self, user: &mut Tty, prompting: bool, now: Instant) -> io::Result<Typed> {
        let mut typed = Typed::default();
        if user.is_raw() {
            if !read_into(user, &mut typed.bytes)? && !user.is_foreground() {
                // We were stopped from outside and continued as a background job.
                user.leave_raw();
            }
            return Ok(typed);
        }
        let is_ours = self.agent_is_reading() || (prompting && self.unclaimed);
        self.unclaimed = !is_ours;
        if is_ours && user.is_foreground() {
            typed.echoed_twice = self.both_echo(user);
            self.read_waiting(user, &mut typed.bytes)?;
        } else {
            self.look_again = Some(now + MODE_POLL_INTERVAL);
        }
        Ok(typed)
    }

    /// Call it when we listened and no input waits.
    pub fn found_nothing(&mut self) {
        self.unclaimed = false;
    }

    /// A blocked reader holds the terminal's read lock, which even an empty read runs into.
    fn agent_is_reading(&self) -> bool {
        rustix::io::read(&self.slave, &mut [0u8; 0]) == Err(Errno::AGAIN)
    }

    fn both_echo(&self, user: &Tty) -> bool {
        let agent = termios::tcgetattr(&self.slave);
        user.has(LocalModes::ECHO) && agent.is_ok_and(|m| m.local_modes.contains(LocalModes::ECHO))
    }

    /// Reads once, if anything waits. Returns whether something did.
    fn read_waiting(&self, user: &Tty, bytes: &mut Vec<u8>) -> io::Result<bool> {
        let start = bytes.len();
        if user.wait(PollFlags::IN, Duration::ZERO)? != PollFlags::IN || !read_into(user, bytes)? {
            return Ok(false);
        }
        if user.has(LocalModes::ICANON) && !bytes[start..].ends_with(b"\n") {
            // Only the end-of-file key ends a line without a newline.
            bytes.push(termios::tcgetattr(user)?.special_codes[SpecialCodeIndex::VEOF]);
        }
        Ok(true)
    }
}

/// False if another program was quicker, or we are in the background. `poll` reports hang-ups.
fn read_into(user: &Tty, bytes: &mut Vec<u8>) -> io::Result<bool> {
    let mut buffer = [0; 4096];
    match rustix::io::read(user, &mut buffer) {
        Ok(length) => bytes.extend_from_slice(&buffer[..length]),
        Err(Errno::AGAIN | Errno::INTR | Errno::IO) => return Ok(false),
        Err(error) => return Err(error.into()),
    }
    Ok(true)
}
