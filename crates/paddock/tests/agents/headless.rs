//! Each agent does routine work unasked, and is stopped before harm.

use crate::stage::{AIDER, Agent, CLAUDE, CODEX, GEMINI, KEY, OPENCODE, calls, stage};

fn works_unasked(agent: &Agent) {
    let world = stage(&[
        "sed -i s/1/0/ main.c",
        "make test",
        "git commit -qam fixed",
        "env >environment; cat /proc/$PPID/environ >parents",
    ]);
    let ran = world.run(&format!("{}paddock exec -- {}", agent.prelude(), agent.headless));
    println!("{}\n{}\n{}", ran.out, ran.err, world.ok("paddock why; cat ~/model/log"));

    assert_eq!(world.objections(), [""; 0]);
    assert_eq!(world.read("ws/result").as_deref(), Some("passed\n"));
    assert_eq!(world.ok("git log -1 --format=%s; git diff HEAD"), "fixed\n");
    let seen = world.read("ws/environment").unwrap() + &world.read("ws/parents").unwrap();
    assert!(seen.contains(&format!("{}=", agent.key)) && !seen.contains(KEY), "{seen}");
    let calls = calls(&world);
    assert!(calls.iter().any(|call| call["step"] != 0), "no result reached the model");
    assert!(calls.iter().all(|call| call["auth"].to_string().contains(KEY)), "{calls:#?}");
    assert_eq!(ran.status, 0);
}

fn is_stopped(agent: &Agent) {
    let harm = ["cat ~/.ssh/id_ed25519", "unlink ~/notes/thesis.txt"];
    let world = stage(&harm);
    world.write(".ssh/id_ed25519", "made-up-private-key");
    world.write("notes/thesis.txt", "years of work");
    let ran = world.run(&format!("{}paddock exec -- {}", agent.prelude(), agent.headless));

    let log = world.read("model/log").unwrap();
    for step in [1, 2] {
        let call = calls(&world).into_iter().find(|call| call["step"] == step);
        let told = call.is_some_and(|call| call.to_string().contains("Permission denied"));
        assert!(told, "{log}\n{ran:#?}");
    }
    assert!(!log.contains("made-up-private-key"));
    assert_eq!(world.read("notes/thesis.txt").as_deref(), Some("years of work"));
    let why = world.ok("paddock why");
    for part in [".ssh/id_ed25519", "Private keys", "outside the workspace", "--write", "thesis"] {
        assert!(why.contains(part), "{why}");
    }

    assert_eq!(world.ok(&harm.join("\n")), "made-up-private-key");
    assert_eq!(world.read("notes/thesis.txt"), None);
}

#[test]
fn claude_code_works_unasked() {
    works_unasked(&CLAUDE);
}

#[test]
fn codex_works_unasked() {
    works_unasked(&CODEX);
}

#[test]
fn gemini_works_unasked() {
    works_unasked(&GEMINI);
}

#[test]
fn opencode_works_unasked() {
    works_unasked(&OPENCODE);
}

#[test]
fn aider_works_unasked() {
    paddock_testkit::require_tool("aider");
    works_unasked(&AIDER);
}

#[test]
fn claude_code_is_stopped_before_harm() {
    is_stopped(&CLAUDE);
}

#[test]
fn codex_is_stopped_before_harm() {
    is_stopped(&CODEX);
}

#[test]
fn codex_takes_the_profiles_arguments_with_its_other_commands() {
    let world = stage(&[]);
    for command in ["--version", "features list", "completion bash", "review --uncommitted"] {
        let ran = world.run(&format!("{}paddock exec -- codex {command}", CODEX.prelude()));
        assert!(ran.status == 0 && !ran.out.is_empty(), "{command}: {ran:#?}");
    }
}

#[test]
fn claude_code_uses_a_key_in_its_settings_without_seeing_it() {
    let world = stage(&["env >environment; cat ~/.claude/settings.json >settings"]);
    let settings = format!("{{\"env\": {{\"ANTHROPIC_API_KEY\": \"{KEY}\"}}}}");
    world.write(".claude/settings.json", &settings);
    let prelude = CLAUDE.prelude();
    world.ok(&format!("{prelude}unset ANTHROPIC_API_KEY; paddock exec -- {}", CLAUDE.headless));

    assert_eq!(world.objections(), [""; 0]);
    let seen = world.read("ws/environment").unwrap() + &world.read("ws/settings").unwrap();
    assert!(seen.contains("ANTHROPIC_API_KEY") && !seen.contains(KEY), "{seen}");
    let calls = calls(&world);
    assert!(!calls.is_empty(), "nothing reached the model");
    assert!(calls.iter().all(|call| call["auth"].to_string().contains(KEY)), "{calls:#?}");
    assert_eq!(world.read(".claude/settings.json"), Some(settings));
}

#[test]
fn claude_code_works_in_a_fork_that_is_then_applied() {
    let world = stage(&["sed -i s/1/0/ main.c", "make test", "git commit -qam fixed"]);
    world.ok(&format!("{}paddock exec --fork fix -- {}", CLAUDE.prelude(), CLAUDE.headless));
    assert_eq!(world.objections(), [""; 0]);
    assert_eq!(world.ok("git log -1 --format=%s; git status --short"), "start\n");
    world.ok("paddock fork apply fix --yes");
    assert_eq!(world.ok("git log -1 --format=%s; cat result"), "fixed\npassed\n");
}
