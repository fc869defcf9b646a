//! The stream of events.

use serde_json::{Value, json};

use crate::support::Daemon;

#[test]
fn readers_get_what_is_posted_and_then_the_shutdown() {
    let daemon = Daemon::start("");
    let listen = "python3 ~/sockets.py listen 3141 /ws/live $(cat ~/.config/paddock/daemon.token)";
    let readers = ["one", "two"].map(|name| daemon.spawn(&format!("{listen} | tee ~/{name}")));
    daemon.until("grep open ~/one && grep open ~/two");
    let large = json!({ "type": "large", "text": "x".repeat(64 << 10) }).to_string();
    for (event, status, code) in [
        ("[]", 400, "INVALID_EVENT"),
        ("{", 400, "INVALID_EVENT"),
        ("{}", 400, "MISSING_TYPE"),
        (r#"{"type": 1}"#, 400, "MISSING_TYPE"),
        (&large, 413, "PAYLOAD_TOO_LARGE"),
    ] {
        let (got, problem) = daemon.call("POST /api/ipc/events", event);
        assert_eq!((got, &problem["code"]), (status, &json!(code)));
    }
    assert_eq!(daemon.call("POST /api/ipc/events", r#"{"type": "hello"}"#).0, 202);
    daemon.ok("paddock daemon stop");
    for reader in readers {
        assert_eq!(
            reader.wait().ok(),
            "open\n{\"type\":\"hello\"}\n{\"type\":\"server_shutdown\"}\n"
        );
    }
}

#[test]
fn a_slow_reader_is_dropped_and_holds_nobody_up() {
    let daemon = Daemon::start("");
    let received: usize = daemon.ok("python3 ~/sockets.py lag").trim().parse().unwrap();
    assert!((1..1500).contains(&received), "{received}");
}

#[test]
fn sessions_questions_answers_refusals_and_steps_are_events() {
    let daemon = Daemon::start("");
    daemon.write("diary", "");
    let listen = "python3 ~/sockets.py listen 3141 /ws/live $(cat ~/.config/paddock/daemon.token)";
    let _reader = daemon.spawn(&format!("{listen} > ~/events"));
    daemon.until("grep open ~/events");
    let forge = "import socket; socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b'{}', '../.local/state/paddock/events.paddock.sock')";
    daemon.write("ws/forge.py", forge);
    let session =
        daemon.spawn("paddock exec --wait-for-review -- sh -c 'cat ~/diary; python3 forge.py'");
    daemon.ok(&format!("paddock review deny {}", daemon.question()));
    assert_eq!(session.wait().status, 1);
    let events = daemon.until("grep -q session_ended ~/events && tail -n +2 ~/events");
    let events: Vec<Value> =
        events.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let types: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    let expected = "session_started step_started step_started question_asked question_ended refusal \
        step_started refusal session_ended";
    assert_eq!(types.join(" "), expected);
    assert!(events.iter().all(|event| event["version"] == 1 && event["session_id"] == events[0]["session"]["id"]));
    assert_eq!(events[3]["question"]["wants"], "read ~/diary");
    assert_eq!(
        (&events[4]["answer"], &events[4]["answered_by"]),
        (&json!("deny"), &json!("the user"))
    );

    daemon.ok("paddock exec -- sleep 600 & sleep 1.5; kill -KILL $!");
    daemon.until(r#"grep '"exit_status":null' ~/events"#);
    assert_eq!(daemon.call("POST /api/ipc/events", r#"{"type": "x", "source": "paddock"}"#).0, 400);
}
