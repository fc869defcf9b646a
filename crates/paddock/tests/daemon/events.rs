//! The stream of events.

use serde_json::json;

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
