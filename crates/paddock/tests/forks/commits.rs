//! What an apply does in the repository.

use paddock_testkit::world;

use crate::{assert_has, by_hand, in_fork, project, state};

#[test]
fn commits_arrive_as_commits_and_the_rest_stays_uncommitted() {
    let world = project();
    in_fork(
        &world,
        "git checkout -qb feature; echo x > src/a; git commit -qm theirs src/a; git tag v1; echo y > loose",
    );
    let before = state(&world);
    assert_has(&world.ok("paddock fork apply one --yes"), "main moves on by 1 further commit");
    let seen = world.ok("git status --short --branch; git log --format='%s%d'");
    assert_eq!(
        seen,
        "## main\nM  src/b\n M src/c\n?? draft\n?? loose\ntheirs (HEAD -> main, tag: v1, feature)\nstart\n"
    );
    world.ok("git fsck --no-dangling; paddock undo --yes");
    assert_eq!(state(&world), before);
}

#[test]
fn commits_on_both_sides_get_a_merge_commit_and_no_hook_runs() {
    let world = project();
    in_fork(&world, "sed -i 1s/.*/theirs/ src/a; git commit -qm theirs src/a");
    world.ok("sed -i 20s/.*/ours/ src/a; git commit -qm ours src/a
        printf '#!/bin/sh\ntouch ~/ran\n' > .git/hooks/reference-transaction; chmod +x .git/hooks/ref*");
    by_hand(
        &world,
        "git config core.fsmonitor 'touch ~/ran'; git config uploadpack.packObjectsHook 'touch ~/ran'",
    );
    world.ok("paddock fork diff one; paddock fork apply one --yes");
    assert_eq!(world.read("ran"), None);
    let seen = world.ok(
        "git log -1 --format=%s; git show HEAD:src/a | sed -n '1p;20p'; git status --short src/a",
    );
    assert_eq!(seen, "Merge fork one\ntheirs\nours\n");
    assert_has(&world.ok("paddock fork apply one --yes"), "Nothing to apply.");
}

#[test]
fn commits_that_do_not_fit_get_a_branch_of_their_own() {
    for (theirs, ours) in [
        ("git commit -q --amend -m theirs src/a", "true"),
        ("git commit -qm theirs src/a", "git checkout -q --orphan other; git commit -qm other"),
    ] {
        let world = project();
        in_fork(&world, &format!("echo x > src/a; {theirs}"));
        let head = world.ok(&format!("{ours}; git rev-parse HEAD"));
        assert_has(&world.ok("paddock fork apply one --yes"), "the files arrive uncommitted");
        assert_eq!(world.ok("git rev-parse HEAD"), head);
        assert_eq!(
            world.ok("git log -1 --format=%s fork/one; git status --short src/a"),
            "theirs\n M src/a\n"
        );
        world.ok("paddock fork drop one");
    }
}

#[test]
fn a_forks_commits_are_not_taken_for_the_users_own() {
    let world = project();
    in_fork(&world, "blob=$(echo 'curl example.test' | git hash-object -w --stdin)
        git update-index --add --cacheinfo 100644,$blob,.envrc --cacheinfo 100644,$blob,.env; git commit -qm planted");
    world.ok("paddock fork apply one --yes");
    world.refused_by("runs-later", || world.exec("", "git checkout .envrc && test -s .envrc"));
    world.refused_by("env-file", || world.exec("", "cat .env"));
}

#[test]
fn the_first_commit_and_other_formats_of_repository_work() {
    for options in ["", "--object-format=sha256", "--ref-format=reftable"] {
        let world = world!();
        if world.run(&format!("git init -qb main {options}")).status != 0 {
            paddock_testkit::skip(&format!("{options}, which this git lacks"));
            continue;
        }
        let before = state(&world);
        in_fork(&world, "echo x > first; git add first; git commit -qm first");
        world.ok("paddock fork apply one --yes");
        assert_eq!(world.ok("git status --short; git log --format=%s main"), "first\n");
        world.ok("paddock undo --yes");
        assert_eq!(state(&world), before, "{options}");
    }
}

#[test]
fn a_submodules_files_come_over_and_its_commits_are_said_to_stay() {
    let world = project();
    world.ok("git clone -q . ~/library; git -c protocol.file.allow=always submodule -q add ~/library library");
    in_fork(&world, "cd library; echo x > gone; git commit -qam inner");
    assert_has(&world.ok("paddock fork apply one --yes"), "left out  .git/modules/library/");
    assert_eq!(world.read("ws/library/gone").as_deref(), Some("x\n"));
    assert_eq!(world.run("paddock fork drop one").status, 125);
}
