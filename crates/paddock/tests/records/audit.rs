//! Tampering, quarantine, retention, redaction and the ways of reading the log.

use paddock_testkit::{World, world};

use crate::support::SQL;

fn with_three_sessions() -> World {
    let world = world!();
    world.ok(
        "for n in 1 2 3; do paddock exec -- sh -c '/bin/echo a; /bin/echo b; touch $0' $n; done",
    );
    assert!(world.ok("paddock audit verify").contains("3 sessions"));
    world
}

#[test]
fn tampering_is_named_and_quarantined_until_the_log_is_set_aside() {
    let world = with_three_sessions();
    world.ok("cp -a ~/.local/state ~/intact");
    // Each session takes six positions: its start, four programs and its end.
    for (tampering, named) in [
        (format!(r#"{SQL} "UPDATE log SET summary = 'run ls' WHERE position = 9""#), " 9"),
        (format!("{SQL} 'DELETE FROM log WHERE position = 3'"), " 3"),
        (format!("{SQL} 'UPDATE log SET position = 99 WHERE position = 3; UPDATE log SET position = 3 WHERE position = 4; UPDATE log SET position = 4 WHERE position = 99'"), " 3"),
        (format!("{SQL} 'DELETE FROM log WHERE position BETWEEN 7 AND 12'"), " 7"),
        (format!("{SQL} 'DELETE FROM log WHERE position > 15'"), " 16"),
        ("rm ~/.local/state/paddock/audit/log.db*".into(), ""),
        ("rm -r ~/.local/state/paddock/audit".into(), ""),
        ("echo junk > ~/.local/state/paddock/audit/log.db; rm -f ~/.local/state/paddock/audit/*-wal".into(), ""),
    ] {
        world.ok(&format!("rm -r ~/.local/state; cp -a ~/intact ~/.local/state; {tampering}"));
        let verified = world.run("paddock audit verify");
        assert!(verified.status == 1 && verified.err.contains(named), "{tampering}: {verified:?}");
        let refused = world.exec("", "echo started");
        assert!(refused.status == 125 && refused.out.is_empty(), "{tampering}: {refused:?}");
        assert!(refused.err.contains("audit_chain_quarantined") && refused.err.contains("paddock audit set-aside"), "{refused:?}");
        assert!(world.ok("paddock diff").contains("created   3"), "{tampering}");
        world.ok("paddock audit set-aside; paddock exec -- true; paddock audit verify");
    }
}

#[test]
fn a_log_that_cannot_be_written_refuses_sessions() {
    let world = with_three_sessions();
    world.ok("chmod a-w ~/.local/state/paddock/audit/*");
    let refused = world.exec("", "echo started");
    assert!(
        refused.status == 125 && refused.out.is_empty() && refused.err.contains("audit_read_only"),
        "{refused:?}"
    );
}

#[test]
fn compacting_drops_only_old_records_and_keeps_the_chain() {
    let world = with_three_sessions();
    world.ok("paddock audit compact");
    assert_eq!(world.records().len(), 12);
    world.ok("PADDOCK_AUDIT_RETAIN_DAYS=0 paddock audit compact; paddock exec -- true; paddock audit verify");
    assert_eq!(world.records().len(), 1);
}

#[test]
fn no_secret_reaches_the_state_folder() {
    let world = world!();
    let token = ["gh", "p_", "R8kq2Zx7Lm4Vb9Tn1Yc6Wd3Hs5Jf0PaGe2Uo"].concat();
    let secrets = [
        &token,
        "q7Zp2Lx9Vb4Kn8Rt1Yc6Wd3Hs5Jf0Ga",
        "Wm4Rt8Yc2Lx6Vb0Kn3Zp7Hs1Jf5",
        "hunter2-hunter2",
        "opensesame-42",
    ];
    let [token, variable, filed, flag, in_url] = secrets;
    world.write("ws/.env", format!("API_SECRET={filed}\n"));
    world.config("files.secrets = ['.env']\nenv.pass = ['MY_TOKEN']\naudit.completeness = 'all'");
    world.ok(&format!("MY_TOKEN={variable} paddock exec -- bash -c '. ./.env
        /bin/echo {token} $MY_TOKEN $API_SECRET > a
        /bin/echo --password {flag} https://me:{in_url}@a.test > b; cat ~/$MY_TOKEN; touch ~/{token}; :'"));
    let shown = world.ok("paddock audit; paddock audit export; paddock why; paddock diff --stat");
    assert!(shown.contains("[redacted"));
    // The pack holds the workspace's files as they are, and nothing else.
    for secret in secrets {
        assert!(
            !shown.contains(secret),
            "{secret}: {}",
            shown.lines().find(|line| line.contains(secret)).unwrap()
        );
        assert_eq!(world.run(&format!("grep -rl {secret} ~/.local/state --exclude=pack")).out, "");
    }
}

#[test]
fn following_shows_only_what_is_new_and_filters_narrow_the_log() {
    let world = with_three_sessions();
    world.spawn("paddock audit --follow -n 0 > ~/followed");
    world.until("paddock exec -- /bin/echo later; sleep 0.3; grep -q later ~/followed");
    assert!(world.read("followed").unwrap().lines().all(|line| line.ends_with("later")));
    let id = world.exec("", "echo $PADDOCK_SESSION; : > ~/outside").out;
    for (filter, lines) in [
        ("--blocked", 1),
        ("--grep 'run /bin/echo a'", 3),
        ("--type FileWrite --since 1h", 1),
        ("--since 0s", 0),
        ("-n 4", 4),
        (&format!("--session {id}"), 2),
    ] {
        assert_eq!(world.ok(&format!("paddock audit {filter}")).lines().count(), lines, "{filter}");
    }
}

#[test]
fn the_agents_text_forges_no_line_and_no_cell() {
    let world = world!();
    world.exec("", r#"/bin/true $'a\n2030 allowed \e[2J\u202e",=1+1'; : > ~/$'\n=cmd()'"#);
    let count = world.records().len();
    for (command, lines) in
        [("audit", count), ("audit export", count), ("audit export --format csv", count + 1)]
    {
        let out = world.ok(&format!("paddock {command}"));
        assert!(out.lines().count() == lines && !out.contains(['\x1b', '\u{202e}']), "{out}");
    }
    world.ok(r#"paddock audit export --format csv | python3 -c '
import csv, sys
head, *rows = csv.reader(sys.stdin)
assert {"session_id", "seq", "time", "action", "process", "score", "reason", "policy", "enforcement"} <= set(head)
assert all(len(row) == len(head) and not any(cell.startswith(tuple("=+-@")) for cell in row) for row in rows)'"#);
}
