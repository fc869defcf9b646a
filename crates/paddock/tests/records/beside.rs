//! Undo beside other work, and with a journal that cannot be trusted.

use paddock_testkit::{World, world};

/// Leaves the database as a killed program does, with its changes in the journal.
const KILLED: &str = "python3 -c \"import os, sqlite3, sys
database = sqlite3.connect('app.db', isolation_level=None); database.executescript(sys.argv[1]); os._exit(0)\"";

fn with_database() -> World {
    let world = world!();
    world.ok(&format!(
        "{KILLED} 'pragma journal_mode=wal; create table t(a); insert into t values (1), (2)'"
    ));
    world
}

fn rows(world: &World) -> String {
    world.ok("sqlite3 app.db 'pragma integrity_check; select count(*) from t' | xargs")
}

#[test]
fn a_database_goes_back_with_its_journal() {
    for only in ["", "--path app.db", "--path app.db-wal"] {
        let world = with_database();
        world.exec("", "sqlite3 app.db 'delete from t; create table u(a)'").ok();
        world.ok(&format!("paddock undo --yes {only}"));
        assert_eq!(rows(&world), "ok 2\n", "{only}");
    }
}

#[test]
fn a_database_that_was_used_since_stays_whole_and_undo_says_so() {
    let closed = "sqlite3 app.db";
    for (session, user, sql) in [
        (closed, closed, "create table mine(a)"),
        (closed, KILLED, "create table mine(a)"),
        (KILLED, KILLED, "create table mine(a)"),
        (KILLED, closed, "select 1 from t"),
    ] {
        let world = with_database();
        world.exec("", &format!("{session} 'delete from t'")).ok();
        world.ok(&format!("sleep .02; {user} '{sql}'"));
        let files = "cat app.db* | sha256sum";
        let before = world.ok(files);
        let ran = world.run("paddock undo --yes");
        assert!(
            ran.status == 1 && ran.out.contains("keep      app.db"),
            "{session} {user}: {ran:?}"
        );
        assert_eq!((world.ok(files), rows(&world)), (before, "ok 0\n".into()));
    }
}

#[test]
fn both_names_of_a_move_go_back() {
    for only in ["b", "dir/a", "c"] {
        let world = world!();
        world.ok("mkdir dir; echo a > dir/a; echo b > b");
        world.exec("", "mv b c; mv dir/a b; rmdir dir; touch other").ok();
        world.ok(&format!("paddock undo --yes --path {only}"));
        assert_eq!(world.ok("ls; cat dir/a b"), "b\ndir\nother\na\nb\n", "{only}");
    }
}

#[test]
fn a_fetch_or_a_commit_elsewhere_blocks_nothing() {
    let elsewhere = [
        "git -C ~/origin commit -qm theirs --allow-empty; git fetch -q",
        "git -C ~/tree commit -qm mine --allow-empty",
        "git branch mine; git tag v1",
    ];
    for user in elsewhere {
        let world = world!();
        world.ok("git init -qb main ~/origin; cd ~/origin; for n in 1 2 3; do echo $n > a; git add a; git commit -qm $n; done
            cd ~/ws; git clone -q ~/origin .; git worktree add -q ~/tree; git branch old");
        world.exec("", "git reset -q --hard HEAD~2; git commit -qm agent --allow-empty; git branch -qD old").ok();
        world.ok(&format!("sleep .02; {user}"));
        let others = "git show-ref | grep -v 'heads/main\\|heads/old'";
        let before = world.ok(others);
        let said = world.ok("paddock undo --yes");
        assert!(said.contains("restore   the branch main") && said.contains("Done."), "{said}");
        let state = "git fsck --full --no-dangling; git log -1 --format=%s main; git log -1 --format=%s old; git status -s";
        assert_eq!((world.ok(state), world.ok(others)), ("3\n3\n".into(), before), "{user}");
    }
}

#[test]
fn a_branch_that_the_user_has_committed_to_stays_and_the_others_go_back() {
    let world = world!();
    world.ok("git init -qb main; git commit -qm one --allow-empty; git branch old");
    world.exec("", "git commit -qm agent --allow-empty; git branch -qD old").ok();
    world.ok("sleep .02; git commit -qm mine --allow-empty");
    let ran = world.run("paddock undo --yes");
    assert!(ran.status == 1 && ran.out.contains("keep      the branch main ("), "{ran:?}");
    let state = "git fsck --full; git log --format=%s main; git log --format=%s old";
    assert_eq!(world.ok(state), "mine\nagent\none\none\n");
}

#[test]
fn damage_is_reported_and_never_restored() {
    let zero = "dd if=/dev/zero bs=4 count=1 conv=notrunc status=none of";
    for (harm, status, left) in [
        (format!("{zero}=pack"), 1, "large\n"),
        (format!("{zero}=$(ls [0-9]*)"), 1, "small\n"),
        ("rm [0-9]*".into(), 1, "small\n"),
        ("truncate -s -60 log".into(), 125, ""),
    ] {
        let world = world!();
        world.ok("echo some > small; seq 100000 > large");
        world.exec("", "rm small large").ok();
        world.ok(&format!("cd ~/.local/state/paddock/undo/*/; {harm}"));
        let ran = world.run("paddock undo --yes");
        assert!(format!("{}{}", ran.out, ran.err).contains("damaged"), "{harm}: {ran:?}");
        assert_eq!((ran.status, world.ok("ls")), (status, left.into()), "{harm}");
    }
}

#[test]
fn nothing_is_deleted_unsaved_once_the_journal_is_gone() {
    let world = world!();
    world.ok("echo a > a; echo b > b");
    let session =
        world.spawn("paddock exec -- bash -c 'rm a; while [ ! -e go ]; do sleep .02; done; rm b'");
    world.until("test ! -e a");
    world.ok("rm -r ~/.local/state/paddock/undo; touch go");
    assert_ne!(session.wait().status, 0);
    assert_eq!(world.read("ws/b").as_deref(), Some("b\n"));
}

#[test]
fn sessions_are_listed_and_no_journal_goes_in_silence() {
    let world = world!();
    world.config("undo.max_size = '1 MiB'");
    world.ok("head -c 700K /dev/zero | tee a > b");
    world.exec("", "rm a").ok();
    let first = world.ok("paddock sessions | awk '/exited 0 +1 file/ { printf $1 }'");
    let ran = world.exec("", "rm b; touch c; /bin/true");
    assert!(ran.err.contains(&format!("can no longer be undone: {first}")), "{ran:?}");

    world.ok("paddock undo --last --yes | true");
    assert_eq!(world.ok("ls"), "");
    assert!(world.ok("paddock clean").contains("Kept for undo: 2 journals"));
    assert!(world.ok("paddock clean --journals").contains("Removed 2 journals"));
    assert_eq!(world.ok("ls ~/.local/state/paddock/undo"), "");
}

#[test]
fn a_change_that_is_not_journaled_is_named() {
    let world = world!();
    world.config("undo.skip = ['data']");
    world.ok("mkdir -p node_modules/x data; echo old | tee node_modules/x/i.js data/a");
    world.exec("", "sed -i s/old/new/ node_modules/x/i.js; echo new > data/a").ok();
    for command in ["diff", "undo --yes"] {
        let said = world.ok(&format!("paddock {command}"));
        assert!(said.contains("skipped   data/\n  skipped   node_modules/\n"), "{said}");
    }
}
