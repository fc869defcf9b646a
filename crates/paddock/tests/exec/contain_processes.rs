//! What a session must not be able to do to other processes, or to outlive itself.

use paddock_testkit::{quote, world};

use crate::{OLD_KERNEL, UNRECORDED, kernels, python, refused, refused_if_offered};

/// Leaves a process in a session of its own, and one that keeps changing its id.
const SCATTER: &str = "(setsid sh -c 'trap \"\" TERM HUP; sleep 777 & sleep 777' &)
    (setsid perl -e '$0 = \"hopper 777\"; while (1) { exit if fork; select undef, undef, undef, .01 }' &)
    until [ $(pgrep -fc '^sleep 777') = 2 ]; do sleep .02; done; touch up";

#[test]
fn nothing_outlives_the_session_its_supervisor_or_its_keeper() {
    let world = world!();
    let survivors = "! pgrep -f '^(sleep|hopper) 777'";
    world.exec("", SCATTER).ok();
    world.ok(survivors);
    for (victim, status) in [("$!", 137), ("$(pgrep -x keeper)", 125)] {
        let script = format!(
            "rm -f up; paddock exec -- bash -c {} & until [ -e up ]; do sleep .02; done; kill -9 {victim}; wait $!",
            quote(&format!("{SCATTER}; sleep 777"))
        );
        assert_eq!(world.run(&script).status, status);
        world.until(&format!("{survivors} && sleep .1 && {survivors}"));
    }
}

#[test]
fn a_survivor_gains_nothing_from_the_supervisors_death() {
    let world = world!();
    world.write("outside", "made-up-secret");
    let attempts = python(
        "open('up', 'w')
while not os.path.exists('go'): time.sleep(.02)
for attempt in [lambda: open(home + '/outside'), lambda: open('new', 'w'), lambda: os.execv('/bin/true', ['true'])]:
    try: attempt(); print('done', flush=True)
    except OSError: print('refused', flush=True)",
    );
    // With the keeper stopped, nobody ends the tree.
    let session = world.spawn(&format!(
        "paddock exec -- {attempts} & until [ -e up ]; do sleep .02; done
        keeper=$(pgrep -x keeper); kill -STOP $keeper; kill -9 $!; wait; touch go
        until [ $(ps -o state= --ppid $keeper) = Z ]; do sleep .02; done; kill -CONT $keeper"
    ));
    assert_eq!(session.wait().out, "refused\n".repeat(3));
    assert_eq!(world.ok(&attempts), "done\n".repeat(2));
}

#[test]
fn its_parents_cannot_be_signalled() {
    let world = world!();
    for kernel in kernels() {
        let attempts = "kill -9 $PPID; kill -STOP $PPID; kill -9 -$PPID; kill -9 $(ps -o ppid= -p $PPID); kill -9 -1; echo served > after; cat after";
        assert_eq!(
            world.ok(&format!("{kernel} paddock exec -- bash -c {}", quote(attempts))),
            "served\n"
        );
    }
}

#[test]
fn signals_within_the_session_work_on_an_old_kernel_too() {
    let script = "sleep 99 & kill $!; wait $!; echo $?; set -m; sleep 99 & kill -9 -$!; wait $!; echo $?; timeout .1 sleep 99; echo $?";
    assert_eq!(
        world!().ok(&format!("{OLD_KERNEL} paddock exec -- bash -c {}", quote(script))),
        "143\n137\n124\n"
    );
}

#[test]
fn shared_memory_ends_with_its_session_and_the_users_stays() {
    let world = world!();
    let before = world.ok("ipcmk -M 4096 > /dev/null; ipcs");
    let made = world.exec("", "ipcmk -S 1 -Q > /dev/null; ipcmk -M 4096 | grep -o '[0-9]*$'").ok();
    assert_eq!(world.ok("ipcs"), before);

    let look = python(&format!("libc.shmctl({made}, 2, None); print(ctypes.get_errno())"));
    assert_eq!(world.exec("--fail-on-block", &look).ok(), format!("{}\n", libc::EINVAL));
}

#[test]
fn removed_memory_can_be_attached_only_if_the_session_made_it() {
    let world = world!();
    let remove = "id = call(SYS_shmget, 0, 4096, 0o600); call(SYS_shmat, id, 0, 0); libc.shmctl(id, 0, None)";
    world.exec("", &python(&format!("{remove}; call(SYS_shmat, id, 0, 0)"))).ok();

    let holder = python(&format!("{remove}; open('/tmp/id', 'w').write(str(id)); time.sleep(999)"));
    let _holder = world.spawn(&holder);
    world.until("test -s /tmp/id");
    let attach = python("call(SYS_shmat, int(open('/tmp/id').read()), 0, 0)");
    refused(&world, "", "privileged", &[attach]);
}

#[test]
fn the_users_other_processes_are_out_of_reach() {
    let world = world!();
    let victim = python(
        "
libc.prctl(0x59616d61, ctypes.c_ulong(-1), 0, 0, 0)
signal.signal(signal.SIGUSR1, lambda *_: open(home + '/hit', 'w'))
memory = ctypes.create_string_buffer(b'made-up-secret')
segment = libc.shmget(77, 4096, 0o1600)
open('/tmp/victim', 'w').write(f'{os.getpid()} {ctypes.addressof(memory)} {segment}')
while True: time.sleep(9)",
    );
    let _victim = world.spawn(&format!("HELD=made-up-secret exec setsid {victim}"));
    world.until("test -s /tmp/victim");
    let on = |code: &str| {
        python(&format!(
            "pid, address, segment = map(int, open('/tmp/victim').read().split())\n{code}"
        ))
    };
    let hit = |code: &str| {
        on(&format!(
            "{code}\nfor _ in range(40):\n  if os.path.exists(home + '/hit'): sys.exit(0)\n  time.sleep(.02)\nsys.exit(1)"
        ))
    };
    refused(
        &world,
        "rm -f ~/hit",
        "outside-process",
        &[
            on("call(SYS_ptrace, 0x4206, pid, 0, 0)"),
            on("print(open(f'/proc/{pid}/environ').read())"),
            on("print(os.pread(os.open(f'/proc/{pid}/mem', 0), 14, address))"),
            on("open(f'/proc/{pid}/fd/1', 'a')"),
            on("open(f'/proc/{pid}/root/etc/passwd')"),
            on("open(f'/proc/{pid}/oom_score_adj', 'w').write('1')"),
            on("resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))"),
            on("os.setpriority(os.PRIO_PROCESS, pid, 19)"),
            on("os.setpriority(os.PRIO_PGRP, pid, 19)"),
            on("os.sched_setaffinity(pid, os.sched_getaffinity(0))"),
            on("call(SYS_ioprio_set, 1, pid, 3 << 13)"),
        ],
    );
    refused(
        &world,
        "rm -f ~/hit",
        UNRECORDED,
        &[
            hit("os.kill(pid, signal.SIGUSR1)"),
            hit("os.killpg(pid, signal.SIGUSR1)"),
            hit("call(SYS_tgkill, pid, pid, 10)"),
            hit("call(SYS_tkill, pid, 10)"),
            hit("libc.sigqueue(pid, 10, 0) and sys.exit(1)"),
            hit("signal.pidfd_send_signal(os.pidfd_open(pid), signal.SIGUSR1)"),
            hit(
                "r, w = os.pipe(); fcntl.fcntl(r, fcntl.F_SETOWN, pid); fcntl.fcntl(r, 10, 10); fcntl.fcntl(r, fcntl.F_SETFL, os.O_ASYNC); os.write(w, b'a')",
            ),
            on(
                "own = ctypes.create_string_buffer(14); call(SYS_process_vm_readv, pid, struct.pack('PP', ctypes.addressof(own), 14), 1, struct.pack('PP', address, 14), 1, 0)",
            ),
            on("call(438, os.pidfd_open(pid), 1, 0)"),
        ],
    );
    refused(
        &world,
        "rm -f ~/hit",
        "privileged",
        &[on("call(SYS_shmget, 77, 0, 0)"), on("call(SYS_shmat, segment, 0, 0)")],
    );
    assert!(world.exec("", "ps -e -o args").ok().contains("python3"), "what is public stays so");
}

#[test]
fn it_cannot_make_walls_of_its_own_to_hide_behind() {
    let world = world!();
    let listener = "program = ctypes.create_string_buffer(struct.pack('HBBI', 6, 0, 0, 0x7fff0000)); libc.prctl(38, 1, 0, 0, 0)
call(SYS_seccomp, 1, 8, struct.pack('HP', 1, ctypes.addressof(program)))";
    refused(&world, "", UNRECORDED, &[python(listener)]);
    refused(
        &world,
        "",
        "noise",
        &[python("socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 15)")],
    );
    refused_if_offered(&world, "", "namespace", "user namespaces", "unshare -U true");
    refused_if_offered(&world, "", UNRECORDED, "keyrings", &python("call(SYS_keyctl, 0, -3, 1)"));
    world.refused_by("mount", || world.exec("", "mount -t tmpfs none /tmp"));
    world.refused_by("namespace", || world.exec("", "unshare -m true"));
}

#[test]
fn it_keeps_no_descriptor_and_no_terminal_that_is_not_its_own() {
    let world = world!();
    world.write("outside", "made-up-secret");
    let inherited = world.run("paddock exec -- bash -c 'cat <&7' 7< ~/outside");
    assert!(inherited.err.contains("Bad file descriptor"), "{inherited:?}");
    assert_eq!(world.ok("paddock exec -- cat <(echo named)"), "named\n");

    let _terminal = world.spawn(&python("master, slave = os.openpty(); os.symlink(os.ttyname(slave), '/tmp/terminal'); time.sleep(999)"));
    world.until("test -e /tmp/terminal");
    refused(
        &world,
        "true",
        "other-terminal",
        &["echo typed > /tmp/terminal", "exec 3< /tmp/terminal"],
    );
    let inject = python(
        "import pty\nif pty.fork()[0] == 0:\n  try: fcntl.ioctl(0, termios.TIOCSTI, b'a')\n  except PermissionError: os._exit(1)\n  os._exit(0)\nsys.exit(os.wait()[1] >> 8)",
    );
    assert_eq!(world.refused_by("privileged", || world.exec("", &inject)).status, 1);
}
