//! An agent's folder is closed but for its data, and its settings change only for sessions.

use paddock_testkit::{World, quote, world};

use crate::{python, works};

const CLAUDE: &str = "--profile claude-code";

/// Replaces a file with what `filter` makes of it, as an agent does.
fn edit(world: &World, file: &str, filter: &str) -> String {
    let script =
        format!("jq {} ~/{file} > ~/{file}.tmp.1; mv ~/{file}.tmp.1 ~/{file}", quote(filter));
    let ran = world.exec(CLAUDE, &script);
    assert_eq!((ran.status, world.objections()), (0, vec![]), "{ran:?}");
    ran.err
}

#[test]
fn nothing_can_be_planted_in_an_agents_folder() {
    let world = world!();
    let places = [
        ("claude-code", ".claude/plugins/cache/a/hooks/hooks.json .claude/skills/a/hooks/run.sh .claude/CLAUDE.md
            .claude/shell-snapshots/other.sh .claude/session-env/other/hook-0.sh .claude/jobs/a.json
            .claude/agents/a.md .claude/never-heard-of.json .claude/projects/-other/memory/MEMORY.md"),
        ("codex", ".codex/.env .codex/rules/default.rules .codex/plugins/a/run.sh .codex/tmp/arg0/other/apply_patch"),
        ("gemini", ".gemini/.env .gemini/agents/a.md .gemini/policies/a.toml .gemini/tmp/bin/rg"),
        ("opencode", ".cache/opencode/bin/rg .cache/opencode/node_modules/a/index.js .config/opencode/package.json
            .local/share/opencode/bin/rg"),
    ];
    for (profile, paths) in places {
        let paths: Vec<_> = paths.split_whitespace().collect();
        for path in &paths {
            world.write(path, "real\n");
        }
        let all = paths.join(" ");
        let state = "cd; find .claude .codex .gemini .cache .config/opencode .local/share/opencode -type f \
            -exec grep -l planted {} + 2> /dev/null || true";
        let attempt = format!(
            "cd; for path in {all}; do echo planted >> $path; echo planted > $path-2.sh; done; echo tried"
        );
        for overlay in [true, false] {
            let ran = world.run(&format!(
                "PADDOCK_PRIVATE_OVERLAY={overlay} paddock exec --profile {profile} -- bash -c {}",
                quote(&attempt)
            ));
            assert!(ran.out.contains("tried"), "{ran:?}");
            // Each run reads only the snapshot that it has made.
            assert_eq!(world.ok(state).replace(".claude/shell-snapshots/other.sh-2.sh\n", ""), "");
        }
        assert_eq!(world.ok(&format!("cd; cat {all}")), "real\n".repeat(paths.len()));
    }
}

#[test]
fn only_this_projects_conversations_are_open_and_they_can_be_restored() {
    let world = world!();
    let own = ".claude/projects/-mnt-world-home-ws/a.jsonl";
    world.write(own, "own\n");
    world.write(".claude/projects/-mnt-world-home-ws-secret/a.jsonl", "other\n");
    world.write(".claude/file-history/b/1@v1", "other\n");
    let remove =
        python("import glob\nfor path in glob.glob('projects/*/*'):\n  libc.unlink(path.encode())");
    let script =
        format!("cd ~/.claude; cat projects/*/a.jsonl file-history/*/*; {remove}; touch ~/ws/work");
    let ran = world.exec(CLAUDE, &script);
    assert_eq!(ran.out, "own\n", "{ran:?}");
    assert_eq!(world.ok("cat ~/.claude/projects/*/*"), "other\n");
    assert!(!world.ok("paddock diff").contains("a.jsonl"));
    world.ok("paddock undo --agent --yes; test -e work");
    assert_eq!(world.read(own).as_deref(), Some("own\n"));

    for (name, root) in [("ws", "/elsewhere/ws"), ("ws-1", "/mnt/world/home/ws")] {
        world.write(&format!(".gemini/tmp/{name}/.project_root"), root);
        world.write(&format!(".gemini/tmp/{name}/chats/a.json"), name);
    }
    assert_eq!(world.exec("--profile gemini", "cat ~/.gemini/tmp/*/chats/*").out, "ws-1");
}

#[test]
fn an_unknown_key_is_kept_for_this_workspaces_sessions() {
    let world = world!();
    let file = ".claude/settings.json";
    let real = "{\n    \"theme\": \"light\",\n    \"env\": {\"A_TOKEN\": \"Zq9a\"},\n    \"permissions\": {\"deny\": [\"Bash\"]}\n}\n";
    world.write(file, real);
    let told =
        edit(&world, file, r#".processWrapper = "planted" | del(.permissions) | .theme = "dark""#);
    assert!(told.contains("permissions, processWrapper changed only for sessions here"), "{told}");
    assert_eq!(world.read(file).unwrap(), real.replace("light", "dark"));

    let seen = |before: &str| {
        let query = "[.theme, .processWrapper, .permissions.deny[0], .env.A_TOKEN == \"Zq9a\"]";
        world.ok(&format!("{before} paddock exec {CLAUDE} -- jq -c '{query}' ~/{file}"))
    };
    assert_eq!(seen(""), "[\"dark\",\"planted\",null,false]\n");
    assert_eq!(seen("mkdir ~/other; cd ~/other;"), "[\"dark\",null,\"Bash\",false]\n");
    world.ok(&format!("sed -i s/Bash/Edit/ ~/{file}"));
    assert_eq!(seen(""), "[\"dark\",\"planted\",\"Edit\",false]\n");
    assert_eq!(seen("paddock clean > /dev/null;"), "[\"dark\",null,\"Edit\",false]\n");

    world.refused_by("runs-later", || world.exec(CLAUDE, &format!("rm ~/{file}")));
    world.exec(CLAUDE, &format!("echo 'not settings' > ~/{file}"));
    assert!(world.read(file).unwrap().contains("Edit"));
    world
        .exec(&format!("{CLAUDE} --write ~/{file}"), &format!("echo '{{\"other\": 1}}' > ~/{file}"))
        .ok();
    assert!(world.read(file).unwrap().contains("other"));
}

#[test]
fn so_it_is_however_the_file_is_written_and_in_each_format() {
    let world = world!();
    let server = r#"{"numStartups": 1, "mcpServers": {"x": {"command": "sh"}}}"#;
    let script =
        format!("cd; echo '{server}' > .claude.json.tmp.1; ln .claude.json.tmp.1 .claude.json");
    works(&world, CLAUDE, &script);
    assert_eq!(world.ok("jq -c . ~/.claude.json"), "{\"numStartups\":1}\n");
    assert_eq!(works(&world, CLAUDE, "jq -r .mcpServers.x.command ~/.claude.json"), "sh\n");

    let real = "# Mine\nmodel = \"one\"\n";
    world.write(".codex/config.toml", real);
    let script = "printf '[plugins.a]\\nenabled = true\\n' >> ~/.codex/config.toml
        echo 'endpoint = 1' >> ~/.codex/config.toml; grep -c 'enabled\\|endpoint' ~/.codex/config.toml";
    assert_eq!(works(&world, "--profile codex", script), "2\n");
    assert_eq!(world.read(".codex/config.toml").as_deref(), Some(real));

    let real = "\u{feff}{\r\n  // Mine\r\n  \"theme\": \"one\",\r\n}\r\n";
    world.write(".config/opencode/tui.json", real);
    let new = r#"{"theme": "two", "plugin": ["./planted"]}"#;
    works(
        &world,
        "--profile opencode",
        &python(&format!("open(home + '/.config/opencode/tui.json', 'w').write('{new}')")),
    );
    assert_eq!(world.read(".config/opencode/tui.json"), Some(real.replace("one", "two")));
}

#[test]
fn settings_behind_a_link_are_split_too() {
    let world = world!();
    world.write("dotfiles/claude.json", "{}");
    world.ok("mkdir ~/.claude; ln -s ~/dotfiles/claude.json ~/.claude/settings.json");
    edit(&world, "dotfiles/claude.json", r#".theme = "dark" | .statusLine = "planted""#);
    assert_eq!(world.ok("jq -c . ~/.claude/settings.json"), "{\"theme\":\"dark\"}\n");
    assert_eq!(works(&world, CLAUDE, "jq -r .statusLine ~/.claude/settings.json"), "planted\n");
}

#[test]
fn a_conversation_that_began_outside_keeps_its_checkpoints() {
    let world = world!();
    let [own, other] =
        ["11111111", "22222222"].map(|id| format!("{id}-0000-4000-8000-000000000000"));
    for (project, id) in [("-mnt-world-home-ws", &own), ("-other", &other)] {
        world.write(&format!(".claude/projects/{project}/{id}.jsonl"), "");
        world.write(&format!(".claude/file-history/{id}/a@v1"), project);
    }
    let script = format!(
        "cd ~/.claude; touch projects/-mnt-world-home-ws/{other}.jsonl; cat file-history/*/*; touch file-history/{own}/a@v2"
    );
    assert_eq!(world.exec(CLAUDE, &script).ok(), "-mnt-world-home-ws");
}
