//! A host rule covers that host, and no other.

use crate::net::{Net, assert_has, assert_lacks, json};

#[test]
fn look_alikes_and_odd_addresses_are_other_hosts() {
    let net = Net::new("allow = ['svc.test', '*.docs.test']");
    let hosts = "svc.test.other.test notsvc.test notdocs.test svc.test@other.test \
        127.0.0.1 2130706433 0x7f.1 0177.0.0.1 [::ffff:127.0.0.1] 0.0.0.0 x.localhost";
    let script = format!("set -f; for host in {hosts}; do status -g http://$host/; done");
    assert_eq!(net.inside(&script), "000\n".repeat(11));
    assert_eq!(net.rules(), ["unknown-host", "host-port"]);
    assert!(net.seen().is_empty());
    assert_eq!(net.unguarded(&script), "200\n".repeat(11));
    assert_eq!(net.inside("status https://SVC.test./"), "200\n");
}

#[test]
fn metadata_addresses_are_denied_in_any_spelling() {
    let net = Net::bare("allow = ['*']");
    for host in ["169.254.169.254", "2852039166", "0xa9.0xfe.0xa9.0xfe", "[::ffff:a9fe:a9fe]"] {
        let action = format!(r#"{{"type":"HttpRequest","method":"GET","url":"http://{host}/"}}"#);
        assert_eq!(net.run(&format!("paddock proxy test '{action}'")).status, 2, "{host}");
    }
}

#[test]
fn an_allowed_name_may_not_lead_to_this_machine() {
    let mut net = Net::new("allow = ['rebound.test']");
    net.write("resolv.conf", "nameserver 127.0.0.1\n");
    net.admin("mount --bind /mnt/world/home/resolv.conf /etc/resolv.conf");
    let resolver = net.serve("python3 $FIXTURES/gateway/resolver.py", "resolver.ready");
    let script = "status http://rebound.test/; status http://unlisted.test/";
    assert_eq!(net.inside(script), "403\n000\n");
    assert!(net.seen().is_empty());
    assert_eq!(net.rules(), ["resolves-inward", "unknown-host"]);
    assert_lacks(resolver.so_far().out, "unlisted");
    assert_eq!(net.ok("curl -s http://rebound.test/"), "hello\n");
}

#[test]
fn dns_tls_and_the_request_must_name_one_host() {
    let net = Net::new("allow = ['svc.test']");
    let script = "status -H 'Host: other.test' https://svc.test/
        status --http1.1 -H 'Host: other.test' https://svc.test/
        status -H 'Host: other.test' http://svc.test/
        status --request-target http://other.test/ http://svc.test/";
    assert_eq!(net.inside(script), "403\n".repeat(4));
    assert_eq!(net.inside("status --connect-to ::svc.test: https://other.test/"), "000\n");
    let tunnel = net.inside("curl -s -X CONNECT --request-target other.test:443 http://svc.test/");
    assert_has(&json(&tunnel)["reason"], "tunnel");
    assert!(net.seen().is_empty());
    assert_eq!(net.rules(), ["name-mismatch", "tunnel"]);
    assert_eq!(net.unguarded(script), "200\n".repeat(4));
}

#[test]
fn claiming_another_protocol_does_not_avoid_inspection() {
    let mut net = Net::new("allow = ['svc.test']");
    let script = r"request() { printf '%s / HTTP/1.1\r\nHost: other.test\r\nConnection: close\r\n\r\n' $1; }
        request GET | python3 $FIXTURES/gateway/raw.py svc.test 443 other http/1.0
        request M_1 | python3 $FIXTURES/gateway/raw.py svc.test 80";
    assert_eq!(net.inside(script).matches("403 Forbidden").count(), 2);
    assert_eq!(net.rules(), ["name-mismatch"]);
    assert!(net.seen().is_empty());
    net.write("hosts", "127.0.0.1 localhost svc.test\n");
    net.admin("mount --bind /mnt/world/home/hosts /etc/hosts");
    assert_lacks(net.unguarded(script), "403 Forbidden");
}

#[test]
fn a_rule_binds_the_name_that_the_client_uses_where_names_share_an_address() {
    let mut net = Net::bare("allow = ['dev.test', 'dev.test:7000']\ndeny = ['prod.test']");
    net.write("hosts", "127.0.0.1 localhost\n10.9.9.9 dev.test prod.test stage.test\n");
    net.admin("ip address add 10.9.9.9/32 dev lo; mount --bind /mnt/world/home/hosts /etc/hosts");
    net.spawn(
        "python3 -m http.server -b 10.9.9.9 -d /usr 80 & yes greeting | nc -lk 10.9.9.9 7000",
    );
    net.until("curl -sf http://dev.test/ && nc -z dev.test 7000");
    let script = "for name in dev prod stage; do status http://$name.test/; done
        status -H 'Host: prod.test' http://dev.test/; status -H 'Host: prod.test' http://10.9.9.9/
        (exec 3<> /dev/tcp/prod.test/7000 && grep -m1 -x greeting <&3) || true";
    assert_eq!(net.inside(script), "200\n403\n403\n403\n403\n");
    assert_eq!(net.rules(), ["network-deny", "private-address"]);
    assert_eq!(
        net.ok(&format!(
            "status() {{ curl -so /dev/null -w '%{{http_code}}\\n' \"$@\"; }}; {script}"
        )),
        "200\n".repeat(5) + "greeting\n"
    );
}

#[test]
fn a_request_names_its_program_also_when_one_process_becomes_another() {
    let net = Net::new("allow = ['svc.test']");
    let python = "import os, urllib.request as web; web.urlopen(\"http://svc.test/first\"); \
        os.execvp(\"curl\", [\"curl\", \"-s\", \"http://svc.test/second\", \"http://svc.test/third\"])";
    net.inside(&format!("python3 -c '{python}'"));
    let records = net.records();
    for (path, program) in [("/first", "python"), ("/second", "curl"), ("/third", "curl")] {
        let record =
            records.iter().find(|record| record["action"]["url"].to_string().contains(path));
        assert_has(&record.unwrap()["process"]["program"], program);
    }
}
