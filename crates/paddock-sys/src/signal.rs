//! Taking signals from a descriptor, and interrupting one of our own threads.

use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::thread::JoinHandleExt;
use std::thread::JoinHandle;

use rustix::process::{Pid, Signal};

use crate::{Result, check};

/// Ignored by default, and so harmless if it ever reaches the wrong thread.
const INTERRUPT: i32 = libc::SIGURG;

/// A set of blocked signals, in the kernel's layout.
#[derive(Clone, Copy, Debug)]
pub struct Mask(u64);

impl Mask {
    /// No signal.
    pub const NONE: Self = Self(0);

    /// Every signal that another process may usefully send. Faults and libc's own stay out.
    pub const EXTERNAL: Self =
        Self(!(bit(libc::SIGSEGV) | bit(libc::SIGBUS) | bit(libc::SIGABRT) | bit(32) | bit(33)));

    /// Makes this the calling thread's mask, and returns the one it replaces.
    pub fn install(self) -> Result<Self> {
        let mut old = 0u64;
        let new = &raw const self.0;
        let how = libc::SIG_SETMASK;
        // SAFETY: both pointers are to live sets of the size that is passed.
        check(unsafe { libc::syscall(libc::SYS_rt_sigprocmask, how, new, &raw mut old, 8usize) })?;
        Ok(Self(old))
    }
}

const fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

/// A signal that was taken from [`Signals`].
#[derive(Clone, Copy, Debug)]
pub struct Received {
    /// Its number.
    pub number: i32,
    /// Whether a terminal raised it, rather than a process.
    pub from_terminal: bool,
}

/// A descriptor that yields the signals of [`Mask::EXTERNAL`], which must be blocked.
#[derive(Debug)]
pub struct Signals(OwnedFd);

impl Signals {
    /// Opens the descriptor. After a fork it yields the signals of whichever process reads it.
    pub fn open() -> Result<Self> {
        let mask = Mask::EXTERNAL.0;
        let flags = libc::SFD_CLOEXEC;
        // SAFETY: the pointer is to a live set of the size that is passed.
        let fd = unsafe { libc::syscall(libc::SYS_signalfd4, -1, &raw const mask, 8usize, flags) };
        let fd = check(fd)? as RawFd;
        // SAFETY: the kernel has just made this descriptor, so nothing else owns it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(fd) }))
    }

    /// Waits for the next signal.
    pub fn next(&self) -> Result<Received> {
        let mut info = [0u8; size_of::<libc::signalfd_siginfo>()];
        rustix::io::read(&self.0, &mut info)?;
        let (fields, _) = info.as_chunks::<4>();
        let number = i32::from_ne_bytes(fields[0]);
        let code = i32::from_ne_bytes(fields[2]);
        Ok(Received { number, from_terminal: code == libc::SI_KERNEL })
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Undoes an inherited `SIG_IGN` for `SIGCHLD`, under which no exit status could be collected.
pub fn keep_exit_statuses() {
    // SAFETY: the default action runs no code of ours.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

/// Sends any signal by number, real-time ones and 0 included. A negative `pid` names a group.
pub fn send(pid: i32, number: i32) -> Result<()> {
    // SAFETY: the call takes only integers.
    check(unsafe { libc::kill(pid, number) }).map(drop)
}

/// Sends a signal to one thread of `process`.
pub fn send_to_thread(process: i32, tid: i32, number: i32) -> Result<()> {
    // SAFETY: the call takes only integers.
    check(unsafe { libc::syscall(libc::SYS_tgkill, process, tid, number) }).map(drop)
}

/// Sends any signal by number to the process behind `pidfd`.
pub fn send_by_pidfd(pidfd: BorrowedFd, number: i32) -> Result<()> {
    let fd = std::os::fd::AsRawFd::as_raw_fd(&pidfd);
    // SAFETY: with no `siginfo` the call takes only integers.
    check(unsafe { libc::syscall(libc::SYS_pidfd_send_signal, fd, number, 0usize, 0u32) }).map(drop)
}

/// Stops this process until it is continued.
pub fn stop_self() -> Result<()> {
    let this_process: Pid = rustix::process::getpid();
    rustix::process::kill_process(this_process, Signal::STOP)
}

/// Lets [`interrupt`] end the calling thread's blocking syscalls with `EINTR`.
pub fn accept_interrupts() -> Result<()> {
    extern "C" fn wake(_: i32) {}
    // SAFETY: all zeroes is a valid `sigaction`: no flags, so no restart, and an empty mask.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    action.sa_sigaction = wake as extern "C" fn(i32) as usize;
    // SAFETY: the handler does nothing, so it may run at any point.
    check(unsafe { libc::sigaction(INTERRUPT, &action, std::ptr::null_mut()) })?;
    Mask(Mask::EXTERNAL.0 & !bit(INTERRUPT)).install().map(drop)
}

/// Interrupts a thread that has called [`accept_interrupts`].
pub fn interrupt<T>(thread: &JoinHandle<T>) {
    // SAFETY: the handle proves that the thread has not been joined, so its id is valid.
    unsafe { libc::pthread_kill(thread.as_pthread_t(), INTERRUPT) };
}
