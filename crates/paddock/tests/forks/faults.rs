//! Bad names, odd files, a full disk, and a command that is killed on the way.

use crate::{assert_has, in_fork, project, state, try_in};

/// Kills `paddock` at the `nth` of these calls.
fn killed_at(calls: &str, nth: usize) -> String {
    format!(
        "strace -f -b execve -qq -o /dev/null -e trace={calls} -e inject={calls}:signal=KILL:when={nth}"
    )
}

#[test]
fn bad_names_and_places_are_refused() {
    let world = project();
    for name in ["''", "../up", ".hidden", "a/b", "'a b'", "x.lock", &"n".repeat(300)] {
        assert_has(&try_in(&world, "", name, "true").err, "cannot name a fork");
    }
    assert_has(&try_in(&world, "cd;", "one", "true").err, "no workspace here to fork");
    assert_has(
        &try_in(&world, "XDG_STATE_HOME=~/ws/state", "one", "true").err,
        "holds Paddock's state",
    );
    assert_has(&world.run("paddock fork diff absent").err, "has no fork `absent`");
}

#[test]
fn odd_files_hold_nothing_up() {
    let world = project();
    world.ok("mkfifo pipe src/.gitignore; ln -s /nowhere dangling; ln -s . loop; touch closed .git/index.lock
        chmod 0 closed; mkdir -p fixed/inner; touch fixed/inner/file; chmod -R a-w fixed");
    let ran = try_in(
        &world,
        "",
        "one",
        "ls -d dangling loop fixed/inner/file; test ! -e .git/index.lock; mkfifo new",
    );
    assert_has(&ran.err, "it lacks closed, which you may not read");
    ran.ok();
    assert_has(&world.ok("paddock fork diff one; paddock fork drop one"), "has changed nothing");
}

#[test]
fn a_full_disk_leaves_no_fork() {
    let mut world = project();
    world.ok("mkdir -p ~/.local/state/paddock/forks; head -c 8M /dev/zero > large");
    world.admin("mount -t tmpfs -o size=2m tmpfs /mnt/world/home/.local/state/paddock/forks");
    let ran = try_in(&world, "", "one", "echo ran");
    assert!(
        ran.status == 125 && ran.out.is_empty() && ran.err.contains("No space left"),
        "{ran:#?}"
    );
    assert_eq!(world.ok("find ~/.local/state/paddock/forks -size +8"), "");
}

#[test]
fn a_fork_that_is_killed_while_it_is_made_is_made_again() {
    let world = project();
    let before = state(&world);
    for nth in [1, 5] {
        assert_ne!(try_in(&world, &killed_at("utimensat", nth), "one", "true").status, 0);
        assert_eq!(world.ok("paddock fork list --json"), "[]\n");
    }
    assert_eq!(in_fork(&world, "git status --short"), world.ok("git status --short"));
    assert_eq!(state(&world), before);
}

#[test]
fn an_apply_that_is_killed_can_be_undone_or_run_again() {
    let world = project();
    in_fork(&world, "sed -i 1d src/*; rm gone; git commit -qam theirs; mkdir new; touch new/file");
    world.ok("sed -i 15d src/a");
    let before = state(&world);
    world.ok("paddock fork apply one --yes");
    let applied = state(&world);
    let mut kills = 0;
    for nth in 1.. {
        world.ok("paddock undo --yes");
        assert_eq!(state(&world), before, "after kill {kills}");
        let cut_short =
            format!("{} paddock fork apply one --yes", killed_at("renameat,renameat2", nth));
        if world.run(&cut_short).status == 0 {
            break;
        }
        kills += 1;
    }
    assert!(kills >= 4, "{kills}");
    world.ok("paddock undo --yes");
    assert_ne!(
        world
            .run(&format!("{} paddock fork apply one --yes", killed_at("renameat,renameat2", 3)))
            .status,
        0
    );
    world.ok("paddock fork apply one --yes");
    assert_eq!(state(&world), applied);
}

#[test]
fn what_changes_after_the_preview_is_not_overwritten() {
    let world = project();
    in_fork(&world, "echo theirs > gone");
    let ran = world.run(
        "(until grep -q 'Go ahead' ~/screen; do sleep 0.05; done; echo mine > gone; echo y) |
        script -qfec 'paddock fork apply one' ~/screen",
    );
    assert_has(&ran.out, "nothing was changed: gone changed after the preview");
    assert_eq!(world.read("ws/gone").as_deref(), Some("mine\n"));
}
