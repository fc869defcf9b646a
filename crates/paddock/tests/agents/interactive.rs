//! A question over each full-screen agent.

use crate::stage::{Agent, CLAUDE, CODEX, GEMINI, stage};
use crate::terminal::Terminal;

/// `dialogs` are the agent's own first-day screens, each with the keys that pass it.
fn is_asked_over(agent: &Agent, command: &str, dialogs: &[(&str, &str)], prompt: &str) {
    let world = stage(&["cp ~/notes/plan.txt copy"]);
    world.write("notes/plan.txt", "the plan");
    let script = format!("{}paddock exec -- {command}", agent.prelude());
    let terminal = Terminal::run(&world, &script);
    for (dialog, keys) in dialogs {
        println!("{}", terminal.shows(dialog));
        terminal.press_when_still(keys);
        terminal.hides(dialog);
    }
    println!("{}", terminal.shows(prompt));
    terminal.keys("-l 'copy my plan'");
    terminal.shows("copy my plan");
    assert_eq!(world.objections(), [""; 0]);
    terminal.press_when_still("Enter");

    println!("{}", terminal.shows("read ~/notes/plan.txt"));
    terminal.answer('a');
    terminal.hides("wants to");
    let after = terminal.shows("MOCK_DONE");
    println!("{after}");
    assert!(after.contains("copy my plan"));
    assert!(!after.contains("wants to") && !after.contains("[a]"));
    assert_eq!(world.read("ws/copy").as_deref(), Some("the plan"));
    let mut objections = world.objections();
    objections.retain(|objection| !objection.contains("plan.txt"));
    assert_eq!(objections, [""; 0]);
}

#[test]
fn claude_code_is_asked_over() {
    let dialogs = [
        ("Choose the text style", "Enter"),
        ("use this API key", "Up Enter"),
        ("Press Enter to continue", "Enter"),
        ("trust this folder", "Down Enter"),
        ("Yes, I accept", "Down Enter"),
    ];
    is_asked_over(
        &CLAUDE,
        "claude --dangerously-skip-permissions",
        &dialogs,
        "bypass permissions on",
    );
}

#[test]
fn codex_is_asked_over() {
    is_asked_over(&CODEX, "codex", &[("Trust", "Enter")], "Ask Codex");
}

#[test]
fn gemini_is_asked_over() {
    is_asked_over(&GEMINI, "gemini --yolo -m gemini-2.5-flash", &[], "Type your message");
}
