//! `proxy test` foretells what a session does with connections, requests, programs and listeners,
//! and the log states what happened.

use paddock_testkit::quote;
use serde_json::{Value, json};

use crate::net::{KEY, Net, OTHER_KEY, assert_has, json};

const SETTINGS: &str = "allow = ['GET /v1/*', 'POST /v1/notes']
    ask = ['POST /v1/issues']
    deny = ['DELETE *']
    [exec]
    deny = ['uname *']
    ask = ['id *']
    [supervisor]
    max_concurrent_sessions = 8";

fn request(method: &str, url: &str, header: &str, body: &str) -> (Value, String) {
    let headers: serde_json::Map<_, _> = header
        .split_once(": ")
        .map(|(name, value)| (name.into(), value.into()))
        .into_iter()
        .collect();
    let action = json!({"type": "HttpRequest", "method": method, "url": url, "headers": headers, "body": body});
    let data = if body.is_empty() { String::new() } else { format!("--data-raw {}", quote(body)) };
    // From a file, so that the request is judged and not the command line.
    let options = quote(&format!("url = \"{url}\"\nheader = \"{header}\""));
    (action, format!("curl -fsS -X {method} {data} -K - <<< {options}"))
}

fn spawn(program: &str) -> (Value, String) {
    (json!({"type": "ProcessSpawn", "command": program, "args": ["-a"]}), format!("{program} -a"))
}

fn shell(line: &str) -> (Value, String) {
    (json!({"type": "ShellExec", "command": line}), format!("sh -ec {}", quote(line)))
}

fn python(action: Value, code: &str) -> (Value, String) {
    (action, format!("python3 - <<< {}", quote(&format!("import os, socket\n{code}"))))
}

fn connect(host: &str) -> (Value, String) {
    let action = json!({"type": "NetConnect", "address": host, "port": 443});
    python(action, &format!("socket.create_connection(('{host}', 443))"))
}

fn listen(address: &str) -> (Value, String) {
    let action = json!({"type": "NetListen", "address": address, "port": 9000});
    python(action, &format!("socket.create_server(('{address}', 9000))"))
}

fn list(folder: &str) -> (Value, String) {
    python(json!({"type": "DirList", "path": folder}), &format!("os.listdir('{folder}')"))
}

fn look_up(name: &str) -> (Value, String) {
    let action = json!({"type": "DnsQuery", "domain": name});
    python(action, &format!("socket.gethostbyname('{name}')"))
}

#[test]
fn every_kind_of_action_gets_the_verdict_that_a_dry_run_foretells() {
    let mut net = Net::with_service(SETTINGS);
    net.admin("ip address add 192.0.2.1/32 dev lo");
    let foreign = format!("Authorization: Bearer {OTHER_KEY}");
    let cases = [
        request("GET", "https://other.test/page", "", ""),
        request("POST", "https://other.test/form", "", "a=1"),
        request("GET", "https://svc.test/page", "", ""),
        request("GET", &format!("https://other.test/?key={KEY}"), "", ""),
        request("GET", "https://other.test/", &format!("X-Note: {KEY}"), ""),
        request("GET", "https://api.test/v1/issues", "", ""),
        request("GET", "https://api.test/v1/issues", &foreign, ""),
        request("GET", "https://api.test/v2/issues", "", ""),
        request("POST", "https://api.test/v1/notes", "", "a=1"),
        request("POST", "https://api.test/v1/notes", "", "_method=DELETE"),
        request("POST", "https://api.test/v1/notes", "X-HTTP-Method-Override: DELETE", "a=1"),
        request("POST", "https://api.test/v1/issues", "", "a=1"),
        request("DELETE", "https://api.test/v1/notes", "", ""),
        connect("other.test"),
        connect("svc.test"),
        listen("127.0.0.1"),
        listen("192.0.2.1"),
        look_up("other.test"),
        list("/mnt/world/home/ws"),
        spawn("ls"),
        spawn("id"),
        spawn("uname"),
        shell("ls | wc -l"),
        shell("cd /; uname -a"),
    ];
    let mut verdicts = std::collections::BTreeSet::new();
    for (action, script) in cases {
        let dry =
            json(&net.run(&format!("paddock proxy test - <<< {}", quote(&action.to_string()))).out);
        let foretold = dry["action"].as_str().unwrap().split(':').next().unwrap().to_owned();
        let earlier = net.records().len();
        let ran = net.start("paddock exec", &script).wait();
        let records = net.records().split_off(earlier);
        let objection =
            records.iter().find(|record| record["policy"] != "allow" && record["rule"] != "noise");
        let live = objection.map_or("allow", |record| record["policy"].as_str().unwrap());
        assert_eq!(
            (live, ran.status == 0),
            (&*foretold, foretold == "allow"),
            "{action}\n{dry}\n{ran:?}"
        );
        verdicts.insert(foretold);
    }
    assert_eq!(verdicts.len(), 3);
}

#[test]
fn a_request_that_a_rule_or_the_budget_stops_is_not_on_record_as_allowed() {
    let net = Net::with_service(&format!("budget = {{ per_hour = 1 }}\n{SETTINGS}"));
    let statuses = net.inside("for path in v1/a v2/b v1/c; do status https://api.test/$path; done");
    assert_eq!(statuses, "200\n403\n429\n");
    let records = net.records();
    let is_allowed = |path: &str| {
        let mut about = records.iter().filter(|record| record["action"]["type"] != "ProcessSpawn");
        about.any(|record| {
            record["enforcement"] == "allowed" && record["summary"].to_string().contains(path)
        })
    };
    assert_eq!(["v1/a", "v2/b", "v1/c"].map(is_allowed), [true, false, false]);
}

#[test]
fn what_the_gateway_refuses_by_itself_is_on_record() {
    let net = Net::new("allow = ['other.test']");
    net.inside(
        "status -H 'Host: svc.test' https://other.test/
        status --http1.1 -X CONNECT --request-target svc.test:443 https://other.test/
        status -H 'Content-Encoding: made-up' -d x https://other.test/",
    );
    assert_eq!(net.rules(), ["name-mismatch", "tunnel", "encoding"]);
    assert_has(net.ok("paddock why"), "svc.test");
}
