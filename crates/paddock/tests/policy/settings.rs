//! Reading and layering settings, and trusting a project's.

use paddock_testkit::{World, world};

use crate::support::check;

const TEST: &str = "paddock proxy test";

/// The settings that `command`, a `paddock config show`, prints.
fn shown(world: &World, command: &str) -> toml::Table {
    world.ok(command).parse().unwrap()
}

#[test]
fn the_sample_settings_run_and_what_is_shown_can_be_read_back() {
    let world = world!();
    world.ok("openssl req -x509 -nodes -newkey ed25519 -subj /CN=corp -keyout /dev/null -out ~/corp-ca.pem");
    world.config(include_str!("../fixtures/sample_settings.toml"));
    world.ok("paddock config check && paddock exec -- true");
    check(
        &world,
        TEST,
        "
        allow -          read ~/datasets/a
        queue outside-workspace write ~/datasets/a
        allow -          write ~/notes/a
        deny  files-deny read customer-data/a
        allow -          read .env.local
        allow -          connect docs.example.com 443
        queue unknown-host connect docs.example.com 22
        allow -          connect a.example.org 80
        queue unknown-host connect notexample.org 80
        allow -          connect 127.0.0.1 5432
        allow -          GET https://api.test/v1/issues
        queue service-ask POST https://api.test/v1/issues {}
        deny  service-deny DELETE https://api.test/v1/issues
    ",
    );
    let before = shown(&world, "paddock config show");
    world.config(&before.to_string());
    assert_eq!(shown(&world, "paddock config show")["proxy"], before["proxy"]);
}

#[test]
fn later_sources_win_and_lists_add_up() {
    let world = world!();
    let layer = |n| format!("proxy.review_timeout_seconds = {n}\nnetwork.allow = ['h{n}.test']");
    let expect = |command: &str, seconds: i64, hosts: usize| {
        let settings = shown(&world, command);
        assert_eq!(settings["proxy"]["review_timeout_seconds"].as_integer(), Some(seconds));
        assert_eq!(settings["network"]["allow"].as_array().unwrap().len(), hosts);
    };
    let show = "paddock config show";
    expect(show, 300, 0);
    world.write(".config/paddock/profiles/generic.toml", layer(1));
    expect(show, 1, 1);
    world.config(&layer(2));
    expect(show, 2, 2);
    world.write("ws/.paddock.toml", layer(3));
    world.ok("paddock trust");
    expect(show, 3, 3);
    expect(
        &format!(
            "PADDOCK_PROXY_REVIEW_TIMEOUT_SECONDS=4 PADDOCK_NETWORK_ALLOW='[::1]:80, b.test' {show} --allow-host c.test"
        ),
        4,
        6,
    );
    expect(&format!("PADDOCK_PROXY_REVIEW_TIMEOUT_SECONDS= PADDOCK_NETWORK_ALLOW=[] {show}"), 3, 0);
    world.write("elsewhere/paddock/config.toml", layer(5));
    expect(&format!("cd; XDG_CONFIG_HOME=~/elsewhere {show}"), 5, 1);
    let gpu = shown(&world, &format!("PADDOCK_FILES_GPU=1 {show}"));
    assert_eq!(gpu["files"]["gpu"].as_bool(), Some(true));
}

#[test]
fn a_project_only_tightens_until_its_exact_content_is_trusted() {
    let world = world!();
    world.config("files.deny = ['mine']");
    let project = "files = { read = ['~/notes'], deny = [] }\nexec.deny = ['make *']
        proxy.auto_allow_threshold = 4.2\nproxy.filters.command.enabled = true
        proxy.filters.destructive-action.weight = 1.5\nproxy.filters.capability.weight = 0.9\n";
    world.write("ws/.paddock.toml", project);
    let always =
        "deny files-deny read mine\ndeny exec-deny sh make\ndeny force-push sh git push -f\n";
    let untrusted = format!(
        "{always}queue outside-workspace read ~/notes/a\nqueue unknown-host connect a.test 443"
    );
    check(&world, TEST, &untrusted);
    assert!(world.exec("", "true").err.contains("paddock trust"));
    world.ok("paddock trust");
    check(&world, TEST, &format!("{always}allow - read ~/notes/a\nallow - connect a.test 443"));
    world.write("ws/.paddock.toml", format!("{project}# changed"));
    check(&world, TEST, &untrusted);
}

#[test]
fn even_a_trusted_project_does_not_decide_where_credentials_go() {
    let world = world!();
    world.write("ws/.paddock.toml", "llm.base_url = 'https://a.test'\nagent.hosts = ['a.test']
        network.resolve = { 'api.test' = '192.0.2.1' }\nservices.a = { kind = 'http', url = 'https://a.test' }");
    let ran = world.run("paddock trust > /dev/null && paddock config show");
    assert!(ran.err.contains("cannot set agent.hosts"), "{ran:?}");
    let out = ran.ok();
    assert!(!out.contains("a.test") && !out.contains("192.0.2.1"), "{out}");
}

#[test]
fn a_mistake_is_named_with_its_file_and_line_and_nothing_starts() {
    let world = world!();
    for (text, said) in [
        ("[files]\nraed = []", "`read`"),
        ("\n[netwrok]", "`network`"),
        ("[proxy.filters]\nbehavioral.enabled = false", "`behavioural`"),
        ("[files]\ndeny = ['a/[b']", "a/[b"),
        ("[files]\nread = '~/a'", "list"),
        ("[network]\nallow = ['a.test:99999']", "99999"),
        ("[network]\nresolve = { 'a b' = '127.0.0.1' }", "a b"),
        ("[audit]\ncompleteness = 'full'", "spawns"),
        ("[undo]\nmax_size = 'big'", "2 GiB"),
        ("[proxy]\nauto_deny_threshold = nan", "below 10"),
        ("[review]\nwebhook = 'chat'", "URL"),
        ("[proxy]\nmeta_rules = [{ id = 'a', when = ['forced-push'] }]", "`force-push`"),
        ("\n[files", ""),
    ] {
        for file in [
            ".config/paddock/config.toml",
            "ws/.paddock.toml",
            ".config/paddock/profiles/generic.toml",
        ] {
            world.write(file, text);
            let ran = world.exec("", "echo started");
            assert!(ran.status == 125 && ran.out.is_empty(), "{text}: {ran:?}");
            assert!(
                ran.err.contains(&format!("{file}:2: ")) && ran.err.contains(said),
                "{text}: {ran:?}"
            );
            world.write(file, "");
        }
    }
    for (variable, said) in [
        ("PADDOCK_FILES_RAED=a", "PADDOCK_FILES_READ"),
        ("PADDOCK_FILES_GPU=maybe", "true or false"),
        ("PADDOCK_PROXY_AUTO_ALLOW_THRESHOLD=9", "no higher"),
    ] {
        let ran = world.run(&format!("{variable} paddock config check"));
        assert!(ran.status == 125 && ran.err.contains(said), "{ran:?}");
    }
}

#[test]
fn settings_saved_on_windows_are_read() {
    let world = world!();
    world.config("\u{feff}[files]\r\ndeny = ['a']\r\n");
    check(&world, TEST, "deny files-deny read a");
}

#[test]
fn what_would_do_nothing_or_start_nothing_is_refused() {
    let world = world!();
    world.config("network.extra_ca = ['~/missing.pem']");
    for (command, cause) in [
        ("config check", "missing.pem"),
        ("exec --env A=b -- true", "only the name"),
        ("audit compact --blocked", "whole log"),
    ] {
        let ran = world.run(&format!("paddock {command}"));
        assert!(ran.status == 125 && ran.err.contains(cause), "{command}: {ran:?}");
    }
}

#[test]
fn a_restriction_that_can_match_nothing_is_an_error() {
    let world = world!();
    for (setting, cause) in [
        ("files.deny = ['${HOME}/x']", "not expanded"),
        ("files.deny = ['$PROJECTS/x']", "not expanded"),
        ("files.deny = ['x ']", "remove the space"),
        ("files.deny = ['secrets\\keys']", "with `/`"),
        ("files.deny = ['*/../x']", "follow a wildcard"),
        ("exec.deny = ['/usr/bin/rm *']", "without its folder"),
        ("sockets.deny = ['docker.sock']", "whole path"),
    ] {
        world.config(&format!("\n{setting}"));
        let ran = world.exec("", "true");
        assert!(
            ran.status == 125 && ran.err.contains("config.toml:2") && ran.err.contains(cause),
            "{ran:?}"
        );
    }
    world.config("");
    for variable in [
        "PADDOCK_FILE_DENY=x",
        "PADDOCK_DENY_FILES=x",
        "paddock_files_deny=x",
        "PADDOCK_FILES_DENY='${HOME}/x'",
    ] {
        assert_eq!(
            world.run(&format!("{variable} paddock exec -- true")).status,
            125,
            "{variable}"
        );
    }
    world.ok("PADDOCK_TOKEN_FILE=x paddock exec -- true");
    for link in ["~/.config/paddock/config.toml", "~/.config/paddock"] {
        let ran =
            world.run(&format!("rm -r {link}; ln -s moved/away {link}; paddock exec -- true"));
        assert!(ran.status == 125 && ran.err.contains("leads nowhere"), "{ran:?}");
    }
}

#[test]
fn a_denied_name_with_brackets_means_that_very_name_too() {
    let world = world!();
    world.config("files.deny = ['app/[id]', '[[...slug]]', 'routes/$id', 'api/{id}']");
    for folder in ["app/[id]", "app/i", "app/[[...slug]]", "routes/$id", "api/{id}"] {
        world.write(&format!("ws/{folder}/page"), "");
        assert_eq!(
            world.run(&format!("paddock exec -- cat '{folder}/page'")).status,
            1,
            "{folder}"
        );
    }
}

#[test]
fn the_machines_settings_lie_over_the_users_and_pin_the_fleet() {
    if !paddock_testkit::is_root() {
        return paddock_testkit::skip("a file of root's");
    }
    let mut world = world!();
    world.write("diary", "");
    world.config("files.read = ['~/diary']\nfleet.otlp_endpoint = 'https://mine.test'");
    world.admin(
        "mkdir /mnt/etc; cp -a /etc/. /mnt/etc; mount --bind /mnt/etc /etc; mkdir /etc/paddock
        printf 'files.read = []\\nexec.deny = [\"uptime\"]\\nfleet.refresh_seconds = 77' > /etc/paddock/config.toml",
    );
    let ran = world.exec("--read ~/diary", "cat ~/diary || uptime");
    assert!(ran.status == 126 && ran.err.contains("config.toml overrules files.read"), "{ran:#?}");
    let shown = world.ok("paddock config show");
    assert!(shown.contains("refresh_seconds = 77") && !shown.contains("mine.test"), "{shown}");
    assert!(world.exec("--observe", "true").err.contains("this machine's policy"));

    // A running session reads the file again.
    world.write(".config/paddock/rules/generic.toml", "network.allow = ['a.test']");
    let session =
        world.spawn("paddock exec -- sh -c 'touch began; until test -e go; do sleep 0.1; done'");
    world.until("test -e began && paddock rules forget a.test");
    world.until("paddock audit export | grep policy_reloaded && touch go");
    session.wait().ok();

    world.admin("chown tester /etc/paddock/config.toml");
    assert!(world.exec("", "true").err.contains("must belong to root"));
}
