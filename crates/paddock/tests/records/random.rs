//! Random file operations in a real session, undone to a random step.

use paddock_testkit::world;

use crate::support::{assert_tree, tree};

/// `UNDO_SEEDS` runs more.
#[test]
fn every_step_of_a_random_session_comes_back_exactly() {
    let world = world!();
    let seeds = std::env::var("UNDO_SEEDS").map_or(12, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        world.ok(&format!("chmod -R u+rwx .; find . -mindepth 1 -delete; python3 $FIXTURES/random_edits.py edit {seed} > /dev/null"));
        let out = world.ok(&format!(
            "paddock exec --read $FIXTURES -- python3 $FIXTURES/random_edits.py edit 1{seed}"
        ));
        let (steps, end): (Vec<_>, _) = (out.split_terminator("--\n").collect(), tree(&world));
        let at = seed * 5 % steps.len();
        let said = world.ok(&format!("paddock undo --yes --to {}", at + 1));
        assert_tree(&world, steps[at], &format!("seed {seed}, step {}: {said}", at + 1));
        if let Some((_, id)) = said.split_once("take this back: paddock undo") {
            world.ok(&format!("paddock undo --yes {id}"));
            assert_tree(&world, &end, &format!("seed {seed}, undoing the undo"));
        }
    }
}

/// Two running sessions and the user take turns in text files and a database.
#[test]
fn beside_other_work_the_disk_always_equals_the_preview() {
    let world = world!();
    let seeds = std::env::var("UNDO_SEEDS").map_or(8, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        world.ok(&format!("mkdir {seed}; cd {seed}; python3 $FIXTURES/shared_day.py {seed}"));
    }
}
