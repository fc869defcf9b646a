//! Summaries, steps and patches.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use paddock_undo::{ChangeKind, Error, Summary};

use crate::world::{World, has_writer};

fn patches(world: &World) -> String {
    let mut out = Vec::new();
    world
        .history("s")
        .write_patches(1..=usize::MAX, &[], paddock_undo::Style::Plain, &mut out)
        .unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn counts_are_net_and_steps_keep_their_labels() {
    let world = World::new();
    ["edited", "deleted", ".git/HEAD"].iter().for_each(|name| world.put(name, "old"));
    let agent = world.session("s");
    agent.journal.step("first").unwrap();
    ["edited", "passing", ".git/HEAD"].iter().for_each(|name| agent.write(name, "agent"));
    agent.journal.step("idle").unwrap();
    agent.journal.step("last").unwrap();
    ["deleted", "passing"].iter().for_each(|name| agent.remove(name));
    agent.mkdir("new");
    agent.write("new/file", "agent");
    assert_eq!(
        agent.finish(),
        Summary { created: 1, modified: 1, deleted: 1, ..Summary::default() }
    );

    let history = world.history("s");
    let steps = history.steps(&[]);
    let steps: Vec<_> =
        steps.iter().map(|it| (it.number, it.label.as_str(), it.changes.len())).collect();
    assert_eq!(steps, [(1, "first", 3), (2, "last", 4)]);
    let kinds: Vec<_> = history.steps(&[])[1].changes.iter().map(|change| change.kind).collect();
    assert_eq!(
        kinds,
        [ChangeKind::Deleted, ChangeKind::Created, ChangeKind::Created, ChangeKind::Deleted]
    );
    assert!(matches!(history.plan(3, &[], has_writer), Err(Error::NoSuchStep { last: 2, .. })));
}

#[test]
fn patches_are_unified() {
    let world = World::new();
    world.put("file", "one\ntwo\n");
    world.put("moved", "same\n");
    let agent = world.session("s");
    agent.write("file", "one\n2\n");
    agent.rename("moved", "there");
    agent.finish();
    let patches = patches(&world);
    assert!(
        patches.contains("--- a/file\n+++ b/file\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"),
        "{patches}"
    );
    assert!(patches.ends_with("rename from moved\nrename to there\n"), "{patches}");
}

#[test]
fn patches_are_safe_to_print() {
    let world = World::new();
    let agent = world.session("s");
    agent.write(OsStr::from_bytes(b"a\x1b[2J\n\xff"), "\x1b]0;title\x07\r\u{202e}\u{9b}\n");
    agent.write("binary", [0, 1]);
    agent.write("huge", vec![b'x'; 2 << 20]);
    agent.finish();
    let patches = patches(&world);
    assert!(patches.chars().all(|c| c == '\n' || c.is_ascii() && !c.is_control()), "{patches:?}");
    assert!(patches.contains(r"+++ b/a\u{1b}[2J\n\xff"), "{patches}");
    assert!(patches.contains("Binary files /dev/null and b/binary differ"));
    assert!(patches.contains("Large files /dev/null and b/huge differ"));
}
