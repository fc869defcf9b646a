//! Exit statuses, streams, signals and bad input.

use paddock_testkit::{is_root, quote, skip, world};

use crate::{python, works};

#[test]
fn the_status_is_the_commands_own() {
    let world = world!();
    world.write("ws/plain", "no program");
    for (command, status) in [
        ("true", 0),
        ("sh -c 'exit 7'", 7),
        ("sh -c 'kill -9 $$'", 137),
        ("./plain", 126),
        ("no-such-command", 127),
    ] {
        assert_eq!(world.run(&format!("paddock exec -- {command}")).status, status, "{command}");
    }
}

#[test]
fn streams_belong_to_the_command_and_a_quiet_session_says_nothing() {
    let ran = world!().run("echo in | paddock exec -- sh -c 'cat; echo err >&2'");
    assert_eq!((ran.out.as_str(), ran.err.as_str()), ("in\n", "err\n"));
}

/// Runs a command whose output and errors go to a pipe that is already closed.
fn unread(command: &str) -> String {
    let run = "reader, writer = os.pipe(); os.close(reader); os.dup2(writer, 1); os.dup2(writer, 2)
os.execvp('bash', ['bash', '-c', sys.argv[1]])";
    format!("{} {}", python(run), quote(command))
}

#[test]
fn a_closed_pipe_changes_no_outcome_and_no_status() {
    let world = world!();
    world.exec("", "seq 99999 > made").ok();
    let read = |path: &str| format!(r#"'{{"type": "FileRead", "path": "{path}"}}'"#);
    let check = |command: &str, status| {
        assert_eq!(world.run(&unread(command)).status, status, "{command}");
    };
    check(&format!("paddock proxy test {}", read("~/.ssh/id_rsa")), 2);
    check(&format!("paddock proxy test {}", read("~/notes")), 1);
    check(&format!("yes {} | paddock proxy test -", read("made")), 0);
    check("paddock daemon status", 1);
    for listing in ["audit --follow", "audit export", "diff", "generate schema"] {
        check(&format!("paddock {listing}"), 0);
    }
    check("paddock policy keygen ~/key", 0);
    check("paddock undo", 125);
    check("paddock undo --yes", 0);
    assert_eq!(world.read("ws/made"), None);
    check("paddock exec -- no-such-command", 127);
    check("cd; paddock exec -- true", 0);

    world.ok("sqlite3 ~/.local/state/paddock/audit/log.db 'UPDATE log SET score = 7'");
    check("paddock audit verify", 1);
    check("paddock doctor", 125);
    world.config("[files");
    check("paddock config check", 125);
}

#[test]
fn the_summary_and_why_name_what_happened_and_the_remedy_works() {
    let world = world!();
    world.write("notes/a.txt", "noted");
    let ran = world.run("MY_API_TOKEN=abc123 paddock exec -- sh -c 'echo ${MY_API_TOKEN-none} > made; cat ~/notes/a.txt'");
    assert!(ran.err.contains("1 file changed") && ran.err.contains("blocked: read"), "{ran:?}");
    assert_eq!(world.read("ws/made").unwrap(), "none\n");
    let why = world.ok("paddock why");
    assert!(why.contains("--env MY_API_TOKEN"), "{why}");
    let remedy = why.lines().find_map(|line| line.trim().strip_prefix("To allow: ")).unwrap();
    assert_eq!(world.exec(remedy, "cat ~/notes/a.txt").ok(), "noted");
    assert_eq!(
        world.ok("MY_API_TOKEN=abc123 paddock exec --env MY_API_TOKEN -- printenv MY_API_TOKEN"),
        "abc123\n"
    );

    let blocked =
        world.records().into_iter().find(|record| record["enforcement"] == "blocked").unwrap();
    assert_eq!(
        (&blocked["policy"], &blocked["action"]["type"]),
        (&"queue".into(), &"FileRead".into())
    );
}

#[test]
fn signals_reach_the_command() {
    let world = world!();
    for name in ["TERM", "HUP", "USR1"] {
        let script = format!(
            "rm -f up; paddock exec -- sh -c 'trap \"exit 9\" {name}; touch up; sleep 99 & wait' &
            until [ -e up ]; do sleep .02; done; kill -{name} $!; wait $!"
        );
        assert_eq!(world.run(&script).status, 9, "{name}");
    }
    assert_eq!(world.run("pgrep sleep").out, "");
}

#[test]
fn bad_settings_name_the_line_and_nothing_runs() {
    let world = world!();
    for (text, wanted) in [
        (
            "[files]\nraed = []",
            "config.toml:2: unknown key `raed`; the nearest valid key is `read`",
        ),
        ("[files", "config.toml:1"),
        ("[files]\ndeny = ['a[']", "not a valid glob"),
    ] {
        world.config(text);
        let ran = world.exec("", "touch ran");
        assert!(ran.status == 125 && ran.err.contains(wanted), "{ran:?}");
    }
    assert_eq!(world.run("paddock exec").status, 125);
    assert_eq!(world.read("ws/ran"), None);
}

#[test]
fn a_missing_kernel_feature_is_named_with_its_fix() {
    let world = world!();
    // A filter that fails one syscall, or that has a listener of its own.
    let under = |number: i64, action: u32, flags: u32| {
        python(&format!("
program = struct.pack('HBBI' * 4, 0x20, 0, 0, 0, 0x15, 0, 1, {number}, 6, 0, 0, {action}, 6, 0, 0, 0x7fff0000)
libc.prctl(38, 1, 0, 0, 0)
buffer = ctypes.create_string_buffer(program)
listener = call(317, 1, {flags}, struct.pack('HP', 4, ctypes.addressof(buffer)))
sys.exit(os.waitstatus_to_exitcode(os.system(sys.argv[1])))"))
    };
    for (wrapper, fix) in [
        (under(444, 0x5_0026, 0), "lsm="),
        (under(438, 0x5_0001, 0), "--cap-add SYS_PTRACE"),
        (under(999, 0x7fc0_0000, 8), "WSL2"),
    ] {
        let ran = world.run(&format!("{wrapper} 'paddock exec -- touch ran'"));
        assert!(
            ran.status == 125 && ran.err.contains(fix) && ran.err.lines().count() == 1,
            "{ran:?}"
        );
        let doctor = world.run(&format!("{wrapper} 'paddock doctor'"));
        assert!(doctor.status == 125 && doctor.out.contains(fix), "{doctor:?}");
    }
    assert_eq!(world.read("ws/ran"), None);
    assert!(world.ok("paddock doctor").ends_with("Ready.\n"));
}

#[test]
fn completions_man_pages_and_the_schema_come_from_the_definitions() {
    let world = world!();
    let completed = world.ok(". <(paddock generate completions bash); COMP_WORDS=(paddock exec --allow); COMP_CWORD=2; _paddock paddock --allow exec; echo $COMPREPLY");
    assert_eq!(completed, "--allow-host\n");
    world.ok("paddock generate man pages; grep -q workspace pages/paddock-exec.1");
    let schema: serde_json::Value =
        serde_json::from_str(&world.ok("paddock generate schema")).unwrap();
    assert_eq!(schema["$defs"]["Audit"]["properties"]["retain_days"]["default"], 30);
    assert_eq!(schema["$defs"]["Files"]["additionalProperties"], false);
}

#[test]
fn the_home_folder_is_never_a_workspace() {
    let world = world!();
    world.ok("git init -q ~");
    world.refused_by("outside-workspace", || world.run("cd ~; paddock exec -- touch here"));
    world.refused_by("outside-workspace", || world.exec("", "touch ~/above"));
    world.exec("", "touch below").ok();
}

#[test]
fn it_needs_no_namespaces_and_root_gets_no_capabilities() {
    let mut world = world!();
    world.write("tools/bin/hello", "#!/bin/sh\ncat \"$(dirname \"$0\")/../lib/text\"");
    world.write("tools/lib/text", "hello");
    assert_eq!(
        world.ok("chmod +x ~/tools/bin/*; PATH=~/tools/bin:$PATH paddock exec -- sh -c hello"),
        "hello"
    );
    if is_root() {
        let status = world.run_as_root("mkdir -p /tmp/root/ws; cd /tmp/root/ws; HOME=/tmp/root paddock exec -- grep CapEff /proc/self/status");
        assert_eq!(status.ok(), "CapEff:\t0000000000000000\n");
    } else {
        skip("root's capabilities: the tests do not run as root");
        world.admin("echo 0 > /proc/sys/user/max_user_namespaces");
        works(&world, "", "true");
    }
}

#[test]
fn the_diagnostic_log_holds_each_decision_and_no_secret() {
    let world = world!();
    world.config("general.log_level = 'trace'");
    let secret = "q7Zp2Lx9Vb4Kn8Rt1Yc6Wd3Hs5Jf0Ga";
    let ran = world.run(&format!("A_TOKEN={secret} paddock exec -- touch a ~/b-{secret}"));
    assert!(ran.err.contains("the diagnostic log is"), "{ran:?}");
    let log = world.ok("cat ~/.local/state/paddock/traces/*.log");
    assert!(log.contains("ws/a") && log.contains("Blocked") && !log.contains(secret), "{log}");
}
