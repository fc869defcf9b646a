//! SIGKILL, full disks and many sessions at once.

use paddock_testkit::{World, world};

use crate::support::{assert_tree, tree};

/// Keeps Paddock's state on a small file system of its own.
fn with_small_disk(size: &str) -> World {
    let mut world = world!();
    world.ok("mkdir -p ~/.local/state");
    world.admin(&format!(
        "mount -t tmpfs -o size={size},mode=1777 tmpfs {}/.local/state",
        World::HOME
    ));
    world
}

const FILL: &str = "cat /dev/zero > ~/.local/state/filler 2> /dev/null || true";

#[test]
fn a_supervisor_killed_at_any_point_loses_no_decision_and_no_file() {
    let world = world!();
    world.ok("for n in {1..99}; do mkdir -p ~/keys/$n; echo $n > ~/keys/$n/.env; done; python3 $FIXTURES/random_edits.py edit 1");
    world.config("files.secrets = ['~/keys/*/.env']");
    let before = tree(&world);
    for round in 0..8 {
        // Each read is recorded before it happens, so each number that is printed is in the log.
        let out = world.ok(&format!(r#"
            paddock exec --read $FIXTURES -- bash -c 'echo $PADDOCK_SESSION
                python3 $FIXTURES/random_edits.py edit {round} 9999 > /dev/null &
                for n in {{1..99}}; do cat ~/keys/$n/.env; done; wait' > ~/out &
            until [ $(wc -l < ~/out) -gt {} ]; do sleep 0.003; done
            kill -9 $!; wait; while pgrep -f '^python3 .*random_edits' > /dev/null; do sleep 0.01; done
            cat ~/out; rm ~/out"#, 1 + round * 13));
        let mut lines = out.lines();
        let log = world.ok(&format!(
            "paddock audit verify; paddock audit export --session {}",
            lines.next().unwrap()
        ));
        lines
            .for_each(|n| assert!(log.contains(&format!("keys/{n}/.env\"")), "round {round}: {n}"));
        let said = world.ok("paddock undo --yes");
        assert_tree(&world, &before, &format!("round {round}: {said}"));
    }
}

#[test]
fn a_killed_undo_resumes() {
    let world = world!();
    world.ok("mkdir d && cd d && for n in {1000..2500}; do echo $n > $n; done");
    let before = tree(&world);
    world.exec("", "rm -r d").ok();
    for restored in [1, 500, 1000] {
        world.run(&format!("paddock undo --yes & until [ $(ls d | wc -l) -ge {restored} ]; do :; done; kill -9 $!; wait"));
    }
    world.ok("paddock undo --yes");
    assert_tree(&world, &before, "after the last undo");
}

#[test]
fn on_a_full_disk_nothing_happens_unrecorded_or_unsaved() {
    let world = with_small_disk("4m");
    world.config("files.secrets = ['.env']");
    world.ok("echo A=1 > .env; seq 20000 > a; cp a ~/a; mkfifo go");
    let session = world.spawn("paddock exec -- bash -c 'echo ready; read < go; read line < .env; echo got $line; : > a; rm a'");
    world.until("paddock audit | grep -q bash");
    world.ok(&format!("{FILL}; echo > go"));
    assert_eq!(session.wait().out, "ready\ngot\n");
    world.ok("cmp a ~/a");
    let refused = world.exec("", "echo started");
    assert!(
        refused.status == 125 && refused.out.is_empty() && refused.err.contains("space"),
        "{refused:?}"
    );
    world.ok("rm ~/.local/state/filler; paddock audit verify");
    assert_eq!(world.exec("", "cat .env").ok(), "A=1\n");
}

#[test]
fn a_call_refused_for_want_of_space_is_never_logged_as_allowed() {
    let world = with_small_disk("4m");
    world.config("files.secrets = ['.env']");
    world.ok("echo A=1 > .env; mkfifo go again");
    let session = world.spawn("paddock exec -- bash -c 'read < go; read line < .env; echo tried $line; read < again' > ~/out");
    world.until("paddock audit | grep -q bash");
    world.ok(&format!("{FILL}; echo > go"));
    assert_eq!(world.until("grep tried ~/out"), "tried\n");
    world.ok("rm ~/.local/state/filler; echo > again");
    session.wait();
    let reads = world.records().into_iter().filter(|record| record["action"]["type"] == "FileRead");
    assert_eq!(reads.map(|record| record["enforcement"].clone()).collect::<Vec<_>>(), ["blocked"]);
}

#[test]
fn a_disk_that_stays_full_because_of_a_journal_is_explained() {
    let mut world = world!();
    world.admin(&format!("mount -t tmpfs -o size=64m,mode=1777 tmpfs {}", World::HOME));
    world.ok("mkdir ~/ws; cd ~/ws; paddock exec -- touch large
        head -c $(($(df -B1 --output=avail . | tail -1) - 2000000)) /dev/urandom > large");
    let ran = world.exec("", "rm large");
    assert!(ran.status == 0 && ran.err.contains("paddock clean --journals --all"), "{ran:#?}");
    world.ok("paddock clean --journals --all; head -c 40M /dev/zero > large");
}

#[test]
fn a_change_that_does_not_fit_the_journal_is_asked_about() {
    let world = world!();
    world.config("undo.max_size = '100 kB'");
    world.ok("seq 100000 > a; cp a ~/a");
    assert_ne!(world.exec("", ": > a").status, 0);
    world.ok("cmp a ~/a");
    assert!(world.ok("paddock why").contains("undo.max_size"));
    let session = world.spawn("paddock exec --wait-for-review -- sh -c ': > a'");
    world.until("paddock review approve $(paddock review list --json | jq -er '.[0].id')");
    session.wait().ok();
    let ran = world.run("paddock undo --yes");
    assert!(ran.status == 1 && ran.out.contains("not in the journal"), "{ran:?}");
}

#[test]
fn thirty_two_sessions_share_one_chain() {
    let world = world!();
    world.config("supervisor.max_concurrent_sessions = 32");
    let all = world.spawn(r#"set -e; mkfifo ~/go; exec 3<> ~/go
        for n in {1..32}; do
            mkdir $n; echo old > $n/a; echo A=1 > $n/.env
            (cd $n; exec paddock exec -- bash -c 'touch up; read -n1; for m in {1..5}; do echo $m > a; : < .env; /bin/true; done' <&3) &
            pids="$pids $!"
        done
        for pid in $pids; do wait $pid; done"#);
    world.until("[ $(ls */up | wc -l) = 32 ]");
    let extra = world.exec("", "true");
    assert!(extra.status == 125 && extra.err.contains("session_limit_reached"), "{extra:?}");
    world.ok("printf %32s > ~/go; paddock audit compact");
    all.wait().ok();
    assert!(world.ok("paddock audit verify").contains("32 sessions"));
    let records = world.records();
    let calls = |summary: &str| -> u64 {
        let own =
            records.iter().filter(|record| record["summary"].as_str().unwrap().ends_with(summary));
        own.map(|record| record["count"].as_u64().unwrap()).sum()
    };
    assert_eq!((calls("/.env"), calls("run /bin/true")), (160, 160));
    assert_eq!(
        world.ok("for n in *; do (cd $n; paddock undo --yes > /dev/null; cat *); done"),
        "old\n".repeat(32)
    );
}
