//! Every syscall that does not simply pass: what the filter does with it, and who serves it.

use libc::*;
use paddock_sys::process::{Ipc, MARK_ERRNO, MARK_OPTION};

use crate::bpf::Outcome::{self, Fail, Pass, Trap};
use crate::bpf::Test::{self, Is, Masked, Null};
use crate::bpf::{self, Rule};
use crate::broker::files::attributes::{self as attr, Clock, Subject};
use crate::broker::files::{names, open, terminals};
use crate::broker::net::{bind, connect, datagram, ports, send};
use crate::broker::processes::{self as proc, Forbidden};
use crate::broker::{Handler, exec, ipc, signals};
use crate::floor::SCOPED_SIGNALS;

/// `mseal`. Whatever was added later gets `ENOSYS`, and libraries fall back.
const LAST_KNOWN: u32 = 462;
const SYS_FCHMODAT2: i64 = 452;

const CWD: i32 = AT_FDCWD;
const NEW_NAMESPACES: u32 = (CLONE_NEWNS
    | CLONE_NEWCGROUP
    | CLONE_NEWUTS
    | CLONE_NEWIPC
    | CLONE_NEWUSER
    | CLONE_NEWPID
    | CLONE_NEWNET) as u32;
const SHARED_FILES: u32 = (CLONE_FILES | CLONE_THREAD) as u32;
const FAST_OPEN: u32 = MSG_FASTOPEN as u32;
/// An open with only `O_DIRECTORY` of these bits can do no more than list.
const DIRECTORY: u32 = (O_TMPFILE | O_CREAT) as u32;
const fn in_datagram_range(index: usize) -> Test {
    let range = &datagram::RANGES[index];
    Masked(0, !(range.end - range.start - 1) as u32, range.start as u32)
}

macro_rules! rule {
    ($([$($test:expr),*] => $outcome:expr,)* _ => $otherwise:expr) => {
        const { Rule { cases: &[$((&[$($test),*], $outcome)),*], otherwise: $otherwise } }
    };
}

const TRAP: Rule = rule!(_ => Trap);
const MISSING: Rule = rule!(_ => Fail(ENOSYS));
const UNLESS_SELF: Rule = rule!([Is(0, 0)] => Pass, _ => Trap);

macro_rules! open_rule {
    ($flags:literal) => {
        rule!(
            [Masked($flags, O_PATH as u32, O_PATH as u32)] => Pass,
            [Masked($flags, DIRECTORY, O_DIRECTORY as u32)] => Pass,
            _ => Trap
        )
    };
}

macro_rules! fcntl_rule {
    ($($command:expr),*) => {
        rule!(
            [Is(1, F_OFD_SETLK as u32)] => Trap,
            [Is(1, F_OFD_GETLK as u32)] => Trap,
            $([Is(1, $command as u32)] => Trap,)*
            _ => Pass
        )
    };
}

const NO_TTY: Outcome = Fail(ENOTTY);
const FIEMAP: u32 = 0xc020_660b;
const FSGETXATTR: u32 = 0x801c_581f;
#[rustfmt::skip]
const IOCTL: Rule = rule!(
    // Typing into a terminal, or taking one over.
    [Is(1, TIOCSTI as u32)] => Trap, [Is(1, TIOCLINUX as u32)] => Trap,
    [Is(1, TIOCCONS as u32)] => Trap, [Is(1, TIOCSETD as u32)] => Trap,
    [Is(1, terminals::OPEN_PEER)] => Trap,
    // Naming who is signalled; `fcntl` can do the same.
    [Is(1, 0x8901)] => NO_TTY, [Is(1, 0x8902)] => NO_TTY,
    // File systems change files through read-only descriptors. Only reading and cloning pass.
    [Is(1, FICLONE as u32)] => Pass, [Is(1, FICLONERANGE as u32)] => Pass,
    [Is(1, FS_IOC_GETFLAGS as u32)] => Pass, [Is(1, FIEMAP)] => Pass, [Is(1, FSGETXATTR)] => Pass,
    [Masked(1, 0xff00, 0x6600)] => NO_TTY, [Masked(1, 0xff00, 0x5800)] => NO_TTY,
    [Masked(1, 0xff00, 0x9400)] => NO_TTY, [Masked(1, 0xff00, 0x7600)] => NO_TTY,
    [Masked(1, 0xff00, 0xf500)] => NO_TTY, [Masked(1, 0xff00, 0xbc00)] => NO_TTY,
    [Masked(1, 0xff00, 0x7200)] => NO_TTY,
    _ => Pass
);

const NO_OPTION: Outcome = Fail(ENOPROTOOPT);
const V6: Test = Is(1, IPPROTO_IPV6 as u32);
/// Source routes would choose another first hop, and fast open would delay a connect.
#[rustfmt::skip]
const SETSOCKOPT: Rule = rule!(
    [Is(1, IPPROTO_IP as u32), Is(2, IP_OPTIONS as u32), Is(4, 0)] => Pass,
    [Is(1, IPPROTO_IP as u32), Is(2, IP_OPTIONS as u32)] => NO_OPTION,
    [V6, Is(2, IPV6_RTHDR as u32)] => NO_OPTION, [V6, Is(2, IPV6_2292RTHDR as u32)] => NO_OPTION,
    [V6, Is(2, IPV6_2292PKTOPTIONS as u32)] => NO_OPTION,
    [Is(1, IPPROTO_TCP as u32), Is(2, TCP_FASTOPEN_CONNECT as u32)] => NO_OPTION,
    _ => Pass
);

const STREAM: Test = Masked(1, 0xf, SOCK_STREAM as u32);
const TCP: Test = Is(2, IPPROTO_TCP as u32);
#[rustfmt::skip]
const SOCKET: Rule = rule!(
    [Is(0, AF_UNIX as u32)] => Pass,
    [Is(0, AF_INET as u32), STREAM, Is(2, 0)] => Pass, [Is(0, AF_INET as u32), STREAM, TCP] => Pass,
    [Is(0, AF_INET6 as u32), STREAM, Is(2, 0)] => Pass, [Is(0, AF_INET6 as u32), STREAM, TCP] => Pass,
    [Is(0, AF_NETLINK as u32), Is(2, NETLINK_ROUTE as u32)] => Pass,
    // Programs probe for these, and do without.
    [STREAM, Is(2, IPPROTO_MPTCP as u32)] => Fail(EPROTONOSUPPORT),
    _ => Trap
);

/// Calls that the filter settles alone.
#[rustfmt::skip]
const SETTLED: &[(i64, Rule)] = &[
    // Their arguments lie in memory, where the filter cannot see them.
    (SYS_clone3, MISSING), (SYS_openat2, MISSING),
    (SYS_io_uring_setup, MISSING), (SYS_io_uring_enter, MISSING), (SYS_io_uring_register, MISSING),
    // An inner Landlock domain would not bind the broker, and so would be weaker than it claims.
    (SYS_landlock_create_ruleset, MISSING),
    (SYS_keyctl, MISSING), (SYS_add_key, MISSING), (SYS_request_key, MISSING),
    (SYS_userfaultfd, MISSING), (SYS_perf_event_open, MISSING), (SYS_bpf, MISSING),
    (SYS_mq_open, MISSING), (SYS_mq_unlink, MISSING),
    (SYS_fanotify_init, MISSING), (SYS_open_by_handle_at, MISSING),
    (SYS_quotactl, MISSING), (SYS_quotactl_fd, MISSING), (SYS_syslog, rule!(_ => Fail(EPERM))),
    (SYS_setsockopt, SETSOCKOPT),
    (SYS_socketpair, rule!([Is(0, AF_UNIX as u32)] => Pass, _ => Fail(EOPNOTSUPP))),
    // A listener of its own could continue the calls that the broker no longer answers.
    (SYS_seccomp, rule!([Masked(1, SECCOMP_FILTER_FLAG_NEW_LISTENER as u32, 0)] => Pass, _ => Fail(EBUSY))),
    // The broker cannot read a process that is not dumpable.
    (SYS_prctl, rule!(
        [Is(0, PR_SET_DUMPABLE as u32), Null(1)] => Fail(0),
        [Is(0, MARK_OPTION)] => Fail(MARK_ERRNO.raw_os_error()),
        _ => Pass
    )),
];

#[rustfmt::skip]
const SERVED: &[(i64, Rule, Handler)] = &[
    (SYS_openat, open_rule!(2), |c| open::open(c, c.int(0), c.arg(1), c.int(2), c.arg(3))),
    (SYS_truncate, TRAP, |c| open::truncate(c, c.arg(0), c.arg(1))),
    (SYS_flock, rule!([Masked(1, LOCK_NB as u32, 0)] => Pass, _ => Trap), open::try_lock),
    (SYS_mkdirat, TRAP, |c| names::mkdir(c, c.int(0), c.arg(1), c.arg(2))),
    (SYS_mknodat, TRAP, |c| names::mknod(c, c.int(0), c.arg(1), c.arg(2))),
    (SYS_unlinkat, TRAP, |c| names::unlink(c, c.int(0), c.arg(1), c.int(2))),
    (SYS_symlinkat, TRAP, |c| names::symlink(c, c.arg(0), c.int(1), c.arg(2))),
    (SYS_linkat, TRAP, |c| names::link(c, (c.int(0), c.arg(1)), (c.int(2), c.arg(3)), c.int(4))),
    (SYS_RENAMEAT, TRAP, |c| names::rename(c, (c.int(0), c.arg(1)), (c.int(2), c.arg(3)), 0)),
    (SYS_renameat2, TRAP, |c| names::rename(c, (c.int(0), c.arg(1)), (c.int(2), c.arg(3)), c.int(4))),

    (SYS_fchmod, TRAP, |c| attr::chmod(c, Subject::Fd(c.int(0)), c.arg(1))),
    (SYS_fchmodat, TRAP, |c| attr::chmod(c, Subject::At(c.int(0), c.arg(1), 0), c.arg(2))),
    (SYS_FCHMODAT2, TRAP, |c| attr::chmod(c, Subject::At(c.int(0), c.arg(1), c.int(3)), c.arg(2))),
    (SYS_fchown, TRAP, |c| attr::chown(c, Subject::Fd(c.int(0)), c.int(1), c.int(2))),
    (SYS_fchownat, TRAP, |c| attr::chown(c, Subject::At(c.int(0), c.arg(1), c.int(4)), c.int(2), c.int(3))),
    (SYS_utimensat, TRAP, |c| attr::times(c, Subject::at_or_fd(c.int(0), c.arg(1), c.int(3)), c.arg(2), Clock::Nanos)),
    (SYS_setxattr, TRAP, |c| attr::set_xattr(c, Subject::At(CWD, c.arg(0), 0))),
    (SYS_lsetxattr, TRAP, |c| attr::set_xattr(c, Subject::At(CWD, c.arg(0), AT_SYMLINK_NOFOLLOW))),
    (SYS_fsetxattr, TRAP, |c| attr::set_xattr(c, Subject::Fd(c.int(0)))),
    (SYS_removexattr, TRAP, |c| attr::remove_xattr(c, Subject::At(CWD, c.arg(0), 0))),
    (SYS_lremovexattr, TRAP, |c| attr::remove_xattr(c, Subject::At(CWD, c.arg(0), AT_SYMLINK_NOFOLLOW))),
    (SYS_fremovexattr, TRAP, |c| attr::remove_xattr(c, Subject::Fd(c.int(0)))),
    (SYS_ioctl, IOCTL, terminals::ioctl),

    (SYS_execve, TRAP, |c| exec::exec(c, CWD, c.arg(0), c.arg(1), c.arg(2), 0)),
    (SYS_execveat, TRAP, |c| exec::exec(c, c.int(0), c.arg(1), c.arg(2), c.arg(3), c.int(4))),

    (SYS_socket, SOCKET, datagram::socket),
    (SYS_connect, TRAP, connect::connect),
    (SYS_bind, TRAP, bind::bind),
    (SYS_listen, TRAP, bind::listen),
    (SYS_sendto, rule!([Masked(3, FAST_OPEN, FAST_OPEN)] => Fail(EOPNOTSUPP), [Null(4)] => Pass, _ => Trap), send::send_to),
    (SYS_sendmsg, rule!([Masked(2, FAST_OPEN, 0)] => Trap, _ => Fail(EOPNOTSUPP)), send::send_message),
    (SYS_sendmmsg, rule!([Masked(3, FAST_OPEN, 0)] => Trap, _ => Fail(EOPNOTSUPP)), send::send_messages),
    (SYS_recvfrom, rule!([Null(4)] => Pass, [in_datagram_range(0)] => Trap, [in_datagram_range(1)] => Trap, [in_datagram_range(2)] => Trap, _ => Pass), datagram::receive_from),
    (SYS_recvmsg, rule!([in_datagram_range(0)] => Trap, [in_datagram_range(1)] => Trap, [in_datagram_range(2)] => Trap, _ => Pass), datagram::receive_message),

    (SYS_ptrace, rule!([Is(0, PTRACE_ATTACH)] => Trap, [Is(0, PTRACE_SEIZE)] => Trap, _ => Pass), |c| proc::reach(c, "trace", c.int(1))),
    (SYS_prlimit64, rule!([Is(0, 0)] => Pass, [Null(2)] => Pass, _ => Trap), |c| proc::reach(c, "limit", c.int(0))),
    (SYS_sched_setaffinity, UNLESS_SELF, |c| proc::reach(c, "reschedule", c.int(0))),
    (SYS_sched_setscheduler, UNLESS_SELF, |c| proc::reach(c, "reschedule", c.int(0))),
    (SYS_sched_setparam, UNLESS_SELF, |c| proc::reach(c, "reschedule", c.int(0))),
    (SYS_sched_setattr, UNLESS_SELF, |c| proc::reach(c, "reschedule", c.int(0))),
    (SYS_setpriority, rule!([Is(0, 0), Is(1, 0)] => Pass, _ => Trap), |c| proc::reprioritise(c, c.int(0), c.int(1))),
    (SYS_ioprio_set, rule!([Is(0, 1), Is(1, 0)] => Pass, _ => Trap), |c| proc::reprioritise(c, c.int(0).wrapping_sub(1), c.int(1))),

    (SYS_shmget, TRAP, |c| ipc::get(c, Ipc::Memory, c.arg(1), c.int(2))),
    (SYS_semget, TRAP, |c| ipc::get(c, Ipc::Semaphores, c.arg(1), c.int(2))),
    (SYS_msgget, TRAP, |c| ipc::get(c, Ipc::Queue, 0, c.int(1))),
    (SYS_shmat, TRAP, |c| ipc::operate(c, Ipc::Memory)),
    (SYS_shmctl, TRAP, |c| ipc::control(c, Ipc::Memory, c.int(1))),
    (SYS_semop, TRAP, |c| ipc::operate(c, Ipc::Semaphores)),
    (SYS_semtimedop, TRAP, |c| ipc::operate(c, Ipc::Semaphores)),
    (SYS_semctl, TRAP, |c| ipc::control(c, Ipc::Semaphores, c.int(2))),
    (SYS_msgsnd, TRAP, |c| ipc::operate(c, Ipc::Queue)),
    (SYS_msgrcv, TRAP, |c| ipc::operate(c, Ipc::Queue)),
    (SYS_msgctl, TRAP, |c| ipc::control(c, Ipc::Queue, c.int(1))),

    (SYS_clone, rule!(
        [Masked(0, SHARED_FILES, CLONE_FILES as u32)] => Trap,
        [Masked(0, NEW_NAMESPACES, 0)] => Pass,
        _ => Trap
    ), |c| match c.int(0) as u32 & NEW_NAMESPACES {
        0 => proc::share_descriptors(c),
        _ => proc::forbid(c, Forbidden::Namespace, "clone with a new namespace"),
    }),
    (SYS_unshare, rule!([Masked(0, NEW_NAMESPACES | CLONE_NEWTIME as u32, 0)] => Pass, _ => Trap), |c| proc::forbid(c, Forbidden::Namespace, "unshare")),
    (SYS_setns, TRAP, |c| proc::forbid(c, Forbidden::Namespace, "setns")),
    (SYS_chroot, TRAP, |c| proc::forbid(c, Forbidden::Namespace, "chroot")),
    (SYS_pivot_root, TRAP, |c| proc::forbid(c, Forbidden::Mount, "pivot_root")),
    (SYS_mount, TRAP, |c| proc::forbid(c, Forbidden::Mount, "mount")),
    (SYS_umount2, TRAP, |c| proc::forbid(c, Forbidden::Mount, "umount")),
    (SYS_open_tree, TRAP, |c| proc::forbid(c, Forbidden::Mount, "open_tree")),
    (SYS_move_mount, TRAP, |c| proc::forbid(c, Forbidden::Mount, "move_mount")),
    (SYS_fsopen, TRAP, |c| proc::forbid(c, Forbidden::Mount, "fsopen")),
    (SYS_fspick, TRAP, |c| proc::forbid(c, Forbidden::Mount, "fspick")),
    (SYS_mount_setattr, TRAP, |c| proc::forbid(c, Forbidden::Mount, "mount_setattr")),
    (SYS_init_module, TRAP, |c| proc::forbid(c, Forbidden::Privileged, "kernel modules")),
    (SYS_finit_module, TRAP, |c| proc::forbid(c, Forbidden::Privileged, "kernel modules")),
    (SYS_delete_module, TRAP, |c| proc::forbid(c, Forbidden::Privileged, "kernel modules")),
];

#[cfg(target_arch = "x86_64")]
const SYS_RENAMEAT: i64 = SYS_renameat;
#[cfg(target_arch = "aarch64")]
const SYS_RENAMEAT: i64 = 38;

/// The older siblings, which newer architectures never had.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const LEGACY: &[(i64, Rule, Handler)] = &[
    (SYS_open, open_rule!(1), |c| open::open(c, CWD, c.arg(0), c.int(1), c.arg(2))),
    (SYS_creat, TRAP, |c| open::open(c, CWD, c.arg(0), O_CREAT | O_WRONLY | O_TRUNC, c.arg(1))),
    (SYS_mkdir, TRAP, |c| names::mkdir(c, CWD, c.arg(0), c.arg(1))),
    (SYS_mknod, TRAP, |c| names::mknod(c, CWD, c.arg(0), c.arg(1))),
    (SYS_unlink, TRAP, |c| names::unlink(c, CWD, c.arg(0), 0)),
    (SYS_rmdir, TRAP, |c| names::unlink(c, CWD, c.arg(0), AT_REMOVEDIR)),
    (SYS_symlink, TRAP, |c| names::symlink(c, c.arg(0), CWD, c.arg(1))),
    (SYS_link, TRAP, |c| names::link(c, (CWD, c.arg(0)), (CWD, c.arg(1)), 0)),
    (SYS_rename, TRAP, |c| names::rename(c, (CWD, c.arg(0)), (CWD, c.arg(1)), 0)),
    (SYS_chmod, TRAP, |c| attr::chmod(c, Subject::At(CWD, c.arg(0), 0), c.arg(1))),
    (SYS_chown, TRAP, |c| attr::chown(c, Subject::At(CWD, c.arg(0), 0), c.int(1), c.int(2))),
    (SYS_lchown, TRAP, |c| attr::chown(c, Subject::At(CWD, c.arg(0), AT_SYMLINK_NOFOLLOW), c.int(1), c.int(2))),
    (SYS_utime, TRAP, |c| attr::times(c, Subject::At(CWD, c.arg(0), 0), c.arg(1), Clock::Seconds)),
    (SYS_utimes, TRAP, |c| attr::times(c, Subject::At(CWD, c.arg(0), 0), c.arg(1), Clock::Micros)),
    (SYS_futimesat, TRAP, |c| attr::times(c, Subject::at_or_fd(c.int(0), c.arg(1), 0), c.arg(2), Clock::Micros)),
    (SYS_uselib, TRAP, |c| proc::forbid(c, Forbidden::Privileged, "uselib")),
];
#[cfg(not(target_arch = "x86_64"))]
const LEGACY: &[(i64, Rule, Handler)] = &[];

/// The ways to send a signal, for a Landlock that cannot confine them. A trapped call can fail
/// with `EINTR`, which no caller of these expects.
#[rustfmt::skip]
const SIGNALS: &[(i64, Rule, Handler)] = &[
    (SYS_kill, TRAP, signals::kill),
    (SYS_tkill, TRAP, |c| signals::to_thread(c, c.int(0), c.int(1))),
    (SYS_tgkill, TRAP, |c| signals::to_thread(c, c.int(1), c.int(2))),
    (SYS_rt_tgsigqueueinfo, TRAP, |c| signals::to_thread(c, c.int(1), c.int(2))),
    (SYS_rt_sigqueueinfo, TRAP, signals::kill),
    (SYS_pidfd_send_signal, TRAP, signals::by_pidfd),
    (SYS_fcntl, fcntl_rule!(F_SETOWN, signals::SET_OWNER_EX), |c| match c.int(1) {
        F_OFD_SETLK | F_OFD_GETLK => open::try_lock(c),
        _ => signals::set_owner(c),
    }),
];
const NO_SIGNALS: &[(i64, Rule, Handler)] = &[(SYS_fcntl, fcntl_rule!(), open::try_lock)];

const OWN_PORTS: &[(i64, Rule, Handler)] = &[(SYS_getsockname, TRAP, ports::local_name)];

fn served(abi: u32, has_own_ports: bool) -> impl Iterator<Item = &'static (i64, Rule, Handler)> {
    let signals = if abi < SCOPED_SIGNALS { SIGNALS } else { NO_SIGNALS };
    SERVED.iter().chain(LEGACY).chain(signals).chain(if has_own_ports { OWN_PORTS } else { &[] })
}

/// The filter for a kernel whose Landlock has version `abi`.
pub fn program(abi: u32, has_own_ports: bool) -> Vec<sock_filter> {
    let served = served(abi, has_own_ports).map(|&(number, rule, _)| (number, rule));
    let mut rules: Vec<_> =
        served.chain(SETTLED.iter().copied()).map(|(n, rule)| (n as u32, rule)).collect();
    rules.sort_unstable_by_key(|(number, _)| *number);
    bpf::compile(&rules, LAST_KNOWN)
}

/// The handler of each trapped call, by number.
pub fn handlers(abi: u32, has_own_ports: bool) -> Vec<Option<Handler>> {
    let mut handlers = vec![None; LAST_KNOWN as usize + 1];
    served(abi, has_own_ports)
        .for_each(|&(number, _, handler)| handlers[number as usize] = Some(handler));
    handlers
}
