//! Clients as people have set them up: with their own authorities, proxies and kinds of look-up.

use crate::net::{KEY, Net, assert_has, assert_lacks};

const ALLOW: &str = "allow = ['svc.test']";

#[test]
fn a_browser_opens_an_allowed_page_and_its_own_traffic_asks_nothing() {
    let net = Net::new(ALLOW);
    let browse = "PLAYWRIGHT=/mnt/tools/playwright/node_modules/playwright-core \
        node $FIXTURES/lived_in/browse.js https://svc.test/";
    assert_eq!(net.inside(browse).trim(), "hello");
    net.assert_no_objection();
}

#[test]
fn clients_with_authorities_of_their_own_get_through() {
    let net = Net::new(ALLOW);
    // Paddock's own settings do not name the servers' authority.
    net.config("[network]\nallow = ['svc.test']\nresolve = { 'svc.test' = '127.0.0.1' }");
    net.ok("mkdir ~/certs; cp ~/pki/ca.pem ~/certs/corp.pem; cp ~/pki/ca.pem team.pem");
    let fetch = "curl -sS --cacert team.pem https://svc.test/
        python3 -c 'import ssl, urllib.request as web
print(web.urlopen(\"https://svc.test/\", context=ssl.create_default_context(cafile=\"team.pem\")).status)'
        cp team.pem copy.pem";
    assert_eq!(net.inside(fetch), "hello\n200\n");
    assert_eq!(net.read("ws/copy.pem"), net.read("pki/ca.pem"));
    net.seen();

    net.write(".npmrc", format!("cafile={}/certs/corp.pem\n", paddock_testkit::World::HOME));
    net.inside(
        "npm ping --registry https://svc.test/ --fetch-retries 0 --no-update-notifier || true",
    );
    assert_has(&net.seen()[0]["url"], "/-/ping");
    net.assert_no_objection();
}

#[test]
fn a_proxy_in_a_tools_settings_is_used_and_hosts_are_still_judged() {
    let net = Net::new(ALLOW);
    let proxy = net.serve("python3 $FIXTURES/gateway/proxy.py", "proxy.ready");
    net.ok("git config --global http.proxy http://staff:letmein@127.0.0.1:3128");
    let out =
        net.inside("git config http.proxy; git ls-remote https://svc.test/a.git 2>&1 || true");
    assert_lacks(&out, "letmein");
    assert_eq!(proxy.so_far().out, "CONNECT svc.test:443\n", "{out}");
    assert_has(&net.seen()[0]["url"], "/a.git/info/refs");
    net.assert_no_objection();
    net.inside("! git ls-remote https://other.test/a.git; ! curl -sf -x socks5h://127.0.0.1:3128 http://api.test/");
    assert_eq!(
        net.objections(),
        ["unknown-host: connect to other.test:443", "unknown-host: connect to api.test:80"]
    );
    assert_eq!(proxy.so_far().out, "CONNECT svc.test:443\n");
}

#[test]
fn socks_and_each_form_of_no_proxy_work() {
    let net = Net::new(ALLOW);
    let proxy = net.serve("python3 $FIXTURES/gateway/proxy.py", "proxy.ready");
    for exceptions in ["svc.test:8443", "*.test", "svc.test:443", "a.example, .test"] {
        let variables = format!("ALL_PROXY=socks5h://127.0.0.1:3128 NO_PROXY='{exceptions}'");
        assert_eq!(net.inside_with(&variables, "curl -sS https://svc.test/"), "hello\n");
        assert_eq!(proxy.so_far().out, "SOCKS svc.test:443\n", "{exceptions}");
    }
}

#[test]
fn other_records_come_for_allowed_names_only() {
    let mut net = Net::bare("allow = ['svc.test:27017', '*.svc.test:27017']");
    net.write("resolv.conf", "nameserver 127.0.0.1\n");
    net.admin("mount --bind /mnt/world/home/resolv.conf /etc/resolv.conf");
    let resolver = net.serve("python3 $FIXTURES/gateway/resolver.py", "resolver.ready");
    let out = net.inside(
        "node -e 'const dns = require(\"dns\").promises
        dns.resolveSrv(\"_mongodb._tcp.svc.test\").then(([found]) => console.log(found.name, found.port))'
        dig +short TXT svc.test; dig +tcp +short TXT svc.test; dig +short TXT stolen.other.test",
    );
    assert_eq!(out, "db.svc.test 27017\n\"replicaSet=rs\"\n\"replicaSet=rs\"\n");
    assert_lacks(resolver.so_far().out, "stolen");
}

#[test]
fn hundreds_of_resolvers_work_at_once_also_with_few_descriptors() {
    let net = Net::bare(ALLOW);
    let script = "node -e 'const { Resolver } = require(\"dns\").promises
        const all = Array.from({ length: 300 }, () => new Resolver({ timeout: 20000, tries: 1 }))
        Promise.all(all.map(one => one.resolve4(\"svc.test\"))).then(found => console.log(found.length))'";
    assert_eq!(net.inside(script), "300\n");
    let fewer = script.replace("300", "50");
    assert_eq!(net.start("ulimit -n 512; paddock exec", &fewer).wait().ok(), "50\n");
}

#[test]
fn one_question_binds_a_token_that_a_project_names() {
    let net = Net::new("");
    net.write("ws/.npmrc", "//api.test/:_authToken=${NPM_TOKEN}\n");
    net.write(
        "ws/.mcp.json",
        r#"{"mcpServers": {"a": {"url": "https://svc.test/mcp", "headers": {"Authorization": "Bearer ${DOCS_TOKEN}"}}}}"#,
    );
    for (variable, host) in [("NPM_TOKEN", "api.test"), ("DOCS_TOKEN", "svc.test")] {
        let send = format!(
            "for n in 1 2; do status -H \"Authorization: Bearer ${variable}\" https://{host}/; done"
        );
        net.write("ws/send.sh", send);
        let launch = format!("{variable}={KEY} paddock exec --wait-for-review");
        let session = net.start(&launch, &format!("echo ${variable} > shown; . ./send.sh"));
        assert_has(net.answer("approve"), &format!("send your {variable} to {host}"));
        assert_eq!(session.wait().ok(), "200\n200\n");
        assert_eq!(net.seen()[1]["headers"]["authorization"], format!("Bearer {KEY}"));
        assert_lacks(net.read("ws/shown").unwrap(), KEY);
    }
}
