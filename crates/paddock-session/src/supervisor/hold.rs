//! Holding a running session still, so that an undo can work on its files.
//!
//! The undo listens on a socket in the state folder and signals the supervisor, which connects. The
//! session stands still for as long as that connection lasts, so an undo that is killed frees it.

use std::fs;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use paddock_base::Trace;
use paddock_base::text::shorten;
use paddock_sandbox::{Broker, Tree};
use paddock_store::audit::Severity;
use paddock_store::{by_short_name, seats};
use paddock_sys::signal;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::others;
use crate::decide::agents_journal;
use crate::dirs::Dirs;
use crate::session::Session;

/// The real-time signal that asks a supervisor to connect.
pub(crate) const SIGNAL: i32 = 63;
const CONNECT_TIMEOUT: Timespec = Timespec { tv_sec: 10, tv_nsec: 0 };
/// The undo's first byte says whether it found the supervisor stopped, and had to wake it.
const WAS_STOPPED: u8 = 1;
/// The supervisor's reply once the session stands still. Anything else begins an error.
const HELD: u8 = 0;

/// A session that stands still until this is dropped.
pub struct Held(Option<Holding>);

struct Holding {
    stream: UnixStream,
    /// Keeps a second undo from waiting for the supervisor in vain.
    _lock: fs::File,
}

/// Holds still the session that writes the journal `journal`, if one does.
pub fn hold(dirs: &Dirs, journal: &str) -> Result<Held> {
    let is_running =
        || paddock_undo::session(&dirs.state, journal).filter(|session| session.running);
    let Some(running) = is_running() else { return Ok(Held(None)) };
    let is_its = |id: &str| id == journal || agents_journal(id) == journal;
    let seat = seats::list(&dirs.state)?.into_iter().find(|seat| is_its(&seat.id));
    let Some(seat) = seat.filter(|_| running.can_be_held) else {
        return Err(paddock_undo::Error::Running(journal.into()).into());
    };
    let Some(supervisor) = others::find(dirs, &seat)? else { return Ok(Held(None)) };

    let folder = fs::File::open(dirs.state.join("undo").join(journal))?;
    if folder.try_lock().is_err() {
        return Err(paddock_undo::Error::Busy.into());
    }
    let socket = socket(dirs, &seat.id);
    // One may be left from an undo that was killed.
    if socket.exists() {
        fs::remove_file(&socket)?;
    }
    let listener = by_short_name(&socket, UnixListener::bind)?;
    let is_stopped = others::is_stopped(&seat);
    let sent =
        signal::send_by_pidfd(supervisor.as_fd(), if is_stopped { libc::SIGCONT } else { SIGNAL });
    let mut ready =
        [PollFd::new(&listener, PollFlags::IN), PollFd::new(&supervisor, PollFlags::IN)];
    let waited = sent.and_then(|()| poll(&mut ready, Some(&CONNECT_TIMEOUT)));
    fs::remove_file(&socket)?;
    if waited.is_err() || ready[0].revents().is_empty() {
        return match is_running() {
            None => Ok(Held(None)),
            Some(_) => Err(paddock_undo::Error::Running(journal.into()).into()),
        };
    }
    let mut stream = listener.accept()?.0;
    stream.write_all(&[if is_stopped { WAS_STOPPED } else { 0 }])?;
    let mut reply = vec![0];
    stream.read_exact(&mut reply).context("the session ended meanwhile; undo again")?;
    if reply != [HELD] {
        stream.read_to_end(&mut reply)?;
        bail!("cannot hold the session still: {}", String::from_utf8_lossy(&reply));
    }
    Ok(Held(Some(Holding { stream, _lock: folder })))
}

impl Held {
    /// Whether a session is waiting for this.
    pub fn is_running(&self) -> bool {
        self.0.is_some()
    }

    /// Lets the session go on, and puts into its record that it was undone from `step` on.
    pub fn release(self, step: usize) {
        if let Some(Holding { mut stream, .. }) = self.0 {
            // It goes on all the same.
            write!(stream, "the user undid changes from step {step} on")
                .or_trace("releasing a session");
        }
    }
}

/// What became of a request to hold.
pub(crate) enum Served {
    NobodyAsked,
    Released,
    /// The supervisor was stopped before, and should stop again.
    ReleasedStopped,
}

/// Holds the session still for as long as an undo wants, if one is waiting.
pub(crate) fn serve(session: &Session, tree: &Tree, broker: &std::sync::Arc<Broker>) -> Served {
    let socket = socket(&session.decisions.facts.dirs, &session.id);
    let Ok(mut stream) = by_short_name(&socket, UnixStream::connect) else {
        return Served::NobodyAsked;
    };
    let mut first = [0];
    if stream.read_exact(&mut first).is_err() {
        return Served::NobodyAsked;
    }
    let frozen = tree.freeze();
    let quiet = broker.quiesce();
    let mut undone = String::new();
    let held = session.decisions.changes.journals.while_paused(|| {
        // Whatever ends the connection, the session goes on.
        stream
            .write_all(&[HELD])
            .and_then(|()| (&stream).take(4096).read_to_string(&mut undone))
            .or_trace("waiting for an undo");
    });
    drop((quiet, frozen));
    if let Err(error) = held {
        write!(stream, "{error}").or_trace("telling an undo of an error");
    }
    if !undone.is_empty() {
        session.decisions.audit.event("undone", Severity::Low, &shorten(&undone, 200));
        let advice = "Files may no longer be as you left them, so read them again.";
        session.decisions.teller.tell_next_command(&format!("{}. {advice}", shorten(&undone, 200)));
    }
    if first == [WAS_STOPPED] { Served::ReleasedStopped } else { Served::Released }
}

fn socket(dirs: &Dirs, session: &str) -> PathBuf {
    dirs.state.join(format!("{session}.hold.paddock.sock"))
}
