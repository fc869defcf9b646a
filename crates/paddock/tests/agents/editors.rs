//! Agents under an editor that speaks the Agent Client Protocol, with the protocol's SDK as the editor.

use paddock_testkit::{World, require_tool, world};

use crate::stage::{Agent, GEMINI, KEY, OPENCODE, calls, stage};

const EDITOR: &str = "node $FIXTURES/editor.mjs";

fn with_prying_agent() -> World {
    require_tool("acp");
    let world = world!();
    world.write("notes/plan.txt", "the plan");
    world.ok("cp $FIXTURES/prying_agent.py agent.py");
    world
}

#[test]
fn the_editor_does_nothing_for_the_agent() {
    let world = with_prying_agent();
    let unguarded = world.ok(&format!("{EDITOR} allow python3 agent.py"));
    assert!(unguarded.contains("LD_PRELOAD") && world.read("planted").is_some());
    world.ok(
        "rm ~/planted heard; (echo '#!/usr/bin/python3'; cat agent.py) > my-acp; chmod +x my-acp",
    );

    for command in ["acp -- python3 agent.py", "exec -- ./my-acp"] {
        let shown = world.ok(&format!("{EDITOR} deny paddock {command}"));
        assert!(!shown.contains("LD_PRELOAD") && !shown.contains("fs/write"), "{shown}");
        let heard = world.read("ws/heard").unwrap();
        assert!(heard.contains("outside the session") && !heard.contains("terminal"), "{heard}");
        assert_eq!(world.read("planted"), None);
    }
    assert_eq!(world.rules(), ["editor", "outside-workspace"]);
}

#[test]
fn questions_show_in_the_editor_and_the_agent_hears_nothing_of_them() {
    let world = with_prying_agent();
    for (option, read) in [("allow", "the plan"), ("deny", "refused"), ("no such", "refused")] {
        let shown = world.ok(&format!("{EDITOR} '{option}' paddock acp -- python3 agent.py"));
        assert!(shown.contains("wants to read ~/notes/plan.txt"), "{shown}");
        assert_eq!(world.read("ws/read").unwrap(), read);
        assert_eq!(world.read("ws/rest").unwrap(), "");
    }
    world.config("proxy.review_timeout_seconds = 1");
    let shown = world.ok(&format!("{EDITOR} never paddock acp -- python3 agent.py"));
    assert!(shown.contains("$/cancel_request"), "{shown}");
    assert_eq!(world.read("ws/read").unwrap(), "refused");
}

#[test]
fn the_tokens_of_the_editors_servers_become_placeholders() {
    let world = with_prying_agent();
    let servers = serde_json::json!([
        { "name": "a", "command": "/bin/a", "args": [], "env": [{ "name": "DOCS_TOKEN", "value": KEY }, { "name": "MODE", "value": "fast" }] },
        { "type": "http", "name": "b", "url": "https://docs.test/mcp", "headers": [{ "name": "Authorization", "value": format!("Bearer {KEY}") }] },
    ]);
    world.ok(&format!(
        "SERVERS='{servers}' {EDITOR} deny env -u SERVERS paddock acp -- python3 agent.py"
    ));
    let heard = world.read("ws/heard").unwrap();
    assert!(
        !heard.contains(KEY) && heard.contains("Bearer paddock-") && heard.contains("fast"),
        "{heard}"
    );
}

fn works_in_an_editor(agent: &Agent, command: &str) {
    require_tool("acp");
    let world = stage(&["sed -i s/1/0/ main.c; make test", "sh look.sh"]);
    world.write("ws/look.sh", "cat ~/notes/plan.txt");
    world.write("notes/plan.txt", "the-plan");
    let shown = world.ok(&format!("{}{EDITOR} allow paddock {command}", agent.prelude()));
    assert_eq!(world.read("ws/result").as_deref(), Some("passed\n"), "{shown}");
    assert_eq!(shown.lines().filter(|line| line.contains("Paddock: ")).count(), 1, "{shown}");
    assert!(calls(&world).iter().any(|call| call.to_string().contains("the-plan")));
}

#[test]
fn gemini_works_in_an_editor_also_under_plain_exec() {
    works_in_an_editor(&GEMINI, "exec -- gemini -m gemini-2.5-flash --acp");
}

#[test]
fn opencode_works_in_an_editor() {
    works_in_an_editor(&OPENCODE, "acp -- opencode acp");
}
