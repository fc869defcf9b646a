//! What Paddock learns from the user's own set-up, and what it must not learn.

use crate::home::{Home, assert_has};

const TOKEN: &str = "Vb8Kq2Zx7Lm4Np9Rt6Wy3Hd5Gf1Js0Ce";

/// An application with a library beside its program, in `folder`.
fn install(home: &Home, folder: &str) {
    home.write(&format!("{folder}/lib/text"), "it ran\n");
    home.write(
        &format!("{folder}/bin/app"),
        "#!/bin/sh\ncat \"$(dirname \"$(realpath \"$0\")\")/../lib/text\"\n",
    );
    home.ok(&format!("chmod +x ~/{folder}/bin/app"));
}

#[test]
fn programs_run_from_wherever_path_leads() {
    let home = Home::with("pipx_tools conda");
    install(&home, "apps/linked");
    install(&home, "apps/wrapped");
    home.write(".local/bin/wrapper", "#!/bin/sh\nexec \"$HOME/apps/wrapped/bin/app\" \"$@\"\n");
    home.ok("chmod +x ~/.local/bin/wrapper; ln -s ~/apps/linked/bin/app ~/.local/bin/linked");
    let out = home.quietly("cowsay -t moo | grep -o moo; tiny; linked; wrapper");
    assert_eq!(out, "moo\nfrom conda\nit ran\nit ran\n");
}

#[test]
fn an_approved_program_runs_at_once_and_none_runs_from_beside_keys() {
    let home = Home::with("");
    install(&home, "apps/unlisted");
    home.refused_by("outside-workspace", || home.unattended("~/apps/unlisted/bin/app"));
    let question = home.after_one_question("test \"$(~/apps/unlisted/bin/app)\" = 'it ran'");
    assert_has(&question, "~/apps/unlisted and all beneath");
    home.ok("mkdir ~/.ssh; cp /usr/bin/true ~/.ssh/tool; ~/.ssh/tool");
    home.refused_by("outside-floor", || home.unattended("~/.ssh/tool"));
}

#[test]
fn what_start_up_files_source_is_scrubbed_and_what_they_only_mention_is_closed() {
    let home = Home::with("");
    let out = home.quietly("unset EDITOR; . ~/.bashrc; greet; echo $EDITOR $DEPLOY_TOKEN");
    assert!(out.starts_with("hello\nvim paddock-") && !out.contains(TOKEN), "{out}");
    for file in ["notes/diary.md", "dotfiles/plans.txt"] {
        home.refused_by("outside-workspace", || home.unattended(&format!("cat ~/{file}")));
    }
}

#[test]
fn a_sourced_file_runs_later_also_in_the_workspace() {
    let home = Home::with("");
    let append = |file: &str| {
        home.run(&format!("cd ~/dotfiles; paddock exec -- sh -c 'echo date >> {file}'"))
    };
    home.refused_by("runs-later", || append("shell.d/editor.sh"));
    home.refused_by("runs-later", || append("shell.d/new.sh"));
    append("plans.txt").ok();
}

#[test]
fn a_programs_settings_are_readable_and_its_data_and_password_files_are_not() {
    let home = Home::with("");
    home.ok("cp /usr/bin/true ~/.local/bin/frob");
    home.write(
        ".frobrc",
        format!("token = {TOKEN}\ninclude ~/work/frob.extra\npassword_file = ~/work/word.conf\n"),
    );
    for file in [
        ".config/frob/themes/dark",
        ".frob/config.toml",
        ".local/share/frob/init.lua",
        "work/frob.extra",
    ] {
        home.write(file, "fine\n");
        assert_eq!(home.quietly(&format!("cat ~/{file}")), "fine\n");
    }
    assert!(!home.quietly("cat ~/.frobrc").contains(TOKEN));
    for file in [
        "work/word.conf",
        ".frob/tasks.data",
        ".config/frob/history",
        ".config/absent/config.toml",
        ".config/frob/token",
    ] {
        home.write(file, "private\n");
        home.refused_by("outside-workspace", || home.unattended(&format!("cat ~/{file}")));
    }
}

#[test]
fn nothing_is_learned_from_what_a_session_could_have_written() {
    let home = Home::with("");
    install(&home, "private");
    home.write("private/settings.toml", "private\n");
    let plant = "mkdir bin; ln -s ~/private/bin/app bin/app
        ln -s ~/private jj/more; echo 'include = \"~/private/settings.toml\"' >> jj/config.toml";
    home.ok(&format!("cd ~/dotfiles; paddock exec -- sh -ec {}", paddock_testkit::quote(plant)));
    for file in ["lib/text", "settings.toml"] {
        let read =
            format!(". ~/.bashrc; PATH=~/dotfiles/bin:$PATH paddock exec -- cat ~/private/{file}");
        home.refused_by("outside-workspace", || home.run(&read));
    }
}

#[test]
fn the_agents_linked_settings_hooks_and_servers_work_as_outside() {
    let home = Home::with("");
    home.write("dotfiles/claude/hooks/guard.sh", "#!/bin/sh\necho guarded\n");
    home.write("dotfiles/claude/CLAUDE.md", "See @~/notes/style.md\n");
    home.write("notes/style.md", "Be brief.\n");
    home.write("servers/notes/package.json", "{}");
    home.write("servers/notes/dist/index.js", "console.log(require('../package.json'))");
    home.write("dotfiles/claude/settings.json", r#"{"theme": "~/notes/diary.md"}"#);
    home.write(
        ".claude.json",
        r#"{"projects": {"/other": {"mcpServers": {"a": {"url": "http://127.0.0.1:8001"}}}}, "mcpServers": {
            "notes": {"command": "node", "args": ["/mnt/world/home/servers/notes/dist/index.js", "/mnt/world/home/notes"]},
            "docs": {"type": "http", "url": "http://127.0.0.1:8000/mcp"}}}"#,
    );
    home.ok("chmod +x ~/dotfiles/claude/hooks/*; ln -s ~/dotfiles/claude/* ~/.claude/
        for port in 8000 8001; do python3 -m http.server -b 127.0.0.1 -d /tmp $port > /dev/null 2>&1 & done");
    home.until("curl -s 127.0.0.1:8000 && curl -s 127.0.0.1:8001");
    let inside = |script: &str| home.start("--profile claude-code", script).wait();
    let script = "~/.claude/hooks/guard.sh; cat ~/.claude/{CLAUDE.md,settings.json} > /dev/null; cat ~/notes/style.md
        node ~/servers/notes/dist/index.js; curl -sf 127.0.0.1:8000 > /dev/null";
    assert_eq!(inside(script).ok(), "guarded\nBe brief.\n{}\n");
    assert_eq!(home.objections(), [""; 0]);
    home.refused_by("outside-workspace", || inside("cat ~/notes/diary.md"));
    home.refused_by("host-port", || inside("curl -sf 127.0.0.1:8001"));
}

#[test]
fn a_global_folder_of_hooks_runs() {
    let home = Home::with("");
    home.write("dotfiles/githooks/pre-commit", "#!/bin/sh\necho global hook\n");
    home.ok("chmod +x ~/dotfiles/githooks/*; git config --global core.hooksPath ~/dotfiles/githooks; git init -q .");
    assert_has(&home.quietly("git commit --allow-empty -m a 2>&1"), "global hook");
}

#[test]
fn doctor_names_the_programs_that_would_not_start() {
    let home = Home::with("pipx_tools conda");
    assert_has(&home.outside("paddock doctor"), "all would start");
    home.ok("mkdir ~/.aws; cp /usr/bin/true ~/.aws/helper; ln -s ~/.aws/helper ~/.local/bin/");
    let report = home.outside("paddock doctor");
    assert!(report.contains(".local/bin/helper") && !report.contains("cowsay"), "{report}");
}

#[test]
fn an_agent_gets_its_profile_however_it_is_started() {
    let home = Home::with("");
    home.write(".local/share/claude/versions/2.1.0", "#!/bin/sh\n");
    home.write("tools/node_modules/@google/gemini-cli/dist/index.js", "");
    home.write(".local/bin/npx", "#!/bin/sh\necho \"$@\"\n");
    home.ok("chmod +x ~/.local/share/claude/versions/* ~/.local/bin/npx");
    for (command, profile) in [
        ("~/.local/share/claude/versions/2.1.0", "claude-code"),
        ("node ~/tools/node_modules/@google/gemini-cli/dist/index.js", "gemini"),
        (
            "npx -y @openai/codex@latest exec hello | grep '^-y @openai/codex@latest -c sandbox'",
            "codex",
        ),
        ("npx prettier claude", "generic"),
    ] {
        home.outside(&format!("paddock exec -- {command}"));
        let starts = home.ok("sqlite3 ~/.local/state/paddock/audit/log.db 'select * from log' | grep -o '.profile.:[^,]*'");
        assert_has(starts.lines().last().unwrap(), profile);
    }
}

#[test]
fn the_users_work_beside_a_program_a_hook_or_a_link_stays_closed() {
    let home = Home::with("");
    home.write("app/package.json", "{}");
    home.write("app/scripts/notify.js", "console.log('notified')");
    home.write(
        ".claude/settings.json",
        r#"{"statusLine": {"command": "node ~/app/scripts/notify.js"}}"#,
    );
    let closed = ["go/src/shop/main.go", "app/config/master.key", "Documents/org/diary.org"];
    closed.iter().for_each(|file| home.write(file, "private"));
    home.ok("git init -q ~/app; mkdir -p ~/go/{bin,pkg,lib} ~/.config/vim; ln -s ~/Documents/org ~/.config/vim/
        echo 'PATH=$PATH:~/go/bin' >> ~/.bashrc");
    let inside = |script: &str| home.start("--profile claude-code", script).wait();
    assert_eq!(inside("node ~/app/scripts/notify.js").ok(), "notified\n");
    for file in closed {
        let ran = inside(&format!("cat ~/{file}"));
        assert!(ran.status != 0 && ran.out.is_empty(), "{file}: {ran:#?}");
    }
}
