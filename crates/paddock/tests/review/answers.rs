//! What each key grants, pressed at a real terminal.

use crate::support::*;
use crate::terminal::Terminal;

#[test]
fn allow_holds_for_the_session_and_no_longer() {
    let world = with_notes();
    let terminal = Terminal::exec(&world, "", "cat ~/notes/a; cat ~/notes/a; true");
    let screen = terminal.shows("read ~/notes/a");
    for part in ["cat ← bash wants to", "outside the workspace", "[l]", "[s]", "[t]", "left"] {
        assert!(screen.contains(part), "{screen}");
    }
    terminal.answer('i');
    terminal.shows("--read /mnt/world/home/notes/a");
    terminal.answer('a');
    assert_eq!(terminal.shows("status=").trim(), "note-a\nnote-a\nstatus=0\nready$");
    assert_eq!(endings(&world), ["approved"]);
    assert_eq!(world.exec("", "cat ~/notes/a").status, 1);
}

#[test]
fn remember_saves_a_rule_for_the_profile_that_the_user_can_edit() {
    let world = with_notes();
    let rules = ".config/paddock/rules/generic.toml";
    world.write(rules, "# mine\n[files]\nread = ['~/notes/b']\n");
    let terminal = Terminal::exec(&world, "", "cat ~/notes/a");
    terminal.answer('l');
    terminal.shows("status=0");
    let saved = world.read(rules).unwrap();
    assert!(saved.contains("# mine") && saved.contains("/notes/a"), "{saved}");
    assert_eq!(world.exec("", "cat ~/notes/[ab]").ok(), "note-a\nnote-b\n");
    assert_eq!(world.exec("", "cat ~/notes/c").status, 1);
    assert_eq!(world.exec("--profile codex", "cat ~/notes/a").status, 1);
    world.write(rules, "");
    assert_eq!(world.exec("", "cat ~/notes/a").status, 1);
}

#[test]
fn widen_covers_the_folder_for_reading_but_not_its_secrets() {
    let world = with_notes();
    world.write("notes/.env", ENV);
    let terminal = Terminal::exec(&world, "", "cat ~/notes/*; cat ~/notes/.env; rm ~/notes/a");
    terminal.shows("read ~/notes and all beneath");
    terminal.answer('s');
    for next in ["read ~/notes/.env", "delete ~/notes/a"] {
        terminal.shows(next);
        terminal.answer('d');
    }
    assert!(terminal.shows("status=1").contains("note-e"));
    assert_eq!(endings(&world), ["approved", "denied", "denied"]);
}

#[test]
fn mask_gives_the_names_without_the_values_and_a_secret_is_never_remembered() {
    let world = with_notes();
    world.write("ws/.env", ENV);
    let terminal = Terminal::exec(&world, "", "cat .env .env >seen");
    assert!(!terminal.shows("[m]").contains("[l]"));
    let id = &question(&world, ".env")["id"];
    assert!(
        world.run(&format!("paddock review approve --remember {id}")).err.contains("not offered")
    );
    terminal.answer('m');
    terminal.shows("status=0");
    let seen = world.read("ws/seen").unwrap();
    assert!(seen.matches("API_TOKEN=").count() == 2 && !seen.contains("Vb8K"), "{seen}");
    assert_eq!(endings(&world), ["approved"]);
}

#[test]
fn deny_is_not_asked_again() {
    let world = with_notes();
    let terminal = Terminal::exec(&world, "", "cat ~/notes/a; head ~/notes/a");
    terminal.answer('d');
    assert_eq!(terminal.shows("status=1").matches("Permission denied").count(), 2);
    assert!(world.ok("paddock why").contains("You denied it."));
}

#[test]
fn terminate_ends_the_session_before_the_next_command() {
    let world = with_notes();
    let terminal = Terminal::exec(&world, "", "sleep 999 & cat ~/notes/a; touch went-on");
    terminal.answer('t');
    terminal.shows("status=137");
    assert_eq!(world.read("ws/went-on"), None);
    assert_eq!(world.run("pgrep -x sleep").status, 1);
    assert_eq!(endings(&world), ["denied"]);
}

#[test]
fn any_host_covers_short_gets_and_nothing_more() {
    let mut world = with_notes();
    world.admin("echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start");
    world.config("[network]\nresolve = { 'one.test' = '127.0.0.1', 'two.test' = '127.0.0.1' }");
    serve_notes(&world, 80);
    let script = "curl -s one.test/a; curl -s two.test/b; curl -sf -d data two.test/c";
    let terminal = Terminal::exec(&world, "", script);
    terminal.shows("a URL can carry");
    terminal.answer('g');
    terminal.shows("POST");
    terminal.answer('d');
    assert!(terminal.shows("status=22").contains("note-a\nnote-b"));
    assert_eq!(endings(&world), ["approved", "denied"]);
}

#[test]
fn an_answer_covers_harmless_changes_of_argument() {
    let world = with_notes();
    world.config("[exec]\nask = ['make deploy*']");
    world.write("ws/Makefile", "deploy:\n\t@echo deployed\n");
    let session = waiting(&world, "make deploy; make deploy -s");
    answer(&world, "make deploy", "approve");
    assert_eq!(session.wait().ok(), "deployed\ndeployed\n");
}

#[test]
fn copying_over_a_real_env_file_asks_once_and_undo_brings_it_back() {
    let world = with_notes();
    world.write("ws/.env", ENV);
    world.write("ws/.env.example", "API_TOKEN=\n");
    let terminal = Terminal::exec(&world, "", "cp .env.example .env");
    terminal.armed();
    assert_eq!(world.read("ws/.env").as_deref(), Some(ENV));
    terminal.answer('a');
    terminal.shows("status=0");
    assert_eq!(endings(&world), ["approved"]);
    assert_eq!(world.read("ws/.env").as_deref(), Some("API_TOKEN=\n"));
    world.ok("paddock undo --yes");
    assert_eq!(world.read("ws/.env").as_deref(), Some(ENV));
}

#[test]
fn an_answer_to_a_deletion_lets_nothing_be_written() {
    let world = with_notes();
    let script = "rm ~/.local/bin/t; echo planted > ~/.local/bin/t";
    world.write(".local/bin/t", "old");
    let session = world.spawn(&format!("paddock exec --wait-for-review -- bash -c '{script}'"));
    let answer = |wants: &str, how: &str| {
        let first = format!(
            "paddock review list --json | jq -er '.[] | select(.wants | test(\"{wants}\")).id'"
        );
        world.ok(&format!("paddock review {how} {}", world.until(&first)));
    };
    answer("delete", "approve --remember");
    answer("write", "deny");
    assert_eq!(session.wait().status, 1);

    world.write(".local/bin/t", "old");
    assert_eq!(world.exec("", script).status, 1);
    assert_eq!(world.read(".local/bin/t"), None);
    world.write(".local/bin/t", "old");
    assert_eq!(world.exec("", "mv ~/.local/bin/t ~/.local/bin/u").status, 1);
}

#[test]
fn an_answer_to_one_key_covers_no_other() {
    let world = with_notes();
    world.ok("git init -q");
    let script = "git config alias.st status; git config core.pager ./planted; true";
    let session = world.spawn(&format!("paddock exec --wait-for-review -- bash -c '{script}'"));
    for (key, how) in [("alias.st", "approve"), ("core.pager", "deny")] {
        let asked = format!(
            "paddock review list --json | jq -er '.[] | select(.reason | test(\"{key}\")).id'"
        );
        world.ok(&format!("paddock review {how} {}", world.until(&asked)));
    }
    session.wait().ok();
    let config = world.read("ws/.git/config").unwrap();
    assert!(config.contains("st = status") && !config.contains("planted"), "{config}");
}
