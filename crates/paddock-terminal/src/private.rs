//! Opening the agent's pseudo-terminal, which happens before any thread exists.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::FileType;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions};

use crate::Relay;
use crate::tty::Tty;

/// A pseudo-terminal for the agent, set up like the user's.
///
/// Opening and dropping it leave the user's terminal untouched. A forked child that does not
/// `exec` must drop its copy: the agent is hung up on only once every master is closed.
#[derive(Debug)]
pub struct PrivateTerminal {
    pub(crate) user: Tty,
    pub(crate) master: OwnedFd,
    pub(crate) slave: OwnedFd,
    pub(crate) streams: [Stream; 3],
}

/// Where standard input, output or error leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    Terminal,
    /// To another program, which may use the terminal too.
    Pipe,
    Other,
}

impl PrivateTerminal {
    /// Copies the modes and size of the controlling terminal. `None` if there is none.
    pub fn open() -> io::Result<Option<Self>> {
        let Some(user) = Tty::controlling()? else { return Ok(None) };
        let session = termios::tcgetsid(&user)?;
        let stdio = [rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()];
        let streams = stdio.map(|fd| {
            if termios::tcgetsid(fd) == Ok(session) {
                return Stream::Terminal;
            }
            match rustix::fs::fstat(fd).map(|stat| FileType::from_raw_mode(stat.st_mode)) {
                Ok(FileType::Fifo | FileType::Socket) => Stream::Pipe,
                _ => Stream::Other,
            }
        });
        Self::like(user, streams).map(Some)
    }

    pub(crate) fn like(user: Tty, streams: [Stream; 3]) -> io::Result<Self> {
        let (master, slave) = open_pair()?;
        rustix::io::ioctl_fionbio(&master, true)?;
        let this = Self { user, master, slave, streams };
        let mut modes = termios::tcgetattr(&this.user)?;
        if this.is_shared() || !this.user.is_foreground() {
            // The modes of the moment may be those of a pager or of the shell's line editor.
            modes.local_modes |=
                LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG | LocalModes::IEXTEN;
            modes.input_modes |= InputModes::ICRNL;
            modes.input_modes -= InputModes::INLCR;
        }
        termios::tcsetattr(&this.slave, OptionalActions::Now, &modes)?;
        termios::tcsetwinsize(&this.slave, termios::tcgetwinsize(&this.user)?)?;
        Ok(this)
    }

    /// The agent's end, to become its controlling terminal. It closes on `exec`.
    pub fn slave(&self) -> BorrowedFd<'_> {
        self.slave.as_fd()
    }

    /// Which of standard input, output and error are the user's terminal, and so get the slave.
    pub fn replaces(&self) -> [bool; 3] {
        self.streams.map(|stream| stream == Stream::Terminal)
    }

    /// Starts relaying on a thread of its own.
    pub fn start(self) -> io::Result<Relay> {
        Relay::start(self)
    }

    /// Whether keys may be meant for another program.
    pub(crate) fn is_shared(&self) -> bool {
        self.streams[0] != Stream::Terminal || self.streams[1] == Stream::Pipe
    }
}

/// A new master and its slave.
pub(crate) fn open_pair() -> io::Result<(OwnedFd, OwnedFd)> {
    let master = pty::openpt(FLAGS)?;
    pty::unlockpt(&master)?;
    let slave = open_slave(&master)?;
    Ok((master, slave))
}

pub(crate) fn open_slave(master: &OwnedFd) -> io::Result<OwnedFd> {
    Ok(pty::ioctl_tiocgptpeer(master, FLAGS)?)
}

const FLAGS: OpenptFlags = OpenptFlags::RDWR.union(OpenptFlags::NOCTTY).union(OpenptFlags::CLOEXEC);
