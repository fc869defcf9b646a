//! The facts that the engine asks for.

use std::fs::{self, File};

use paddock_policy::{Entry, Facts};

use super::Scratch;

#[test]
fn content_counts_as_settled_only_while_nothing_else_can_change_it() {
    let scratch = Scratch::new("");
    let engine = scratch.parts().rules.engine();
    let facts = scratch.parts().facts.under(engine.places());
    let path = scratch.write("ws/a", "text");
    assert_eq!(facts.settled_content(&path).as_deref(), Some(&b"text"[..]));
    let writer = File::options().append(true).open(&path).unwrap();
    assert_eq!(facts.settled_content(&path), None);
    drop(writer);
    fs::hard_link(&path, scratch.path("ws/b")).unwrap();
    assert_eq!(facts.settled_content(&path), None);
}

#[test]
fn a_link_is_never_taken_for_what_it_leads_to() {
    let scratch = Scratch::new("");
    let engine = scratch.parts().rules.engine();
    let facts = scratch.parts().facts.under(engine.places());
    let link = scratch.path("ws/link");
    std::os::unix::fs::symlink(scratch.write("notes/a", "text"), &link).unwrap();
    assert_eq!((facts.entry(&link), facts.content(&link, 100)), (Some(Entry::Link), None));
    assert_eq!(facts.entry(&scratch.path("ws/absent")), None);
}
