//! Publishing, pulling and enforcing bundles, and exporting records.

use crate::agent::KEY;
use crate::team::Team;

const DENY_A: &str = "rules.network.deny = ['a.test']";

#[test]
fn each_home_keeps_its_last_verified_bundle_and_says_why() {
    let team = Team::new();
    let world = &team.world;
    let homes = ["HOME=~/one", "HOME=~/two"];
    world.ok("mkdir ~/one ~/two; cp -r ~/.config ~/one; cp -r ~/.config ~/two");
    team.publish(1, "");
    world.ok("cp ~/team/www/bundle ~/team/older");
    team.publish(2, DENY_A);
    world.ok("cp ~/team/www/bundle ~/team/good; HOME=~/one paddock policy pull");
    assert_eq!(homes.map(|home| team.verdict(home, "a.test")), ["deny", "queue"]);
    world.ok("HOME=~/two paddock policy pull");
    let sign = "paddock policy sign next.toml --out www/bundle";
    for (spoil, said) in [
        ("sed s/a.test/b.test/ good > www/bundle".to_owned(), "signature"),
        ("head -c 200 good > www/bundle".into(), "bundle"),
        ("cp older www/bundle".into(), "version 1"),
        (
            format!("sed 's/= 2$/= 3/; s/laptops/servers/' policy.toml > next.toml; {sign}"),
            "servers",
        ),
        (
            format!(
                "sed 's/= 2$/= 3/' policy.toml > next.toml; paddock policy keygen k; {sign} --key k"
            ),
            "key",
        ),
        ("rm www/bundle".into(), "404"),
        ("kill -9 $(cat pid)".into(), "127.0.0.1"),
    ] {
        world.ok(&format!("cd ~/team; {spoil}"));
        for home in homes {
            let (pulled, status) = (
                world.run(&format!("{home} paddock policy pull")),
                world.ok(&format!("{home} paddock policy status")),
            );
            assert!(pulled.status == 125 && pulled.err.contains(said), "{spoil}: {pulled:?}");
            assert!(status.contains(said) && status.contains("version 2"), "{spoil}: {status}");
            assert_eq!(team.verdict(home, "a.test"), "deny");
        }
    }
}

#[test]
fn local_settings_only_tighten_a_bundle() {
    let team = Team::new();
    let world = &team.world;
    team.publish(1, "rules.network = { deny = ['a.test'], allow = ['b.test', 'c.test'] }");
    world.ok("paddock policy pull");
    for loosening in [
        "network.allow = ['a.test', 'd.test']\nnetwork.deny = []",
        "network.passthrough = ['a.test', 'd.test']",
        "agent.hosts = ['a.test']",
        "proxy.auto_allow_threshold = 7.9",
        "proxy.filters = { egress-policy.enabled = false, capability.weight = 0 }",
        "proxy.meta_rules = [{ id = 'x', when = ['capability'], adjust = -9 }]",
    ] {
        world.config(&format!("{loosening}\n{}", team.joined));
        assert_eq!(
            ["a.test", "b.test", "d.test"].map(|host| team.verdict("", host)),
            ["deny", "allow", "queue"],
            "{loosening}"
        );
    }
    assert!(world.exec("", "true").err.contains("overrules proxy.meta_rules"));
    assert_eq!(team.verdict("PADDOCK_NETWORK_ALLOW=d.test PADDOCK_FLEET_KEYS=", "d.test"), "queue");
    assert_eq!(world.exec("--observe", "true").status, 125);
    world.config(&format!(
        "network.deny = ['c.test']\nproxy.filters.capability.weight = 2.5\n{}",
        team.joined
    ));
    assert_eq!(
        ["a.test", "b.test", "c.test", "d.test"].map(|host| team.verdict("", host)),
        ["deny", "allow", "deny", "deny"]
    );
}

#[test]
fn a_session_stops_observing_when_the_first_bundle_arrives() {
    let team = Team::new();
    let world = &team.world;
    world.write("outside", "read");
    let script = "cat ~/outside; touch tried; until [ -e go ]; do sleep .02; done; ! cat ~/outside";
    world.config("");
    let session = world.spawn(&format!("paddock exec --observe -- bash -c '{script}'"));
    world.until("test -e tried");
    world.config(&team.joined);
    team.publish(1, "");
    world.ok("paddock policy pull");
    world.until("paddock audit | grep -q policy_reloaded && touch go");
    assert_eq!(session.wait().ok(), "read");
}

#[test]
fn a_running_session_takes_up_a_tightened_bundle_and_a_revocation() {
    let team = Team::new();
    let world = &team.world;
    world.config(&format!("{}[services.tracker]\nkind = 'http'\nurl = 'http://127.0.0.1:8000'
        credential = 'tracker'\nenv = 'TRACKER'\nheader = 'Authorization: Bearer {{}}'\nallow = ['GET *']", team.joined));
    world.spawn("cd /tmp; exec python3 -m http.server -b 127.0.0.1 8000");
    world.until("curl -s 127.0.0.1:8000");
    team.publish(1, "");
    world.ok(&format!(
        "echo {KEY} | paddock vault set tracker; paddock policy pull; echo -n read > a; mkfifo go"
    ));
    let session = world.spawn(r#"paddock exec -- bash -c 'try() { cat a; curl -so /dev/null -w " %{http_code};" -H "Authorization: Bearer $TRACKER" 127.0.0.1:8000; }
        try; touch tried; read < go; try'"#);
    world.until("test -e tried");
    team.publish(2, "rules.files.deny = ['a']\nrevoke.services = ['tracker']");
    world.ok("paddock policy pull");
    world.until("paddock audit | grep -q policy_reloaded");
    world.ok("echo > go");
    assert_eq!(session.wait().out, "read 200; 403;");
}

#[test]
fn failing_closed_refuses_sessions_without_a_current_bundle() {
    let team = Team::new();
    let world = &team.world;
    let refusal = |code: &str| {
        let ran = world.exec("", "echo started");
        assert!(ran.status == 125 && ran.out.is_empty() && ran.err.contains(code), "{ran:?}");
    };
    world.config(&format!("{}fail_closed = true", team.joined));
    refusal("fleet_policy_absent");
    team.publish(1, DENY_A);
    world.ok(
        "paddock policy pull; paddock exec -- true; echo >> ~/.local/state/paddock/fleet/bundle",
    );
    refusal("fleet_policy_damaged");
    world.ok("paddock policy pull; paddock exec -- true");
}

#[test]
fn rules_that_a_machine_could_not_enforce_are_not_signed() {
    let team = Team::new();
    team.publish(1, "");
    let ran = team.world.run(
        "cd ~/team; echo 'rules.network.dney = []' >> policy.toml; paddock policy sign policy.toml",
    );
    assert!(ran.status == 125 && ran.err.contains("`deny`"), "{ran:?}");
    assert_eq!(team.world.run("cd ~/team; paddock policy keygen").status, 125);
}

#[test]
fn records_reach_the_collector_once_also_across_an_outage() {
    let world = paddock_testkit::world!();
    let unset = world.run("paddock policy export");
    assert!(unset.status == 125 && unset.err.contains("fleet.otlp_endpoint"), "{unset:?}");
    world
        .config("fleet = { otlp_endpoint = 'http://127.0.0.1:4318', otlp_header_secret = 'otel' }");
    world.ok(&format!(
        "echo Bearer {KEY} | paddock vault set otel; paddock exec -- /bin/echo first"
    ));
    assert_eq!(world.run("paddock policy export").status, 125);
    world.ok("PADDOCK_AUDIT_RETAIN_DAYS=0 paddock audit compact");
    world.spawn("exec python3 $FIXTURES/otlp_sink.py 4318 ~/collected");
    world.until("paddock policy export");
    world.ok("paddock exec -- /bin/echo second; paddock policy export; paddock policy export");
    let collected = world.read("collected").unwrap();
    for (text, times) in [("run /bin/echo first", 1), ("run /bin/echo second", 1)] {
        assert_eq!(collected.matches(text).count(), times, "{text}");
    }
    assert!(collected.contains("paddock.head") && collected.contains(KEY));
}
