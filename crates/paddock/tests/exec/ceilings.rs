//! Memory, processes and time. Each runaway has a cap of its own, for when a ceiling fails.

use paddock_testkit::{World, is_root, quote, skip, world};
use serde_json::Value;

/// Takes MiB of memory in steps, and then waits.
const HOG: &str = "import sys, time
held = []
for _ in range(int(sys.argv[1]) // 10): held.append(b'x' * (10 << 20)); time.sleep(0.002)
time.sleep(float(sys.argv[2]))";

fn with_hog() -> World {
    let world = world!();
    world.write("ws/hog.py", HOG);
    world
}

fn ended(world: &World) -> Vec<String> {
    let objections = world.objections().into_iter();
    objections.map(|line| line.strip_prefix("ceiling: go on running ").unwrap().into()).collect()
}

#[test]
fn the_command_that_takes_too_much_memory_ends_and_the_rest_goes_on() {
    let world = with_hog();
    let script = "python3 hog.py 20 600 & python3 hog.py 800 600; echo $?; kill $! && echo spared";
    let ran = world.exec("--memory 200M --report report", script);
    assert_eq!((ran.status, &*ran.out), (0, "137\nspared\n"), "{ran:#?}");
    // Once for the command, and once in the closing summary.
    assert_eq!(ran.err.matches("the ceiling is 200.0 MiB (--memory)").count(), 2, "{}", ran.err);
    assert_eq!(ended(&world), ["python3 hog.py 800 600"]);
    assert!(world.ok("paddock why").contains("It was ended, since it had"));
    let report: Value = serde_json::from_str(&world.read("ws/report").unwrap()).unwrap();
    assert_eq!(report["blocked"][0]["rule"], "ceiling");
    world.exec("", "python3 hog.py 800 0").ok();
}

#[test]
fn memory_that_processes_share_counts_once() {
    let world = world!();
    let workers = "import os, time
held = b'x' * (100 << 20)
for _ in range(3): os.fork()
time.sleep(1.5)";
    world.exec("--memory 300M", &format!("python3 -c {}; true", quote(workers))).ok();
    assert_eq!(world.objections(), [""; 0]);
}

#[test]
fn a_first_process_that_is_over_the_ceiling_by_itself_ends() {
    let world = with_hog();
    let ran = world.run("paddock exec --memory 100M -- python3 hog.py 800 600");
    assert!(ran.status == 137 && ran.err.contains("(--memory)"), "{ran:#?}");
}

#[test]
fn a_hog_ends_before_the_machine_runs_out() {
    let mut world = with_hog();
    let left = |kilobytes: u32| {
        format!("MemTotal: 2000000 kB\nMemAvailable: {kilobytes} kB\nSwapFree: 0 kB\n")
    };
    world.write("meminfo", left(1_000_000));
    world.admin("mount --bind /mnt/world/home/meminfo /proc/meminfo");
    world.exec("", "python3 hog.py 300 0.5; test $? = 0").ok();
    world.write("meminfo", left(50_000));
    assert_eq!(
        world.exec("", "python3 hog.py 30 0.5; python3 hog.py 800 600; echo $?").ok(),
        "137\n"
    );
    assert_eq!(ended(&world), ["python3 hog.py 800 600"]);
    assert!(world.ok("paddock why").contains("this machine had less than"));
    assert_eq!(world.exec("", "cat /proc/self/oom_score_adj").ok(), "500\n");
}

#[test]
fn a_fork_bomb_ends_and_a_server_beside_it_stays() {
    let world = world!();
    world.write(
        "ws/bomb",
        "b() { (($1)) && { b $(($1 - 1)) | b $(($1 - 1)) & }; sleep 600; }; b 9; wait",
    );
    let script = "setsid -f sleep 700; bash bomb; echo $?
        until [ $(pgrep -c sleep) = 1 ]; do sleep 0.1; done; pgrep -fc '^sleep 700'";
    assert_eq!(world.exec("--processes 60", script).ok(), "137\n1\n");
    assert!(world.ok("paddock why").contains("the ceiling is 60 (--processes)"));
}

#[test]
fn orphans_that_leave_their_group_are_still_one_command() {
    let world = world!();
    let bomb = "import os, time
for _ in range(150):
    if os.fork() == 0:
        os.setsid()
        if os.fork() == 0: time.sleep(600)
        os._exit(0)
    os.wait()";
    world.write("ws/bomb.py", bomb);
    let script = "sleep 700 & python3 bomb.py; until (($(pgrep -c python) < 50)); do sleep 0.1; done; kill $!";
    world.exec("--processes 50", script).ok();
    assert!(ended(&world).iter().all(|command| command == "python3 bomb.py"));
}

#[test]
fn with_no_setting_a_fork_bomb_ends_too() {
    let world = world!();
    world.write(
        "ws/bomb.c",
        "#include <unistd.h>\nint main(void) { for (int n = 0; n < 12; n++) fork(); pause(); }",
    );
    world.ok("cc -o bomb bomb.c");
    assert_eq!(world.exec("", "./bomb; echo $?").ok(), "137\n");
    assert!(ended(&world).iter().all(|command| command == "./bomb"));
}

#[test]
fn a_session_ends_when_its_time_is_up() {
    let world = world!();
    for script in
        ["trap 'echo tidied; exit' TERM; sleep 600 & wait", "trap '' TERM; setsid -w sleep 600"]
    {
        let ran = world.exec("--timeout 1.5s --fail-on-block --report report", script);
        assert!(
            ran.status == 124 && ran.err.contains("may run for 1s 500ms (--timeout)"),
            "{ran:#?}"
        );
        assert_eq!(
            world.ok("jq -c '[.exit_status, .timed_out]' report; pgrep sleep || true"),
            "[124,true]\n"
        );
    }
    assert_eq!(world.exec("--timeout 10m", "exit 3").status, 3);
}

#[test]
fn a_project_can_lower_a_ceiling_and_not_raise_one() {
    let world = world!();
    world.config("[limits]\nmemory = '2G'\ntimeout = '1h'");
    world.write(
        "ws/.paddock.toml",
        "[limits]\nmemory = '1G'\ntimeout = '2h'\nprocesses = 9000\nmax_tokens = 5",
    );
    let shown = world.ok("paddock config show | grep -A4 '^.limits'");
    assert_eq!(
        shown,
        "[limits]\nmemory = \"1 GiB\"\nprocesses = 2048\ntimeout = \"1h\"\nmax_tokens = 5\n"
    );
    for flag in
        ["--memory 12", "--memory 0G", "--processes 0", "--timeout soon", "--max-tokens many"]
    {
        let ran = world.exec(flag, "echo ran");
        assert!(ran.status == 125 && ran.out.is_empty(), "{flag}: {ran:#?}");
    }
}

#[test]
fn a_delegated_cgroup_holds_the_session_and_is_removed() {
    if !is_root() || std::env::var_os("PADDOCK_GUEST").is_none() {
        return skip("cgroups, which only `.ci/kernels` may delegate");
    }
    let mut world = with_hog();
    world.admin(
        "mount -t cgroup2 cgroup2 /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir -p user/shell
        for group in . user; do /bin/echo +memory +pids > $group/cgroup.subtree_control; done; chown -R tester user",
    );
    let as_user = |script: &str| {
        let inside = format!("paddock exec --memory 100M -- bash -c {}", quote(script));
        let enter = "echo $$ > /sys/fs/cgroup/user/shell/cgroup.procs";
        world.run_as_root(&format!(
            "{enter}; setpriv --reuid 47001 --regid 47001 --clear-groups {inside}"
        ))
    };
    let limit = as_user("cat /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/memory.max").ok();
    assert_eq!(limit, format!("{}\n", (100 << 20) / 8 * 9));
    let ran = as_user("python3 hog.py 800 600; echo $?");
    assert!(ran.out == "137\n" && ran.err.contains("(--memory)"), "{ran:#?}");
    // The supervisor does not see a file in memory, and the kernel does.
    let ran = as_user(
        "python3 -c \"import os; f = os.memfd_create('f'); [os.write(f, bytes(1 << 20)) for _ in range(400)]\"; echo $?",
    );
    assert!(ran.out == "137\n" && ran.err.contains("The kernel ended it"), "{ran:#?}");
    assert_eq!(world.ok("ls -d /sys/fs/cgroup/user/*/"), "/sys/fs/cgroup/user/shell/\n");
}

#[test]
fn a_child_that_borrows_its_parents_memory_does_not_count_it_again() {
    let spawner = "import subprocess; held = b'x' * (200 << 20)\nfor _ in range(500): subprocess.run(['true'])";
    let script = format!("python3 -c {}; echo $?", quote(spawner));
    assert_eq!(world!().exec("--memory 300M", &script).ok(), "0\n");
}
