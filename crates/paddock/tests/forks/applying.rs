//! `fork diff`, `apply` and `drop`, as far as files go.

use paddock_testkit::world;

use crate::{assert_has, by_hand, in_fork, project, state};

#[test]
fn both_sides_edits_are_merged_and_the_apply_can_be_undone() {
    let world = project();
    in_fork(&world, "sed -i 1s/.*/theirs/ src/a; rm gone; chmod +x draft; mkdir -p new/deep; echo new > new/deep/file
        ln -s src/a link; rm src/b; mkdir src/b; echo inner > src/b/file; echo x | tee run.log > node_modules/dep/more.js");
    world.ok("sed -i 20s/.*/ours/ src/a; echo more >> draft; echo mine > mine");
    let before = state(&world);
    let diff = world.ok("paddock fork diff one");
    for part in [
        "-1\n+theirs\n",
        "deleted   gone",
        "new mode 100755",
        "left out  run.log",
        "left out  node_modules/",
    ] {
        assert_has(&diff, part);
    }
    assert!(!diff.contains("ours") && !diff.contains("unstaged"), "{diff}");

    let unasked = world.run("paddock fork apply one");
    assert_has(&unasked.out, "merge     src/a");
    assert_has(&unasked.err, "no terminal to ask at; add --yes");
    assert_eq!(state(&world), before);

    assert_has(&world.ok("paddock fork apply one --yes"), "Done.");
    let seen = world.ok("sed -n '1p;20p' link; cat new/deep/file src/b/file mine draft; test -x draft; ls gone run.log || true");
    assert_eq!(seen, "theirs\nours\nnew\ninner\nmine\ndraft\nmore\n");
    assert_has(&world.ok("paddock diff"), "+theirs");
    assert_has(&world.ok("paddock fork apply one --yes"), "Nothing to apply.");
    let applied = state(&world);
    world.ok("paddock undo --yes");
    assert_eq!(state(&world), before);
    world.ok("paddock fork apply one --yes");
    assert_eq!(state(&world), applied);
}

#[test]
fn a_new_mode_is_no_conflict_with_new_content_of_any_kind() {
    let world = project();
    world.ok("printf 'a\\0' > binary");
    in_fork(&world, "chmod +x binary");
    world.ok("printf 'c\\0' > binary; paddock fork apply one --yes; test -x binary");
    assert_eq!(world.read("ws/binary").unwrap(), "c\0");
}

#[test]
fn a_second_apply_brings_only_what_is_new() {
    let world = project();
    in_fork(&world, "sed -i 1s/.*/first/ src/a; echo one > made");
    world.ok("paddock fork apply one --yes; sed -i 10s/.*/ours/ src/a; echo edited > made");
    in_fork(&world, "sed -i 1s/.*/second/ src/a");
    world.ok("paddock fork apply one --yes");
    assert_eq!(world.ok("sed -n '1p;10p' src/a; cat made"), "second\nours\nedited\n");
    in_fork(&world, "git checkout -q src/a");
    world.ok("paddock fork apply one --yes");
    assert_eq!(world.ok("sed -n '1p;10p' src/a"), "1\nours\n");
}

#[test]
fn a_conflict_changes_nothing_unless_told_to() {
    let world = project();
    world.ok("printf 'a\\0' > binary");
    in_fork(
        &world,
        "sed -i 5s/.*/theirs/ src/a; printf 'b\\0' > binary; rm gone; mkdir lib; echo x | tee lib/file > fine",
    );
    world.ok("sed -i 5s/.*/ours/ src/a; printf 'c\\0' > binary; echo edited > gone; mkdir ~/elsewhere; ln -s ~/elsewhere lib");
    let before = state(&world);
    let ran = world.run("paddock fork apply one --yes");
    assert_eq!(ran.status, 1);
    for part in [
        "same lines",
        "not text",
        "the fork deleted it",
        "your lib is in its way",
        "because of 4 conflicts",
    ] {
        assert_has(&ran.out, part);
    }
    assert_eq!(state(&world), before);

    assert_eq!(world.run("paddock fork apply one --yes --with-conflicts").status, 1);
    assert_has(&world.read("ws/src/a").unwrap(), "<<<<<<< ours\nours\n");
    assert_eq!(world.ok("cat fine gone; head -c1 binary; ls ~/elsewhere"), "x\nedited\nc");
    assert_has(&world.run("paddock fork drop one").out, "conflict  binary");
    world.ok("paddock undo --yes");
    assert_eq!(state(&world), before);
}

#[test]
fn what_would_run_by_itself_needs_a_yes_of_its_own() {
    let world = project();
    in_fork(&world, "echo fine > plain");
    by_hand(
        &world,
        "echo 'curl example.test' > .envrc; echo 'touch ~/ran' > .git/hooks/post-merge",
    );
    let ran = world.run("paddock fork apply one --yes");
    assert_has(
        &ran.out,
        ".envrc: What is written there runs later, outside the session. It would hold: curl",
    );
    assert_has(&ran.err, "add --allow-run-later");
    assert_eq!(world.read("ws/plain"), None);
    let answered = |keys: &str| {
        world.run(&format!("printf '{keys}' | script -qec 'paddock fork apply one' /dev/null"))
    };
    assert_eq!((answered("n\\n").status, world.read("ws/plain")), (1, None));
    answered("y\\ny\\n").ok();
    assert!(world.read("ws/.envrc").is_some() && world.read("ws/.git/hooks/post-merge").is_none());
}

#[test]
fn drop_asks_only_if_work_would_be_lost() {
    let world = project();
    for work in [
        "echo x > new",
        "git commit -qm staged",
        "git stash -q; git stash apply -q",
        "echo x > notes.log",
    ] {
        in_fork(&world, work);
        let ran = world.run("paddock fork drop one");
        assert!(ran.status == 125 && ran.out.contains("lacks this work"), "{work}: {ran:#?}");
        world.ok("paddock fork drop one --yes");
    }
    in_fork(
        &world,
        "echo x > new; git add new; git commit -qm new; echo x > node_modules/dep/more.js",
    );
    world.ok("paddock fork apply one --yes; paddock fork drop one");
    assert_eq!(
        world.ok("paddock fork list; find ~/.local/state/paddock/forks -name src"),
        "There is no fork of this workspace.\n"
    );
}

#[test]
fn a_folder_without_git_is_forked_too() {
    let world = world!();
    world.ok("seq 9 > 'a file'; printf 'caf\\351\\r\\n' > $'odd\\377\\e[2J'");
    in_fork(
        &world,
        "sed -i 1d 'a file'; echo more >> odd*; mkdir node_modules; touch node_modules/dep",
    );
    world.ok("sed -i 9d 'a file'");
    assert!(!world.ok("paddock fork diff one; paddock fork apply one --yes").contains('\x1b'));
    assert_eq!(world.ok("wc -l < 'a file'; tail -n1 odd*; ls | wc -l"), "7\nmore\n2\n");
}

#[test]
fn a_second_apply_respects_what_the_user_did_with_the_first() {
    let world = project();
    in_fork(&world, "rm gone; echo bad >> src/a");
    world.ok("paddock fork apply one --yes; git checkout -- src/a gone");
    in_fork(&world, "echo new > new");
    world.ok("paddock fork apply one --yes; test -e gone -a -e new; git diff --quiet src/a");

    // A conflict that the user backs out of has not been applied.
    in_fork(&world, "sed -i 1s/.*/fork/ src/a");
    world.ok("sed -i 1s/.*/user/ src/a; git commit -qm user src/a");
    assert_eq!(world.run("paddock fork apply one --yes --with-conflicts").status, 1);
    let dropped = world.run("git checkout src/a; paddock fork drop one");
    assert!(dropped.status != 0 && dropped.out.contains("conflict  src/a"), "{dropped:#?}");
}

#[test]
fn a_file_that_is_no_longer_ignored_is_not_the_forks_work() {
    let world = project();
    in_fork(&world, ": > .gitignore; mv src lib");
    let shown = world.ok("paddock fork diff one --stat");
    assert!(!shown.contains(".env") && shown.contains("created   lib/a"), "{shown}");
}

#[test]
fn a_fork_whose_workspace_is_gone_can_be_dropped_by_its_path() {
    let world = project();
    in_fork(&world, "echo x > x");
    let script =
        "cd; mv ws moved; cd moved; path=$(paddock fork list --all --json | jq -r '.[0].path')
        paddock fork diff $path --stat; ! paddock fork drop $path; paddock fork drop --yes $path";
    assert_has(&world.ok(script), "is gone\n  created   x\nDropped fork one.\n");
}
