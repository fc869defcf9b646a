//! A fleet's upkeep.

use crate::support::{Daemon, PROXY, SERVICES};

#[test]
fn bundles_are_pulled_and_obeyed_and_records_are_exported() {
    let daemon = Daemon::with_services("");
    let key = daemon.ok("paddock policy keygen ~/key");
    let publish = |version: u32, rest: &str| {
        daemon.write(
            "policy.toml",
            format!(
                "version = {version}\naudience = 'all'\nexpires = 2999-01-01T00:00:00Z\n{rest}"
            ),
        );
        daemon.ok("paddock policy sign ~/policy.toml --key ~/key --out ~/ws/bundle");
    };
    publish(1, "[rules]");
    daemon.ok("python3 -m http.server -b 127.0.0.1 9001 >/dev/null 2>&1 &");
    daemon.until("curl -s http://127.0.0.1:9001/");
    daemon.config(&format!(
        "{SERVICES}[fleet]\nurl = 'http://127.0.0.1:9001/bundle'\nkeys = ['{}']\naudience = 'all'\n\
         refresh_seconds = 1\nfail_closed = true\notlp_endpoint = 'http://127.0.0.1:9000'",
        key.trim()
    ));
    daemon.until("paddock exec -- true");
    let (old, new) = (daemon.token("old"), daemon.token("new"));
    let answers = |token: &str, path: &str, status: u16| {
        let call = format!(
            "curl -s -o /dev/null -w '%{{http_code}}' -H 'Authorization: Bearer {token}' {PROXY}{path}"
        );
        daemon.until(&format!("[ $({call}) = {status} ]"));
    };
    answers(&old, "/u/tracker/x", 200);
    answers(&new, "/u/tracker/x", 200);

    publish(2, "[revoke]\ntokens = ['old']\n[rules]");
    answers(&old, "/u/tracker/x", 401);
    answers(&new, "/u/tracker/x", 200);
    publish(3, "[revoke]\nservices = ['tracker']\n[rules]");
    answers(&new, "/u/tracker/x", 403);
    daemon.until("grep 'POST /v1/logs' ~/upstream.log");
}
