//! Starting, stopping and being killed.

use paddock_testkit::world;

use crate::support::{API, Daemon, PROXY, text};

const TOKEN: &str = ".config/paddock/daemon.token";
const KILL: &str = "kill -9 $(cat ~/.local/state/paddock/daemon.pid)";

#[test]
fn each_start_has_a_new_private_token() {
    let daemon = Daemon::start("");
    assert_eq!(daemon.ok(&format!("stat -c %a ~/{TOKEN}")), "600\n");
    assert!(daemon.ok("paddock daemon status").contains(API));
    let old = daemon.read(TOKEN).unwrap();
    daemon.ok("paddock daemon stop");
    assert_eq!(daemon.run("paddock daemon status").status, 1);
    assert_eq!(daemon.read(TOKEN), None);

    // Nothing that it inherits may keep a pipe open.
    daemon.ok("paddock daemon start 2>&1 3>&1 | cat");
    let (status, body) =
        daemon.curl(&format!("-H 'Authorization: Bearer {old}' {API}/api/reviews"));
    assert_eq!(status, 403);
    assert!(text(&body["message"]).contains("stale"));
}

#[test]
fn a_second_start_and_a_stale_token_name_their_cause() {
    let daemon = Daemon::start("");
    for command in ["paddock daemon start", "paddock daemon start --foreground"] {
        let second = daemon.run(command);
        assert!(second.status == 125 && second.err.contains("already running"), "{second:?}");
    }
    daemon.get("/api/server/status");
    daemon.write(TOKEN, "from-yesterday");
    let status = daemon.run("paddock daemon status");
    assert!(status.status == 125 && status.err.contains("stale"), "{status:?}");
    daemon.ok("paddock daemon stop");
    assert_eq!(daemon.run("paddock daemon status").status, 1);
}

#[test]
fn a_taken_port_and_bad_settings_name_their_cause() {
    let world = world!();
    world.ok("python3 -m http.server -b 127.0.0.1 8787 >/dev/null 2>&1 &");
    world.until(&format!("curl -s {PROXY}"));
    let taken = world.run("paddock daemon start");
    assert_eq!(taken.status, 125);
    assert!(
        taken.err.contains("port 8787 is already in use") && taken.err.contains("listen.port"),
        "{taken:?}"
    );
    world.config("[server]\nprot = 1");
    assert!(world.run("paddock daemon start").err.contains("prot"));
}

#[test]
fn no_session_reaches_it_whatever_is_granted() {
    let daemon = Daemon::start("");
    for url in [API, PROXY, "http://localhost:3141"] {
        let probe = format!("curl -s {url}/api/reviews | grep -q unauthorized");
        daemon.ok(&format!("{probe} || [ ${{PIPESTATUS[1]}} = 0 ]"));
        for flags in [
            "--allow-host localhost:3141 --allow-host 127.0.0.1:3141 --allow-host 127.0.0.1:8787",
            "--observe",
        ] {
            assert_eq!(daemon.exec(flags, &probe).status, 1, "{url} {flags}");
        }
    }
    assert_eq!(daemon.exec("--read ~/.config", &format!("cat ~/{TOKEN}")).status, 1);
    assert_eq!(daemon.exec("", "paddock dashboard").out, "");
}

#[test]
fn a_killed_daemon_harms_no_session_and_blocks_no_port() {
    let daemon = Daemon::start("");
    let script = "touch up; until [ -e go ]; do sleep 0.05; done; echo survived >after";
    let start = serde_json::json!({ "command": ["sh", "-c", script], "folder": "~/ws" });
    assert_eq!(daemon.call("POST /api/sessions", start).0, 201);
    daemon.until("[ -e up ]");
    daemon.ok(&KILL.replace("-9 ", "-9 -- -"));
    daemon.until("! paddock daemon status");
    daemon.ok("touch go");
    daemon.until("grep survived after");

    daemon.ok("python3 -m http.server -b 127.0.0.1 3141 >/dev/null 2>&1 & echo $! >~/other");
    daemon.until(&format!("curl -sf {API}"));
    daemon.exec("--allow-host 127.0.0.1:3141", &format!("curl -sf {API}")).ok();
    daemon.ok("kill $(cat ~/other)");
    daemon.until("paddock daemon start");
}

#[test]
fn settings_are_followed_and_broken_ones_fail_closed() {
    let daemon = Daemon::start("");
    let ask = format!(
        r#"curl -s {} -d '{{"tool_call": {{"type": "NetConnect", "address": "10.1.2.3", "port": 80}}}}' {API}/api/proxy/test"#,
        crate::support::BEARER
    );
    assert!(daemon.ok(&ask).contains(r#""action":"queue("#));
    daemon.config("[network]\ndeny = ['10.1.2.3']");
    daemon.until(&format!(r#"{ask} | grep '"action":"deny('"#));
    daemon.config("[network");
    daemon.until(&format!("{ask} | grep policy_unavailable"));
    daemon.until("paddock daemon status | grep config.toml");
    daemon.config("[network]\nallow = ['10.1.2.3']");
    daemon.until(&format!(r#"{ask} | grep '"action":"allow"'"#));
}
