//! Calls that reach another process, and calls that no session may make.

use std::sync::atomic::Ordering;

use paddock_policy::Action;
use paddock_sys::Errno;

use super::{Call, Outcome, Reply};

/// Lets a call on process or thread `pid` go ahead if that is inside the session.
///
/// These calls have no form that takes a descriptor. To be misled here, the id would have to be
/// freed and come round to an outside process within the microseconds before the kernel continues.
pub fn reach(call: &Call, operation: &str, pid: i32) -> Outcome {
    require_inside(call, operation, pid).map(|()| Reply::Continue)
}

pub fn require_inside(call: &Call, operation: &str, pid: i32) -> Outcome<()> {
    if pid <= 0 {
        return Err(Errno::SRCH.into());
    }
    if pid == call.tid() || call.broker.contains(pid)? {
        return Ok(());
    }
    call.refuse(&Action::CrossProcess { operation: operation.into(), pid }, Errno::PERM)
}

/// `setpriority` and `ioprio_set`, which can also name a group or all of a user's processes.
pub fn reprioritise(call: &Call, which: i32, who: i32) -> Outcome {
    const PROCESS: i32 = 0;
    const GROUP: i32 = 1;
    match which {
        GROUP if who == 0 => reach(call, "reschedule", crate::procfs::stat(call.tid())?.group),
        PROCESS | GROUP => reach(call, "reschedule", who),
        _ => call
            .refuse(&Action::CrossProcess { operation: "reschedule".into(), pid: -1 }, Errno::PERM),
    }
}

/// `clone` for a process that shares its descriptors, as LeakSanitizer's tracer does. From now on a
/// process with one thread is no longer sure to have them to itself.
pub fn share_descriptors(call: &Call) -> Outcome {
    call.broker.shares_descriptors.store(true, Ordering::SeqCst);
    Ok(Reply::Continue)
}

#[derive(Clone, Copy)]
pub enum Forbidden {
    Mount,
    Namespace,
    Privileged,
}

/// These are trapped only so that the attempt is recorded.
pub fn forbid(call: &Call, kind: Forbidden, operation: &str) -> Outcome {
    let operation = operation.to_owned();
    let action = match kind {
        Forbidden::Mount => Action::Mount { operation },
        Forbidden::Namespace => Action::Namespace { operation },
        Forbidden::Privileged => Action::Privileged { operation },
    };
    call.refuse(&action, Errno::PERM)
}
