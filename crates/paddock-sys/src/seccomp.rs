//! Installing a seccomp filter, and answering the calls that it traps.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use crate::{Result, check};

/// The `errno` that makes the kernel run a signal handler and then repeat the call.
pub const ERESTARTSYS: i32 = 512;

/// Installs `program` on the calling thread and returns the listener for what it traps.
///
/// Once a call has been received only a fatal signal interrupts it, so it is never performed twice.
pub fn install(program: &[libc::sock_filter]) -> Result<OwnedFd> {
    let len = program.len().try_into().map_err(|_| crate::Errno::INVAL)?;
    let program = libc::sock_fprog { len, filter: program.as_ptr().cast_mut() };
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let mode = libc::SECCOMP_SET_MODE_FILTER;
    // SAFETY: `program` describes a live slice, which the kernel copies.
    let fd = check(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) })?;
    // SAFETY: the kernel has just made this descriptor, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}

/// One trapped syscall.
#[derive(Clone, Copy, Debug)]
pub struct Notification {
    /// Names this call until it is answered or its thread dies.
    pub id: u64,
    /// The calling thread.
    pub tid: i32,
    /// The syscall's number.
    pub number: i64,
    /// The argument registers.
    pub args: [u64; 6],
}

/// The receiving end of a filter.
#[derive(Debug)]
pub struct Listener(OwnedFd);

impl Listener {
    /// Wraps a listener, and asks the kernel to hand over on the same core where it can.
    pub fn new(fd: OwnedFd) -> Self {
        const SET_FLAGS: libc::Ioctl = 0x4008_2104;
        const SYNC_WAKE_UP: usize = 1;
        // SAFETY: this request takes its argument by value. Before Linux 6.6 it fails, which only
        // costs speed.
        unsafe { libc::ioctl(fd.as_raw_fd(), SET_FLAGS, SYNC_WAKE_UP) };
        Self(fd)
    }

    /// Waits for the next call.
    pub fn receive(&self) -> Result<Notification> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut raw = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
        self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut raw)?;
        let tid = raw.pid as i32;
        let number = raw.data.nr.into();
        Ok(Notification { id: raw.id, tid, number, args: raw.data.args })
    }

    /// Whether the call still waits, and so its thread id still names the caller.
    pub fn is_waiting(&self, mut id: u64) -> bool {
        self.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id).is_ok()
    }

    /// Ends the call with a return value, or with an `errno`.
    pub fn reply(&self, id: u64, outcome: Result<i64>) -> Result<()> {
        let (val, error) = outcome.map_or_else(|e| (0, -e.raw_os_error()), |value| (value, 0));
        self.send(libc::seccomp_notif_resp { id, val, error, flags: 0 })
    }

    /// Lets the kernel perform the call with whatever its arguments hold by then.
    pub fn resume(&self, id: u64) -> Result<()> {
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        self.send(libc::seccomp_notif_resp { id, val: 0, error: 0, flags })
    }

    /// Ends the call by giving the caller a copy of `fd`, as number `at` if one is named.
    pub fn give(&self, id: u64, fd: BorrowedFd, cloexec: bool, at: Option<RawFd>) -> Result<()> {
        let place = if at.is_some() { libc::SECCOMP_ADDFD_FLAG_SETFD } else { 0 };
        let mut raw = libc::seccomp_notif_addfd {
            id,
            flags: (libc::SECCOMP_ADDFD_FLAG_SEND | place) as u32,
            srcfd: fd.as_raw_fd() as u32,
            newfd: at.unwrap_or(0) as u32,
            newfd_flags: if cloexec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut raw)
    }

    fn send(&self, mut response: libc::seccomp_notif_resp) -> Result<()> {
        self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response)
    }

    fn request<T>(&self, request: libc::Ioctl, argument: &mut T) -> Result<()> {
        // SAFETY: each caller in this file passes the structure that its request is defined with.
        check(unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(argument)) })
            .map(drop)
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
