//! Who may call, verdicts and reputation.

use serde_json::{Value, json};

use crate::support::{API, BEARER, Daemon, text};

#[test]
fn every_described_route_demands_the_token() {
    let daemon = Daemon::start("");
    let description = daemon.get("/api/openapi.json");
    let paths = description["paths"].as_object().unwrap();
    assert!(paths.len() > 25);
    for (path, methods) in paths {
        for method in methods.as_object().unwrap().keys() {
            let call = format!("-g -X {} {API}{path}", method.to_uppercase());
            let (status, body) = daemon.curl(&call);
            assert_eq!((status, &body["code"]), (401, &json!("UNAUTHORIZED")), "{call}");
        }
    }
    for (header, status) in [("Basic abc", 401), ("Bearer", 401), ("Bearer wrong", 403)] {
        assert_eq!(
            daemon.curl(&format!("-H 'Authorization: {header}' {API}/api/reviews")).0,
            status,
            "{header}"
        );
    }
}

#[test]
fn foreign_hosts_and_origins_are_refused() {
    let daemon = Daemon::start("");
    for (header, status) in [
        ("Host: localhost:3141", 200),
        ("Origin: http://127.0.0.1:3141", 200),
        ("Host: rebound.test:3141", 403),
        ("Host: 127.0.0.1.test:3141", 403),
        ("Origin: http://127.0.0.1:3000", 403),
        ("Origin: https://other.test", 403),
        ("Origin: null", 403),
    ] {
        for path in ["/", "/api/reviews"] {
            assert_eq!(
                daemon.curl(&format!("{BEARER} -H '{header}' {API}{path}")).0,
                status,
                "{header} {path}"
            );
        }
    }
}

#[test]
fn a_link_signs_in_once_and_the_cookie_alone_does_nothing() {
    let daemon = Daemon::start("");
    let link = daemon.ok("paddock dashboard").trim().to_owned();
    let next = daemon.ok(&format!("curl -s -c ~/jar -w '%{{redirect_url}}' {link}"));
    let csrf = next.split_once("#csrf=").unwrap().1;
    assert_eq!(daemon.curl(&link).0, 403);
    let header = format!("-H 'X-CSRF-Token: {csrf}'");
    for (options, status) in [
        ("-b ~/jar", 403),
        ("-b ~/jar -H 'X-CSRF-Token: no'", 403),
        (&header, 401),
        (&format!("-b ~/jar {header}"), 200),
    ] {
        for route in ["-X POST URL/api/reputation/reset", "URL/api/reviews"] {
            assert_eq!(
                daemon.curl(&format!("{options} {}", route.replace("URL", API))).0,
                status,
                "{options} {route}"
            );
        }
    }
}

#[test]
fn oversized_and_slow_requests_are_bounded() {
    let daemon = Daemon::start("");
    let head = "POST /api/proxy/test HTTP/1.1\r\nHost: 127.0.0.1:3141\r\n";
    let no_head = daemon.spawn(&format!("python3 ~/sockets.py stall '{head}'"));
    let no_body = daemon.spawn(&format!("python3 ~/sockets.py stall '{head}Authorization: Bearer TOKEN\r\nContent-Length: 9\r\n\r\n{{'"));
    assert_eq!(daemon.call("POST /api/proxy/test", " ".repeat((4 << 20) + 1)).0, 413);
    for body in ["", "[]", "{", r#"{"tool_call": {"type": "Teleport"}}"#] {
        let (status, problem) = daemon.call("POST /api/proxy/test", body);
        assert_eq!((status, &problem["error"]), (400, &json!("invalid_request")), "{body}");
    }
    assert!(no_body.wait().ok().starts_with("HTTP/1.1 408"));
    no_head.wait().ok();
}

fn evaluate(daemon: &Daemon, action: &Value, conversation: Option<&str>) -> Value {
    let context = json!({ "call_type": action, "conversation_id": conversation, "session_id": "s", "more": [1] });
    let (status, verdict) = daemon.call("POST /api/proxy/evaluate", json!({ "context": context }));
    assert_eq!(status, 200, "{verdict}");
    verdict
}

#[test]
fn verdicts_are_those_of_the_command_line() {
    let daemon = Daemon::start("");
    for (action, start) in [
        (json!({ "type": "FileRead", "path": "/usr/bin/env" }), "allow"),
        (json!({ "type": "FileWrite", "path": "/srv/x" }), "queue:"),
        (json!({ "type": "FileRead", "path": "~/.ssh/id_rsa" }), "deny:"),
    ] {
        let mut verdict = evaluate(&daemon, &action, Some(start));
        let mut printed: Value = serde_json::from_str(
            &daemon.run(&format!("cd; paddock proxy test --json '{action}'")).out,
        )
        .unwrap();
        assert!(
            verdict["evaluation_time_ms"].take().is_f64()
                && printed["evaluation_time_ms"].take().is_f64()
        );
        assert_eq!(verdict, printed);
        assert!(text(&verdict["action"]).starts_with(start), "{verdict}");
        let tested = daemon.call("POST /api/proxy/test", json!({ "tool_call": action })).1;
        assert!(text(&tested["action"]).starts_with(&start.replace(':', "(")), "{tested}");
    }
}

#[test]
fn a_conversation_remembers_and_others_do_not() {
    let daemon = Daemon::start("[network]\nallow = ['10.1.2.3']");
    let send =
        json!({ "type": "HttpRequest", "method": "POST", "url": "http://10.1.2.3/", "body": "x" });
    let read = json!({ "type": "FileRead", "path": "~/.aws/credentials" });
    daemon.write(".aws/credentials", "[default]");
    let is_tainted = |conversation| {
        let verdict = evaluate(&daemon, &send, conversation);
        let rows = verdict["filter_results"].as_array().unwrap();
        rows.iter().any(|row| row["filter_name"] == "taint" && row["matched"] == true)
    };
    daemon.call("POST /api/proxy/test", json!({ "tool_call": read }));
    evaluate(&daemon, &read, Some("one"));
    assert_eq!([Some("one"), Some("two"), None].map(is_tainted), [true, false, false]);
}

#[test]
fn reputation_is_learned_clamped_and_forgotten() {
    let daemon = Daemon::start("");
    let observe = |keys: Value, outcome: &str| {
        daemon.call("POST /api/reputation/observe", json!({ "keys": keys, "outcome": outcome })).0
    };
    for (keys, outcome) in [
        (json!(["a"]), "approved:NaN"),
        (json!(["a"]), "denied:inf"),
        (json!(["a"]), "maybe:1"),
        (json!(vec!["a"; 33]), "approved:1"),
        (json!(["a".repeat(513)]), "approved:1"),
    ] {
        assert_eq!(observe(keys, outcome), 400, "{outcome}");
    }
    let action = json!({ "type": "FileWrite", "path": "/srv/x" });
    assert_ne!(evaluate(&daemon, &action, None)["action"], "allow");
    for _ in 0..2 {
        assert_eq!(observe(json!(["change /srv/x", [2, "é".repeat(512)]]), "approved:99"), 200);
    }
    let table = daemon.get("/api/reputation/table");
    let rows: Value = serde_json::from_str(&text(&table["table_json"])).unwrap();
    assert_eq!((&table["entries"], rows[0]["score"].as_f64().unwrap().round()), (&json!(2), 3.0));
    assert_eq!(evaluate(&daemon, &action, None)["action"], "allow");

    let saved = daemon.call("POST /api/reputation/save", "").1;
    assert_eq!((&saved["saved"], &saved["entries"]), (&json!(true), &json!(2)));
    assert_eq!(
        daemon.call("POST /api/reputation/reset", r#"{"profile": "generic"}"#).1,
        json!({ "reset": 2 })
    );
    assert_eq!(daemon.call("POST /api/reputation/reset", "").1, json!({ "reset": "all" }));
    assert_ne!(evaluate(&daemon, &action, None)["action"], "allow");
}

#[test]
fn a_hook_is_judged_in_its_workspace_and_profile() {
    let daemon = Daemon::start("");
    daemon.write("ws/.paddock.toml", "files.deny = ['private']");
    daemon.write(".config/paddock/profiles/notes.toml", "files.read = ['~/diary']");
    daemon.ok("git init -q; mkdir src; touch ~/diary private");
    let verdict = |kind: &str, path: &str, mut context: Value| {
        context["call_type"] = json!({ "type": kind, "path": path });
        let (_, reply) = daemon.call("POST /api/proxy/evaluate", json!({ "context": context }));
        let verdict = reply["action"].as_str().or(reply["message"].as_str()).unwrap();
        verdict.split(':').next().unwrap().to_owned()
    };
    let within = json!({ "workspace": "/mnt/world/home/ws/src" });
    assert_eq!(verdict("FileWrite", "~/ws/a", json!({})), "queue");
    assert_eq!(verdict("FileWrite", "../a", within.clone()), "allow");
    assert_eq!(verdict("FileRead", "../private", within.clone()), "deny");
    assert_eq!(verdict("FileRead", "~/diary", within), "queue");
    assert_eq!(verdict("FileRead", "~/diary", json!({ "profile": "notes" })), "allow");
    let relative = verdict("FileRead", "a", json!({ "workspace": "ws" }));
    assert_eq!(relative, "`ws` is not the full path of a folder");
}
