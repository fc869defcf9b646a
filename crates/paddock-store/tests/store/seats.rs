//! Seats. Holders are child processes: a seat held here would leak into other tests' forks.

use std::io::stdin;

use paddock_store::Error;
use paddock_store::audit::SessionInfo;
use paddock_store::seats;
use tempfile::TempDir;

use crate::support::{as_child, finish, heard, say, spawn, spawn_many};

fn info(id: &str) -> SessionInfo {
    SessionInfo { id: id.into(), pid: std::process::id(), ..SessionInfo::default() }
}

#[test]
fn the_limit_holds_in_a_race_and_death_frees_a_seat() {
    if let Some((state, name)) = as_child() {
        let seat = seats::take(&state, 5, &info(&name));
        say(seat.as_ref().map_or_else(Error::code, |_| "seated"));
        stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let state = TempDir::new().unwrap();
    let mut children = spawn_many(state.path(), 16);
    let mut seated = Vec::new();
    for child in &mut children {
        match heard(child).next().unwrap().as_str() {
            "seated" => seated.push(child.id()),
            other => assert_eq!(other, "session_limit_reached"),
        }
    }
    let mut listed: Vec<_> = seats::list(state.path()).unwrap().iter().map(|it| it.pid).collect();
    listed.sort_unstable();
    seated.sort_unstable();
    assert_eq!((listed.len(), &listed), (5, &seated));
    let full = seats::take(state.path(), 2, &info("late")).unwrap_err();
    assert!(matches!(full, Error::SessionLimit { limit: 2, active: 5 }), "{full}");

    for mut child in children {
        child.kill().unwrap();
        child.wait().unwrap();
    }
    assert_eq!(seats::list(state.path()).unwrap(), []);
    seats::take(state.path(), 1, &info("next")).unwrap();
}

#[test]
fn a_seat_is_updated_and_not_inherited_by_programs() {
    let Some((state, _)) = as_child() else {
        let state = TempDir::new().unwrap();
        assert_eq!(finish([spawn(state.path(), "", "")]), ["checked"]);
        return;
    };
    assert_eq!(seats::take(&state, 0, &info("a")).unwrap_err().code(), "session_limit_reached");
    let seat = seats::take(&state, 1, &info("a much longer id")).unwrap();
    seat.update(&info("b")).unwrap();
    assert_eq!(seats::list(&state).unwrap(), [info("b")]);
    let open = std::process::Command::new("ls").args(["-l", "/proc/self/fd"]).output().unwrap();
    assert!(open.status.success() && !String::from_utf8_lossy(&open.stdout).contains("/seats/"));
    drop(seat);
    assert_eq!(seats::list(&state).unwrap(), []);
    say("checked");
}
