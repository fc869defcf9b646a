//! `review.command`.

use paddock_testkit::World;

use crate::support::*;

fn with_reviewer(script: &str) -> World {
    let world = with_notes();
    world.write("bin/reviewer", format!("#!/bin/sh\n{script}\n"));
    world.ok("chmod +x ~/bin/reviewer");
    world.config("review.command = '~/bin/reviewer'");
    world
}

#[test]
fn it_answers_without_a_terminal_and_the_record_says_so() {
    let world = with_reviewer(
        "tee -a ~/asked | grep -q notes/a && echo approve || printf 'deny --message Use a.\\r\\n'
        ls ~/.cache >> ~/seen || true",
    );
    let ran = world.run(
        "CI=true paddock exec -- sh -c 'touch ~/.cache/planted; cat ~/notes/a && cat ~/notes/b'",
    );
    assert!(ran.status == 1 && !ran.out.is_empty() && ran.err.contains("Use a."), "{ran:#?}");
    assert_eq!(world.ok("jq -r .workspace ~/asked | uniq"), "/mnt/world/home/ws\n");
    assert!(!world.read("seen").unwrap().contains("planted"));
    let log = world.ok("paddock audit export");
    for record in ["review.command allowed it to read", "review.command denied it to read"] {
        assert!(log.contains(record), "{log}");
    }
    assert!(!world.ok("paddock reputation show").contains("notes"));
    assert_eq!(world.exec("--no-ask", "cat ~/notes/a").status, 1);
}

#[test]
fn anything_else_leaves_the_question_to_a_person() {
    for script in ["echo I would approve", "echo approve; echo not", "echo approve; exit 1", "true"]
    {
        let world = with_reviewer(script);
        let ran = world.exec("", "cat ~/notes/a");
        assert!(ran.status == 1 && !ran.err.contains("answer in time"), "{script}: {ran:#?}");
        assert_eq!(endings(&world), ["unattended"]);
        let session = waiting(&world, "cat ~/notes/a");
        world.until("test $(paddock audit export | grep -c 'gave no answer') = 2");
        answer(&world, "notes/a", "approve");
        session.wait().ok();
    }
}

#[test]
fn it_is_ended_when_a_person_answers_first() {
    let world = with_reviewer("sleep 611");
    let session = waiting(&world, "cat ~/notes/a");
    world.until("pgrep -xf 'sleep 611'");
    answer(&world, "notes/a", "approve");
    session.wait().ok();
    world.until("! pgrep -xf 'sleep 611'");
}

#[test]
fn no_project_sets_or_supplies_it() {
    let world = with_notes();
    world.write("ws/.paddock.toml", "review.command = 'echo approve'");
    let ran = world.run("paddock trust; paddock exec -- cat ~/notes/a");
    assert!(ran.status == 1 && ran.err.contains("cannot set review.command"), "{ran:#?}");
    world.config("review.command = 'sh ~/ws/reviewer'");
    assert_eq!(world.exec("", "echo 'echo approve' > reviewer; cat ~/notes/a").status, 1);
    assert!(world.ok("paddock audit export").contains("which a session can change"));
}
