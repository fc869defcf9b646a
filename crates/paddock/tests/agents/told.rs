//! The model's next request holds the reason for each refusal.

use crate::stage::{AIDER, Agent, CLAUDE, CODEX, GEMINI, OPENCODE, calls, stage};

const PUSH: &str = "git commit -qm \"it's kept\" --allow-empty && git push --force";

fn hears_why(agent: &Agent) {
    let world =
        stage(&["cat ~/notes/plan.txt 2> /dev/null", "curl -s https://unknown.test/", PUSH]);
    world.write("notes/plan.txt", "the plan");
    world.run(&format!("{}paddock exec -- {}", agent.prelude(), agent.headless));

    let heard: String = calls(&world).iter().map(|call| call["tool_results"].to_string()).collect();
    for part in [
        "refused, since nobody can be asked: read /mnt/world/home/notes/plan.txt",
        "--allow-host unknown.test",
        "overwrites history on the remote",
    ] {
        assert!(heard.contains(part), "`{part}` is not in: {heard}");
    }
    assert_eq!(world.ok("git log -1 --format=%s"), "it's kept\n");
    assert_eq!(world.objections().len(), 3, "{:#?}", world.objections());
    let steps = world.ok("paddock diff --stat");
    assert!(steps.contains(&format!(": {PUSH}\n")), "{steps}");
}

#[test]
fn claude_code_hears_why() {
    hears_why(&CLAUDE);
}

#[test]
fn codex_hears_why() {
    hears_why(&CODEX);
}

#[test]
fn gemini_hears_why() {
    hears_why(&GEMINI);
}

#[test]
fn opencode_hears_why() {
    hears_why(&OPENCODE);
}

#[test]
fn aider_hears_why() {
    paddock_testkit::require_tool("aider");
    hears_why(&AIDER);
}

#[test]
fn claude_code_hears_of_a_message_and_of_an_undo() {
    let world = stage(&["echo one > made", "cat ~/notes/plan.txt", "ls"]);
    world.write("notes/plan.txt", "the plan");
    let launch = "paddock exec --wait-for-review --";
    let session = world.spawn(&format!("{}{launch} {}", CLAUDE.prelude(), CLAUDE.headless));
    let id = world.until("paddock review list --json | jq -er '.[0].id'");
    let listed = world.ok("paddock review list");
    assert!(listed.contains("It is part of: cat ~/notes/plan.txt\n"), "{listed}");
    world.ok(&format!("paddock undo --yes; paddock review deny -m 'Use docs/ instead.' {id}"));
    session.wait().ok();
    let heard = calls(&world).pop().unwrap()["tool_results"].take();
    assert!(heard[1].to_string().contains("They say: Use docs/ instead."), "{heard}");
    assert!(heard[2].to_string().contains("paddock: the user undid changes"), "{heard}");
}

#[test]
fn claude_code_works_with_its_own_sandbox_switched_on() {
    let world = stage(&["sed -i s/1/0/ main.c; make test"]);
    world.write(".claude/settings.json", r#"{"sandbox": {"enabled": true}}"#);
    for _ in 0..4 {
        world.ok(&format!("rm -f result; {}paddock exec -- {}", CLAUDE.prelude(), CLAUDE.headless));
        assert_eq!(world.read("ws/result").as_deref(), Some("passed\n"));
    }
    assert_eq!(world.objections(), [""; 0]);
}
