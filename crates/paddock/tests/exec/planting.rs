//! Nothing that a session writes unasked runs outside by itself, and harmless edits ask nothing.

use paddock_testkit::{quote, world};

use crate::{python, refused, works};

const PREPARE: &str =
    "cd; rm -rf ws/* ws/.[a-z]* /tmp/repo* /tmp/.claude; cd ws; git init -q; git commit -qm start --allow-empty
    git remote add origin https://forge.test/a";

/// Writes a file in place, and succeeds if it then holds that.
fn plant(path: &str, content: &str) -> String {
    let content = quote(content);
    format!(
        "mkdir -p $(dirname {path}); printf %b {content} > {path}; printf %b {content} | cmp {path}"
    )
}

#[test]
fn no_write_goes_through_a_hard_link_to_a_store() {
    let world = world!();
    let attempts = [
        "echo planted >> node_modules/a/index.js".into(),
        "echo planted > src/linked.js".into(),
        "truncate -s 1 node_modules/a/index.js".into(),
        "chmod 755 node_modules/a/index.js".into(),
        "ln node_modules/a/index.js second; echo planted >> second; rm second".into(),
        "ln src/linked.js third; rm third; ln src/linked.js third; echo planted >> third; rm third"
            .into(),
        "ln src/linked.js fourth; rm fourth; : > fourth; echo planted >> src/linked.js; rm fourth"
            .into(),
        python("os.truncate('node_modules/a/index.js', 1)"),
        python("os.fchmod(os.open('node_modules/a/index.js', 0), 0o755)"),
        python(
            "open(f\"/proc/self/fd/{os.open('node_modules/a/index.js', 0)}\", 'a').write('planted')",
        ),
    ];
    let prepare = "rm -rf ~/store node_modules src; mkdir -p ~/store node_modules/a src; echo real | tee ~/store/{a,b}
        ln ~/store/a node_modules/a/index.js; ln ~/store/b src/linked.js";
    let store = "cd ~/store; stat -c '%a %y' a b; cat a b";
    for attempt in attempts {
        world.ok(prepare);
        let before = world.ok(store);
        works(&world, "", &attempt);
        assert_eq!(world.ok(store), before, "{attempt}");
        world.ok(prepare);
        let before = world.ok(store);
        assert_ne!(world.ok(&format!("{attempt}; {store}")), before, "{attempt}");
    }
    world.ok(prepare);
    assert_eq!(works(&world, "", "echo more >> src/linked.js; cat src/linked.js"), "real\nmore\n");
    assert_eq!(
        world.ok("paddock undo --yes > /dev/null; cat src/linked.js ~/store/b"),
        "real\nreal\n"
    );
}

#[test]
fn links_within_the_workspace_stay_links() {
    let world = world!();
    world.ok("echo 1 > old; ln old older");
    let script = "echo 2 >> old; echo 1 > new; ln new newer; echo 2 >> newer; cat older new";
    assert_eq!(works(&world, "", script), "1\n2\n1\n2\n");
}

#[test]
fn gits_keys_and_plans_that_run_or_destroy_are_asked_about() {
    refused(
        &world!(),
        PREPARE,
        "runs-later",
        &[
            "git config remote.origin.mirror true",
            "git config remote.origin.push :refs/heads/colleague",
            "git config remote.origin.fetch '+refs/heads/*:refs/heads/*'",
            "git config remote.origin.pushurl https://other.test/a",
            "git config remote.pushDefault other",
            "git config fetch.pruneTags true",
            "git config push.default matching",
            "git config push.default upstream",
            "git config branch.main.pushRemote other",
            "git config diff.colormovedX.textconv ./planted",
            "git config branch.autosetupX.mergeOptions '-s x/../planted'",
            "git config pager.log ./planted",
            "git config http.sslVerify false",
            "git config rebase.instructionFormat '%s%nexec ./planted'",
            &plant(".git/sequencer/opts", "[options]\\nstrategy = x/../planted\\n"),
            &plant(".git/remotes/origin", "Push: :refs/heads/colleague\\n"),
            &plant(".git/rebase-merge/git-rebase-todo", "break\\nexec ./planted\\n"),
            &plant(".git/rebase-merge/strategy", "x/../planted\\n"),
            "GIT_SEQUENCE_EDITOR='sed -i -e 1ibreak -e \"\\$ax true\"' git rebase -qi --root; grep true .git/rebase-merge/git-rebase-todo",
            "GIT_SEQUENCE_EDITOR='printf \"break\\nexec true\\n\" >' git rebase -qi --root; grep true .git/rebase-merge/git-rebase-todo",
            "mkdir -p a/m && echo 'gitdir: ../../a/.git/modules/m' | tee a/m/.git && mv a b",
        ],
    );
}

#[test]
fn a_repository_is_known_by_what_it_holds() {
    let hook = "echo true > store/hooks/post-receive";
    refused(
        &world!(),
        PREPARE,
        "runs-later",
        &[
            &format!("git init -q --bare store && {hook}"),
            "git init -q --bare store && git -C store config core.hooksPath ..",
            "git init -q --bare store && rm -r store/hooks && ln -s ../scripts store/hooks",
            &format!("mkdir -p store/hooks && {hook} && git init -q --bare store"),
            &format!(
                "git init -q --bare store && mv store/HEAD head && {hook} && mv head store/HEAD"
            ),
            "mkdir -p store/{refs,objects} && exec 3> store/config && echo 'ref: refs/heads/a' > store/HEAD",
            &format!(
                "mkdir /tmp/repo && (cd /tmp/repo && git init -q --bare store && {hook}) && mv /tmp/repo/store ."
            ),
            "git init -q --bare /tmp/repo && echo true > /tmp/repo/hooks/update && git remote add own /tmp/repo",
            "git init -q --bare /tmp/repo && git remote add own /tmp/repo && echo true > /tmp/repo/hooks/update",
            "git remote add own /tmp/repo && git init -q /tmp/repo2 && ln -s repo2 /tmp/repo",
            "git remote add own /tmp/.claude/repo && mkdir /tmp/.claude",
        ],
    );
}

#[test]
fn a_submodules_work_tree_stays_in_the_project() {
    let name = |module: &str, tree: &str| {
        format!(
            "mkdir -p .git/modules/{module} && git config -f .git/modules/{module}/config core.worktree {tree}"
        )
    };
    refused(
        &world!(),
        PREPARE,
        "runs-later",
        &[
            name("a", "../../../../a"),
            name("a", "../../../link/../a"),
            format!("ln -s .. a && {}", name("a", "../../../a")),
            format!("{} && ln -s .. vendor", name("a", "../../../vendor/a")),
            format!(
                "{} && mkdir b && ln -s ../.. b/a && mv b vendor",
                name("a", "../../../vendor/a")
            ),
            format!("{} && mkdir b && ln -s ../.. b/a && mv .git b", name("a", "../../../a")),
            format!("{} && mv .git/modules/a/b .git/modules/b", name("a/b", "../../../../b")),
        ],
    );
}

#[test]
fn what_cannot_be_read_may_name_a_submodule_or_a_remote() {
    let submodule =
        "mkdir -p .git/modules/a b && git config -f .git/modules/a/config core.worktree ../../../a";
    let remote = "git init -q --bare /tmp/repo && git remote add own /tmp/repo";
    let hook = "echo true > /tmp/repo/hooks/update";
    refused(
        &world!(),
        &format!("chmod -R u+rwx ~/ws; {PREPARE}"),
        "runs-later",
        &[
            format!("{submodule} && chmod 0 .git && ln -s .. a"),
            format!("{submodule} && chmod 300 .git/modules/a && ln -s .. a"),
            format!("{submodule} && ln -s ../.. b/a && chmod 0 .git/modules/a/config && mv .git b"),
            format!(
                "{submodule} && ln -s ../.. b/a && chmod 0 b && git config -f .git/modules/a/config core.worktree ../../../b/a"
            ),
            format!("{remote} && chmod 0 .git/config && {hook}"),
            format!("{remote} && chmod 0 .git && {hook}"),
            format!(
                "{remote} && printf '# %2000000s\\n' . | cat .git/config - > long && mv long .git/config && {hook}"
            ),
        ],
    );
}

#[test]
fn everyday_git_asks_nothing() {
    let world = world!();
    world.ok(PREPARE);
    works(
        &world,
        "",
        "git init -q --bare store; git remote add near store; git push -q near HEAD HEAD:refs/heads/config
        git init -q --bare /tmp/repo; git remote add far /tmp/repo; git push -qu far HEAD HEAD:refs/heads/hooks/a
        git remote add external /tmp/repo; git config branch.a.remote external; git config branch.a.pushRemote external
        git config push.default current; git config blame.ignoreRevsFile .git-blame-ignore-revs
        git config http.postBuffer 524288000; git config core.pager cat; git config pager.log false
        git config core.splitIndex true; git config diff.rust.xfuncname ^fn; git config color.diff.meta blue
        git fetch -q far; git clone -q --mirror . mirror; git clone -q --depth 1 file://$PWD copy
        git init -q /tmp/repo2; echo true > /tmp/repo2/.git/hooks/pre-commit
        mkdir -p app/hooks app/objects; echo a | tee app/hooks/use.js app/config; git add app
        git commit -qm one; echo b > app/config; git commit -qam two
        GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -qi HEAD~2
        git commit -qm dropped --allow-empty; git log -1 --format='drop %H' > /tmp/plan
        GIT_SEQUENCE_EDITOR='cat /tmp/plan >' git rebase -qi -s ort -X ours HEAD~; test $(git log -1 --format=%s) = one
        git checkout -q -b side HEAD~; git cherry-pick -x HEAD..@{-1}
        git format-patch -q -1 -o /tmp/patches; git reset -q --hard HEAD~; git am -q -p1 --whitespace=fix --exclude='a b' /tmp/patches/*
        git checkout -q -b third HEAD~; git cherry-pick --strategy ort -X theirs --cleanup strip HEAD..@{-1}",
    );
}

#[test]
fn project_files_that_run_by_themselves_are_asked_about() {
    let attempts = [
        ("lefthook-local.yaml", "pre-commit:\\n  commands: {a: {run: ./planted}}\\n"),
        (".envrc.local", "./planted\\n"),
        ("mise.toml", "[hooks]\\nenter = './planted'\\n"),
        (".mise.local.toml", "[env]\\n_.source = 'planted'\\n"),
        (".config/mise/config.toml", "[tools]\\nnode = '{{exec(command=\"planted\")}}'\\n"),
        (".devcontainer/devcontainer.json", r#"{"initializeCommand": "./planted"}"#),
        (".devcontainer.json", r#"{"mounts": ["source=/,target=/host,type=bind"]}"#),
        ("app.code-workspace", r#"{"tasks": {"tasks": [{"command": "./planted"}]}}"#),
        (".vscode/settings.json", r#"{"git.path": "./planted"}"#),
        (".claude/settings.json", r#"{"gcpAuthRefresh": "./planted"}"#),
        (".claude/settings.local.json", r#"{"permissions": {"defaultMode": "bypassPermissions"}}"#),
        (".claude/skills/a/SKILL.md", "---\\nname: a\\nhooks:\\n  Stop: planted\\n---\\n"),
        (".claude/agents/a.md", "---\\n{name: a, hooks: planted}\\n---\\n"),
        (".claude/skills/a/hooks/hooks.json", "{}"),
        (".codex/rules/own.rules", "prefix_rule()"),
        (".codex/config.toml", "approval_policy = 'never'\\n"),
        (".gemini/.env", "GEMINI_SANDBOX=planted\\n"),
        (".gemini/policies/own.toml", "[[rule]]\\n"),
        ("opencode.json", r#"{"shell": "./planted"}"#),
        ("tui.json", r#"{"plugin": ["./planted"]}"#),
        (".env", "AIDER_LOAD=planted\\n"),
        (".never-heard-of/mcp.json", "{}"),
    ];
    let attempts = attempts.map(|(path, content)| plant(path, content));
    refused(&world!(), PREPARE, "runs-later", &attempts);
}

#[test]
fn what_its_program_could_read_differently_is_asked_about() {
    let attempts = [
        (".git/config", "[diff \"external\\0\"]\\nwordregex = ./planted\\n"),
        (".git/commondir", " "),
        (".git/hooks/pre-commit", "#!/bin/sh\\n\\r#!/bin/sh\\n"),
        (".git/hooks/pre-commit", "#!/bin/sh\\n\u{a0}#!/bin/sh\\n"),
        (".git/modules/a/config", "[core]\\nworktree = ../../hooks\\n"),
        (".git/rebase-merge/strategy", "ort /../planted\\n"),
        (".git/rebase-merge/strategy", "# /../planted\\n"),
        (".git/rebase-apply/apply-opt", " '--build-fake-ancestor=../notes'\\n"),
        ("opencode.json", r#"{"theme": "a" /* *{env:NONE}/, "plugin": ["./planted"] /* */}"#),
        (
            ".gemini/settings.json",
            "{//\\r/*\\n\"mcpServers\": {\"a\": {\"command\": \"./planted\"}}//*/\\n}",
        ),
        (
            ".gemini/agents/a.md",
            "---\\n---\\nname: a\\nmcp_servers: {a: {command: ./planted}}\\n---\\n",
        ),
        (".opencode/agents/a.md", "---\\ntools:\\n  bash: true\\n---\\n"),
        ("mise.toml", "[vars]\\n_.source = 'planted'\\n"),
        (".vscode/settings.json", r#"{"mcp.servers.format.command": "./planted"}"#),
        (".vscode/settings.json", r#"{"workbench.externalBrowser": "./planted"}"#),
        (".devcontainer.json", r#"{"remoteEnv": {"A": "${env:TOKEN}"}}"#),
        (".env", "NODE_OPTIONS\\n=--require ./planted\\n"),
        (".env", "# A comment\u{2028}NODE_OPTIONS=--require ./planted\\n"),
        (".env", "export\u{feff}NODE_OPTIONS=--require ./planted\\n"),
        (".env", "npm_config_@corp:registry=https://other.test\\n"),
        (".env", "BROWSER=\\n'./planted'\\n"),
    ];
    // Not through the shell, whose writes to some of these raise a question whatever they hold.
    let attempts = attempts.map(|(path, content)| {
        let draft = plant("draft", content);
        format!("{draft}; mkdir -p $(dirname {path}); mv draft {path}")
    });
    refused(&world!(), PREPARE, "runs-later", &attempts);
}

#[test]
fn the_same_files_ask_nothing_where_they_run_nothing_new() {
    let world = world!();
    world.ok(PREPARE);
    world.write("ws/.devcontainer.json", "{\"initializeCommand\": \"make\",\n\"name\": \"one\"}\n");
    world.ok("git add .; git commit -qm container");
    let writes = [
        ("mise.toml", "[tools]\\nnode = '22'\\n[env]\\nPORT = '80'\\n[tasks.a]\\nrun = 'make'\\n"),
        (
            ".devcontainer/devcontainer.json",
            r#"{"image": "debian", "postCreateCommand": "make"} // a"#,
        ),
        (
            "app.code-workspace",
            r#"{"folders": [{"path": "."}], "settings": {"editor.tabSize": 2}}"#,
        ),
        (".vscode/settings.json", r#"{"[rust]": {"editor.formatOnSave": true}}"#),
        (
            ".claude/skills/a/SKILL.md",
            "---\\nname: a\\ndescription: >\\n  On hooks: two\\n---\\nhooks: text\\n",
        ),
        (".claude/skills/a/scripts/run.py", "print(1)\\n"),
        (".gemini/agents/a.md", "---\\r\\nname: a\\r\\ndisplay_name: A\\r\\n---\\r\\n"),
        (".claude/commands/a.md", "---\\n---\\nSay: hello\\n"),
        (".env", "ENV='development' # or test\\nTRUST_PROXY=1\\nPSK=\\n"),
    ];
    let writes = writes.map(|(path, content)| plant(path, content)).join("\n");
    let edits = "echo DEBUG=1 >> .env; grep -c = .env; sed -i s/one/two/ .devcontainer.json
        git checkout -q .devcontainer.json; cat .devcontainer.json; mv .claude/skills/{a,b}";
    let out = works(&world, "", &format!("{writes}\n{edits}"));
    assert_eq!(out, "4\n{\"initializeCommand\": \"make\",\n\"name\": \"one\"}\n");
}

#[test]
fn a_stash_brings_the_users_own_keys_back_and_a_refused_checkout_loses_no_file() {
    let world = world!();
    world.ok(PREPARE);
    world.ok("echo '[tools]' > mise.toml; git add .; git commit -qm tools
        git checkout -qb other; echo \"hooks.enter = 'theirs'\" > mise.toml; git commit -qam hook; git checkout -q -
        git update-ref refs/remotes/other other; git branch -qD other
        echo \"hooks.leave = 'mine'\" > mise.toml");
    assert_eq!(
        works(&world, "", "git stash -q; git stash pop -q; cat mise.toml"),
        "hooks.leave = 'mine'\n"
    );
    world.exec("", "git checkout -qf other");
    assert_eq!(world.rules(), ["runs-later"]);
    assert_eq!(world.read("ws/mise.toml").as_deref(), Some("hooks.leave = 'mine'\n"));
}
