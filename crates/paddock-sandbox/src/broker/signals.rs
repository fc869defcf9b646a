//! Signals stay inside the session. Where Landlock cannot see to that, the broker sends them itself,
//! through a descriptor, so that a reused process id cannot mislead it.

use std::os::fd::{AsFd, AsRawFd};

use paddock_policy::Action;
use paddock_sys::{Errno, Result, signal};

use super::processes::require_inside;
use super::{Call, Outcome, Reply};
use crate::procfs::{self, Fields};

pub const SET_OWNER_EX: u32 = 15;
const OWNER_IS_PROCESS: i32 = 1;
const OWNER_IS_GROUP: i32 = 2;

pub fn kill(call: &Call) -> Outcome {
    let pid = call.int(0);
    let number = call.int(1);
    if number == 0 && pid > 0 && !call.broker.contains(pid)? {
        // Lock files are checked this way, and the answer still tells that the process lives.
        return Err(Errno::PERM.into());
    }
    if pid > 0 {
        require_inside(call, "signal", pid)?;
    }
    if pid == procfs::process_of(call.tid())? {
        return Ok(Reply::Continue);
    }
    let targets = match pid {
        1.. => vec![pid],
        -1 => {
            let sender = procfs::process_of(call.tid())?;
            procfs::descendants(call.broker.keeper)
                .into_iter()
                .filter(|&pid| pid != sender)
                .collect()
        }
        0 => members(call, procfs::stat(call.tid())?.group),
        _ => members(call, pid.saturating_neg()),
    };
    let sent: Vec<_> = targets.into_iter().map(|pid| send(call, pid, number)).collect();
    sent.into_iter().reduce(Result::or).unwrap_or(Err(Errno::SRCH))?;
    Ok(Reply::Value(0))
}

pub fn to_thread(call: &Call, tid: i32, number: i32) -> Outcome {
    let process = procfs::process_of(tid)?;
    // With `tgkill` the kernel checks that the thread still belongs to the process.
    let is_checked = call.notification.number != libc::SYS_tkill;
    if tid == call.tid() || is_checked && call.int(0) == procfs::process_of(call.tid())? {
        return Ok(Reply::Continue);
    }
    require_inside(call, "signal", process)?;
    signal::send_to_thread(process, tid, number)?;
    Ok(Reply::Value(0))
}

pub fn by_pidfd(call: &Call) -> Outcome {
    let pidfd = call.descriptor(call.int(0))?;
    let about = Fields::read(&format!("/proc/self/fdinfo/{}", pidfd.as_raw_fd()))?;
    require_inside(call, "signal", about.number("Pid", 10)? as i32)?;
    signal::send_by_pidfd(pidfd.as_fd(), call.int(1))?;
    Ok(Reply::Value(0))
}

/// `F_SETOWN` and `F_SETOWN_EX`, which name who gets `SIGIO`, or any signal chosen by `F_SETSIG`.
pub fn set_owner(call: &Call) -> Outcome {
    let (kind, id) = match call.int(2) {
        _ if call.int(1) as u32 == SET_OWNER_EX => {
            let [both] = call.words(call.arg(2))?;
            (both as i32, (both >> 32) as i32)
        }
        group @ ..0 => (OWNER_IS_GROUP, group.saturating_neg()),
        process => (OWNER_IS_PROCESS, process),
    };
    if kind == OWNER_IS_GROUP && (id == call.broker.keeper || members(call, id).is_empty()) {
        return call
            .refuse(&Action::CrossProcess { operation: "signal".into(), pid: -id }, Errno::PERM);
    }
    if kind != OWNER_IS_GROUP && id != 0 {
        require_inside(call, "signal", id)?;
    }
    paddock_sys::process::set_owner(call.descriptor(call.int(0))?.as_fd(), kind, id)?;
    Ok(Reply::Value(0))
}

fn members(call: &Call, group: i32) -> Vec<i32> {
    let mut all = procfs::descendants(call.broker.keeper);
    all.retain(|&pid| procfs::stat(pid).is_ok_and(|stat| stat.group == group));
    all
}

fn send(call: &Call, pid: i32, number: i32) -> Result<()> {
    let process = rustix::process::Pid::from_raw(procfs::process_of(pid)?).ok_or(Errno::SRCH)?;
    let pidfd = rustix::process::pidfd_open(process, rustix::process::PidfdFlags::empty())?;
    if call.broker.contains(process.as_raw_pid())? {
        signal::send_by_pidfd(pidfd.as_fd(), number)
    } else {
        Err(Errno::PERM)
    }
}
