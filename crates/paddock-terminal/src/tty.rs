//! The user's terminal: its size, who has it, and raw mode.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use paddock_base::Trace;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::termios::{self, LocalModes, OptionalActions, OutputModes, Termios};

/// Rows and columns, neither of them zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub rows: usize,
    pub cols: usize,
}

impl Size {
    pub fn holds(self, other: Self) -> bool {
        self.rows >= other.rows && self.cols >= other.cols
    }
}

/// An open terminal. Dropping it leaves raw mode.
#[derive(Debug)]
pub struct Tty {
    fd: OwnedFd,
    raw: Option<Raw>,
}

#[derive(Debug)]
struct Raw {
    before: Termios,
    ours: Termios,
}

impl Tty {
    /// Opens the controlling terminal afresh, so that `O_NONBLOCK` affects no other program.
    pub fn controlling() -> io::Result<Option<Self>> {
        let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        match rustix::fs::open(c"/dev/tty", flags, Mode::empty()) {
            Ok(fd) => Ok(Some(Self::new(fd))),
            Err(Errno::NXIO | Errno::NOENT | Errno::NODEV | Errno::IO) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// `fd` must not block.
    pub fn new(fd: OwnedFd) -> Self {
        Self { fd, raw: None }
    }

    pub fn size(&self) -> Size {
        // Serial lines report zero. The cap bounds the memory of our copy of the screen.
        let known = |n: u16, usual| if n == 0 { usual } else { usize::from(n).min(2000) };
        let (rows, cols) = termios::tcgetwinsize(self).map_or((0, 0), |w| (w.ws_row, w.ws_col));
        Size { rows: known(rows, 24), cols: known(cols, 80) }
    }

    /// False for a background job. With `SIGTTOU` blocked, the kernel would not stop one.
    pub fn is_foreground(&self) -> bool {
        termios::tcgetpgrp(self).map_or(true, |group| group == rustix::process::getpgrp())
    }

    pub fn is_raw(&self) -> bool {
        self.raw.is_some()
    }

    pub fn has(&self, modes: LocalModes) -> bool {
        termios::tcgetattr(self).is_ok_and(|now| now.local_modes.contains(modes))
    }

    /// Whether the kernel puts a carriage return before each newline that we write.
    pub fn adds_returns(&self) -> bool {
        let both = OutputModes::OPOST | OutputModes::ONLCR;
        match &self.raw {
            Some(raw) => raw.ours.output_modes.contains(both),
            None => termios::tcgetattr(self).is_ok_and(|now| now.output_modes.contains(both)),
        }
    }

    /// Makes input raw and sets the output modes. Keeps what has been typed already.
    pub fn enter_raw(&mut self, output: OutputModes) -> io::Result<()> {
        let before = match &self.raw {
            Some(raw) if raw.ours.output_modes == output => return Ok(()),
            Some(raw) => raw.before.clone(),
            None => termios::tcgetattr(&self.fd)?,
        };
        let mut ours = before.clone();
        ours.make_raw();
        ours.control_modes = before.control_modes;
        ours.output_modes = output;
        termios::tcsetattr(&self.fd, OptionalActions::Now, &ours)?;
        self.raw = Some(Raw { before, ours });
        Ok(())
    }

    /// Puts the modes back, unless another program has set its own since.
    pub fn leave_raw(&mut self) {
        let Some(Raw { before, ours }) = self.raw.take() else { return };
        let modes = |t: &Termios| (t.input_modes, t.output_modes, t.local_modes);
        if termios::tcgetattr(&self.fd).is_ok_and(|now| modes(&now) == modes(&ours)) {
            // This fails only on a terminal that is gone.
            termios::tcsetattr(&self.fd, OptionalActions::Now, &before)
                .or_trace("restoring the terminal's modes");
        }
    }

    /// Waits up to `patience` for one of `events`, or for a hang-up.
    pub fn wait(&self, events: PollFlags, patience: Duration) -> io::Result<PollFlags> {
        let mut fds = [PollFd::new(self, events)];
        poll_until(&mut fds, Some(Instant::now() + patience))?;
        Ok(fds[0].revents())
    }
}

impl AsFd for Tty {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        self.leave_raw();
    }
}

pub fn poll_until(fds: &mut [PollFd], deadline: Option<Instant>) -> io::Result<()> {
    rustix::io::retry_on_intr(|| {
        let left = deadline.map(|at| at.saturating_duration_since(Instant::now()));
        rustix::event::poll(fds, left.and_then(|left| Timespec::try_from(left).ok()).as_ref())
    })?;
    Ok(())
}

/// Writes what `fd` takes without blocking, and removes that from `bytes`.
pub fn write_some(fd: impl AsFd, bytes: &mut Vec<u8>) -> io::Result<()> {
    if bytes.is_empty() {
        return Ok(());
    }
    match rustix::io::write(fd, bytes) {
        Ok(written) => drop(bytes.drain(..written)),
        Err(Errno::AGAIN | Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
}
