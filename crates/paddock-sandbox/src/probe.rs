//! What this machine offers, found by trying it.

use std::os::fd::AsRawFd;

use paddock_sys::Errno;
use rustix::process::{self as process, PidfdFlags, PidfdGetfdFlags, WaitOptions};

use crate::bpf;
use crate::floor::{SCOPED_SIGNALS, SCOPED_SOCKETS};

/// A required feature that is not there. Each message names the fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Missing {
    #[error(
        "Landlock is not available. Use Linux 5.19 or later, and add `landlock` to the `lsm=` boot option"
    )]
    Landlock,
    #[error(
        "seccomp user notification with killable waits is not available. Use Linux 5.19 or later"
    )]
    Notification,
    #[error(
        "another supervisor already holds this process's seccomp listener, and Linux allows only one. \
         Start Paddock outside that sandbox; on WSL2, set networkingMode=nat in .wslconfig"
    )]
    ListenerTaken,
    #[error(
        "pidfd_getfd is refused. In Docker, allow just that call with `--security-opt seccomp=PROFILE` (see docs/install.md), \
         or add `--cap-add SYS_PTRACE`; elsewhere, set kernel.yama.ptrace_scope to 0 or 1"
    )]
    Descriptors,
    #[error(
        "/proc does not list the children of a process. Mount /proc, on a kernel with CONFIG_PROC_CHILDREN"
    )]
    Children,
}

/// One line of `paddock doctor`.
pub struct Protection {
    /// What it is.
    pub name: &'static str,
    /// How it is provided, or what is missing.
    pub state: Result<String, Missing>,
}

/// Tries each protection. The process must not have a second thread.
pub fn protections() -> Vec<Protection> {
    let by = |since: u32| {
        landlock().map(|abi| {
            if abi >= since { "by Paddock, and by Landlock" } else { "by Paddock" }.into()
        })
    };
    let filter = in_child(|| {
        rustix::thread::set_no_new_privs(true).map_err(explain_listener)?;
        paddock_sys::seccomp::install(&bpf::compile(&[], 1023)).map(drop).map_err(explain_listener)
    });
    [
        ("Landlock", landlock().map(|abi| format!("version {abi}"))),
        ("seccomp", filter.map(|()| "user notification, with killable waits".into())),
        (
            "Calls on its behalf",
            descriptors().map(|()| "can copy descriptors from the session".into()),
        ),
        ("Process tree", children().map(|()| "ends with the session".into())),
        ("TCP", by(4)),
        ("Signals", by(SCOPED_SIGNALS)),
        ("UDP and Unix sockets", by(SCOPED_SOCKETS)),
    ]
    .map(|(name, state)| Protection { name, state })
    .into()
}

pub(crate) fn landlock() -> Result<u32, Missing> {
    paddock_sys::landlock_abi().map_err(|_| Missing::Landlock)
}

pub(crate) fn children() -> Result<(), Missing> {
    rustix::fs::stat("/proc/thread-self/children").map(drop).map_err(|_| Missing::Children)
}

pub(crate) fn explain_listener(errno: Errno) -> Missing {
    if errno == Errno::BUSY { Missing::ListenerTaken } else { Missing::Notification }
}

fn in_child(test: impl FnOnce() -> Result<(), Missing>) -> Result<(), Missing> {
    let child = paddock_sys::process::fork(|| test().map_or_else(|missing| missing as i32, |()| 0));
    let status = child.and_then(|child| process::waitpid(Some(child), WaitOptions::empty()));
    match status.ok().flatten().and_then(|(_, status)| status.exit_status()) {
        Some(0) => Ok(()),
        Some(code) if code == Missing::ListenerTaken as i32 => Err(Missing::ListenerTaken),
        _ => Err(Missing::Notification),
    }
}

fn descriptors() -> Result<(), Missing> {
    let attempt = || {
        let (hold, release) = std::io::pipe().map_err(|error| paddock_sys::errno(&error))?;
        let mut release = Some(release);
        let child = paddock_sys::process::fork(|| {
            drop(release.take());
            rustix::io::read(&hold, &mut [0]).map_or(1, |_| 0)
        })?;
        let pidfd = process::pidfd_open(child, PidfdFlags::empty());
        let copy = pidfd.and_then(|pidfd| {
            process::pidfd_getfd(pidfd, hold.as_raw_fd(), PidfdGetfdFlags::empty())
        });
        drop(release);
        process::waitpid(Some(child), WaitOptions::empty()).and(copy)
    };
    attempt().map(drop).map_err(|_| Missing::Descriptors)
}
