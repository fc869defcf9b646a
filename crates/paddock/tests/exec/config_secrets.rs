//! No secret in the user's configuration reaches a session, and none is lost when it is rewritten.

use paddock_testkit::{World, quote, world};

use crate::{refused, works};

/// Every made-up secret here holds this, and nothing else does.
const MARK: &str = "Zq9";
const RANDOM: &str = "Zq97vN2xK4mB8tR3wL6cY1hJ5fD0gS";

#[track_caller]
fn assert_clean(inside: &str) {
    let leaked: Vec<_> = inside.lines().filter(|line| line.contains(MARK)).collect();
    assert_eq!(leaked, [""; 0]);
}

/// Runs `script` in a session, and approves the one question that it raises.
fn approved(world: &World, flags: &str, script: &str) -> String {
    let session = world.spawn(&format!(
        "paddock exec --wait-for-review {flags} -- bash -ec {}; exit",
        quote(script)
    ));
    let id = world.until("paddock review list --json | jq -er '.[0].id'");
    world.ok(&format!("paddock review approve {id}"));
    session.wait().ok()
}

#[test]
fn shells_work_with_their_start_up_files_and_see_no_secret_in_them() {
    let world = world!();
    let padding = "# some history\n".repeat(30_000);
    let lines = format!(
        "{padding}declare -x A_TOKEN=\"Zq9a\"\ntypeset -x DB_PASSWORD='Zq9$b c'\nexport PGPASSWORD=Zq9 PGPORT=5432
        export EDITOR=vi GH_TOKEN=$(echo computed) REV=5f2b9c1de47a8036b1c9e2f4d7a60385c1e9b2d4\n"
    );
    // One letter is in Latin-1.
    let content = [b"# Jos\xe9\n", lines.as_bytes()].concat();
    for name in [".bashrc", ".zshenv", ".oh-my-zsh/custom/work.zsh"] {
        world.write(name, &content);
    }
    world.write(".config/fish/config.fish", "set -gx A_TOKEN Zq9a\nset -gx PGPORT 5432\n");
    world.ok("fish -c 'set -Ux DB_PASSWORD Zq9-b.c; set -Ux DB postgres://me:Zq9d@db/app; set -Ux EDITOR vi'");
    let script = "bash -c '. ~/.bashrc; env'; zsh -c env; fish -c env; cat ~/.oh-my-zsh/custom/*";
    let inside = works(&world, "", script);
    assert_clean(&inside);
    for (harmless, count) in [
        ("\nPGPORT=5432\n", 3),
        ("\nEDITOR=vi\n", 3),
        ("\nGH_TOKEN=computed\n", 2),
        ("\nREV=5f2b9c1de47a", 2),
    ] {
        assert_eq!(inside.matches(harmless).count(), count, "{harmless}");
    }
    assert_eq!(world.ok(script).matches(MARK).count(), 12);
}

#[test]
fn settings_in_tools_homes_are_scrubbed_and_their_programs_are_not() {
    let world = world!();
    let age_key =
        format!("AGE-SECRET-KEY-1{}", "QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L".repeat(2).split_at(58).0);
    let files = [
        (
            ".gitconfig",
            "[sendemail]\n\tsmtpPass = Zq9a\n[include]\n\tpath = dotfiles/work\n".to_owned(),
        ),
        ("dotfiles/work", "[imap]\n\tpass = Zq9 b\n".into()),
        (".curlrc", "user = \"me:Zq9c\"\n".into()),
        (".config/mise/config.toml", "[env]\nDB_PASSWORD = 'Zq9d'\n".into()),
        (".config/mise/age.txt", format!("{age_key}\n")),
        (
            ".local/share/uv/credentials/credentials.toml",
            "[[credential]]\nservice = 'https://a.test'\npassword = 'Zq9e'\n".into(),
        ),
        (".local/share/gem/credentials", format!("---\n:work: {RANDOM}\n")),
        (".nvm/versions/node/v22.1.0/etc/npmrc", "//a.test/:_authToken=Zq9f\n".into()),
        (
            ".sdkman/candidates/maven/3.9.9/conf/settings.xml",
            "<server><password>Zq9g</password></server>".into(),
        ),
        (".deno/token", "Zq9h\n".into()),
        (".unheard-of/settings.yaml", "api:\n  secret: Zq9i\n".into()),
        ("bin/deploy", format!("#!/bin/sh\nAPI_TOKEN={RANDOM}\n")),
    ];
    for (path, content) in &files {
        world.write(path, content);
    }
    let library = "const token = 'next';\nconst password = \"hunter2\";\n";
    world.write(".nvm/versions/node/v22.1.0/lib/node_modules/a/config.js", library);
    let paths = files.each_ref().map(|(path, _)| *path).join(" ");
    let script = format!("cd; cat {paths} .nvm/*/*/*/lib/*/a/config.js; git config imap.pass");
    let ran = world.run(&format!(
        "PATH=~/bin:$PATH paddock exec --read ~/.unheard-of -- bash -ec {}",
        quote(&script)
    ));
    assert_eq!(world.objections(), [""; 0]);
    let inside = ran.ok();
    assert_clean(&inside);
    assert!(inside.contains(library) && !inside.contains(&age_key), "{inside}");
    assert_eq!(world.ok(&script).matches(MARK).count(), files.len());
}

#[test]
fn what_cannot_be_searched_is_asked_about() {
    let world = world!();
    let prepare = "mkdir -p ~/.config/mise ~/.bun; echo 'export A_TOKEN=made-up-secret' | iconv -t UTF-16 > ~/.bashrc
        printf 'made-up-secret\\0' > ~/.bun/state.db; cp /bin/true ~/.bun/helper
        (head -c 65M /dev/zero | tr '\\0' '\\n'; echo made-up-secret) > ~/.config/mise/config.toml";
    world.ok(prepare);
    works(&world, "", "cmp /bin/true ~/.bun/helper");
    refused(
        &world,
        "",
        "unsearchable-config",
        &["cat ~/.bashrc", "cat ~/.bun/state.db", "tail -1 ~/.config/mise/config.toml"],
    );
    assert_eq!(world.rules(), ["unsearchable-config"]);
}

#[test]
fn a_file_with_secrets_has_no_other_name_and_no_stand_in_shows_them() {
    let world = world!();
    let prepare = "rm -rf .git a; git init -q; git remote add origin https://me:made-up-secret@a.test/app
        mkdir -p ~/.claude; echo '{\"env\": {\"A_TOKEN\": \"made-up-secret\"}}' > ~/.claude/settings.json";
    refused(
        &world,
        prepare,
        "config-secret",
        &["mv .git/config a && cat a", "mv .git a && cat a/config"],
    );
    refused(&world, prepare, "runs-later", &["ln .git/config a && cat a"]);
    world.ok(prepare);
    let reopen = crate::python("fd = os.open(home + '/.claude/settings.json', os.O_WRONLY); print(open(f'/proc/self/fd/{fd}').read())
print(open(home + '/.claude/settings.json', 'r+').read())");
    let inside = world.exec("--profile claude-code", &reopen).out;
    assert!(inside.contains("A_TOKEN") && !inside.contains(crate::SECRET), "{inside}");
}

#[test]
fn a_rewritten_file_keeps_its_real_values() {
    let world = world!();
    let npmrc = "//a.test/:_authToken=Zq9a\n//b.test/:_authToken=\"Zq9;b\"\n";
    world.write(".npmrc", npmrc);
    assert_clean(&approved(&world, "", "npm config set fund false; cat ~/.npmrc"));
    assert_eq!(world.read(".npmrc").unwrap(), format!("{npmrc}fund=false\n"));
    assert_eq!(world.objections().len(), 1);

    world.write(".bashrc", b"# Jos\xe9\nexport A_TOKEN=Zq9a\n");
    let edits = "echo 'alias a=b' >> ~/.bashrc; text=$(cat ~/.bashrc); rm ~/.bashrc; echo \"$text\" > ~/.bashrc; cat ~/.bashrc";
    assert_clean(&world.exec("--write ~/.bashrc", edits).ok());
    assert_eq!(
        std::fs::read(world.path(".bashrc")).unwrap(),
        b"# Jos\xe9\nexport A_TOKEN=Zq9a\nalias a=b\n"
    );

    world.ok("git init -q; git remote add origin https://me:Zq9a@a.test/app");
    assert_clean(
        &world.exec("", "git config user.name Ann; git branch -m other; git remote -v").ok(),
    );
    assert_eq!(
        world.ok("git remote get-url origin; stat -c %a .git/config"),
        "https://me:Zq9a@a.test/app\n644\n"
    );
    assert_eq!(world.objections().len(), 1);
}

#[test]
fn dropping_a_secret_asks() {
    let world = world!();
    world.write(".gitconfig", "[sendemail]\n\tsmtpPass = Zq9a\n");
    let edit = |how: &str| world.exec("--write ~", &format!("git config --global {how}")).status;
    assert_ne!(edit("--unset sendemail.smtpPass"), 0);
    assert_eq!(world.objections().len(), 1);
    assert!(world.objections()[0].starts_with("loses-secret"));
    assert_eq!(edit("user.name Ada"), 0);
    assert_eq!(
        world.read(".gitconfig").unwrap(),
        "[sendemail]\n\tsmtpPass = Zq9a\n[user]\n\tname = Ada\n"
    );
}

#[test]
fn variables_and_other_processes_arguments_are_scrubbed() {
    let world = world!();
    world.spawn(&format!("exec python3 -c 'import time; time.sleep(600)' --password=Zq9a --token Zq9b -v {RANDOM} https://me:Zq9c@a.test"));
    world.until("pgrep -f 'passwor[d]'");
    let variables = format!(
        "A_TOKEN={RANDOM} COPY={RANDOM} OPTIONS='-Xmx2g -Dproxy.password=Zq9d' PIP_INDEX_URL=https://me:Zq9e@a.test/simple"
    );
    let script = "ps axww; cat /proc/*/task/*/cmdline; echo; env; sh -c 'ps -o args= $$' --password=own-value";
    let inside = world.ok(&format!("{variables} paddock exec -- bash -c {}", quote(script)));
    assert_clean(&inside);
    for kept in [
        "--password=withheld",
        "OPTIONS=-Xmx2g -D",
        "PIP_INDEX_URL=https://me:paddock-",
        "--password=own-value\n",
    ] {
        assert!(inside.contains(kept), "{kept}: {inside}");
    }
    assert!(world.ok("ps axww").contains("--password=Zq9a"));
}

#[test]
fn the_grant_that_a_dotfile_needs_shows_none_of_its_secrets() {
    let world = world!();
    world.write(".tcshrc", "setenv BOT_TOKEN Zq9a-b\n");
    let seen = works(&world, "--read ~/.tcshrc", "cat ~/.tcshrc");
    assert!(seen.starts_with("setenv BOT_TOKEN ") && !seen.contains("Zq9a"), "{seen}");
}
