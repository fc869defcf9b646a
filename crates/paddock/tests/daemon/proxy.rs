//! The stand-alone proxy and its tokens.

use serde_json::{Value, json};

use crate::support::{CREDENTIAL, Daemon, PROXY, text};

fn delegate(daemon: &Daemon, token: &str, body: Value) -> (u16, Value) {
    daemon.curl(&format!("-H 'Authorization: Bearer {token}' -d '{body}' {PROXY}/delegate"))
}

#[test]
fn the_credential_goes_upstream_and_the_token_does_not() {
    let daemon = Daemon::with_services("");
    let token = daemon.token("ci");
    let (status, echo) = daemon.curl(&format!(
        "-H 'Authorization: Bearer {token}' -X PUT -d hello '{PROXY}/u/tracker/issues?a=b'"
    ));
    assert_eq!(status, 200, "{echo}");
    assert_eq!(
        [&echo["path"], &echo["host"], &echo["body"]],
        ["/v1/issues?a=b", "127.0.0.1:9000", "hello"]
    );
    let digest = daemon.ok(&format!("printf 'Bearer {CREDENTIAL}' | sha256sum"));
    assert_eq!(echo["digest"], digest[..64]);
    assert!(!echo.to_string().contains(CREDENTIAL));
    assert_eq!(daemon.through(&token, "GET /u/billing/x").1["authorization"], "");
    daemon.ok("paddock daemon stop; paddock audit verify");
    assert_eq!(
        daemon.run(&format!("grep -rF -e {token} -e {CREDENTIAL} ~/.local ~/.config")).status,
        1
    );
}

#[test]
fn rules_budgets_and_a_tokens_services_hold() {
    let daemon = Daemon::with_services("");
    let (all, narrow) = (daemon.token("all"), daemon.token("narrow --service tracker"));
    let admin = daemon.read(".config/paddock/daemon.token").unwrap();
    for (token, route, status, rule) in [
        ("", "GET /u/tracker/x", 401, "unauthorized"),
        ("pdk_wrong", "GET /u/tracker/x", 401, "token_not_live"),
        (&admin, "GET /u/tracker/x", 401, "token_not_live"),
        (&all, "GET /u/other/x", 404, "unknown-service"),
        (&all, "GET /api/reviews", 404, "unknown-service"),
        (&all, "PATCH /u/tracker/x", 403, "service-deny"),
        (&narrow, "GET /u/billing/x", 403, "token-rights"),
        (&all, "GET /u/billing/x", 200, ""),
        (&all, "GET /u/billing/x", 200, ""),
        (&all, "GET /u/billing/x", 429, "budget"),
    ] {
        let (got, body) = daemon.through(token, route);
        let refused_by = body["error"]["type"].as_str().unwrap_or_default();
        assert_eq!((got, refused_by), (status, rule), "{route}: {body}");
        assert!(got == 200 || body["reason"].is_string(), "{route}: {body}");
    }
    for path in ["../billing/x", "%2e%2e/billing/x"] {
        assert!(
            matches!(daemon.through(&narrow, &format!("GET /u/tracker/{path}")).0, 400 | 403),
            "{path}"
        );
    }
    assert_eq!(daemon.through(&all, "DELETE /u/tracker/x").1["hint"], "Close it instead.");
    assert_eq!(
        daemon.get("/api/services")[0]["budgets"],
        json!([{ "seconds": 3600, "limit": 2, "used": 2 }])
    );
}

#[test]
fn a_token_does_not_reach_a_service_beneath_its_own() {
    let daemon = Daemon::with_services(
        "[services.admin]\nurl = 'http://127.0.0.1:9000/v1/admin'\nallow = ['*']",
    );
    assert_eq!(daemon.through(&daemon.token("admin --service admin"), "GET /u/admin/x").0, 200);
    assert_eq!(
        daemon.through(&daemon.token("ci --service tracker"), "GET /u/tracker/admin/x").0,
        403
    );
    assert_eq!(daemon.rules(), ["token-rights"]);
}

#[test]
fn delegation_only_narrows() {
    let daemon = Daemon::with_services("");
    let root = daemon.token("root");
    let wanted = json!({ "services": ["tracker"], "allow": ["GET /v1/*"], "deny": ["GET /v1/pay*"], "ttl_seconds": 600 });
    let child = delegate(&daemon, &root, wanted).1;
    let wider = json!({ "allow": ["*"], "ttl_seconds": 60_000 });
    let grandchild = delegate(&daemon, &text(&child["token"]), wider).1;
    assert_eq!(grandchild["expires"], child["expires"]);
    let token = text(&grandchild["token"]);
    for (route, status) in [
        ("GET /u/tracker/x", 200),
        ("PUT /u/tracker/x", 403),
        ("GET /u/tracker/payroll", 403),
        ("GET /u/billing/x", 403),
    ] {
        assert_eq!(daemon.through(&token, route).0, status, "{route}");
        assert_eq!(daemon.through(&root, route).0, 200, "{route}");
    }
    assert_eq!(daemon.rules(), ["token-rights"]);
    for (body, status) in [
        (json!({ "services": ["billing"] }), 403),
        (json!({ "denny": ["*"] }), 400),
        (json!({ "deny": ["get"] }), 400),
    ] {
        assert_eq!(delegate(&daemon, &token, body).0, status);
    }
    assert_eq!(daemon.call("DELETE /api/tokens/root", "").1["revoked"], 3);
    assert_eq!(daemon.through(&token, "GET /u/tracker/x").0, 401);
}

#[test]
fn revoking_ends_streams_websockets_and_waiting_approvals() {
    let daemon = Daemon::with_services("");
    let (root, other) = (daemon.token("root"), daemon.token("other"));
    let token = text(&delegate(&daemon, &root, json!({})).1["token"]);
    let curl = |token: &str, rest: &str| {
        daemon.spawn(&format!("curl -sN -H 'Authorization: Bearer {token}' {rest}"))
    };
    let stream = curl(&token, &format!("{PROXY}/u/tracker/stream >~/stream"));
    let _kept = curl(&other, &format!("{PROXY}/u/tracker/stream >>~/kept"));
    let socket = daemon
        .spawn(&format!("python3 ~/sockets.py listen 8787 /u/tracker/live {token} >~/socket"));
    let waiting =
        curl(&token, &format!("-X POST -o /dev/null -w '%{{http_code}}' {PROXY}/u/tracker/issues"));
    daemon.question();
    daemon.until("grep tick ~/stream && grep tick ~/kept && grep hello ~/socket");

    daemon.ok("paddock token revoke root");
    assert_ne!(stream.wait().status, 0);
    socket.wait();
    assert_eq!(waiting.wait().ok(), "401");
    daemon.until("! paddock review list --json | grep session_id");
    daemon.write("kept", "");
    daemon.until("grep tick ~/kept");
}

#[test]
fn expiry_ends_a_stream() {
    let daemon = Daemon::with_services("");
    let (status, issued) =
        daemon.call("POST /api/tokens", r#"{"name": "brief", "ttl_seconds": 8}"#);
    assert_eq!(status, 201);
    let token = text(&issued["token"]);
    let stream = daemon
        .run(&format!("curl -sN -H 'Authorization: Bearer {token}' {PROXY}/u/tracker/stream"));
    assert!(stream.out.starts_with("tick") && stream.status != 0, "{stream:?}");
    assert_eq!(daemon.through(&token, "GET /u/tracker/x").0, 401);
}

#[test]
fn an_answer_holds_for_one_token() {
    let daemon = Daemon::with_services("");
    for (name, answer, status) in [("one", "approve", "200"), ("two", "deny", "403")] {
        let token = daemon.token(name);
        let post = format!(
            "curl -s -H 'Authorization: Bearer {token}' -X POST -o /dev/null -w '%{{http_code}}' {PROXY}/u/tracker/issues"
        );
        let waiting = daemon.spawn(&post);
        daemon.ok(&format!("paddock review {answer} {}", daemon.question()));
        assert_eq!(waiting.wait().ok(), status);
    }
}

#[test]
fn a_socket_replaces_the_port_and_no_session_reaches_it() {
    let daemon = Daemon::with_services("[listen]\nsocket = '~/ws/agent.sock'");
    let token = daemon.token("ci");
    let call = format!(
        "curl -sf --unix-socket ~/ws/agent.sock -H 'Authorization: Bearer {token}' http://paddock/u/tracker/x"
    );
    daemon.ok(&call);
    assert_eq!(daemon.ok("stat -c %a agent.sock"), "600\n");
    assert_eq!(daemon.run(&format!("curl -s {PROXY}")).status, 7);
    daemon.refused_by("paddock-own", || daemon.exec("--observe", &call));
    daemon.refused_by("paddock-own", || daemon.exec("", "rm agent.sock"));
    if paddock_testkit::is_root() {
        assert_ne!(daemon.run_as_root(&call).status, 0);
    } else {
        paddock_testkit::skip("a call by another user: only root can be one");
    }
    // This session's settings do not name the socket, so the daemon itself must hang up.
    daemon.config(crate::support::SERVICES);
    let hung_up = daemon.exec("--observe", &call);
    assert!(matches!(hung_up.status, 7 | 52 | 55 | 56), "{hung_up:?}");
    daemon.ok(&call);
    daemon.ok("paddock daemon stop; [ ! -e agent.sock ]");
}
