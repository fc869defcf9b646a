//! Forking, and small calls on processes and descriptors.

use std::os::fd::{AsRawFd, BorrowedFd, RawFd};

use rustix::process::Pid;

use crate::{Errno, Result, check};

/// Runs `child` in a copy of this process, which then exits with its result.
///
/// Fails with `EDEADLK` once the process has a second thread.
pub fn fork(child: impl FnOnce() -> i32) -> Result<Pid> {
    // A task folder has two links, and one more per thread.
    if rustix::fs::stat("/proc/self/task")?.st_nlink != 3 {
        return Err(Errno::DEADLK);
    }
    // SAFETY: this is the only thread, so the copy holds no lock that another thread took.
    let pid = check(unsafe { libc::fork() })?;
    match Pid::from_raw(pid as i32) {
        Some(pid) => Ok(pid),
        None => {
            exit_now(std::panic::catch_unwind(std::panic::AssertUnwindSafe(child)).unwrap_or(1))
        }
    }
}

/// Has `command` start with no signal blocked and a private umask, whatever this process has.
pub fn start_ordinarily(command: &mut std::process::Command) -> &mut std::process::Command {
    let reset = || {
        rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
        crate::signal::Mask::NONE.install().map(drop).map_err(Into::into)
    };
    // SAFETY: both calls are plain syscalls, which take no lock and allocate nothing.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, reset) }
}

/// Ends the process without running destructors or exit handlers.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: ending the process cannot break an invariant within it.
    unsafe { libc::_exit(code) }
}

/// Marks every descriptor above standard error close-on-exec, except those in `keep`.
pub fn close_on_exec_all_but(keep: &[RawFd]) -> Result<()> {
    let flags = libc::CLOSE_RANGE_CLOEXEC;
    // SAFETY: with this flag nothing is closed, so every owned descriptor stays valid.
    check(unsafe { libc::syscall(libc::SYS_close_range, 3u32, u32::MAX, flags) })?;
    for &fd in keep {
        // SAFETY: this only clears a flag.
        check(unsafe { libc::fcntl(fd, libc::F_SETFD, 0) })?;
    }
    Ok(())
}

/// Whether `fd` is open and was inherited, rather than opened by this program.
pub fn is_inherited(fd: RawFd) -> bool {
    // SAFETY: this only reads a flag.
    unsafe { libc::fcntl(fd, libc::F_GETFD) == 0 }
}

/// A `prctl` option that no kernel defines. A session's filter answers it with [`MARK_ERRNO`].
pub const MARK_OPTION: u32 = u32::from_be_bytes(*b"PADK");
/// See [`MARK_OPTION`].
pub const MARK_ERRNO: Errno = Errno::OWNERDEAD;

/// Whether this process runs inside a session.
pub fn is_contained() -> bool {
    // SAFETY: the option is unknown to the kernel and no pointer is passed.
    check(unsafe { libc::prctl(MARK_OPTION as i32, 0usize, 0usize, 0usize, 0usize) })
        == Err(MARK_ERRNO)
}

/// A kind of System V object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ipc {
    /// Shared memory.
    Memory,
    /// A set of semaphores.
    Semaphores,
    /// A message queue.
    Queue,
}

/// `shmget`, `semget` or `msgget`; the last takes no `size`.
pub fn ipc_get(kind: Ipc, key: i32, size: u64, flags: i32) -> Result<i32> {
    let (number, second) = match kind {
        Ipc::Memory => (libc::SYS_shmget, size),
        Ipc::Semaphores => (libc::SYS_semget, size),
        Ipc::Queue => (libc::SYS_msgget, flags as u64),
    };
    // SAFETY: all three calls take only integers.
    check(unsafe { libc::syscall(number, key, second, flags) }).map(|id| id as i32)
}

/// Whether there is such an object, whoever may use it.
pub fn ipc_exists(kind: Ipc, id: i32) -> bool {
    !matches!(ipc_control(kind, id, libc::IPC_STAT), Err(Errno::INVAL | Errno::IDRM))
}

/// Whether this process made that memory, and it has been removed but is still attached somewhere.
pub fn is_own_removed_memory(id: i32) -> bool {
    const SHM_DEST: libc::c_uint = 0o1000;
    // SAFETY: the structure holds only integers, for which zero is a value.
    let mut about: libc::shmid_ds = unsafe { std::mem::zeroed() };
    // SAFETY: the command writes one `shmid_ds`.
    let is_found = unsafe { libc::shmctl(id, libc::IPC_STAT, &raw mut about) } == 0;
    is_found
        && about.shm_cpid == rustix::process::getpid().as_raw_pid()
        && libc::c_uint::from(about.shm_perm.mode) & SHM_DEST != 0
}

/// Removes an object. Memory stays for as long as somebody has it attached.
pub fn ipc_remove(kind: Ipc, id: i32) -> Result<()> {
    ipc_control(kind, id, libc::IPC_RMID)
}

fn ipc_control(kind: Ipc, id: i32, command: i32) -> Result<()> {
    let mut about = [0u64; 32];
    let address = about.as_mut_ptr().expose_provenance();
    let (number, rest) = match kind {
        Ipc::Memory => (libc::SYS_shmctl, [command as usize, address, 0]),
        Ipc::Semaphores => (libc::SYS_semctl, [0, command as usize, address]),
        Ipc::Queue => (libc::SYS_msgctl, [command as usize, address, 0]),
    };
    // SAFETY: the commands of the two callers write at most one `*id_ds`, which fits into `about`.
    check(unsafe { libc::syscall(number, id, rest[0], rest[1], rest[2]) }).map(drop)
}

/// `F_SETOWN_EX`: names who is signalled when `fd` becomes ready.
pub fn set_owner(fd: BorrowedFd, kind: i32, id: i32) -> Result<()> {
    const F_SETOWN_EX: i32 = 15;
    let owner = [kind, id];
    // SAFETY: `struct f_owner_ex` is two integers, which the kernel only reads.
    check(unsafe { libc::fcntl(fd.as_raw_fd(), F_SETOWN_EX, owner.as_ptr()) }).map(drop)
}

/// Whether some description of the file behind the read-only `fd` is open for writing.
pub fn has_writer(fd: BorrowedFd) -> bool {
    // SAFETY: the command takes an integer.
    let lease = |kind: i32| check(unsafe { libc::fcntl(fd.as_raw_fd(), libc::F_SETLEASE, kind) });
    lease(libc::F_RDLCK).and_then(|_| lease(libc::F_UNLCK)) == Err(Errno::AGAIN)
}

/// Keeps this thread, and those that it starts, from preempting whoever wakes them. Their share of
/// the processor stays the same, and so does a policy that the user chose.
pub fn wake_without_preempting() {
    // SAFETY: the call takes no pointer.
    if unsafe { libc::syscall(libc::SYS_sched_getscheduler, 0) } == libc::SCHED_OTHER.into() {
        // SAFETY: the call reads one priority, which outlives it.
        unsafe { libc::syscall(libc::SYS_sched_setscheduler, 0, libc::SCHED_BATCH, &0i32) };
    }
}

/// Whether two processes have one address space, as a child of `vfork` and its parent do.
pub fn share_memory(one: i32, other: i32) -> bool {
    const KCMP_VM: i32 = 1;
    // SAFETY: the call takes only integers.
    unsafe { libc::syscall(libc::SYS_kcmp, one, other, KCMP_VM, 0, 0) == 0 }
}
