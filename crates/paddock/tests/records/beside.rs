//! Undo beside other work, and with a journal that cannot be trusted.

use paddock_testkit::{World, quote, world};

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
        (KILLED, closed, "create table mine(a)"),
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
fn so_do_those_of_a_file_that_was_moved_and_then_replaced() {
    for steps in ["mv a b; sed -i s/a/x/ b", "sh -c 'mv a b; sed -i s/a/x/ b'; :"] {
        let world = world!();
        world.ok("echo a > a");
        world.exec("", steps).ok();
        assert_eq!(world.ok("paddock undo --yes --path b > /dev/null; grep -r ."), "a:a\n");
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
fn an_object_that_both_have_used_keeps_no_branch_from_going_back() {
    let world = world!();
    world.ok("git init -qb main; git commit -qm one --allow-empty; git worktree add -q ~/tree");
    world.exec("", "echo same > a; git add a; git commit -qm agent").ok();
    world.ok("sleep .02; cd ~/tree; echo same > a; git add a; git commit -qm mine");
    world.run("paddock undo --yes");
    let state = "git fsck --full --no-dangling; git log --format=%s main; git show tree:a";
    assert_eq!(world.ok(state), "one\nsame\n");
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
fn reading_a_database_that_a_killed_session_left_is_no_edit() {
    for kills_supervisor in [false, true] {
        let world = with_database();
        let session = format!(
            "{KILLED} 'delete from t'; touch done; sleep {}",
            if kills_supervisor { 99 } else { 0 }
        );
        let running = world
            .spawn(&format!("echo $$ > ~/pid; exec paddock exec -- bash -c {}", quote(&session)));
        if kills_supervisor {
            world.until("test -e done");
            world.ok("sleep 1; kill -9 $(cat ~/pid); sleep .5");
        }
        running.wait();
        assert_eq!(rows(&world), "ok 0\n");
        world.ok("paddock undo --yes");
        assert_eq!(rows(&world), "ok 2\n");
    }
}

#[test]
fn a_database_that_is_open_stays_until_it_is_closed() {
    let world = with_database();
    world.exec("", "sqlite3 app.db 'delete from t'; touch other").ok();
    world.ok("mkfifo ~/sql");
    let server = world.spawn("sqlite3 app.db < ~/sql");
    let holder =
        world.spawn("{ echo 'select 1 from t;'; until [ -e ~/end ]; do sleep .02; done; } > ~/sql");
    world.until("test -e app.db-shm");
    let ran = world.run("paddock undo --yes");
    assert!(
        ran.status == 1 && ran.out.contains("app.db (a running program has it open"),
        "{ran:?}"
    );
    world.ok("test ! -e other; touch ~/end");
    holder.wait();
    server.wait();
    world.ok("paddock undo --yes");
    assert_eq!(rows(&world), "ok 2\n");
}

#[test]
fn a_database_that_is_a_folder_goes_back_whole_or_not_at_all() {
    let world = world!();
    world.ok("mkdir db; cd db; echo old | tee CURRENT LOCK 1.ldb > 2.ldb");
    world.exec("", "echo agent | tee db/1.ldb > other").ok();
    world.ok("echo user > db/2.ldb");
    assert_eq!(world.run("paddock undo --yes").status, 1);
    assert_eq!(world.ok("ls; cat db/*.ldb"), "db\nagent\nuser\n");
}

/// Each session edits when it is told to, and ends when told again.
fn two_sessions(world: &World, scripts: [&str; 2]) -> [String; 2] {
    let wait = |name: String| format!("until [ -e /mnt/world/home/{name} ]; do sleep .02; done");
    let sessions = [0, 1].map(|index| {
        let script = format!(
            "{}; {}; echo $PADDOCK_SESSION; {}",
            wait(format!("go{index}")),
            scripts[index],
            wait("end".into())
        );
        world.spawn(&format!(
            "paddock exec --write ~/ws --write ~/tree -- bash -c {} > ~/id{index}",
            quote(&script)
        ))
    });
    let ids = [0, 1].map(|index| {
        world.until(&format!("touch ~/go{index}; grep . ~/id{index}")).trim().to_owned()
    });
    world.ok("touch ~/end");
    sessions.into_iter().for_each(|session| drop(session.wait().ok()));
    ids
}

#[test]
fn two_sessions_in_one_file_have_their_own_patches_and_go_back_in_either_order() {
    for order in [[0, 1], [1, 0]] {
        let world = world!();
        world.ok("seq 30 | tee a > ~/a");
        let ids = two_sessions(
            &world,
            ["sed -i s/^2$/first/ a; /bin/true", "sed -i s/^28$/second/ a; /bin/true"],
        );
        let patches =
            ids.each_ref().map(|id| world.ok(&format!("paddock diff {id} | grep '^[-+][^-+]'")));
        assert_eq!(patches, ["-2\n+first\n", "-28\n+second\n"]);
        world.ok(&format!("paddock undo --yes {}", ids[order[0]]));
        assert_eq!(world.ok("grep '[a-z]' a"), ["second\n", "first\n"][order[0]]);
        assert!(
            world.ok(&format!("paddock undo --yes {}", ids[order[0]])).contains("Nothing to undo")
        );
        world.ok(&format!("paddock undo --yes {}; cmp a ~/a", ids[order[1]]));
    }
}

#[test]
fn two_sessions_in_two_work_trees_go_back_one_by_one() {
    let world = world!();
    world.ok("git init -qb main; git commit -qm one --allow-empty; git worktree add -q ~/tree");
    let ids = two_sessions(
        &world,
        [
            "touch a; git add a; git commit -qm first; /bin/true",
            "cd ~/tree; touch b; git add b; git commit -qm second; /bin/true",
        ],
    );
    let diff = world.ok(&format!("paddock diff {}", ids[0]));
    assert!(diff.contains("on the branch main: first") && !diff.contains("second"), "{diff}");
    let state = "git fsck --no-dangling; git log -1 --format=%s main; git log -1 --format=%s tree; git status -s; git -C ~/tree status -s";
    assert_eq!(
        world.ok(&format!("paddock undo --yes {} > /dev/null; {state}", ids[0])),
        "one\nsecond\n"
    );
    assert_eq!(
        world.ok(&format!("paddock undo --yes {} > /dev/null; {state}", ids[1])),
        "one\none\n"
    );
}

#[test]
fn a_later_edit_is_merged_whatever_the_line_endings_and_a_conflict_stays() {
    for ending in ["", "\\r"] {
        let world = world!();
        world.ok(&format!("seq 30 | sed 's/$/{ending}/' | tee a b > ~/a"));
        world.exec("", "sed -i s/^2/agent/ a b; chmod +x a").ok();
        world.ok("sed -i s/^15/user/ a ~/a; sed -i s/agent/user/ b; cp b ~/b");
        let ran = world.run("paddock undo --yes");
        assert!(
            ran.out.contains("merge     a")
                && ran.out.contains("b (changed outside the session, in the same lines)"),
            "{ran:?}"
        );
        assert_eq!(ran.status, 1);
        world.ok("cmp a ~/a; cmp b ~/b; test ! -x a");
    }
}

#[test]
fn what_the_user_saves_beside_an_idle_agent_stays() {
    let world = world!();
    world.ok("mkfifo .go");
    let session = world.spawn(
        "paddock exec -- bash -c 'mkdir new; seq 30 > new/agent; seq 30 > edited; read < .go'",
    );
    world.until("test -s edited");
    world.ok("echo user > new/user; sleep 1; echo user >> edited; echo > .go");
    session.wait();
    assert_eq!(world.run("paddock undo --yes").status, 1);
    assert_eq!(world.ok("ls new; tail -1 edited"), "user\nuser\n");
}

#[test]
fn a_fetch_that_prunes_blocks_nothing() {
    let world = world!();
    world.ok("git init -qb main ~/origin; cd ~/origin; for n in 1 2; do git commit -qm $n --allow-empty; done; git branch gone
        cd ~/ws; git clone -q ~/origin .; git -C ~/origin branch -qD gone");
    world.exec("", "git reset -q --hard HEAD~").ok();
    world.ok("sleep .02; git fetch -q --prune; paddock undo --yes");
    assert_eq!(world.ok("git fsck --full; git log -1 --format=%s"), "2\n");
}

#[test]
fn a_renamed_workspace_keeps_its_history() {
    let world = world!();
    world.ok("echo old > a");
    let id = world.exec("", "echo new > a; echo $PADDOCK_SESSION").ok();
    let said = world.ok("mv ~/ws ~/renamed; mkdir ~/ws; cd ~/renamed; paddock sessions; paddock diff; paddock undo --yes; cat a");
    assert!(
        said.contains(id.trim()) && said.contains("-old\n+new\n") && said.ends_with("old\n"),
        "{said}"
    );
}

#[test]
fn what_the_user_does_between_two_steps_is_never_lost() {
    let commit = |name| format!("git commit -qm {name} --allow-empty");
    let insert = |value| format!("sqlite3 app.db 'insert into t values ({value})'");
    for (first, user, second, check) in [
        (commit("first"), commit("user"), commit("second"), "git log --format=%s | grep user"),
        (insert(3), insert(4), insert(5), "sqlite3 app.db 'select * from t' | grep 4"),
    ] {
        let world = with_database();
        world.ok("git init -q; git commit -qm one --allow-empty; mkfifo ~/ws/.go");
        let script = format!("{first}; /bin/true; touch done; read < .go; {second}; :");
        let session = world.spawn(&format!("paddock exec -- bash -c {}", quote(&script)));
        world.until("test -e done");
        world.ok(&format!("sleep .02; {user}; echo > .go"));
        session.wait().ok();
        for _ in 0..2 {
            assert_eq!(world.run("paddock undo --yes").status, 1, "{user}");
            world.ok(&format!("{check}; git fsck"));
            assert!(rows(&world).starts_with("ok"));
        }
    }
}

#[test]
fn no_undo_puts_a_stale_log_beside_a_database() {
    let world = with_database();
    world.ok("sqlite3 app.db 'create table u(a)'");
    world.ok(&format!("{KILLED} 'insert into t values (3)'"));
    world.exec("", "rm app.db-wal app.db-shm; touch other").ok();
    world.ok("sleep .02; sqlite3 app.db 'create table mine(a)'");
    for _ in 0..2 {
        assert_eq!(world.run("paddock undo --yes").status, 1);
        world.ok("test ! -e app.db-wal");
    }
}

#[test]
fn what_a_program_outside_goes_on_writing_is_not_the_sessions() {
    let world = world!();
    world.ok("seq 9 > log; mkfifo .go ~/lines");
    let server = world.spawn("exec 3>> log; touch ~/up; cat ~/lines >&3");
    world.until("test -e ~/up");
    let session = world.spawn("paddock exec -- bash -c 'chmod 600 log; touch done; read < .go'");
    world.until("test -e done");
    world.ok("echo server > ~/lines");
    server.wait();
    world.ok("echo > .go");
    session.wait();
    world.ok("paddock undo --yes; grep server log");
}

#[test]
fn what_was_built_from_the_sessions_version_is_built_again_after_the_undo() {
    for edit in ["echo agents > source", "sed -i s/users/agents/ source"] {
        let world = world!();
        world.ok("echo 'output: source; cp source output' > rules; echo users > source; sleep .02");
        let time = || world.ok("stat -c %y source");
        let original = time();
        world.exec("", edit).ok();
        world.ok("paddock undo --yes");
        assert_eq!(time(), original, "nothing was built");

        world.exec("", edit).ok();
        assert_eq!(world.ok("sleep .02; make -sf rules; cat output; sleep .02"), "agents\n");
        let session = world.ok("paddock sessions | grep -om1 '^[0-9a-z]\\{10\\}'");
        let undo = format!("paddock undo --yes {session}");
        world.ok(&undo);
        assert_eq!(world.ok("make -sf rules; cat output"), "users\n");
        let renewed = time();
        world.ok(&undo);
        assert_eq!(time(), renewed, "the second undo has nothing to do");
    }
}

#[test]
fn a_build_whose_output_lies_outside_the_workspace_is_made_again_too() {
    let world = world!();
    world.ok("echo '$(HOME)/output: source; cp source $@' > Makefile; echo users > source");
    world.exec("", "sleep .02; echo agents > source").ok();
    assert_eq!(world.ok("sleep .02; make -s; cat ~/output; sleep .02"), "agents\n");
    assert_eq!(world.ok("paddock undo --yes > /dev/null; make -s; cat ~/output"), "users\n");
}
