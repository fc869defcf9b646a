//! Seats, starting and ending sessions, and what they leave behind.

use serde_json::{Value, json};

use crate::support::{API, BEARER, Daemon, text};

const RESERVATIONS: &str = "/api/ipc/session-reservations";
const ONE_SEAT: &str = "[supervisor]\nmax_concurrent_sessions = 1";

fn start(daemon: &Daemon, script: &str) -> String {
    let (status, body) = daemon
        .call("POST /api/sessions", json!({ "command": ["sh", "-c", script], "folder": "~/ws" }));
    assert_eq!(status, 201, "{body}");
    text(&body["session_id"])
}

fn reserve(daemon: &Daemon) -> String {
    let (status, body) = daemon.call(&format!("POST {RESERVATIONS}"), "");
    assert_eq!(status, 201, "{body}");
    text(&body["reservation_id"])
}

#[test]
fn a_reservation_takes_the_same_seat_as_exec() {
    let daemon = Daemon::start(ONE_SEAT);
    let id = reserve(&daemon);
    assert!(daemon.exec("", "true").err.contains("session_limit_reached"));
    let (status, full) = daemon.call(&format!("POST {RESERVATIONS}"), "{}");
    assert_eq!(status, 429);
    let wanted = json!({ "error": "session_limit_reached", "tier": "local", "current_limit": 1, "active_sessions": 1, "upgrade_url": null });
    wanted
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(full.get(key), Some(value)));
    assert!(text(&full["remediation"]).contains("max_concurrent_sessions"));
    assert_eq!(daemon.call(&format!("DELETE {RESERVATIONS}/{id}"), "").0, 204);
    assert_eq!(daemon.call(&format!("POST {RESERVATIONS}/{id}/activate"), "").0, 404);
    daemon.exec("", "true").ok();

    let id = reserve(&daemon);
    assert_eq!(daemon.get("/api/ipc/sessions")["sessions"], json!([]));
    assert_eq!(
        daemon.call(&format!("POST {RESERVATIONS}/{id}/activate"), r#"{"command": "other"}"#).0,
        200
    );
    assert_eq!(daemon.get("/api/ipc/sessions")["sessions"][0]["command"], "other");
    assert_eq!(daemon.call(&format!("PUT /api/ipc/sessions/{id}"), "").0, 200);
    assert_eq!(daemon.call(&format!("POST /api/ipc/sessions/{id}/kill"), "").0, 200);
    let (status, gone) = daemon.call(&format!("PUT /api/ipc/sessions/{id}"), "");
    assert_eq!((status, &gone["error"]), (404, &json!("session_not_tracked")));

    reserve(&daemon);
    daemon.ok("paddock supervisor kill --all; paddock exec -- true; paddock audit verify");
}

#[test]
fn a_reservation_lapses() {
    let daemon = Daemon::start(ONE_SEAT);
    let id = reserve(&daemon);
    daemon.until("sleep 1; paddock exec -- true");
    assert_eq!(daemon.call(&format!("POST {RESERVATIONS}/{id}/activate"), "").0, 404);
}

#[test]
fn a_quarantined_log_refuses_new_sessions() {
    let daemon = Daemon::start("");
    daemon.exec("", "true").ok();
    let forge = "import sqlite3; db = sqlite3.connect('log.db'); db.execute('UPDATE log SET score = 7'); db.commit()";
    daemon.ok(&format!(
        "cd ~/.local/state/paddock/audit; python3 -c \"{forge}\"; ! paddock audit verify"
    ));
    for (route, body) in
        [(RESERVATIONS, ""), ("/api/sessions", r#"{"command": ["true"], "folder": "~/ws"}"#)]
    {
        let (status, problem) = daemon.call(&format!("POST {route}"), body);
        assert_eq!((status, &problem["error"]), (503, &json!("audit_chain_quarantined")));
    }
    daemon.ok("paddock audit set-aside");
    reserve(&daemon);
}

#[test]
fn a_started_session_is_shown_asks_and_is_killed() {
    let daemon = Daemon::start("");
    daemon.write("notes", "outside");
    let id = start(&daemon, "umask; grep SigBlk /proc/self/status; cat ~/notes; sleep 600; true");
    let question = daemon.question();
    assert_eq!(daemon.get("/api/reviews")[0]["session_id"], id);
    let answer = |answer: &str| {
        daemon.call(&format!("POST /api/reviews/{question}"), json!({ "answer": answer })).0
    };
    assert_eq!(["mask", "allow", "deny"].map(answer), [400, 204, 404]);
    daemon.until(&format!("curl -s {BEARER} {API}/api/ipc/sessions/{id} | grep '\"depth\":1,\"command\":\"sleep 600\"'"));
    let usual = daemon.ok("umask; grep SigBlk /proc/self/status; cat ~/notes");
    assert_eq!(daemon.get(&format!("/api/sessions/{id}/output"))["text"], usual);

    assert_eq!(daemon.call("POST /api/kill-switch", "").1, json!({ "sessions": 1, "tokens": 0 }));
    assert_eq!(daemon.call(&format!("GET /api/ipc/sessions/{id}"), "").0, 404);
    daemon.until("! pgrep -x sleep");
}

#[test]
fn a_start_that_fails_says_why() {
    let daemon = Daemon::start("");
    for (body, status, cause) in [
        (json!({ "command": ["true"], "folder": "ws" }), 400, "full path"),
        (json!({ "command": [], "folder": "~/ws" }), 400, "empty"),
        (json!({ "command": ["true"], "folder": "~/ws", "profile": "nobodys" }), 409, "nobodys"),
    ] {
        let (got, problem) = daemon.call("POST /api/sessions", body);
        assert!(got == status && text(&problem["message"]).contains(cause), "{got} {problem}");
    }
}

#[test]
fn changes_are_shown_undone_and_brought_back() {
    let daemon = Daemon::start("");
    daemon.write("ws/a", "old\n");
    daemon.exec("", "echo new >a; echo more >b").ok();
    let id = text(&daemon.get("/api/audit/sessions")[0]["id"]);
    assert!(text(&daemon.get(&format!("/api/changes/{id}"))["patch"]).contains("-old\n+new\n"));
    let undo = |id: &str, body: Value| daemon.call(&format!("POST /api/changes/{id}/undo"), body);
    assert_eq!(undo(&id, json!({ "preview": true })).1["files"]["total"], 2);
    assert_eq!(daemon.ok("cat a b"), "new\nmore\n");
    let undone = undo(&id, json!({ "paths": ["a"] })).1;
    assert_eq!(daemon.ok("cat a b"), "old\nmore\n");
    undo(&text(&undone["undo_id"]), json!({}));
    assert_eq!(daemon.ok("cat a b"), "new\nmore\n");
    assert_eq!([undo(&id, json!({ "to": 99 })).0, undo("..%2F..", json!({})).0], [400, 404]);
}

#[test]
fn the_log_is_searched_paged_and_counted() {
    let daemon = Daemon::start("");
    let blocked = || -> u64 {
        let counts = daemon.get("/api/audit/counts");
        counts.as_array().unwrap().iter().map(|stretch| stretch["blocked"].as_u64().unwrap()).sum()
    };
    for name in ["first", "second"] {
        daemon.exec("", &format!("echo >~/{name}"));
        let refused =
            daemon.records().into_iter().filter(|record| record["enforcement"] == "blocked");
        assert_eq!(blocked(), refused.map(|record| record["count"].as_u64().unwrap()).sum::<u64>());
    }
    let search = "/api/audit/records?enforcement=blocked&action=FileWrite&text=WORLD/home&limit=1";
    let page = daemon.get(search);
    assert!(text(&page["records"][0]["summary"]).ends_with("second"));
    let page = daemon.get(&format!("{search}&before={}", page["next"]));
    assert!(text(&page["records"][0]["summary"]).ends_with("first"));
}
