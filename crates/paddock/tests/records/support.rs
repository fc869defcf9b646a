//! Comparing trees, and finding the log.

use paddock_testkit::World;

/// Runs SQL on the log, as one of the user's own programs could.
pub const SQL: &str = "sqlite3 ~/.local/state/paddock/audit/log.db";

/// Every name in the workspace, with its kind, mode, content and hard links.
pub fn tree(world: &World) -> String {
    world.ok("python3 $FIXTURES/random_edits.py describe")
}

/// Fails with the lines in which the workspace differs from the tree that is `wanted`.
#[track_caller]
pub fn assert_tree(world: &World, wanted: &str, context: &str) {
    let found = tree(world);
    let only_in = |one: &str, other: &str| -> Vec<String> {
        one.lines()
            .filter(|line| !other.lines().any(|own| own == *line))
            .map(String::from)
            .collect()
    };
    assert!(
        found == wanted,
        "{context}\nwanted {:#?}\nfound {:#?}",
        only_in(wanted, &found),
        only_in(&found, wanted)
    );
}

/// A repository with two commits, and work that is staged, unstaged, untracked and ignored.
pub fn repository(world: &World) {
    world.ok("git init -q . && mkdir src && echo build > .gitignore
        echo one | tee a > src/b && git add . && git commit -qm one
        echo two >> a && git commit -qam two
        echo staged >> src/b && git add src && echo unstaged >> a
        mkdir build && echo out > build/out && echo draft > draft && chmod 700 draft && ln -s a link");
}
