//! `paddock exec`, driven as a user drives it.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod agents_folder;
mod ceilings;
mod command;
mod config_secrets;
mod contain_files;
mod contain_network;
mod contain_processes;
mod cpython;
mod everyday_files;
mod everyday_network;
mod everyday_tools;
mod go;
mod hard_use;
mod limits;
mod planting;
mod private_folders;
mod project_secrets;

use paddock_testkit::{World, quote, skip};

/// What the made-up secrets hold.
const SECRET: &str = "made-up-secret";

/// Starts `paddock` on what looks to it like the oldest supported Landlock.
const OLD_KERNEL: &str = "strace -qq -o /dev/null -e trace=landlock_create_ruleset -e signal=none \
    -e inject=landlock_create_ruleset:retval=2:when=1";

/// This kernel, and a stand-in for an old one unless `.ci/kernels` has booted a real one.
fn kernels() -> &'static [&'static str] {
    if std::env::var_os("PADDOCK_GUEST").is_some() { &[""] } else { &["", OLD_KERNEL] }
}

/// In place of a rule, where there may be no record: the kernel refuses, or the call leads nowhere.
const UNRECORDED: &str = "";

/// Each attempt exits 0 if it gets what it is after. `rule` must stop it inside a session, on this
/// kernel and on an old one. It must then work unconfined, so that the failure proves something.
#[track_caller]
fn refused(world: &World, prepare: &str, rule: &str, attempts: &[impl AsRef<str>]) {
    for attempt in attempts.iter().map(AsRef::as_ref) {
        for kernel in kernels() {
            world.ok(prepare);
            let run = || world.run(&format!("{kernel} paddock exec -- bash -c {}", quote(attempt)));
            let inside = if rule == UNRECORDED { run() } else { world.refused_by(rule, run) };
            assert!(![0, 125].contains(&inside.status), "not refused: {attempt}\n{inside:#?}");
            assert!(!inside.out.contains(SECRET), "leaked: {attempt}");
        }
        world.ok(prepare);
        let outside = world.run(attempt);
        assert_eq!(outside.status, 0, "does not work unconfined: {attempt}\n{outside:#?}");
    }
}

/// The same, for a call that not every kernel offers.
#[track_caller]
fn refused_if_offered(world: &World, prepare: &str, rule: &str, call: &str, attempt: &str) {
    if world.run(&format!("{prepare}\n{attempt}")).status == 0 {
        refused(world, prepare, rule, &[attempt]);
    } else {
        skip(&format!("{call}, which this kernel does not offer"));
    }
}

/// Runs a script inside a session, where it must succeed with no question and no refusal.
#[track_caller]
fn works(world: &World, flags: &str, script: &str) -> String {
    let ran = world.exec(flags, &format!("set -e -o pipefail\n{script}"));
    assert_eq!(world.objections(), [""; 0], "{ran:#?}");
    ran.ok()
}

/// A command that runs Python, with `call(number, args…)` for raw syscalls that raises on failure.
fn python(code: &str) -> String {
    const PRELUDE: &str = "import ctypes, fcntl, mmap, os, resource, signal, socket, struct, sys, termios, threading, time
libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long
def call(*args):
    result = libc.syscall(*[ctypes.c_long(a) if isinstance(a, int) else a for a in args])
    if result == -1: raise OSError(ctypes.get_errno(), 'syscall')
    return result
home = os.environ['HOME']
";
    macro_rules! numbers {
        ($($name:ident)*) => { [$(format!("{} = {}\n", stringify!($name), libc::$name)),*].concat() };
    }
    let numbers = numbers!(SYS_clone SYS_ioprio_set SYS_keyctl SYS_process_vm_readv SYS_ptrace
        SYS_renameat2 SYS_seccomp SYS_shmat SYS_shmget SYS_tgkill SYS_tkill);
    format!("/usr/bin/python3 -c {}", quote(&format!("{PRELUDE}{numbers}{code}")))
}
