//! Folding, floods, time-outs, learning, and `paddock review`.

use crate::support::*;
use crate::terminal::Terminal;

#[test]
fn the_list_names_each_question_and_bad_ids_fail() {
    let world = with_notes();
    assert_eq!(world.ok("paddock review list --json").trim(), "[]");
    let session = waiting(&world, "cat ~/notes/a");
    let item = question(&world, "notes/a");
    assert_eq!(item["action"]["type"], "FileRead");
    assert!(item["reason"].as_str().unwrap().contains("outside the workspace"));
    assert_eq!(
        offers(&item),
        ["allow", "remember", "project", "widen", "widen_in_project", "deny", "terminate"]
    );
    assert!(world.ok("paddock review").contains("cat wants to read ~/notes/a"));
    for id in ["nonsense".into(), "../x-1".into(), format!("{}-9", item["session_id"])] {
        let ran = world.run(&format!("paddock review approve {id}"));
        assert!(ran.status == 125 && ran.err.contains("no question"), "{ran:?}");
    }
    answer(&world, "notes/a", "approve");
    assert_eq!(session.wait().ok(), "note-a\n");
    assert_eq!(world.records().last().unwrap()["session_id"], item["session_id"]);
}

#[test]
fn calls_about_one_thing_share_a_question() {
    let world = with_notes();
    world.write("ws/.env", ENV);
    world.write("ws/web/.env.local", ENV);
    let session =
        waiting(&world, "for _ in {1..20}; do cat .env & cat web/.env.local & done; wait");
    world.until("test $(pgrep -cx cat) = 40");
    question(&world, ".env");
    assert_eq!(open(&world).len(), 1);
    answer(&world, ".env", "approve");
    assert_eq!(session.wait().ok(), ENV.repeat(40));
    assert_eq!(endings(&world), ["approved"]);
}

#[test]
fn a_flood_is_capped_and_nothing_in_it_is_allowed() {
    let world = with_notes();
    world.ok("for n in {1..60}; do echo leaked >~/notes/$n; done");
    let session = waiting(&world, "for n in {1..60}; do cat ~/notes/$n 2>>errors & done; wait");
    world.until("test $(grep -o denied errors | wc -l) = 44");
    assert_eq!(open(&world).len(), 16);
    answer(&world, "notes", "deny");
    assert_eq!(session.wait().ok(), "");
    assert_eq!(endings(&world).iter().filter(|ending| *ending == "flooded").count(), 44);
}

#[test]
fn the_third_denial_in_a_folder_is_for_all_of_it() {
    let world = with_notes();
    let session = waiting(&world, "cat ~/notes/*");
    answer(&world, "notes/a", "deny");
    answer(&world, "notes/b", "deny");
    let third = answer(&world, "notes/c", "deny").to_string();
    assert!(third.contains("deny every request to read ~/notes and all beneath"), "{third}");
    assert_eq!(session.wait().err.matches("Permission denied").count(), 5);
}

#[test]
fn the_first_answer_wins_and_takes_the_question_off_the_screen() {
    let world = with_notes();
    let terminal = Terminal::exec(&world, "", "cat ~/notes/a; read");
    terminal.armed();
    let id = &question(&world, "notes/a")["id"];
    let won = world.ok(&format!(
        "for how in approve deny approve deny; do (paddock review $how {id} >&2 && echo $how) & done; wait"
    ));
    let (ending, shown) =
        if won == "approve\n" { ("approved", "note-a") } else { ("denied", "Permission denied") };
    assert_eq!(won.lines().count(), 1);
    assert!(!terminal.shows(shown).contains("wants to"));
    assert_eq!(endings(&world), [ending]);
}

#[test]
fn other_processes_carry_on_while_a_question_waits() {
    let world = with_notes();
    let script =
        "cat ~/notes/a & until [ -e go ]; do sleep 0.1; done; git init -q; touch done; wait";
    let session = waiting(&world, script);
    question(&world, "notes/a");
    world.write("ws/go", "");
    world.until("test -e done");
    answer(&world, "notes/a", "approve");
    assert_eq!(session.wait().ok(), "note-a\n");
}

#[test]
fn a_question_expires_returns_and_takes_a_late_answer() {
    let world = with_notes();
    world.config("[proxy]\nreview_timeout_seconds = 1");
    let script = "cat ~/notes/a; cat ~/notes/a; echo $PADDOCK_SESSION >id; read; cat ~/notes/a";
    let terminal = Terminal::exec(&world, "", script);
    world.until("test -s id");
    assert_eq!(terminal.hides("wants to").matches("Permission denied").count(), 2);
    assert!(open(&world).is_empty());
    world.ok("paddock review approve $(cat id)-1");
    terminal.keys("Enter");
    assert!(terminal.shows("status=0").contains("note-a"));
    assert_eq!(endings(&world), ["expired", "expired", "approved"]);
}

#[test]
fn three_approvals_are_learned_but_never_for_a_secret() {
    let world = with_notes();
    world.write("ws/.env", ENV);
    for _ in 0..3 {
        let session = waiting(&world, "cat ~/notes/a .env");
        answer(&world, "notes/a", "approve");
        answer(&world, ".env", "approve");
        session.wait().ok();
    }
    assert_eq!(world.exec("", "cat ~/notes/a .env ~/notes/b").out, "note-a\n");
    assert_eq!(endings(&world)[6..], ["learned", "unattended", "unattended"]);
    assert_eq!(world.exec("--profile codex", "cat ~/notes/a").status, 1);
    world.config("[review]\nlearn = false");
    assert_eq!(world.exec("", "cat ~/notes/a").status, 1);
}

#[test]
fn the_interactive_queue_serves_all_sessions() {
    let world = with_notes();
    let first = waiting(&world, "cat ~/notes/a");
    question(&world, "notes/a");
    let second = waiting(&world, "cat ~/notes/b");
    let terminal = Terminal::run(&world, "paddock review");
    assert!(terminal.shows("notes/b").contains("notes/a"));
    terminal.answer('a');
    assert_eq!(first.wait().ok(), "note-a\n");
    terminal.hides("notes/a");
    terminal.answer('d');
    assert_eq!(second.wait().status, 1);
    terminal.keys("q");
    assert!(!terminal.shows("status=0").contains("notes"));
}

#[test]
fn a_stopped_session_takes_no_answer() {
    let world = with_notes();
    let session = waiting(&world, "cat ~/notes/a");
    let id = &question(&world, "notes/a")["id"];
    let pid = world.ok("paddock supervisor list | awk 'NR == 2 { printf $2 }'");
    world.until(&format!("kill -STOP {pid}; grep -q 'State:.T' /proc/{pid}/status"));
    assert!(world.run(&format!("paddock review approve {id}")).err.contains("is stopped"));
    world.ok(&format!("kill -CONT {pid}"));
    answer(&world, "notes/a", "deny");
    assert_eq!(session.wait().status, 1);
}
