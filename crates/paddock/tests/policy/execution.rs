//! Programs: what they are, which hand work outside, and the user's rules for them and for sockets.

use paddock_testkit::{World, world};
use serde_json::json;

use crate::support::{answer, check, start};

/// Puts a harmless stand-in for `systemd-run` on the user's `PATH`, with a link and a copy of it.
fn with_delegate() -> World {
    let mut world = world!();
    world.admin("cp /bin/echo /mnt/bin/systemd-run && echo mark >> /mnt/bin/systemd-run");
    world.ok("ln -s /mnt/bin/systemd-run link && cp /mnt/bin/systemd-run copy");
    world
}

#[test]
fn the_target_keeps_each_way_of_naming_a_program_apart() {
    let world = world!();
    world.write("ws/real.sh", "#!/bin/sh -e\ntrue\n");
    world.ok("chmod 750 real.sh && ln -s real.sh alias && : > empty.py");
    world.exec("", "./alias one; NODE_OPTIONS=-x /bin/true; python3 empty.py; xdg-open http://a.test; exec env true").ok();
    let targets: Vec<_> =
        world.records().into_iter().map(|record| record["target"].clone()).collect();
    let find = |name: &str| {
        targets
            .iter()
            .find(|target| target["requested"].as_str().is_some_and(|own| own.ends_with(name)))
            .unwrap()
    };
    for (name, operation) in [
        ("bash", "invokeShell"),
        ("alias", "executeScript"),
        ("/bin/true", "executeBinary"),
        ("python3", "invokeInterpreter"),
        ("xdg-open", "launchApplication"),
        ("env", "execReplace"),
    ] {
        assert_eq!(find(name)["operation"], operation, "{name}");
    }
    let (script, real) = (find("alias"), format!("{}/ws/real.sh", World::HOME));
    let shown = |script: &str| world.ok(script).trim().to_owned();
    for (field, wanted) in [
        ("requested", json!("./alias")),
        ("resolved_path", json!(format!("{}/ws/alias", World::HOME))),
        ("canonical_path", json!(real)),
        ("script", json!(real)),
        ("inode", shown("stat -c %i real.sh").parse().unwrap()),
        ("sha256", json!(shown("sha256sum real.sh | cut -c-64"))),
        ("signing", json!("unsigned")),
        ("type", json!("script")),
        ("mode", json!(0o750)),
        ("shebang", json!("/bin/sh -e")),
        ("interpreter", json!(shown("realpath /bin/sh"))),
        ("arguments", json!(["./alias", "one"])),
    ] {
        assert_eq!(script[field], wanted, "{field}");
    }
    assert_eq!(find("/bin/true")["environment"], json!(["NODE_OPTIONS=-x"]));
    assert_eq!(find("python3")["script"], "empty.py");
    // In a user namespace root's files belong to nobody.
    if paddock_testkit::is_root() {
        assert_eq!(find("/bin/true")["signing"], "system");
    } else {
        paddock_testkit::skip("the signing of a system program: it needs root's files");
    }
}

#[test]
fn a_delegating_program_is_known_by_name_link_copy_and_shebang() {
    let world = with_delegate();
    world.ok("echo '#!/mnt/bin/systemd-run ran' > script && chmod +x script");
    for program in ["systemd-run", "./link", "./copy", "./script"] {
        assert!(world.ok(&format!("{program} ran")).starts_with("ran"));
        assert_eq!(world.exec("", &format!("{program} ran")).out, "", "{program}");
        check(&world, "paddock proxy test", &format!("queue runs-outside spawn {program} ran"));
    }
    assert_eq!(world.rules(), ["runs-outside"]);
    world.exec("", "./copy --help").ok();
}

#[test]
fn only_the_user_can_call_a_delegating_program_routine() {
    let world = with_delegate();
    world.write(
        ".config/paddock/profiles/lax.toml",
        "exec.allow = ['systemd-run *', 'git push *']\nsockets.allow = ['*']",
    );
    check(
        &world,
        "paddock proxy test --profile lax",
        "
        queue runs-outside   spawn systemd-run a
        queue control-socket connect unix:/tmp/tmux-1/default
        allow exec-allow     spawn git push -f
        allow -              connect unix:/run/app.sock
    ",
    );
    world.config("exec.allow = ['systemd-run *', 'docker-compose *']");
    check(&world, "paddock proxy test", "allow exec-allow sh docker-compose up -d");
    assert_eq!(world.exec("", "systemd-run ran").ok(), "ran\n");
}

#[test]
fn deny_beats_ask_beats_allow_through_wrappers() {
    let world = world!();
    world.config(r#"
        exec = { allow = ["git push origin *", "make *", "rm *"], ask = ["make deploy *"], deny = ["make deploy prod", "uname *"] }
        sockets = { allow = ["/run/postgresql/*", "@app"], deny = ["/run/postgresql/admin"] }
    "#);
    check(
        &world,
        "paddock proxy test",
        "
        allow exec-allow   sh git push origin main --force
        queue force-push   sh git push upstream main --force
        queue force-push   sh git push origin a; git push upstream main --force
        deny  wipe-system  sh rm -rf /
        queue exec-ask     sh make deploy
        deny  exec-deny    sh timeout 5 sh -c '/usr/bin/make deploy prod'
        allow -            sh echo make deploy prod
        allow -            connect unix:/run/postgresql/.s.PGSQL.5432
        allow -            connect unix:@app
        deny  sockets-deny connect unix:/run/postgresql/admin
    ",
    );
    assert_eq!(world.exec("", "ln -s /bin/uname name; env uname; ./name; python3 -c 'import os; os.system(\"uname\")'").out, "");
}

#[test]
fn one_answer_covers_a_program_its_socket_and_a_repeat() {
    let world = world!();
    world.ok("tmux new -d -s own cat");
    let session = start(&world, "", "tmux rename-window -t own b && tmux rename-window -t own b");
    answer(&world, "approve");
    session.wait().ok();
    assert_eq!(world.ok("tmux display -p -t own '#W'"), "b\n");
}

#[test]
fn each_enforce_switch_turns_a_refusal_into_a_record() {
    let world = with_delegate();
    world.spawn("exec python3 $FIXTURES/host_endpoints.py");
    world.until("test -e ~/ws/terminal");
    let connect = r#"python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("\0host")'"#;
    for (switch, script) in [
        ("enforce_authority_delegating_spawn", "systemd-run a"),
        ("enforce_control_socket_connect", connect),
        ("pty_ownership_enforce", "echo > terminal"),
    ] {
        for (enforce, enforcement) in [(true, "blocked"), (false, "not_enforced")] {
            world.config(&format!("supervisor.{switch} = {enforce}"));
            let ran = world.exec("", script);
            assert_eq!(ran.status == 0, !enforce, "{switch}: {ran:?}");
            let last = world
                .records()
                .into_iter()
                .rfind(|record| record["policy"] != "allow" && record["rule"] != "noise")
                .unwrap();
            assert_eq!(
                (last["enforcement"].as_str(), last["policy"] == "not_governed"),
                (Some(enforcement), !enforce)
            );
        }
    }
}

#[test]
fn nothing_inside_starts_or_widens_a_session() {
    let world = world!();
    world.write("ws/.paddock.toml", "files.write = ['~']");
    for command in [
        "paddock exec -- touch ran",
        "env -i HOME=$PWD /mnt/bin/paddock exec -- touch ran",
        "paddock trust",
        "paddock run task",
    ] {
        let ran = world.exec("", command);
        assert!(ran.status == 125 && ran.err.contains("inside a session"), "{command}: {ran:?}");
    }
    assert_eq!(world.read("ws/ran"), None);
}

#[test]
fn a_signal_to_the_supervisor_is_recorded_at_high_severity() {
    let world = world!();
    for (signal, status) in [("TERM", 143), ("INT", 130)] {
        let session = world.spawn(&format!("echo $$ > ~/pid; exec env --default-signal paddock exec -- sh -c 'touch {signal}; exec sleep 999'"));
        world.until(&format!("test -e {signal} && kill -{signal} $(cat ~/pid)"));
        assert_eq!(session.wait().status, status);
        let event = world
            .records()
            .into_iter()
            .rfind(|record| record["kind"] == "shutdown_signal_received")
            .unwrap();
        assert!(
            event["severity"] == "high" && event["summary"].as_str().unwrap().ends_with(signal)
        );
    }
}

#[test]
fn no_program_that_a_session_could_have_changed_is_run_outside() {
    let world = world!();
    let ask_host = |folder: &str, flags: &str| {
        world.ok(&format!(
            "rm -rf ~/ran ~/.local; mkdir -p {folder}; printf '#!/bin/sh\\ntouch ~/ran' > {folder}/npm; chmod +x {folder}/npm
            PATH={folder}:/mnt/bin:/usr/bin paddock exec {flags} -- curl -s https://unknown.test || true"
        ));
        world.read("ran").is_some()
    };
    assert!(ask_host("~/tools/bin", ""), "the user's own npm is asked for its registry");
    assert!(!ask_host("~/tools/bin", "--write ~/tools"));
    assert!(!ask_host("/tmp/tools/bin", ""));
}
