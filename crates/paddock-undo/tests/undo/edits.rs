//! An undo never costs the user anything, whatever the agent or the user did.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt, symlink};

use paddock_undo::{Change, Error, Reason};
use rustix::fs::{Mode, OFlags};

use crate::world::{HELD, World, chmod, has_writer, tick};

#[test]
fn later_edits_stay() {
    let world = World::new();
    ["edited", "deleted", "replaced", "plain"].iter().for_each(|name| world.put(name, "old"));
    let agent = world.session("s");
    ["edited", "deleted", "plain"].iter().for_each(|name| agent.write(name, "agent"));
    agent.remove("replaced");
    agent.mkdir("new");
    agent.write("new/agent", "agent");
    agent.finish();
    ["edited", "replaced", "new/user"].iter().for_each(|name| world.put(name, "user"));
    fs::remove_file(world.path("deleted")).unwrap();

    let changed = |name: &str| (name.to_owned(), Reason::ChangedSince);
    let not_empty = ("new".to_owned(), Reason::NotEmpty);
    assert_eq!(
        world.undo("s").kept,
        [changed("deleted"), ("edited".into(), Reason::Conflict), not_empty, changed("replaced")]
    );
    let texts = ["edited", "replaced", "new/user", "plain"].map(|name| world.text(name));
    assert_eq!(texts, ["user", "user", "user", "old"]);
    assert!(!world.path("deleted").exists() && !world.path("new/agent").exists());
}

#[test]
fn an_edit_that_keeps_size_and_time_stays() {
    let world = World::new();
    world.put("file", "one");
    let agent = world.session("s");
    agent.write("file", "two");
    agent.finish();
    tick();
    let modified = world.path("file").metadata().unwrap().modified().unwrap();
    world.put("file", "six");
    File::open(world.path("file")).unwrap().set_modified(modified).unwrap();
    world.undo("s");
    assert_eq!(world.text("file"), "six");
}

#[test]
fn edits_between_steps_stay() {
    let world = World::new();
    ["once", "twice"].iter().for_each(|name| world.put(name, "old"));
    let agent = world.session("s");
    ["once", "twice"].iter().for_each(|name| agent.write(name, "agent"));
    agent.step();
    ["once", "twice"].iter().for_each(|name| world.put(name, "user"));
    agent.write("twice", "agent again");
    agent.finish();
    world.undo("s");
    assert_eq!([world.text("once"), world.text("twice")], ["user", "user"]);
}

#[test]
fn an_edit_after_the_preview_stops_the_undo() {
    let world = World::new();
    let agent = world.session("s");
    agent.write("file", "agent");
    agent.finish();
    let history = world.history("s");
    let plan = history.plan(1, &[], has_writer).unwrap();
    world.put("file", "user");
    assert!(matches!(plan.apply(&mut |_| {}), Err(Error::Stale(_))));
    assert_eq!(world.text("file"), "user");
}

#[test]
fn a_moved_file_stays_if_its_old_name_is_taken() {
    let world = World::new();
    world.put("old", "precious");
    let agent = world.session("s");
    agent.rename("old", "new");
    agent.finish();
    world.put("old", "user");
    assert!(world.undo("s").kept.contains(&("new".into(), Reason::OnlyCopy)));
    assert_eq!([world.text("old"), world.text("new")], ["user", "precious"]);
}

#[test]
fn sessions_are_undone_one_after_the_other() {
    let world = World::new();
    world.put("file", "old");
    let start = world.picture();
    let first = world.session("first");
    first.write("file", "first");
    first.rename("file", "moved");
    first.finish();
    let second = world.session("second");
    second.remove("moved");
    second.finish();
    world.undo("second");
    world.undo("first");
    world.assert_is(&start, "after both");
}

#[test]
fn one_path_comes_back_alone_with_its_folders() {
    let world = World::new();
    ["a/b/one", "a/b/two", "c"].iter().for_each(|name| world.put(name, name));
    let start = world.picture();
    let agent = world.session("s");
    agent.rename("a", "moved");
    agent.write("moved/b/one", "agent");
    agent.remove("c");
    agent.finish();
    world.undo_part("s", 1, &["a/b/one"]);
    assert_eq!([world.text("a/b/one"), world.text("moved/b/two")], ["a/b/one", "a/b/two"]);
    assert!(!world.path("moved/b/one").exists());
    assert!(!world.path("a/b/two").exists() && !world.path("c").exists());
    world.undo("s");
    world.assert_is(&start, "after the rest");
}

#[test]
fn no_link_is_followed() {
    let world = World::new();
    ["outside/file", "folder/file", "plain", "late/file"]
        .iter()
        .for_each(|name| world.put(name, name));
    let agent = world.session("s");
    for (name, target) in [("folder", "outside"), ("plain", "outside/file")] {
        agent.remove(name);
        symlink(target, agent.announce(name, Change::Create)).unwrap();
    }
    agent.remove("late/file");
    agent.finish();
    fs::remove_dir(world.path("late")).unwrap();
    symlink("outside", world.path("late")).unwrap();

    let mut patch = Vec::new();
    world
        .history("s")
        .write_patches(1..=usize::MAX, &[], paddock_undo::Style::Plain, &mut patch)
        .unwrap();
    assert_eq!(String::from_utf8(patch).unwrap().matches("+outside/file").count(), 1);
    assert_eq!(world.undo("s").kept, [("late/file".into(), Reason::NoFolder)]);
    for name in ["outside/file", "folder/file", "plain"] {
        assert_eq!(world.text(name), name);
    }
}

#[test]
fn a_saved_file_cannot_change_through_a_descriptor_or_a_failed_removal() {
    let world = World::new();
    ["held", "failed", "later"].iter().for_each(|name| world.put(name, [1; 100_000]));
    let start = world.picture();
    HELD.set(vec![File::options().write(true).open(world.path("held")).unwrap()]);
    let agent = world.session("s");
    agent.remove("held");
    HELD.take()[0].write_all_at(b"agent", 0).unwrap();
    agent.announce("failed", Change::Remove);
    agent.write("failed", "agent");
    agent.announce("later", Change::Remove);
    agent.step();
    agent.write("later", "agent");
    agent.finish();
    world.undo("s");
    world.assert_is(&start, "undone");
}

#[test]
fn moving_a_folder_copies_nothing() {
    let world = World::new();
    world.put("data/big", vec![1; 1 << 20]);
    let inode = world.path("data/big").metadata().unwrap().ino();
    let agent = world.limited_session("s", 10_000);
    agent.rename("data", "moved");
    agent.finish();
    world.undo("s");
    assert_eq!(world.path("data/big").metadata().unwrap().ino(), inode);
}

#[test]
fn locked_folders_and_files_come_back() {
    let world = World::new();
    world.put("a/b/file", "old");
    chmod(&world.path("a/b/file"), 0);
    chmod(&world.path("a/b"), 0o555);
    let start = world.picture();
    let agent = world.session("s");
    chmod(&agent.announce("a/b", Change::Metadata), 0o755);
    agent.remove("a/b/file");
    agent.write("a/b/new", "agent");
    chmod(&world.path("a/b"), 0o555);
    chmod(&agent.announce("a", Change::Metadata), 0);
    agent.finish();
    world.undo("s");
    world.assert_is(&start, "undone");
}

#[test]
fn paths_may_be_longer_than_path_max() {
    let world = World::new();
    let (mut path, mut folder) = (world.root.clone(), File::open(&world.root).unwrap());
    let open = |folder: &File, name: &str, flags| {
        File::from(rustix::fs::openat(folder, name, flags | OFlags::CLOEXEC, Mode::RWXU).unwrap())
    };
    let name = "n".repeat(250);
    for _ in 0..20 {
        rustix::fs::mkdirat(&folder, &name, Mode::RWXU).unwrap();
        folder = open(&folder, &name, OFlags::RDONLY);
        path.push(&name);
    }
    open(&folder, "file", OFlags::CREATE | OFlags::WRONLY).write_all_at(b"old", 0).unwrap();
    let agent = world.session("s");
    agent.announce(path.join("file"), Change::Remove);
    rustix::fs::unlinkat(&folder, "file", rustix::fs::AtFlags::empty()).unwrap();
    agent.finish();
    world.undo("s");
    assert_eq!(std::io::read_to_string(open(&folder, "file", OFlags::RDONLY)).unwrap(), "old");
}
