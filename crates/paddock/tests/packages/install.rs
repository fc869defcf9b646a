//! `install.sh` and the action that runs it, against a release on a local server.

use paddock_testkit::{Ran, World, quote, world};

use crate::release::{RELEASE, VERSION, released};

const SCRIPT: &str = include_str!("../../../../packaging/install.sh");
const ACTION: &str = include_str!("../../../../action.yml");
const SERVER: &str = "http://127.0.0.1:8000";
/// Defines `only TOOL...`, which prints a `PATH` with these and the script's other tools.
const ONLY: &str = r#"only() {
    folder=$(mktemp -d)
    ln -s $(type -P sh uname mkdir mktemp tar gzip chmod mv rm "$@") "$folder" && echo "$folder"
}"#;

fn served() -> World {
    let world = released();
    world.ok("mkdir ~/www && cp -r ~/site/* ~/www");
    world.spawn("exec python3 -m http.server --bind 127.0.0.1 --directory ~/www 8000");
    world.until(&format!("curl -fsS -o install.sh {SERVER}/{RELEASE}/install.sh"));
    world
}

fn run(world: &World, script: &str) -> Ran {
    world
        .run(&format!("set -e -o pipefail\nexport REAL_PADDOCK=/mnt/bin/paddock\n{ONLY}\n{script}"))
}

#[track_caller]
fn assert_refused(ran: &Ran, message: &str) {
    assert!(ran.status == 1 && ran.err.contains(message), "wanted {message}: {ran:#?}");
}

#[test]
fn the_published_script_installs_and_a_failed_upgrade_changes_nothing() {
    let world = served();
    let said = run(&world, "cat install.sh | sh").ok();
    assert!(said.contains(&format!("Installed paddock {VERSION}")), "{said}");
    assert!(said.contains("to your PATH"), "{said}");
    run(&world, "~/.local/bin/paddock exec -- touch made; test -e made").ok();
    run(&world, "PATH=$(only sha256sum wget) PADDOCK_INSTALL_DIR='a b' sh install.sh").ok();
    world.ok("cmp 'a b/paddock' ~/launcher");

    world.write(".local/bin/paddock", "older");
    for (damage, message) in [
        ("echo >> $(ls *.tar.gz)", "The file is damaged or was replaced"),
        ("sed -i /tar.gz/d SHA256SUMS", "does not list paddock-linux-"),
        ("rm SHA256SUMS", "cannot fetch"),
        ("rm *.tar.gz", "cannot fetch"),
        ("echo > $(ls *.tar.gz); sha256sum *.tar.gz > SHA256SUMS", "cannot unpack"),
        // Without that variable, the packaged binary fails.
        ("unset REAL_PADDOCK", "does not run here"),
    ] {
        let script = format!(
            "mkdir -p ~/www/mirror; cd ~/www/mirror; cp ~/site/{RELEASE}/* .; {damage}
             PADDOCK_RELEASE_URL={SERVER}/mirror/ sh ~/ws/install.sh"
        );
        assert_refused(&run(&world, &script), message);
        assert_eq!(world.ok("cd ~/.local/bin; ls -A; cat paddock"), "paddock\nolder");
    }

    // A rename leaves the old file whole for whoever still runs it.
    let old = run(&world, "exec 3< ~/.local/bin/paddock; sh install.sh >&2; cat <&3").ok();
    assert_eq!(old, "older");
    world.ok("cmp ~/.local/bin/paddock ~/launcher");
}

#[test]
fn the_script_names_what_the_machine_lacks() {
    let world = world!();
    world.write("ws/install.sh", SCRIPT);
    world.write("ws/fake/uname", "#!/bin/sh\n[ $1 = -s ] && echo Linux || echo riscv64\n");
    world.ok("chmod +x fake/uname");
    for (variables, message) in [
        ("PADDOCK_RELEASE_URL=", "belongs to no release"),
        ("PADDOCK_RELEASE_URL=-o", "must start with https://"),
        ("PATH=$PWD/fake:$PATH", "this is Linux on riscv64"),
        ("PATH=$(only curl)", "sha256sum is missing"),
        ("PATH=$(only sha256sum)", "curl and wget are both missing"),
        ("PADDOCK_INSTALL_DIR=install.sh/bin", "cannot write to"),
    ] {
        let script = format!("export PADDOCK_RELEASE_URL={SERVER}; {variables} sh install.sh");
        assert_refused(&run(&world, &script), message);
    }
    assert!(!world.path(".local").exists());
}

#[test]
fn a_script_that_was_cut_short_does_nothing() {
    let world = world!();
    let install = |length: usize| {
        world.write("ws/install.sh", &SCRIPT[..length]);
        world.run(&format!("PADDOCK_RELEASE_URL={SERVER} sh < install.sh"))
    };
    let closing_brace = SCRIPT.rfind('}').unwrap();
    for length in (closing_brace - 12..=closing_brace).chain([closing_brace / 2]) {
        assert_ne!(install(length).status, 0);
        assert!(!world.path(".local").exists(), "{length}");
    }
    install(SCRIPT.len());
    assert!(world.path(".local").exists());
}

#[test]
fn the_action_puts_its_own_version_on_the_path() {
    let world = served();
    let lines = ACTION.split_once("run: |\n").unwrap().1.lines();
    let step: Vec<_> = lines.map(|line| line.strip_prefix("        ").unwrap()).collect();
    let step = step.join("\n");
    assert!(!step.contains("${{"), "an input would be read as shell code");
    world.write("step", step);
    world.write("action/packaging/install.sh", SCRIPT);
    world.write("action/Cargo.toml", include_str!("../../../../Cargo.toml"));
    let action = |version: &str, url: &str| {
        let script = format!(
            "export RUNNER_TEMP=$(mktemp -d) GITHUB_ACTION_PATH=~/action GITHUB_SERVER_URL={SERVER}
             export GITHUB_PATH=$RUNNER_TEMP/path GITHUB_REPOSITORY=user/project
             ACTION_REPOSITORY=owner/paddock INPUT_VERSION={} INPUT_URL={url} bash -eo pipefail ~/step >&2
             PATH=$(cat $GITHUB_PATH) paddock --version",
            quote(version)
        );
        run(&world, &script)
    };
    let installed = format!("paddock {VERSION}\n");
    assert_eq!(action("", "").ok(), installed);
    assert_eq!(action(&format!("v{VERSION}"), "").ok(), installed);
    assert_eq!(action("99.0.0", &format!("{SERVER}/{RELEASE}")).ok(), installed);
    assert_refused(&action("99.0.0", ""), "download/v99.0.0/SHA256SUMS");
    assert_refused(&action("../1.0.0", ""), "must look like");
}
