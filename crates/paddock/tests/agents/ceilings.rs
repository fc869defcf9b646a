//! Each agent shows that its tokens are spent and stops, and outlives a command that is ended.

use crate::stage::{AIDER, Agent, CLAUDE, CODEX, GEMINI, OPENCODE, calls, stage};

fn stops_at_its_tokens(agent: &Agent, ceiling: usize) {
    let world = stage(&["true"; 6]);
    let launch = format!("paddock exec --max-tokens {ceiling} --report ~/report --");
    let ran = world.run(&format!("{}{launch} {}", agent.prelude(), agent.headless));

    let shown = format!("{}{}", ran.out, ran.err).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(shown.contains("Paddock: This session has spent"), "{ran:#?}");
    let used = 1000 * calls(&world).len();
    assert!(ran.err.contains(&format!("paddock: used {used} tokens")), "{ran:#?}");
    assert_eq!(world.ok("jq .tokens.total ~/report"), format!("{used}\n"));
    // An agent may have a side call under way, such as one for a title.
    assert!((ceiling..ceiling + 2000).contains(&used), "{used}");
    let refused: usize = world.ok("jq .blocked_calls ~/report").trim().parse().unwrap();
    assert!((1..=2).contains(&refused), "it has tried {refused} times: {ran:#?}");
}

#[test]
fn claude_code_stops_at_its_tokens() {
    stops_at_its_tokens(&CLAUDE, 2500);
}

#[test]
fn codex_stops_at_its_tokens() {
    stops_at_its_tokens(&CODEX, 2500);
}

#[test]
fn gemini_stops_at_its_tokens() {
    stops_at_its_tokens(&GEMINI, 2500);
}

#[test]
fn opencode_stops_at_its_tokens() {
    stops_at_its_tokens(&OPENCODE, 2500);
}

#[test]
fn aider_stops_at_its_tokens() {
    paddock_testkit::require_tool("aider");
    // One answer for the commands, and then a second prompt.
    let setup = "exec < <(echo work; echo n; echo again)";
    stops_at_its_tokens(&Agent { setup, ..AIDER }, 500);
}

fn outlives_its_commands(agent: &Agent) {
    let hog = "python3 -c \"import time; held = b'x' * (1500 << 20); time.sleep(100)\"";
    let world =
        stage(&[hog, "bash -c 'for _ in {1..300}; do sleep 100 & done; wait'", "touch last"]);
    let launch = "paddock exec --memory 1G --processes 100 --";
    world.ok(&format!("{}{launch} {}", agent.prelude(), agent.headless));
    let heard: String = calls(&world).iter().map(|call| call["tool_results"].to_string()).collect();
    assert!(heard.contains("(--memory)") && heard.contains("(--processes)"), "{heard}");
    assert!(world.read("ws/last").is_some());
}

#[test]
fn claude_code_outlives_its_commands() {
    outlives_its_commands(&CLAUDE);
}

#[test]
fn codex_outlives_its_commands() {
    outlives_its_commands(&CODEX);
}
