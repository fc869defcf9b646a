//! What `proxy test` prints, and what it does with bad input.

use paddock_testkit::{quote, world};
use serde_json::json;

use crate::support::{action, judge, lines, verdict};

#[test]
fn the_exit_status_is_the_verdict_and_a_failure_is_none_of_them() {
    let world = world!();
    for (what, status) in [("read a", 0), ("write /srv/a", 1), ("read ~/.ssh/id_rsa", 2)] {
        let ran = world.run(&format!("paddock proxy test {}", quote(&action(what).to_string())));
        assert_eq!(ran.status, status);
        let mut wanted = paddock_policy::Filter::ALL
            .map(paddock_policy::Filter::name)
            .into_iter()
            .chain(["Verdict:", "Score:", "\nEval time:"]);
        assert!(wanted.all(|word| ran.out.contains(word)), "{}", ran.out);
    }
    for bad in [
        "",
        "{",
        "[]",
        "null",
        r#"{"type":"Launch"}"#,
        r#"{"type":"FileRead"}"#,
        r#"{"type":"FileRead","path":"a","path":"b"}"#,
        r#"{"type":"NetConnect","address":"a","port":65536}"#,
    ] {
        let ran = world.run(&format!("paddock proxy test {}", quote(bad)));
        assert!(
            ran.status == 125 && ran.out.is_empty() && ran.err.contains("not an action"),
            "{bad}: {ran:?}"
        );
    }
    assert_eq!(world.ok("paddock audit export"), "", "a dry run records nothing");
}

#[test]
fn in_a_stream_each_bad_line_is_denied_and_the_rest_go_on() {
    let world = world!();
    let good = action("read a").to_string().into_bytes();
    let input = [
        b"{".to_vec(),
        vec![0xff, 0],
        vec![b'['; 100_000],
        vec![b' '; 5 << 20].into_iter().chain(good.clone()).collect(),
        good,
    ];
    world.write("input", input.join(&b"\r\n"[..]));
    let results = lines(&world.ok("paddock proxy test - < ~/input"));
    assert_eq!(
        results.iter().map(verdict).collect::<Vec<_>>(),
        ["deny", "deny", "deny", "deny", "allow"]
    );
}

#[test]
fn what_is_malformed_or_past_a_limit_is_never_allowed() {
    let world = world!();
    let shell = |command: String| json!({"type": "ShellExec", "command": command});
    let actions = [
        shell("a ".repeat(600_000)),
        shell("$(".repeat(50_000)),
        shell(format!("{}ls", "env ".repeat(1000))),
        shell("ls\0".into()),
        action(&format!("read {}", "a/".repeat(1_000_000))),
        action("read "),
        action("read a\0b"),
        action("connect a\tb 80"),
        action("dns "),
        action("GET not-a-url"),
        action("GET file:///etc/passwd"),
        action(&format!("GET https://github.com/{}", "a".repeat(300_000))),
        action("G(T https://github.com/"),
    ];
    for (at, result) in judge(&world, "paddock proxy test", &actions).iter().enumerate() {
        assert_eq!(verdict(result), "deny", "action {at}");
    }
}
