//! Counting what model calls use, at hosts that are no agent's vendor.

use crate::net::{Net, assert_has, printed};

#[test]
fn only_a_host_that_reports_tokens_loses_its_calls() {
    let net = Net::new("allow = ['model.test', 'other.test']");
    let script = "for _ in 1 2 3; do status --compressed -d '{}' https://model.test/counted/v1/messages; done
        status -d '{}' https://other.test/v1/messages; status https://model.test/";
    let ran = net.start("paddock exec --max-tokens 100", script).wait();
    assert_eq!(ran.out, "200\n200\n400\n200\n200\n", "{ran:#?}");
    assert_has(&ran.err, "used 130 tokens (10 out, 120 in)");
    assert_eq!(net.seen().len(), 4);
}

#[test]
fn calls_over_a_websocket_count_and_stop() {
    let net = Net::new("allow = ['model.test']");
    // The server sends each message back.
    let script = r#"node -e '
        const socket = new (require("/mnt/tools/mcp/node_modules/ws"))("wss://model.test/v1/responses");
        socket.on("message", () => socket.send(JSON.stringify({ usage: { input_tokens: 40 } })));
        socket.on("close", () => console.log("closed"));'"#;
    let out = printed(net.start("paddock exec --max-tokens 100", script).wait());
    assert_has(&out, "closed");
    assert_has(&out, "used 120 tokens");
    assert_eq!(net.seen().iter().filter(|seen| seen["method"] == "MESSAGE").count(), 3);
}
