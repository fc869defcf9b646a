//! Real repositories. No broker traps git here, so each command is first rehearsed on a copy, and
//! the names that it changed there are announced.

use std::fs;
use std::path::Path;
use std::process::Command;

use paddock_undo::{Change, Reason};

use crate::world::{Agent, World, entries, tick};

fn sh(folder: &Path, script: &str) -> String {
    let identity = ["AUTHOR", "COMMITTER"].into_iter().flat_map(|role| {
        [("NAME", "Test"), ("EMAIL", "test@example.com"), ("DATE", "2020-01-01T00:00:00Z")]
            .map(|(key, value)| (format!("GIT_{role}_{key}"), value))
    });
    let output = Command::new("sh")
        .args(["-ec", script])
        .current_dir(folder)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .envs(identity)
        .output()
        .unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn run(world: &World, agent: &Agent, script: &str) {
    sh(world.root.parent().unwrap(), "rm -rf copy; cp -a work copy");
    let copy = world.root.with_file_name("copy");
    sh(&copy, script);
    agent.journal.step(script).unwrap();
    announce_differences(agent, &world.root, &copy);
    sh(&world.root, script);
}

fn announce_differences(agent: &Agent, real: &Path, copy: &Path) {
    let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    if !real.exists() {
        agent.announce(real, Change::Create);
    }
    for entry in entries(real).iter().chain(&entries(copy)) {
        let name = entry.file_name().unwrap();
        announce_differences(agent, &real.join(name), &copy.join(name));
    }
    if real.exists() && !copy.exists() {
        agent.announce(real, Change::Remove);
    } else if real.is_file() && modified(real) != modified(copy) {
        agent.announce(real, Change::Write);
    }
}

/// Two commits, a staged file, an edit, and an untracked and an ignored file.
fn repository() -> World {
    let world = World::new();
    sh(
        &world.root,
        "git init -qb main --template=; git config maintenance.auto false
         echo ignored >.gitignore; echo 1 >file; git add .; git commit -qm one
         echo 2 >file; git commit -qam two
         echo s >staged; git add staged; echo 3 >file; echo u >untracked; echo i >ignored",
    );
    tick();
    world
}

const COMMIT: &str = "echo agent >file; git commit -qam agent";

#[test]
fn destructive_commands_are_undone_exactly() {
    for script in ["git reset -q --hard HEAD~", "git clean -qfdx", "rm -rf .git", COMMIT] {
        let world = repository();
        let start = world.picture();
        let agent = world.session("s");
        run(&world, &agent, script);
        agent.finish();
        assert_ne!(world.picture(), start);
        assert_eq!(world.undo("s").kept, [], "{script}");
        world.assert_is(&start, script);
        sh(&world.root, "git fsck --full");
    }
}

#[test]
fn looking_at_the_status_does_not_block_the_undo() {
    for version in [2, 4] {
        let world = repository();
        sh(&world.root, &format!("git update-index --index-version {version}"));
        let agent = world.session("s");
        run(&world, &agent, "git reset -q --hard HEAD~");
        agent.finish();
        let index = fs::read(world.path(".git/index")).unwrap();
        sh(&world.root, "touch -d 2001-01-01 .gitignore; git status");
        assert_ne!(fs::read(world.path(".git/index")).unwrap(), index);
        assert_eq!(world.undo("s").kept, []);
        assert_eq!(
            sh(&world.root, "git log -1 --format=%s; git diff --cached --name-only"),
            "two\nstaged\n"
        );
    }
}

#[test]
fn a_repository_that_the_user_went_on_with_stays_whole() {
    for user in ["git add untracked; git commit -qm user", "git add untracked", "git gc -q"] {
        let world = repository();
        let agent = world.session("s");
        run(&world, &agent, &format!("{COMMIT}; mkdir .git/hooks; echo x >.git/hooks/pre-push"));
        agent.finish();
        tick();
        sh(&world.root, user);
        let state = "git fsck --full; git show-ref --head; git ls-files --stage";
        let expected = sh(&world.root, state);
        let kept = world.undo("s").kept;
        assert!(kept.iter().any(|(name, _)| name == ".git/refs/heads/main"), "{user}: {kept:?}");
        assert_eq!(sh(&world.root, state), expected, "{user}");
        assert_eq!(world.text("file"), "3\n");
        assert!(!world.path(".git/hooks").exists());
    }
}

#[test]
fn part_of_a_repository_does_not_go_back() {
    let world = repository();
    let agent = world.session("s");
    run(&world, &agent, COMMIT);
    agent.finish();
    for part in [".git/objects", ".git/refs", ".git/index"] {
        let kept = world.undo_part("s", 1, &[part]).kept;
        assert!(kept.iter().any(|(_, reason)| *reason == Reason::RepositoryPartial), "{part}");
        let state = sh(&world.root, "git fsck --full; git log -1 --format=%s; git diff --cached");
        assert_eq!(state, "agent\n", "{part}");
    }
    world.undo_part("s", 1, &[".git"]);
    assert_eq!(
        sh(&world.root, "git fsck --full; git log -1 --format=%s; cat file"),
        "two\nagent\n"
    );
}
