//! Killed supervisors, full journals, eviction and concurrency.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use paddock_undo::{Action, Change, Error, History, Reason, sessions};

use crate::world::{HELD, World, entries, has_writer};

/// Only a journal that has ended has a seal.
fn as_if_killed_at(log: &std::path::Path, content: &[u8]) {
    let _ = fs::remove_file(log.with_file_name("seal"));
    fs::write(log, content).unwrap();
}

#[test]
fn a_killed_session_is_undone_without_the_edits_made_since() {
    let world = World::new();
    ["slow", "edited"].iter().for_each(|name| world.put(name, "old"));
    let agent = world.session("s");
    agent.write("edited", "agent");
    agent.mkdir("new");
    let slow = agent.announce("slow", Change::Write);
    std::thread::sleep(Duration::from_millis(500));
    fs::write(slow, "long after the last record").unwrap();
    agent.write("new/agent", "agent");
    std::thread::sleep(Duration::from_millis(250));
    drop(agent);
    std::thread::sleep(Duration::from_millis(400));
    ["edited", "new/user"].iter().for_each(|name| world.put(name, "user"));
    world.undo("s");
    assert_eq!(
        ["slow", "edited", "new/user"].map(|name| world.text(name)),
        ["old", "user", "user"]
    );
    assert!(!world.path("new/agent").exists());
}

#[test]
fn a_log_cut_at_any_byte_opens() {
    let world = World::new();
    world.put("file", "old");
    let agent = world.session("s");
    agent.remove("file");
    agent.finish();
    let log = world.state.join("undo/s/log");
    let whole = fs::read(&log).unwrap();
    for length in 0..whole.len() {
        as_if_killed_at(&log, &whole[..length]);
        match History::open(&world.state, "s") {
            Ok(history) => assert!(history.plan(1, &[], has_writer).unwrap().items().len() <= 1),
            Err(error) => assert!(matches!(error, Error::NoJournal(_)), "{error}"),
        }
    }
    world.undo("s");
    assert_eq!(world.text("file"), "old");
    as_if_killed_at(&log, b"paddock-undo 9\n");
    assert!(History::open(&world.state, "s").err().unwrap().to_string().contains("version"));
}

#[test]
fn a_kill_between_two_steps_leaves_no_open_file_to_pass_for_the_users() {
    let (world, names) = (World::new(), ["one", "two", "new/three"]);
    names[..2].iter().for_each(|name| world.put(name, "old"));
    let agent = world.session("s");
    agent.mkdir("new");
    for name in names {
        agent.write(name, "agent");
        let file = fs::File::options().write(true).open(world.path(name)).unwrap();
        HELD.with_borrow_mut(|held| held.push(file));
    }
    let log = world.state.join("undo/s/log");
    let start = fs::read(&log).unwrap().len();
    agent.step();
    names.iter().for_each(|name| world.put(name, "written meanwhile"));
    drop(agent);

    let whole = fs::read(&log).unwrap();
    for length in start..=whole.len() {
        as_if_killed_at(&log, &whole[..length]);
        let history = world.history("s");
        let items = history.plan(1, &[], has_writer).unwrap().items();
        let kept = items.iter().find(|item| matches!(item.action, Action::Keep(_)));
        assert_eq!((items.len(), kept.map(|item| &item.path)), (4, None), "cut at {length}");
    }
    world.undo("s");
    assert_eq!(["one", "two"].map(|name| world.text(name)), ["old"; 2]);
}

#[test]
fn a_full_journal_refuses_and_restores_nothing_false() {
    let world = World::new();
    ["allowed", "refused"].iter().for_each(|name| world.put(name, [1; 20_000]));
    let agent = world.limited_session("s", 10_000);
    for name in ["allowed", "refused"] {
        let result = agent.journal.before(&world.path(name), Change::Write);
        assert!(matches!(result, Err(Error::Full { .. })));
    }
    world.put("allowed", "the user let this through");
    agent.step();
    agent.write("allowed", "later");
    agent.finish();
    assert_eq!(world.undo("s").kept, [("allowed".into(), Reason::NotSaved)]);
}

#[test]
fn a_large_file_that_changes_after_its_copy_goes_back_to_what_the_session_found() {
    for is_edited in [false, true] {
        let world = World::new();
        let mut content = vec![1; 9 << 20];
        world.put("large", &content);
        // Until then a further change need not move the file's time.
        std::thread::sleep(Duration::from_millis(30));
        let agent = world.session("s");
        let large = agent.journal.large_file(&world.path("large")).unwrap();
        agent.write("small", "goes on meanwhile");
        agent.journal.copy(&large);
        assert!(agent.journal.large_file(&world.path("large")).is_none());
        if is_edited {
            content[5 << 20] = 2;
            world.put("large", &content);
        }
        agent.write("large", "gone");
        agent.finish();
        assert_eq!(world.undo("s").kept, []);
        assert!(fs::read(world.path("large")).unwrap() == content, "edited: {is_edited}");
    }
}

#[test]
fn a_file_whose_removal_failed_may_get_another_time_and_still_comes_back() {
    let world = World::new();
    world.put("sparse", "start");
    let open = || fs::File::options().write(true).open(world.path("sparse")).unwrap();
    open().set_len(1 << 20).unwrap();
    let before = world.picture();
    let agent = world.session("s");
    agent.announce("sparse", Change::Remove);
    agent.announce("sparse", Change::Metadata);
    open().set_modified(std::time::UNIX_EPOCH).unwrap();
    agent.remove("sparse");
    agent.finish();
    assert_eq!(world.undo("s").kept, []);
    world.assert_is(&before, "undone");
}

#[test]
fn an_unwritable_journal_refuses_until_it_is_mended() {
    let world = World::new();
    fs::write(&world.state, "in the way").unwrap();
    let agent = world.session("s");
    let result = agent.journal.before(&world.path("file"), Change::Create);
    assert!(matches!(result, Err(Error::Unwritable { .. })));
    fs::remove_file(&world.state).unwrap();
    agent.write("file", "agent");
    assert_eq!(agent.finish().created, 1);
}

#[test]
fn the_journal_appears_with_the_first_change_and_is_private() {
    let world = World::new();
    world.put("file", [1; 100_000]);
    let agent = world.session("s");
    agent.step();
    assert!(!world.state.exists());
    agent.write("file", "agent");
    let folder = world.state.join("undo/s");
    for path in entries(&folder).iter().chain([&folder, &world.state]) {
        assert_eq!(path.metadata().unwrap().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_running_session_is_not_evicted_nor_undone_unless_it_is_held() {
    let world = World::new();
    let [running, old, newer] = ["running", "old", "newer"].map(|id| {
        world.put(id, [1; 1000]);
        let agent = world.session(id);
        agent.remove(id);
        agent
    });
    old.finish();
    newer.finish();
    assert!(matches!(world.history("running").plan(1, &[], has_writer), Err(Error::Running(_))));
    assert_eq!(world.history("running").summary().deleted, 1);
    let last = world.limited_session("last", 1500);
    last.write("last", "agent");
    last.journal.finish().unwrap();
    assert_eq!(Vec::from_iter(last.journal.evicted().journals), ["newer", "old"]);
    let left = sessions(&world.state, Some(&world.root)).unwrap();
    let left: Vec<_> = left.iter().map(|session| (session.id.as_str(), session.running)).collect();
    assert_eq!(left, [("running", true), ("last", false)]);
    assert!(sessions(&world.state, Some(&world.path("other"))).unwrap().is_empty());
    drop(running);
}

#[test]
fn a_growing_journal_evicts_old_ones() {
    let world = World::new();
    for id in ["old", "new"] {
        world.put(id, [1; 60_000]);
        let agent = world.limited_session(id, 100_000);
        agent.remove(id);
        agent.finish();
    }
    assert!(matches!(History::open(&world.state, "old"), Err(Error::NoJournal(_))));
    assert_eq!(world.history("new").summary().deleted, 1);
}

#[test]
fn threads_share_a_journal() {
    let world = World::new();
    (0..40).for_each(|index| world.put(&index.to_string(), "old"));
    let start = world.picture();
    let agent = world.session("s");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..40).for_each(|index| agent.write(index.to_string(), "agent")));
        }
    });
    assert_eq!(agent.finish().modified, 40);
    world.undo("s");
    world.assert_is(&start, "undone");
}
