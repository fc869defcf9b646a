//! `paddock supervisor`, and the limit on sessions.

use serde_json::Value;

use crate::support::*;

#[test]
fn sessions_are_listed_shown_and_killed_even_while_they_ask() {
    let world = with_notes();
    let asking = waiting(&world, "setsid sleep 991 & cat ~/notes/a");
    let id = question(&world, "notes/a")["session_id"].clone();
    let other = world.spawn("paddock exec -- sleep 992");
    world.until("test $(pgrep -cx sleep) = 2");
    let listed: Vec<Value> =
        serde_json::from_str(&world.ok("paddock supervisor list --json")).unwrap();
    assert!(listed.len() == 2 && listed.iter().any(|seat| seat["id"] == id), "{listed:?}");
    let status = world.ok(&format!("paddock supervisor status {id}"));
    assert!(status.contains("  sleep 991") && status.contains("wants to read"), "{status}");

    world.ok(&format!("paddock supervisor kill {id}"));
    let ended = asking.wait();
    assert_eq!((ended.status, ended.out.as_str()), (137, ""));
    assert_eq!(
        world.until("test $(pgrep -cx sleep) = 1 && pgrep -ax sleep | cut -d' ' -f3"),
        "992\n"
    );
    assert!(open(&world).is_empty());
    assert_eq!(world.run(&format!("paddock supervisor kill {id}")).status, 125);

    world.ok("paddock supervisor kill --all");
    assert_eq!(other.wait().status, 137);
    assert_eq!(world.ok("paddock supervisor list --json").trim(), "[]");
}

#[test]
fn beyond_the_limit_nothing_starts_and_a_crash_frees_its_seat() {
    let world = with_notes();
    world.config("[supervisor]\nmax_concurrent_sessions = 1");
    let first = waiting(&world, "cat ~/notes/a");
    question(&world, "notes/a");
    let refused = world.exec("", "touch ran");
    assert!(refused.status == 125 && refused.err.contains("session_limit_reached"), "{refused:?}");
    assert_eq!(world.read("ws/ran"), None);

    world.ok("kill -KILL $(paddock supervisor list | awk 'NR == 2 { print $2 }')");
    assert_eq!(first.wait().out, "");
    assert!(open(&world).is_empty());
    world.exec("", "touch ran").ok();
}
