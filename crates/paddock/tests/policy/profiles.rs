//! Listing, choosing, extending and drafting profiles.

use paddock_testkit::world;

use crate::support::{SITES, check, serve};

#[test]
fn a_users_profile_extends_another_and_is_chosen_by_its_command() {
    let world = world!();
    world.write("notes/a", "note");
    world.write(".config/paddock/profiles/mine.toml", "agent = { extends = 'claude-code', commands = ['cat'], description = 'My own' }\nfiles.read = ['~/notes']");
    let list = world.ok("paddock profile list");
    let names: Vec<_> = list.lines().map(|line| line.split(' ').next().unwrap()).collect();
    let all = "generic claude-code codex gemini opencode aider copilot qwen pi crush cline mine";
    assert_eq!(names.join(" "), all);
    assert!(list.ends_with("My own\n"));
    assert_eq!(world.run("paddock exec -- cat ~/notes/a").out, "note");
    assert_eq!(world.run("paddock exec -- head ~/notes/a").out, "");
    check(&world, "paddock proxy test --profile mine", "allow - read ~/.claude/.credentials.json");
    for name in names {
        world.ok(&format!("paddock profile show {name} > ~/.config/paddock/profiles/copy.toml; paddock config check"));
    }
}

#[test]
fn an_unknown_or_circular_profile_is_refused() {
    let world = world!();
    world.write(".config/paddock/profiles/a.toml", "agent.extends = 'b'");
    world.write(".config/paddock/profiles/b.toml", "agent.extends = 'a'");
    for (name, said) in
        [("a", "extends itself"), ("claude", "claude-code"), ("../config", "no profile")]
    {
        let ran = world.exec(&format!("--profile {name}"), "true");
        assert!(ran.status == 125 && ran.err.contains(said), "{ran:?}");
    }
}

#[test]
fn a_learned_profile_covers_the_session_narrowly_and_is_not_applied() {
    let world = world!();
    world.config(SITES);
    world.write("notes/[a]", "note");
    world.write("ws/.env", "A=1");
    serve(&world);
    let work = "cat ~/notes/* && echo b > ~/out && curl -sf -o /dev/null other.test:8000";
    world.exec("--observe", &format!("{work}; cat .env")).ok();
    let draft = world.ok("paddock profile learn");
    world.refused_by("outside-workspace", || world.exec("", work));
    world.write(".config/paddock/profiles/learned.toml", &draft);
    assert_eq!(world.exec("--profile learned", work).ok(), "note", "{draft}");
    check(
        &world,
        "paddock proxy test --profile learned",
        "
        queue env-file read .env
        queue outside-workspace read ~/notes/a
        queue unknown-host connect other.test 443
    ",
    );
}
