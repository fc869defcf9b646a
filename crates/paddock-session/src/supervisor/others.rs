//! What other commands can learn of a running session, and ask of its supervisor.

use std::os::fd::AsFd;

use anyhow::Result;
use paddock_base::Trace;
use paddock_sandbox::procfs;
use paddock_store::audit::SessionInfo;
use paddock_store::seats;
use paddock_sys::signal;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use crate::dirs::Dirs;
use crate::review::KILL;

/// Real-time signals that have a supervisor read its settings, or the canaries, again.
pub(super) const RELOAD: i32 = 61;
pub(super) const NEW_CANARIES: i32 = 62;

/// One process of a running session.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Member {
    /// Its id.
    pub pid: i32,
    /// How many parents it has within the session.
    pub depth: usize,
    /// Its command line, redacted. The process chooses this text.
    pub command: String,
}

/// The processes of a running session, each parent before its children.
pub fn processes(seat: &SessionInfo) -> Vec<Member> {
    let is_keeper = |pid: &i32| procfs::stat(*pid).is_ok_and(|stat| stat.name == "keeper");
    let below =
        |pid, depth| procfs::children(pid).into_iter().rev().map(move |child| (child, depth));
    let keeper = procfs::children(seat.pid as i32).into_iter().find(is_keeper);
    let mut members = Vec::new();
    let mut rest: Vec<_> = keeper.into_iter().flat_map(|keeper| below(keeper, 0)).collect();
    while let Some((pid, depth)) = rest.pop().filter(|_| members.len() < 2000) {
        let line = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        let mut words: Vec<_> = line
            .split(|&byte| byte == 0)
            .map(|word| String::from_utf8_lossy(word).into_owned())
            .collect();
        paddock_secrets::redact_args(&mut words);
        members.push(Member {
            pid,
            depth,
            command: paddock_base::text::shorten(words.join(" ").trim(), 300).into_owned(),
        });
        rest.extend(below(pid, depth + 1));
    }
    members
}

/// Whether a running session has been stopped, as by Ctrl-Z.
pub fn is_stopped(seat: &SessionInfo) -> bool {
    procfs::stat(seat.pid as i32).is_ok_and(|stat| stat.state == 'T')
}

/// The kill switch. Returns once the session has ended.
pub fn kill(dirs: &Dirs, seat: &SessionInfo) -> Result<()> {
    let Some(supervisor) = find(dirs, seat)? else { return Ok(()) };
    // A supervisor that is stopped or stuck is killed, and its keeper then ends the tree.
    for (number, nanoseconds) in
        [(KILL, 0), (libc::SIGCONT, 800_000_000), (libc::SIGKILL, 999_000_000)]
    {
        let sent = signal::send_by_pidfd(supervisor.as_fd(), number);
        if sent.is_err()
            || poll(
                &mut [PollFd::new(&supervisor, PollFlags::IN)],
                Some(&Timespec { tv_sec: 0, tv_nsec: nanoseconds }),
            )? > 0
        {
            break;
        }
    }
    Ok(())
}

/// Has every running session read its settings again.
pub fn reload_all(dirs: &Dirs) -> Result<()> {
    tell_all(dirs, RELOAD)
}

/// Has every running session watch the canaries as they are now.
pub fn reload_canaries(dirs: &Dirs) -> Result<()> {
    tell_all(dirs, NEW_CANARIES)
}

fn tell_all(dirs: &Dirs, number: i32) -> Result<()> {
    for seat in seats::list(&dirs.state)? {
        if let Some(supervisor) = find(dirs, &seat)? {
            signal::send_by_pidfd(supervisor.as_fd(), number).or_trace("signalling a supervisor");
        }
    }
    Ok(())
}

/// The supervisor that holds `seat`. The seat is checked again, since a process id can be reused.
pub(super) fn find(dirs: &Dirs, seat: &SessionInfo) -> Result<Option<std::os::fd::OwnedFd>> {
    let supervisor =
        Pid::from_raw(seat.pid as i32).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
    let is_held = seats::list(&dirs.state)?
        .iter()
        .any(|listed| listed.id == seat.id && listed.pid == seat.pid);
    Ok(supervisor.filter(|_| is_held))
}
