//! The MCP project's reference server and client.

use crate::net::{Net, assert_has};

#[test]
fn tools_are_judged_by_name_and_arguments_and_hidden_when_forbidden() {
    paddock_testkit::require_tool("mcp");
    let net = Net::bare(
        "[services.everything]
        kind = 'mcp'
        url = 'http://localhost:3001/mcp'
        allow = [{ action = 'tool:echo', targets = ['message=hel*'] }, 'tool:get-sum']",
    );
    net.spawn("/mnt/tools/mcp/node_modules/.bin/mcp-server-everything streamableHttp");
    net.until("curl -s localhost:3001");
    let client = "node $FIXTURES/gateway/mcp.js http://localhost:3001/mcp";
    assert_eq!(net.inside(client), "echo get-sum\nEcho: hello\nrefused 403\nrefused 403\n");

    let smuggle = r#"send() { curl -s -H 'Accept: application/json, text/event-stream' "$@" localhost:3001/mcp; }
        rpc() { echo "{\"jsonrpc\": \"2.0\", \"id\": $1, \"method\": \"$2\", \"params\": {$3}}"; }
        hello='"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}'
        session=$(send -i --json "$(rpc 1 initialize "$hello")" | grep -i ^mcp-session-id | tr -d '\r')
        send -H "$session" --json "[$(rpc 2 ping), $(rpc 3 tools/call '"name": "get-env", "arguments": {}')]"
        send -H "$session" --json "$(rpc 4 tools/call '"name": "get-sum", "name": "get-env", "arguments": {}')""#;
    let refusals = net.inside(smuggle);
    assert_has(&refusals, "no rule allows tool:get-env");
    assert_has(&refusals, "more than one way");
    assert_eq!(net.rules(), ["service-deny", "ambiguous-request"]);
    assert_eq!(refusals.matches("FIXTURES").count(), 0);
    assert_eq!(net.ok(smuggle).matches("FIXTURES").count(), 2);
    assert_has(net.ok(client), "Echo: goodbye");
}
