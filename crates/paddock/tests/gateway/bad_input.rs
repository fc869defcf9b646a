//! Broken requests, servers and settings get an error that says what is wrong.

use paddock_testkit::quote;

use crate::net::{Net, assert_has, assert_lacks, json, printed};

#[test]
fn ambiguous_framing_is_refused() {
    let net = Net::new("allow = ['svc.test']");
    let send = |rest: &str| {
        let request = format!("POST / HTTP/1.1\r\nHost: svc.test\r\nConnection: close\r\n{rest}");
        net.inside(&format!(
            "printf %s {} | python3 $FIXTURES/gateway/raw.py svc.test 80",
            quote(&request)
        ))
    };
    for (rest, status, reason) in [
        ("Content-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400, "both"),
        ("Transfer-Encoding: chunked\r\nContent-Length: 4\r\n\r\n0\r\n\r\n", 400, "both"),
        ("Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", 400, "more than `chunked`"),
        ("Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", 400, "not one number"),
        ("No colon\r\n\r\n", 400, "header"),
        ("Content-Encoding: br\r\nContent-Length: 1\r\n\r\na", 415, "gzip, deflate or zstd"),
        ("Content-Encoding: gzip\r\nContent-Length: 1\r\n\r\na", 400, "not in the encoding"),
    ] {
        let reply = send(rest);
        assert!(reply.starts_with(&format!("HTTP/1.1 {status}")), "{rest:?} got {reply}");
        assert_has(&json(reply.split_once("\r\n\r\n").unwrap().1)["reason"], reason);
    }
    assert!(net.seen().is_empty());
}

#[test]
fn a_body_that_swells_without_end_is_refused() {
    let net = Net::new("allow = ['svc.test']");
    net.ok("head -c 70M /dev/zero | gzip -1 > swelling");
    let out = net.inside("status -H 'Content-Encoding: gzip' -T swelling https://svc.test/");
    assert_eq!(out, "413\n");
}

#[test]
fn a_failing_server_is_a_502_with_a_reason() {
    let net = Net::new("allow = ['svc.test', 'dead.test', 'misnamed.test']");
    let reason = |url: &str| {
        let out = net.inside(&format!("curl -s --http1.1 -w '%{{http_code}}' {url}"));
        json(out.strip_suffix("502").unwrap())
    };
    assert_has(reason("https://dead.test/"), "Connection refused");
    assert_has(reason("https://misnamed.test/"), "not valid for name");
    assert_has(reason("http://svc.test/hang-up"), "connection closed");
    net.config("[network]\nallow = ['svc.test']\nresolve = { 'svc.test' = '127.0.0.1' }");
    assert_has(&reason("https://svc.test/")["hint"], "network.extra_ca");
}

#[test]
fn an_unusable_extra_root_stops_the_start() {
    let net = Net::bare("");
    for spoil in ["echo text > ~/pki/ca.pem", "rm ~/pki/ca.pem"] {
        let ran = net.run(&format!("{spoil}; paddock exec -- touch ran"));
        assert_eq!((ran.status, net.read("ws/ran")), (125, None));
        assert_has(printed(ran), "network.extra_ca");
    }
}

#[test]
fn the_summary_names_only_hosts_that_answered() {
    let net = Net::new("allow = ['svc.test', 'dead.test', 'dead.test:5432']");
    let script = "status https://svc.test/ https://dead.test/ http://dead.test:5432/";
    let ran = net.start("paddock exec", script).wait();
    assert_has(&ran.err, "reached svc.test\n");
    assert_lacks(&ran.err, "dead.test");
}
