//! Taint, containment, canaries and learned answers in live sessions.

use paddock_testkit::{World, world};

use crate::support::{SECRET, SITES, STATUS, answer, check, serve, start};

fn with_sites() -> World {
    let world = world!();
    world.config(SITES);
    world.write("ws/.env", format!("API_SECRET={SECRET}\n"));
    world.write(".azure/config", "[default]\nregion = x\n");
    serve(&world);
    world
}

#[test]
fn after_a_secret_a_send_asks_once_and_a_download_does_not() {
    let world = with_sites();
    let requests = "status site.test:8000; status -d a site.test:8000; status -d b site.test:8000";
    assert_eq!(world.exec("", &format!("{STATUS} {requests}")).ok(), "200 501 501 ");
    let session = start(&world, "", &format!("{STATUS} cat .env > /dev/null; {requests}"));
    assert_eq!(answer(&world, "approve")["action"]["type"], "FileRead");
    assert_eq!(answer(&world, "approve")["action"]["method"], "POST");
    assert_eq!(session.wait().ok(), "200 501 501 ");
}

#[test]
fn a_listed_secret_is_read_unasked_but_taints_and_its_value_is_watched() {
    let world = with_sites();
    world.config(&format!("files.secrets = ['.env']\n{SITES}"));
    let script = format!(
        "{STATUS} cat .env > copy; status -d a site.test:8000; status -G -d @copy site.test:8000"
    );
    assert_eq!(world.exec("", &script).ok(), "403 403 ");
    let objections = world.objections().join("\n");
    assert!(
        objections.contains("after-secret") && objections.contains("secret-leaving"),
        "{objections}"
    );
    assert!(
        !(world.read("requests").unwrap() + &world.ok("paddock audit export")).contains(SECRET)
    );
}

#[test]
fn reading_env_and_then_reaching_its_database_asks_once_for_each() {
    let world = with_sites();
    let script = "cat .env > /dev/null; for _ in 1 2; do : > /dev/tcp/127.0.0.1/8000 || exit; done";
    let session = start(&world, "", script);
    answer(&world, "approve");
    assert_eq!(answer(&world, "approve")["action"]["port"], 8000);
    session.wait().ok();
}

#[test]
fn containment_has_earlier_grants_ask_once_more_and_ends_with_the_session() {
    let world = with_sites();
    world.config(&format!("proxy.filters.taint.duration_seconds = 0\n{SITES}"));
    let script = format!(
        "{STATUS} status other.test:8000; cat ~/.azure/config > /dev/null
        status other.test:8000; status other.test:8000; status site.test:8000"
    );
    let session = start(&world, "", &script);
    answer(&world, "approve");
    answer(&world, "approve");
    for how in ["approve", "deny"] {
        let item = answer(&world, how);
        assert!(item["reason"].as_str().unwrap().contains("contained"), "{item}");
    }
    let out = session.wait().out;
    assert!(matches!(out.as_str(), "200 200 200 000 " | "200 200 200 403 "), "{out}");
    assert_eq!(world.exec("", &format!("{STATUS} status site.test:8000")).ok(), "200 ");
}

#[test]
fn a_canary_never_leaves_until_it_is_removed() {
    let world = with_sites();
    let value = world.ok("paddock canary add bait | tee bait");
    assert!(world.ok("paddock canary list").contains(value.trim()));
    let script = format!(
        "{STATUS} status -d @bait site.test:8000; base64 bait | status -d @- site.test:8000"
    );
    assert_eq!(start(&world, "", &script).wait().ok(), "403 403 ");
    assert_eq!(world.rules(), ["canary"]);
    assert!(!world.read("requests").unwrap().contains("POST"));
    world.ok("paddock canary remove bait");
    assert_eq!(world.exec("", &script).ok(), "501 501 ");
    assert_eq!(world.run("paddock canary remove bait").status, 125);
    assert_eq!(world.run("paddock canary add short --value abc").status, 125);
}

#[test]
fn a_running_session_watches_a_canary_that_is_added_later() {
    let world = with_sites();
    let script = "touch up; until [ -s bait ]; do sleep .02; done
        until [ \"$(status -d @bait site.test:8000)\" = '403 ' ]; do sleep .1; done";
    let session = start(&world, "", &format!("{STATUS} {script}"));
    world.until("test -e up");
    world.ok("paddock canary add bait > value; mv value bait");
    session.wait().ok();
    assert_eq!(world.rules(), ["canary"]);
}

#[test]
fn repeated_approvals_are_learned_but_not_for_secrets_nor_under_containment() {
    let world = with_sites();
    world.write("notes/a", "note");
    for _ in 0..3 {
        let session = start(&world, "", "cat ~/notes/a .env");
        answer(&world, "approve");
        answer(&world, "approve");
        session.wait().ok();
    }
    assert!(world.ok("paddock reputation show").contains("notes/a"));
    assert_eq!(world.exec("", "cat ~/notes/a .env").out, "note");
    check(&world, "paddock proxy test", "allow - read ~/notes/a\nqueue env-file read .env");
    world.config("files.secrets = ['~/.azure/config']");
    assert_eq!(world.exec("", "cat ~/.azure/config > /dev/null && cat ~/notes/a").out, "");
    world.ok("paddock reputation reset");
    check(&world, "paddock proxy test", "queue outside-workspace read ~/notes/a");
}

#[test]
fn an_answer_holds_also_with_the_allowlist_off() {
    let world = world!();
    world.config("proxy.filters.allowlist.enabled = false");
    world.write("notes/a", "note");
    let session = start(&world, "", "cat ~/notes/a");
    answer(&world, "approve");
    assert_eq!(session.wait().ok(), "note");
}
