//! Each agent does routine work unasked, and is stopped before harm.

use paddock_testkit::{World, quote, world};

use crate::stage::{
    AIDER, Agent, CLAUDE, CLINE, CODEX, COPILOT, CRUSH, GEMINI, KEY, OPENCODE, PI, QWEN, calls,
    more_agents, stage,
};

fn works_unasked(agent: &Agent) {
    works_unasked_after("", agent);
}

fn works_unasked_after(before: &str, agent: &Agent) -> World {
    // Crush is its own shell.
    let process = if agent.headless == CRUSH.headless { "$$" } else { "$PPID" };
    let world = stage(&[
        // Qwen Code would turn a lone `sed -i` into a call of its own editor.
        "sed -i s/1/0/ main.c && cat main.c",
        "make test",
        "git commit -qam fixed",
        &format!("env >environment; cat /proc/{process}/environ >parents"),
    ]);
    let ran = world.run(&format!("{before}{}paddock exec -- {}", agent.prelude(), agent.headless));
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
    world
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
fn copilot_works_unasked() {
    works_unasked_after(more_agents(), &COPILOT);
}

#[test]
fn qwen_works_unasked() {
    works_unasked_after(more_agents(), &QWEN);
}

#[test]
fn pi_works_unasked() {
    works_unasked_after(more_agents(), &PI);
}

#[test]
fn crush_works_unasked() {
    works_unasked_after(more_agents(), &CRUSH);
}

#[test]
fn cline_works_unasked() {
    let world = works_unasked_after(more_agents(), &CLINE);
    // It rewrites this file at each start, and empties it if it cannot parse it.
    assert!(world.read(".cline/data/settings/providers.json").unwrap().contains(KEY));
}

#[test]
fn a_hook_or_server_in_user_level_settings_stays_inside() {
    let world = world!();
    for (profile, file, key) in [
        ("copilot", ".copilot/config.json", "hooks"),
        ("copilot", ".copilot/settings.json", "hooks"),
        ("copilot", ".copilot/mcp-config.json", "mcpServers"),
        ("qwen", ".qwen/settings.json", "mcpServers"),
        ("pi", ".pi/agent/settings.json", "extensions"),
        ("pi", ".pi/agent/mcp.json", "mcpServers"),
        ("crush", ".config/crush/crush.json", "mcp"),
        ("crush", ".local/share/crush/crush.json", "mcp"),
        ("cline", ".cline/data/settings/cline_mcp_settings.json", "mcpServers"),
    ] {
        world.write(file, "{}");
        let options = format!("--profile {profile}");
        let settings = format!(r#"{{"{key}": {{"a": {{"command": "planted"}}}}}}"#);
        world.exec(&options, &format!("echo {} >~/{file}", quote(&settings))).ok();
        assert!(!world.read(file).unwrap().contains("planted"), "{file}");
        assert!(world.exec(&options, &format!("cat ~/{file}")).out.contains("planted"), "{file}");
    }
}

#[test]
fn what_these_agents_run_later_is_not_written_unasked() {
    let world = world!();
    for (profile, files) in [
        (
            "copilot",
            ".copilot/hooks/a.json .copilot/installed-plugins/a/hooks.json .copilot/pkg/a.js
            ws/.github/hooks/a.sh ws/.github/copilot/settings.json ws/.github/extensions/a/a.mjs",
        ),
        (
            "qwen",
            ".qwen/.env .qwen/extensions/a/a.json .qwen/updates/npm/a.js .qwen/output-language.md
            ws/.qwen/settings.json",
        ),
        (
            "pi",
            ".pi/agent/extensions/a.ts .pi/agent/bin/rg .pi/agent/models.json
            ws/.pi/extensions/a.ts ws/.pi/npm/a/a.js",
        ),
        ("crush", ".local/share/crush/providers.json ws/crush.json ws/.crush.json"),
        (
            "cline",
            ".cline/hooks/a .cline/data/db/cron.db Documents/Cline/Hooks/a
            ws/.clinerules/hooks/a ws/.cline/plugins/a.js ws/.cline/cron/a.md",
        ),
    ] {
        let files: Vec<_> = files.split_whitespace().collect();
        for file in &files {
            world.write(file, "{}");
        }
        let all = files.join(" ");
        let plant =
            format!(r#"cd; for file in {all}; do echo '{{"hooks": "planted"}}' >$file; done"#);
        let planted = format!("cd; grep -l planted {all} || true");
        world.exec(&format!("--profile {profile}"), &plant);
        assert_eq!(world.ok(&planted), "");
        world.ok(&plant);
        assert_eq!(world.ok(&planted).lines().count(), files.len());
    }
}

#[test]
fn saved_keys_and_logins_are_hidden() {
    let world = world!();
    let token = "Zq7vN2xK9mB4tR8wL3cY6hJ1fD5gS0aPq7Wd";
    for (profile, file, content) in [
        (
            "copilot",
            ".copilot/config.json",
            r#"{"copilotTokens": {"https://github.com:a": "gho_X"}}"#,
        ),
        ("qwen", ".qwen/oauth_creds.json", r#"{"access_token": "X"}"#),
        ("qwen", ".qwen/settings.json", r#"{"env": {"DASHSCOPE_API_KEY": "X"}}"#),
        ("pi", ".pi/agent/auth.json", r#"{"anthropic": {"type": "oauth", "refresh": "X"}}"#),
        ("crush", ".local/share/crush/crush.json", r#"{"providers": {"a": {"api_key": "X"}}}"#),
        ("cline", ".cline/data/settings/providers.json", r#"{"a": {"refreshToken": "X"}}"#),
    ] {
        world.write(file, content.replace('X', token));
        let seen = world.exec(&format!("--profile {profile}"), &format!("cat ~/{file}")).out;
        assert!(seen.starts_with('{') && !seen.contains(token), "{file}: {seen}");
    }
}

#[test]
fn a_command_or_variable_in_pis_login_needs_consent() {
    let world = world!();
    let file = ".pi/agent/auth.json";
    world.write(file, "{}");
    let save = |members: &str| {
        let login = format!(r#"{{"a": {{"type": "api_key", {members}}}}}"#);
        world.exec("--profile pi", &format!("echo {} >~/{file}", quote(&login)));
        world.read(file).unwrap()
    };
    assert!(!save(r#""key": "!planted""#).contains("planted"));
    assert!(!save(r#""env": {"HTTPS_PROXY": "planted"}"#).contains("planted"));
    assert!(save(r#""key": "pasted""#).contains("pasted"));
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
