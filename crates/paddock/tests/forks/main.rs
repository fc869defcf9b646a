//! Forks, from the first session in one to dropping it.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod applying;
mod commits;
mod faults;
mod running;

use paddock_testkit::{Ran, World, quote, world};

/// Starts `paddock` on what looks to it like a machine without user namespaces.
const NO_NAMESPACES: &str = "strace -f -b execve -qq -o /dev/null -e trace=unshare -e signal=none -e inject=unshare:error=EPERM";
const BOTH_WAYS: [&str; 2] = ["", NO_NAMESPACES];

/// A repository with work that is staged, unstaged, untracked and ignored.
fn project() -> World {
    let world = world!();
    world.ok("git init -qb main; printf '.env\nnode_modules\n.venv\n*.log\n' > .gitignore
        mkdir -p src node_modules/dep; seq 20 | tee src/a src/b > src/c; echo old > gone
        git add .; git commit -qm start
        echo staged >> src/b; git add src/b; echo unstaged >> src/c; echo draft > draft
        echo module > node_modules/dep/index.js; echo API_TOKEN=Vb8Kq2Zx7Lm4Np9Rt6Wy3Hd5Gf1Js0Ce > .env");
    world
}

fn try_in(world: &World, launcher: &str, name: &str, script: &str) -> Ran {
    let script = quote(&format!("set -e -o pipefail\n{script}"));
    world.run(&format!("{launcher} paddock exec --fork {name} -- bash -c {script}"))
}

/// Runs a script in the fork `one`, where it must succeed.
#[track_caller]
fn in_fork(world: &World, script: &str) -> String {
    try_in(world, "", "one", script).ok()
}

/// Runs a script on the files of the fork `one`, as the user could.
#[track_caller]
fn by_hand(world: &World, script: &str) -> String {
    world.ok(&format!("cd \"$(paddock fork list --json | jq -r '.[0].path')\"\n{script}"))
}

/// The workspace's files, and all that git says of it.
fn state(world: &World) -> String {
    world.ok("find . -name .git -prune -o -printf '%p %y %m %l\n' | sort
        find . -name .git -prune -o -type f -exec md5sum {} + | sort -k2
        git status --short --branch; git diff --cached; git for-each-ref")
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}
