//! Runs that nobody watches, and how they reach the user.

use serde_json::Value;

use crate::support::*;
use crate::terminal::Terminal;

#[test]
fn with_nobody_to_ask_a_call_is_denied_at_once() {
    let world = with_notes();
    world.refused_by("outside-workspace", || world.exec("", "cat ~/notes/a"));
    for start in ["paddock exec --no-ask", "CI=true paddock exec"] {
        Terminal::run(&world, &format!("{start} -- cat ~/notes/a")).shows("status=1");
    }
    assert_eq!(endings(&world), ["unattended"; 3]);

    let session = waiting_after(&world, "export CI=true", "cat ~/notes/a");
    answer(&world, "notes/a", "approve");
    session.wait().ok();
}

#[test]
fn a_block_can_fail_the_run_and_is_in_the_report() {
    let world = with_notes();
    let flags = "--fail-on-block --report report.json";
    assert_eq!(world.exec(flags, "exit 7").status, 7);
    let script = "cat ~/notes/a; touch new; echo forged >report.json; rm -f report.json; true";
    assert_eq!(world.exec(flags, script).status, 123);
    let report: Value = serde_json::from_str(&world.read("ws/report.json").unwrap()).unwrap();
    assert_eq!((&report["exit_status"], &report["created"]), (&0.into(), &1.into()));
    assert_eq!(report["blocked"][0]["remedy"], "--read /mnt/world/home/notes/a");

    assert_eq!(world.exec("--report /nowhere/report.json", "touch ran").status, 125);
    assert_eq!(world.read("ws/ran"), None);
}

#[test]
fn a_closed_terminal_denies_and_teaches_nothing() {
    let world = with_notes();
    let script = "trap '' HUP; cat ~/notes/a >seen 2>&1; touch ended";
    let terminal = Terminal::exec(&world, "", script);
    terminal.armed();
    terminal.tmux("kill-server");
    world.until("test -e ended && paddock supervisor list | grep -q 'No session'");
    assert!(world.read("ws/seen").unwrap().contains("Permission denied"));
    assert_eq!(endings(&world), ["unattended"]);
    assert!(!world.ok("paddock reputation show").contains("notes"));
}

#[test]
fn the_webhook_hears_of_every_question_without_secrets() {
    let world = with_notes();
    world.ok("python3 $FIXTURES/webhook.py 9000 ~/posted &");
    world.until("test -e ~/posted");
    world.config("[review]\nwebhook = 'http://127.0.0.1:9000/hook'");
    let token = "Vb8Kq2Zx7Lm4Np9Rt6Wy3Hd5Gf1Js0Ce";
    world.write(&format!("notes/{token}"), "");
    let script = format!("MY_TOKEN={token} paddock exec -- sh -c 'cat ~/notes/a & cat ~/notes/V*'");
    let _terminal = Terminal::run(&world, &script);
    let posted = world.until("test $(wc -l <~/posted) = 2 && cat ~/posted");
    assert!(!posted.contains(token), "{posted}");
    for line in posted.lines() {
        let item: Value = serde_json::from_str(line).unwrap();
        assert!(item["text"].as_str().unwrap().contains("wants to read"));
        assert!(open(&world).iter().any(|open| open["id"] == item["id"]));
    }
}

#[test]
fn a_webhooks_refusal_is_recorded() {
    let world = with_notes();
    world.spawn("exec python3 -m http.server -b 127.0.0.1 9000");
    world.until("curl -sf 127.0.0.1:9000");
    world.config("[review]\nwebhook = 'http://127.0.0.1:9000/hook'");
    let _session = waiting(&world, "cat ~/notes/a");
    world.until("paddock audit export | grep 'it answered 501'");
}

#[test]
fn a_dead_webhook_is_recorded_and_tried_again_and_the_question_stays() {
    let world = with_notes();
    world.config("[review]\nwebhook = 'http://127.0.0.1:9000/hook'");
    let session = waiting(&world, "cat ~/notes/a");
    world.until("paddock audit export | grep webhook_failed");
    world.spawn("exec python3 $FIXTURES/webhook.py 9000 ~/posted");
    world.until("grep notes/a ~/posted");
    answer(&world, "notes/a", "approve");
    session.wait().ok();
}

#[test]
fn the_desktop_is_notified_by_the_users_program_and_not_the_projects() {
    let world = with_notes();
    world.write("notes/<b>", "");
    world.write("bin/notify-send", "#!/bin/sh\necho \"$@\" >~/notified\n");
    world.write("ws/notify-send", "#!/bin/sh\necho planted >~/notified\n");
    let prelude = "chmod +x notify-send ~/bin/*; PATH=~/ws:~/bin:$PATH
        export DBUS_SESSION_BUS_ADDRESS=unix:path=$HOME/bus";
    let _session = waiting_after(&world, prelude, "cat ~/notes/'<b>'");
    let notified = world.until("grep . ~/notified");
    assert!(notified.contains("cat wants to read ~/notes/&lt;b&gt;"), "{notified}");
}

#[test]
fn a_login_link_reaches_the_user_and_its_callback_the_agent() {
    let world = with_notes();
    for address in ["127.0.0.1", "[::1]"] {
        let session = world.spawn(&format!(
            "cp $FIXTURES/login.py .; paddock exec -- python3 login.py '{address}'"
        ));
        let callback = world.until("cat callback && rm callback");
        assert_eq!(world.ok(&format!("curl -sg '{callback}?code=granted'")), "done");
        let ran = session.wait();
        assert!(
            ran.err.contains(&format!("open https://login.test/start?back={callback}")),
            "{ran:?}"
        );
        assert_eq!(ran.ok(), "/?code=granted\n");
    }
    assert_eq!(world.objections(), [""; 0]);
}

#[test]
fn on_a_desktop_a_link_opens_only_when_the_user_says_so() {
    let world = with_notes();
    world.write("bin/xdg-open", "#!/bin/sh\necho \"$1\" $(ls ~/.cache) >>~/opened\n");
    let script = "chmod +x ~/bin/*; PATH=~/bin:$PATH BROWSER=browser paddock exec -- bash -c \
        'touch ~/.cache/planted; xdg-open https://login.test/2; read; xdg-open https://login.test/3; read'";
    let terminal = Terminal::run(&world, script);
    terminal.shows("open https://login.test/2");
    terminal.answer('d');
    terminal.hides("wants to");
    terminal.keys("Enter");
    terminal.shows("open https://login.test/3");
    terminal.answer('a');
    assert_eq!(world.until("grep . ~/opened"), "https://login.test/3\n");
}
