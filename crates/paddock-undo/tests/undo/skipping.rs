//! What goes unrecorded or is evicted first, and that neither is a way around the journal.

use std::fs;

use paddock_undo::Summary;

use crate::world::{World, tick};

const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

#[test]
fn rebuildable_folders_come_back_and_a_skipped_one_is_named() {
    let world = World::new();
    world.put("target/CACHEDIR.TAG", TAG);
    for folder in ["target", "node_modules"] {
        world.put(&format!("{folder}/deep/file"), "built");
    }
    let start = world.picture();
    world.put("cache/file", "cached");
    let agent = world.session("s");
    ["target", "node_modules", "cache"].iter().for_each(|folder| agent.remove(folder));
    let folders = vec!["node_modules/".into(), "target/".into()];
    assert_eq!(agent.finish(), Summary { folders, ..Summary::default() });
    let lines = world.history("s").steps(&[]).remove(0).lines;
    let lines: Vec<_> = lines.iter().map(|line| (line.verb, line.name.as_str())).collect();
    assert_eq!(lines, [("deleted", "node_modules/"), ("deleted", "target/"), ("skipped", "cache")]);
    world.undo("s");
    world.assert_is(&start, "undone");
}

#[test]
fn a_build_folder_made_as_cargo_does_is_folded() {
    let world = World::new();
    let start = world.picture();
    let agent = world.session("s");
    agent.mkdir("target123");
    agent.write("target123/CACHEDIR.TAG", TAG);
    agent.rename("target123", "target");
    agent.write("target/first", "built");
    agent.step();
    agent.write("target/second", "built");
    assert_eq!(agent.finish(), Summary { folders: vec!["target/".into()], ..Summary::default() });
    world.undo("s");
    world.assert_is(&start, "undone");
}

/// Removes all that may be evicted first.
fn thin(world: &World) {
    let shelves = crate::world::entries(&world.state.join("undo/s"));
    shelves.iter().filter(|path| path.is_dir()).for_each(|path| fs::remove_dir_all(path).unwrap());
}

#[test]
fn a_source_file_with_a_name_among_the_dependencies_is_not_lost_with_them() {
    for remove_first in [true, false] {
        let world = World::new();
        world.put("source", [1; 100_000]);
        world.put("node_modules/other", "");
        fs::hard_link(world.path("source"), world.path("node_modules/link")).unwrap();
        let agent = world.session("s");
        if remove_first {
            agent.remove("node_modules/link");
            agent.step();
        }
        agent.write(if remove_first { "source" } else { "node_modules/link" }, "agent");
        agent.finish();
        thin(&world);
        world.undo("s");
        assert_eq!(fs::read(world.path("source")).unwrap(), [1; 100_000]);
    }
}

#[test]
fn tags_and_moves_by_the_agent_destroy_nothing() {
    let tricks: [fn(&crate::world::Agent); 6] = [
        |agent| {
            agent.write("src/CACHEDIR.TAG", TAG);
            agent.step();
            agent.remove("src");
        },
        |agent| {
            agent.write("tag", TAG);
            agent.rename("tag", "src/CACHEDIR.TAG");
            agent.rename("src", "moved");
            agent.step();
            agent.remove("moved");
        },
        |agent| {
            agent.mkdir("box");
            agent.rename("src", "box/src");
            agent.write("box/CACHEDIR.TAG", TAG);
            agent.step();
            agent.remove("box");
        },
        |agent| {
            agent.mkdir("box");
            agent.write("box/CACHEDIR.TAG", TAG);
            agent.step();
            agent.rename("src", "box/src");
            agent.write("box/src/deep/file", "agent");
            agent.remove("box");
        },
        |agent| {
            agent.rename("src", "node_modules");
            agent.write("node_modules/deep/file", "agent");
            agent.remove("node_modules");
        },
        |agent| {
            agent.rename("src", "cache");
            agent.write("cache/deep/file", "agent");
            agent.remove("cache");
        },
    ];
    for (index, trick) in tricks.iter().enumerate() {
        let world = World::new();
        world.put("src/deep/file", [1; 100_000]);
        let start = world.picture();
        let agent = world.session("s");
        trick(&agent);
        agent.finish();
        thin(&world);
        world.undo("s");
        let mut found = world.picture();
        found.retain(|path, _| start.contains_key(path));
        assert_eq!(found, start, "trick {index}");
    }
}

#[test]
fn a_write_through_a_link_in_a_skipped_place_is_undone() {
    let world = World::new();
    world.put("file", "old");
    let agent = world.session("s");
    agent.mkdir("cache");
    agent.journal.before_link(&world.path("file"), &world.path("cache/link")).unwrap();
    fs::hard_link(world.path("file"), world.path("cache/link")).unwrap();
    agent.step();
    agent.write("cache/link", "agent");
    agent.remove("cache");
    agent.finish();
    world.undo("s");
    assert_eq!(world.text("file"), "old");
}

#[test]
fn what_the_user_had_in_a_skipped_place_moves_back() {
    let world = World::new();
    world.put("cache/download", "user");
    tick();
    let start = world.picture();
    let agent = world.session("s");
    tick();
    agent.rename("cache/download", "download");
    agent.write("cache/temporary", "agent");
    agent.rename("cache/temporary", "result");
    agent.finish();
    world.undo("s");
    world.assert_is(&start, "undone");
}
