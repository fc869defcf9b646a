//! Unmodified clients and protocols work, with no proxy variable and no question.

use crate::net::{Net, assert_has};

const ALLOW: &str = "allow = ['svc.test', 'svc.test:8443', 'svc.test:50051']";

#[test]
fn curl_python_and_node_trust_the_session() {
    let net = Net::new(ALLOW);
    let out = net.inside(
        r#"test -z "$(env | grep -i _proxy)"
        curl -sS --http1.1 https://svc.test/
        curl -sS --http2 https://svc.test/
        curl -sS --http2 https://svc.test:8443/
        curl -sS --http2 http://svc.test/
        env -i curl -sS https://svc.test/
        node -e 'fetch("https://svc.test/").then(r => r.text()).then(t => process.stdout.write(t))'
        python3 -c 'import ssl, urllib.request
strict = ssl.create_default_context()
strict.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
print(urllib.request.urlopen("https://svc.test/", context=strict).read().decode(), end="")'"#,
    );
    assert_eq!(out, "hello\n".repeat(7));
    let versions: Vec<_> = net.seen().into_iter().map(|seen| seen["httpVersion"].clone()).collect();
    assert_eq!(versions[..4], ["1.1", "2.0", "1.1", "1.1"]);
    net.assert_no_objection();
}

#[test]
fn java_go_and_static_musl_programs_get_through() {
    let net = Net::new(ALLOW);
    net.ok("musl-gcc -static -o musl $FIXTURES/gateway/get.c
        CGO_ENABLED=0 go build -o gopher $FIXTURES/gateway/get.go");
    let out = net.inside(
        "java $FIXTURES/gateway/Get.java https://svc.test/ http://svc.test/
        env -i ./gopher https://svc.test/
        ./musl svc.test | tail -1",
    );
    assert_eq!(out, "hello\n".repeat(4));
    net.assert_no_objection();
}

#[test]
fn websocket_grpc_and_events_stream_both_ways() {
    let net = Net::new(ALLOW);
    for url in ["wss://svc.test/", "ws://svc.test/"] {
        let out = net.inside(&format!("node $FIXTURES/gateway/websocket.js {url} ping LARGE"));
        assert_eq!(out, "welcome\n4\n200000\nclosed 1000\n", "{url}");
    }
    for url in ["https://svc.test", "http://svc.test:50051"] {
        let out = net.inside(&format!("node $FIXTURES/gateway/grpc.js {url}"));
        assert_eq!(out, "one\ntwo\nthree\n0 te trailers\n", "{url}");
    }
    let events =
        "curl -sSN https://svc.test/events | { read -r first; touch got-one; echo $first; cat; }";
    assert_eq!(net.inside(events), "data: one\n\ndata: two\n\n");
    net.assert_no_objection();
}

#[test]
fn a_gigabyte_passes_in_flat_memory() {
    let net = Net::new(ALLOW);
    let session = net.start(
        "echo $$ > ~/supervisor; exec paddock exec",
        "curl -sS --http1.1 -o /dev/null -w '%{size_download}' https://svc.test/gigabyte
        touch done; until test -e measured; do sleep 0.05; done",
    );
    net.until("test -e done");
    let peak =
        net.ok("awk '/VmHWM/ { printf $2 }' /proc/$(cat ~/supervisor)/status; touch measured");
    assert_eq!(session.wait().ok(), (1 << 30).to_string());
    assert!(peak.parse::<u32>().unwrap() < 100 << 10, "the supervisor took {peak} KiB");
}

#[test]
fn all_traffic_passes_the_company_proxy() {
    let net = Net::new(ALLOW);
    let proxy = net.serve("python3 $FIXTURES/gateway/proxy.py", "proxy.ready");
    let through = |login| {
        format!(
            "HTTPS_PROXY=http://{login}@127.0.0.1:3128 http_proxy=http://{login}@127.0.0.1:3128"
        )
    };
    let out = net.inside_with(
        &through("staff:letmein"),
        r#"test -z "$(env | grep letmein)"
        curl -sS https://svc.test/ http://svc.test/plain -H 'Host: svc.test:8080'"#,
    );
    assert_eq!(out, "hello\nhello\n");
    assert_eq!(proxy.so_far().out, "CONNECT svc.test:443\nGET http://svc.test/plain\n");
    let refused = net.inside_with(&through("staff:wrong"), "curl -s https://svc.test/");
    assert_has(refused, "the company proxy answered 407");
}

#[test]
fn no_port_goes_past_the_company_proxy_unless_no_proxy_says_so() {
    let net = Net::bare("allow = ['svc.test:993']");
    let proxy = net.serve("python3 $FIXTURES/gateway/proxy.py", "proxy.ready");
    net.spawn("yes greeting | nc -lk 127.0.0.1 993");
    net.until("nc -z 127.0.0.1 993");
    let script = "(exec 3<> /dev/tcp/svc.test/993 && grep -m1 -x greeting <&3) || true";
    let through = "HTTPS_PROXY=http://staff:letmein@127.0.0.1:3128";
    assert_eq!(net.inside_with(through, script), "");
    assert_eq!(proxy.so_far().out, "CONNECT svc.test:993\n");
    assert_eq!(net.inside_with(&format!("{through} NO_PROXY=svc.test"), script), "greeting\n");
}

#[test]
fn a_passthrough_host_shows_its_own_certificate() {
    let net = Net::new("allow = ['svc.test']\npassthrough = ['other.test']");
    let ca = net.read("pki/ca.pem").unwrap();
    net.write("ws/pinned.pem", ca);
    let out = net.inside(
        "status --cacert pinned.pem https://other.test/
        status https://other.test/
        cp pinned.pem pinned; status --cacert pinned https://svc.test/",
    );
    assert_eq!(out, "200\n200\n000\n");
    assert_has(net.ok("paddock why"), "network.passthrough");
}

#[test]
fn postgres_on_the_hosts_loopback_takes_one_question() {
    let net = Net::new("");
    net.spawn(
        "PATH=$(echo /usr/lib/postgresql/*/bin):$PATH
        initdb --no-sync -A trust ~/db && exec postgres -F -D ~/db -k /tmp",
    );
    net.until("psql -h 127.0.0.1 postgres -c ''");
    let session = net.start(
        "paddock exec --wait-for-review",
        "psql -h 127.0.0.1 postgres -Atc 'select 1'
        psql -h localhost postgres -Atc 'select 2'
        status http://127.0.0.1:8080/",
    );
    assert_has(net.answer("approve"), "5432");
    assert_has(net.answer("deny"), "8080");
    assert_eq!(session.wait().ok(), "1\n2\n000\n");
    assert!(net.seen().is_empty());
}

#[test]
fn a_self_signed_server_can_be_named_as_a_root() {
    let net = Net::bare("allow = ['svc.test', 'other.test']");
    net.ok("cd ~/pki; openssl req -x509 -newkey ed25519 -nodes -subj /CN=own \\
        -addext subjectAltName=DNS:svc.test -keyout server.key -out server.pem; cp server.pem ca.pem");
    net.serve("node $FIXTURES/gateway/origin.js", "seen.jsonl");
    assert_eq!(net.inside("status https://svc.test/; status https://other.test/"), "200\n502\n");
}
