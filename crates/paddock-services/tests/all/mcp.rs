use paddock_services::hide_tools;
use serde_json::json;

use crate::{Random, service, verdict};

const TOOLS: &str = r#"
kind = "mcp"
url = "https://tools.test/mcp"
allow = ["tool:get_*", { action = "tool:write", targets = ["path=/src/*", "path=/docs/*", "mode=append"] }]
ask = ["tool:send"]
deny = ["tool:get_keys", { action = "tool:*", targets = ["*prod*"] }]
"#;

fn call(name: &str, arguments: serde_json::Value) -> String {
    json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": name, "arguments": arguments } }).to_string()
}

#[test]
fn messages_meet_the_rules() {
    let ping = r#"{"method":"ping"}"#;
    for (head, body, expected) in [
        ("GET /mcp", "", "allow"),
        ("DELETE /mcp", "", "allow"),
        ("GET /admin", "", "deny"),
        ("POST /admin", ping, "deny"),
        ("GET /mcp\nupgrade: websocket", "", "refuse"),
        (
            "POST /mcp",
            r#"[{"method":"initialize"},{"method":"notifications/initialized"},{"id":1,"result":{}}]"#,
            "allow",
        ),
        ("POST /mcp", r#"{"method":"resources/read","params":{"uri":"file:///x"}}"#, "deny"),
        ("POST /mcp", r#"{"method":"novelty"}"#, "deny"),
        ("POST /mcp", r#"{"method":"ping","Method":"tools/call"}"#, "refuse"),
        ("POST /mcp", r#"{"result":1,"Method":"tools/call"}"#, "refuse"),
        ("POST /mcp", r#"{"method":"tools/call","params":{"name":"get_a"},"paramſ":{}}"#, "refuse"),
        ("POST /mcp", r#"{"method":"ping"}{"method":"tools/call"}"#, "refuse"),
        ("POST /mcp", r#"[[{"method":"tools/call"}]]"#, "refuse"),
        ("POST /mcp\nmcp-method: tools/call", ping, "refuse"),
        ("POST /mcp\nmcp-name: get_a", &call("get_a", json!({})), "allow"),
        ("POST /mcp", r#"{"method":"tasks/update","params":{"taskId":"a"}}"#, "allow"),
        ("POST /mcp\nmcp-param-zone: eu", &call("get_a", json!({ "region": "eu" })), "allow"),
        ("POST /mcp\nmcp-param-n: 42.0", &call("get_a", json!({ "n": 42 })), "allow"),
        ("POST /mcp\nmcp-param-a: =?base64?w6k=?=", &call("get_a", json!({ "a": "é" })), "allow"),
        ("POST /mcp\nmcp-param-db: prod", &call("get_a", json!({ "db": "test" })), "refuse"),
        ("POST /mcp\nmcp-param-db: b", &call("get_a", json!({ "db": "a", "c": "b" })), "refuse"),
        ("POST /mcp\nmcp-param-db: prod", &call("get_a", json!({})), "refuse"),
        ("POST /mcp", &call("send", json!({})), "ask"),
        ("POST /mcp", &call("get_Keys", json!({})), "deny"),
        ("POST /mcp", &call("get_a", json!({ "a": [{ "b": "PROD-db" }] })), "deny"),
        (
            "POST /mcp",
            &call("write", json!({ "path": ["/src/a", "/docs/b"], "mode": "append" })),
            "allow",
        ),
        (
            "POST /mcp",
            &call("write", json!({ "path": ["/src/a", "/etc/b"], "mode": "append" })),
            "deny",
        ),
        ("POST /mcp", &call("write", json!({ "path": "/src/../etc", "mode": "append" })), "deny"),
        ("POST /mcp", &call("write", json!({ "path": "/src/a" })), "deny"),
    ] {
        assert_eq!(verdict(&service(TOOLS), head, body), expected, "{head} {body}");
    }
}

#[test]
fn a_batch_is_as_strict_as_its_worst_call() {
    let (service, mut random) = (service(TOOLS), Random(4));
    for _ in 0..300 {
        let picks: Vec<usize> = (0..=random.below(4)).map(|_| random.below(3)).collect();
        let batch: Vec<String> = picks
            .iter()
            .map(|pick| call(["get_a", "send", "get_keys"][*pick], json!({})))
            .collect();
        let expected = ["allow", "ask", "deny"][*picks.iter().max().unwrap()];
        assert_eq!(verdict(&service, "POST /mcp", &format!("[{}]", batch.join(","))), expected);
    }
}

#[test]
fn forbidden_tools_are_hidden() {
    let service = service(TOOLS);
    let kept = r#"{"z":1.0, "name":"get_a"},{"name":"write"},{"name":"send"}"#;
    let list =
        |tools: &str| format!(r#"{{"id":1,"result":{{"tools":[{tools}],"nextCursor":"n"}}}}"#);
    let full = list(&format!(r#"{{"name":"get_keys"}},{kept},{{"name":"other"}}"#));
    assert_eq!(hide_tools(&service, full.as_bytes()), Some(list(kept).into_bytes()));
    assert_eq!(
        hide_tools(&service, format!("[{full},{full}]").as_bytes()),
        Some(format!("[{0},{0}]", list(kept)).into_bytes())
    );
    assert_eq!(hide_tools(&service, list(kept).as_bytes()), None);
}

#[test]
fn a_batch_cannot_multiply_its_size_by_long_names() {
    let one = call("get_a", json!({ "a".repeat(500): vec![0; 20_000] }));
    assert_eq!(verdict(&service(TOOLS), "POST /mcp", &one), "allow");
    assert_eq!(verdict(&service(TOOLS), "POST /mcp", &format!("[{one},{one}]")), "refuse");
}
