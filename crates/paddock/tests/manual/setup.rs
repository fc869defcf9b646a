//! `paddock setup`, with the real shells.

use paddock_testkit::{World, world};

const SHELLS: [&str; 3] = ["bash", "zsh", "fish"];
const SUMS: &str = "cat ~/.bashrc ~/.zshrc ~/.config/fish/config.fish | sha256sum";

/// A home with three shells, and a stand-in `aider` that says where it runs.
fn home() -> World {
    let world = world!();
    world.write("bin/aider", "#!/bin/sh\necho \"${PADDOCK_SESSION:+in}side: $# $*\"\n");
    world.write("dotfiles/bashrc", b"# caf\xe9\nalias aider='aider --dark'\n");
    world.write(".zshrc", "alias aider='aider --dark'\n");
    world.write(".config/fish/config.fish", "set fish_greeting\n");
    world.ok("chmod +x ~/bin/aider; chmod 640 ~/dotfiles/bashrc; ln -s dotfiles/bashrc ~/.bashrc");
    world
}

fn run(world: &World, script: &str) -> paddock_testkit::Ran {
    world.run(&format!("PATH=~/bin:$(dirname $(command -v paddock)):/usr/bin:/bin\n{script}"))
}

#[test]
fn usual_commands_start_inside_until_that_is_taken_back() {
    let world = home();
    let before = world.ok(SUMS);
    let unasked = run(&world, "paddock setup aider");
    assert!(unasked.out.contains("/bin/aider") && unasked.err.contains("--yes"), "{unasked:#?}");
    assert_eq!(world.ok(SUMS), before);

    assert!(run(&world, "paddock setup --yes").ok().contains("/bin/aider"));
    let started = |shell| run(&world, &format!("{shell} -ic 'aider \"a b\"'")).ok();
    let inside = ["inside: 2 --dark a b\n", "inside: 2 --dark a b\n", "inside: 1 a b\n"];
    assert_eq!(SHELLS.map(started), inside);
    assert_eq!(world.ok("test -L ~/.bashrc; stat -Lc %a ~/.bashrc"), "640\n");
    assert!(run(&world, "paddock setup").ok().contains("Nothing needs to change"));
    let nested = run(&world, "paddock exec -q -- bash -c '. ~/.bashrc; aider x'");
    assert_eq!(nested.ok(), "inside: 1 x\n");

    run(&world, "paddock setup --remove").ok();
    assert_eq!(world.ok(SUMS), before);
    assert_eq!(started("bash"), "side: 2 --dark a b\n");
}

#[test]
fn an_alias_that_goes_around_paddock_is_named() {
    let world = home();
    world.write(".zshrc", "alias aider=\"$HOME/bin/aider\"");
    let ran = run(&world, "paddock setup --yes aider");
    assert!(ran.status == 1 && ran.out.contains("`aider` still starts outside"), "{ran:#?}");
    assert!(world.read(".zshrc").unwrap().starts_with("alias aider=\"$HOME/bin/aider\"\n#"));
}

#[test]
fn a_block_that_lost_its_end_takes_nothing_with_it() {
    let world = home();
    run(&world, "paddock setup --yes aider").ok();
    world.ok("sed -i '/^# End of/d' ~/.zshrc; echo 'export MINE=1' >>~/.zshrc");
    let before = world.ok(SUMS);
    let ran = run(&world, "paddock setup --remove");
    assert!(ran.status == 125 && ran.err.contains(".zshrc"), "{ran:#?}");
    assert_eq!(world.ok(SUMS), before);
}

#[test]
fn a_name_that_a_shell_would_run_is_refused() {
    let world = home();
    world.write("bin/a;b", "");
    let ran = run(&world, "paddock setup --yes 'a;b'");
    assert!(ran.status == 125 && ran.err.contains("shell function"), "{ran:#?}");
}
