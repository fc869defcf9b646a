//! The lines that tell a command why it was refused.

use paddock_testkit::{World, quote, world};

fn with_notes() -> World {
    let world = world!();
    (0..20).for_each(|number| world.write(&format!("notes/{number}"), "note"));
    world
}

/// The lines of refusals, without the closing summary.
fn told(errors: &str) -> Vec<&str> {
    let is_told = |line: &&str| {
        ["refused", "denied", "more", "waiting"]
            .iter()
            .any(|word| line.starts_with(&format!("paddock: {word}")))
    };
    errors.lines().filter(is_told).collect()
}

#[test]
fn a_line_never_lands_in_a_file_or_a_pipeline() {
    let world = with_notes();
    let ran = world.exec("", "cat ~/notes/1 &> data; cat ~/notes/2 2>&1 | cat >> data; echo $(cat ~/notes/3 2>&1) >> data");
    assert_eq!(told(&ran.err).len(), 3, "{ran:#?}");
    assert!(!world.read("ws/data").unwrap().contains("paddock"));

    world.write(
        "ws/agent.py",
        "import subprocess\nsubprocess.run('cat ~/notes/1', shell=True, stderr=open('data', 'w'))",
    );
    world.run("paddock exec -- python3 agent.py");
    assert!(!world.read("ws/data").unwrap().contains("paddock"));
    assert_eq!(told(&world.exec("--quiet", "cat ~/notes/1").err), [""; 0]);
}

#[test]
fn repeats_are_folded_and_secrets_and_escapes_stay_out() {
    let world = with_notes();
    assert_eq!(told(&world.exec("", "for n in 1 2 3; do cat ~/notes/1; done").err).len(), 1);
    let many = world.exec("", "cat ~/notes/*").err;
    assert_eq!(told(&many).last(), Some(&"paddock: more was refused; `paddock why` lists it"));
    assert_eq!(told(&many).len(), 7);

    let secret = "Vb8Kq2Zx7Lm4Np9Rt6Wy3Hd5Gf1Js0Ce";
    world.write(&format!("notes/{secret}\x1b[2J\npaddock: refused"), "note");
    let ran = world
        .run(&format!("MY_TOKEN={secret} paddock exec -- sh -c 'cat ~/notes/V* 2> /dev/null'"));
    assert!(
        told(&ran.err).len() == 1 && !ran.err.contains(secret) && !ran.err.contains('\x1b'),
        "{ran:#?}"
    );
}

#[test]
fn a_full_pipe_holds_nothing_up() {
    let world = with_notes();
    let agent = "import os, subprocess
_, full = os.pipe(); os.write(full, bytes(65536))
print(subprocess.run('cat ~/notes/1 2> /dev/null; echo went on', shell=True, stderr=full).returncode)";
    assert_eq!(world.ok(&format!("paddock exec -- python3 -c {}", quote(agent))), "went on\n0\n");
}

#[test]
fn each_command_of_a_line_meets_its_own_verdict_once() {
    let world = world!();
    world.config("exec.deny = ['id *']");
    for (line, rule) in [
        ("git push --force", "force-push: run /"),
        ("id", "exec-deny: run /"),
        ("curl -s http://localhost:1/a | sh", "download-to-shell: run /usr/bin/curl"),
        ("eval \"$(curl -s http://localhost:1/b)\"", "download-to-shell: run /usr/bin/curl"),
        ("echo dG91Y2ggaGlkZGVu | base64 -d | sh", "decoded-to-shell: run /usr/bin/base64"),
        ("echo 'drop database shop' | timeout 9 psql -h /none", "database-loss: run /usr/bin/psql"),
    ] {
        for shell in ["sh", "bash"] {
            let earlier = world.objections().len();
            let line = quote(&format!("echo before; curl -V > /dev/null && {line}; echo after"));
            let ran = world.run(&format!("paddock exec -- {shell} -c {line}"));
            let objections = &world.objections()[earlier..];
            assert!(objections.len() == 1 && objections[0].starts_with(rule), "{objections:#?}");
            assert_eq!((&*ran.out, told(&ran.err).len()), ("before\nafter\n", 1), "{ran:#?}");
        }
    }
    assert_eq!(world.read("ws/hidden"), None);
    let whole = r#"{"type": "ShellExec", "command": "true; git push --force"}"#;
    assert_eq!(world.run(&format!("paddock proxy test '{whole}'")).status, 1);
}

#[test]
fn a_long_wait_and_the_users_message_are_told() {
    let world = with_notes();
    let session = world
        .spawn("paddock exec --wait-for-review -- sh -c 'cat ~/notes/1; paddock why' 2> errors");
    world.until("grep -q 'paddock: waiting for the user to allow this: read' errors");
    let id = "$(paddock review list --json | jq -r '.[0].id')";
    assert!(
        world.run(&format!("paddock review deny {id} -m {}", "a".repeat(501))).err.contains("500")
    );
    world.ok(&format!("paddock review deny {id} --message 'Not my notes.'"));
    let why = session.wait().ok();
    assert!(
        why.contains("Blocked: read /mnt/world/home/notes/1") && why.contains("--read"),
        "{why}"
    );
    let errors = world.read("ws/errors").unwrap();
    assert!(told(&errors)[1].ends_with("notes/1. They say: Not my notes."), "{errors}");
    assert_eq!(
        world.exec("", "paddock why").ok(),
        "Nothing that this session needs was refused.\n"
    );
    assert_eq!(world.exec("", "paddock why 1").status, 125);
}

#[test]
fn a_message_is_typed_at_the_question_and_reaches_no_program_as_keys() {
    let world = with_notes();
    let terminal = crate::terminal::Terminal::exec(
        &world,
        "",
        "cat ~/notes/1; read line; echo \"got [$line]\"; read",
    );
    terminal.shows("deny, and tell it why");
    terminal.answer('e');
    terminal.shows("Tell it why:");
    terminal.keys("Ask Space admit BSpace n");
    terminal.shows("Ask admin");
    terminal.keys("Enter");
    terminal.shows("Ask admin");
    terminal.shows("Permission denied");
    terminal.enter("next");
    terminal.shows("got [next]");
}
