//! `diff` and `undo` after the mistakes that agents make.

use paddock_testkit::world;

use crate::support::{assert_tree, repository, tree};

/// The id that an undo says would take it back.
fn its_own_id(said: &str) -> &str {
    said.split_whitespace().next_back().unwrap()
}

#[test]
fn one_command_repairs_each_mistake_and_another_takes_that_back() {
    let world = world!();
    repository(&world);
    let before = tree(&world);
    for mistake in [
        "git reset -q --hard HEAD~",
        "git clean -qfdx",
        "rm -rf .git",
        "sed -i s/o/0/ a src/b",
        "git commit -qam three && git checkout -qb other && git gc -q --prune=now",
        "git clone -q . copy",
        "find . -mindepth 1 -delete",
    ] {
        world.exec("", mistake).ok();
        let after = tree(&world);
        assert_ne!(after, before, "{mistake}");
        let said = world.ok("paddock undo --yes");
        assert_tree(&world, &before, &format!("{mistake}: {said}"));
        world.ok("git fsck --full --strict");
        let again = world.ok(&format!("paddock undo --yes {}", its_own_id(&said)));
        assert_tree(&world, &after, &format!("{mistake}: {again}"));
        world.ok(&format!("paddock undo --yes {}", its_own_id(&again)));
        assert_tree(&world, &before, mistake);
    }
}

#[test]
fn diff_and_undo_select_by_step_and_path() {
    let world = world!();
    world.ok("echo old | tee a b > c");
    world.exec("", "sed -i s/old/first/ a; rm b; sed -i s/old/third/ c; touch d; :").ok();
    let diff = world.ok("paddock diff");
    for line in
        ["Step 1: sed -i s/old/first/ a", "  deleted   b", "  created   d", "-old", "+first"]
    {
        assert!(diff.lines().any(|own| own == line), "{line}: {diff}");
    }
    let narrow = world.ok("paddock diff --path c");
    assert!(narrow.contains("+third") && !narrow.contains("first"), "{narrow}");
    let state = || world.ok("grep -r '' . | sort; ls").replace('\n', " ");
    for refused in [
        "paddock undo",
        "paddock undo --yes --to 99",
        "paddock undo --yes nosuch",
        "paddock diff --from 99",
    ] {
        assert_eq!(world.run(refused).status, 125, "{refused}");
    }
    world.ok("ln -s ws ~/alias; paddock undo --yes --path ~/alias/b");
    assert_eq!(state(), "./a:first ./b:old ./c:third a b c d ");
    world.ok("paddock undo --yes --to 3");
    assert_eq!(state(), "./a:first ./b:old ./c:old a b c ");
    world.ok("paddock undo --yes");
    assert_eq!(state(), "./a:old ./b:old ./c:old a b c ");
    assert!(world.ok("paddock undo --yes").contains("Nothing to undo"));
}

#[test]
fn a_bare_undo_never_reaches_past_the_last_session() {
    let world = world!();
    let id = world.exec("", "echo $PADDOCK_SESSION; touch {1..50}").ok();
    assert_eq!(world.ok("paddock diff --stat | grep -c created"), "50\n");
    world.exec("", "ls").ok();
    assert!(world.ok("paddock undo --yes").contains(id.trim()));
    assert!(world.read("ws/1").is_some());
    assert_eq!(world.ok(&format!("paddock undo --yes {} > /dev/null; ls", &id[..6])), "");
}

#[test]
fn the_users_later_edits_and_commits_stay() {
    let world = world!();
    repository(&world);
    world.exec("", "echo agent | tee a draft > new && git add new && git commit -qm agent").ok();
    world.ok("echo user >> a && git commit -qm user a");
    let ran = world.run("paddock undo --yes");
    assert!(ran.status == 1 && ran.out.contains("a (changed outside the session, in"), "{ran:?}");
    assert_eq!(
        world.ok("cat a draft; git fsck --full >&2; git log --format=%s"),
        "agent\nuser\ndraft\nuser\nagent\ntwo\none\n"
    );
}

#[test]
fn a_writer_that_never_pauses_is_not_taken_for_the_user() {
    let world = world!();
    world.ok("echo old > log");
    world.exec("", "exec 3<> log; while :; do echo; done >&3 & for _ in {1..200}; do /bin/true; done; kill $!").ok();
    let said = world.ok("paddock undo --yes");
    assert!(world.read("ws/log").unwrap() == "old\n", "{said}");
}

#[test]
fn granted_writes_outside_come_back_and_skipped_folders_do_not() {
    let mut world = world!();
    world.admin("mkdir /mnt/state && mount -t tmpfs -o mode=1777 tmpfs /mnt/state");
    world.config("undo.skip = ['dist']");
    world.ok("mkdir ~/notes dist node_modules && echo old | tee ~/notes/a dist/a > node_modules/a");
    world.ok("export XDG_STATE_HOME=/mnt/state
        paddock exec --write ~/notes -- sh -c 'echo new | tee ~/notes/a dist/a node_modules/a'
        paddock undo --yes");
    assert_eq!(world.ok("cat ~/notes/a dist/a node_modules/a"), "old\nnew\nold\n");
}

#[test]
fn neither_diff_nor_undo_follows_the_agents_links_or_runs_its_git_config() {
    let world = world!();
    repository(&world);
    world.ok("mkdir ~/private && echo private | tee ~/private/b > ~/private/a");
    let before = tree(&world);
    // As if the user had approved the change of config.
    world
        .exec(
            "--write .git/config",
            "rm -r src a && ln -s ~/private src && ln -s ~/private/a a
        git config core.fsmonitor 'touch ~/ran; :' && git config diff.external 'touch ~/ran'
        printf 'x\\033[2J' > $'odd\\033[2J'",
        )
        .ok();
    assert_eq!(
        world.ok("cat src/b; git --no-optional-locks status > /dev/null 2>&1; rm ~/ran"),
        "private\n"
    );
    let said = world.ok("paddock diff; paddock undo --yes");
    assert!(!said.contains("+private") && !said.contains('\x1b'), "{said}");
    assert_eq!(world.ok("cat ~/private/*"), "private\nprivate\n");
    assert_eq!(world.read("ran"), None);
    assert_tree(&world, &before, &said);
}

#[test]
fn a_deleted_repository_is_reported_and_a_commit_is_not() {
    let world = world!();
    world.ok("git init -q");
    assert_eq!(world.exec("", "git commit -q --allow-empty -m a").err, "");
    assert!(world.exec("", "rm -rf .git").err.contains("1 deleted"));
    assert!(world.ok("paddock diff").contains("deleted   .git/\n"));
}
