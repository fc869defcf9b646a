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

#[test]
fn the_users_branch_stays_where_commits_would_do_harm_there() {
    let edit = "sed -i 1s/.*/fork/ src/a; git commit -qm fork src/a";
    for (in_the_fork, by_the_user, branch) in [
        (&*format!("git checkout -q feature; {edit}"), "", "feature"),
        (edit, "sed -i 20s/.*/STAGED/ src/a; git add src/a; sed -i 20s/.*/20/ src/a", "fork/one"),
        (edit, "git mv src/a moved; git commit -qm move src/a moved", "fork/one"),
    ] {
        let world = project();
        world.ok("git branch feature $(git commit-tree -p HEAD -m unfinished HEAD^{tree})");
        in_fork(&world, in_the_fork);
        let record = "git rev-parse main; git diff --cached";
        let before = world.ok(&format!("{by_the_user}\n{record}"));
        assert_has(&world.run("paddock fork apply one --yes --with-conflicts").out, "main stays");
        assert_eq!(world.ok(record), before);
        assert_eq!(world.ok(&format!("git log -1 --format=%s {branch}")), "fork\n");
    }
}

#[test]
fn an_amended_commit_is_not_merged_with_the_one_it_replaces() {
    let world = project();
    in_fork(&world, "echo x > x; echo oops > oops; git add x oops; git commit -qm first x oops");
    world.ok("paddock fork apply one --yes");
    in_fork(&world, "git rm -q oops; git commit -q --amend -m second oops");
    assert_has(&world.ok("paddock fork apply one --yes"), "rewritten commits that you have");
    assert_eq!(world.ok("git log --format=%s main; test ! -e oops"), "first\nstart\n");
}

#[test]
fn drop_asks_about_git_work_that_no_apply_brings() {
    for (script, why) in [
        ("git stash -q; echo 2 >> gone; git stash -q", "stashes before the latest"),
        (
            "git worktree add -q --detach /tmp/w; git -C /tmp/w commit -qm w --allow-empty",
            "no branch",
        ),
        ("echo work >> src/a; git add src/a; git show HEAD:src/a > src/a", "what is staged"),
    ] {
        let world = project();
        in_fork(&world, script);
        let dropped = world.run("paddock fork apply one --yes > /dev/null; paddock fork drop one");
        assert!(dropped.status != 0 && dropped.out.contains(why), "{dropped:#?}");
    }
}

#[test]
fn large_files_come_with_their_commits() {
    let world = project();
    let store =
        "id=$(echo large | sha256sum | cut -c-64); folder=.git/lfs/objects/${id:0:2}/${id:2:2}";
    in_fork(
        &world,
        &format!(
            "{store}; mkdir -p $folder; echo large > $folder/$id
        echo forged > $folder/${{id:0:60}}0000; git commit -qm large"
        ),
    );
    assert_eq!(
        world.ok(&format!("paddock fork apply one --yes >&2; {store}; cat $folder/*")),
        "large\n"
    );
}
