//! `--observe`, `--workspace-only`, what is recorded, and `why`.

use paddock_testkit::world;
use serde_json::Value;

use crate::support::{SECRET, check, lines, start};

#[test]
fn observing_lets_calls_through_and_says_so_but_guards_paddock_itself() {
    let world = world!();
    world.write(".ssh/id_ed25519", "key ");
    world.write("notes/a", "note");
    world.config("# settings");
    let ran =
        world.exec("--observe", "cat ~/.ssh/id_ed25519 ~/notes/a ~/.config/paddock/config.toml");
    assert_eq!(ran.out, "key note");
    let reads: Vec<_> = world
        .records()
        .into_iter()
        .filter(|record| record["action"]["type"] == "FileRead")
        .collect();
    let outcomes: Vec<_> = reads
        .iter()
        .map(|r| (r["policy"].as_str().unwrap(), r["enforcement"].as_str().unwrap()))
        .collect();
    assert_eq!(
        outcomes,
        [("deny", "not_enforced"), ("queue", "not_enforced"), ("deny", "blocked")]
    );
    assert!(reads[0]["reason"].as_str().unwrap().starts_with("Observed — Policy Would Deny"));
    assert_eq!(world.ok("paddock audit --type FileRead | grep -c blocked"), "1\n");
}

#[test]
fn workspace_only_denies_without_asking_and_leaves_ordinary_work_alone() {
    let world = world!();
    world.write("notes/a", "note");
    let script = "git init -q . && echo a > a && git add a && git commit -qm a && echo worked; cat ~/notes/a";
    assert_eq!(start(&world, "--workspace-only", script).wait().out, "worked\n");
    assert_eq!(world.objections(), ["workspace-only: read /mnt/world/home/notes/a"]);
    check(
        &world,
        "paddock proxy test --workspace-only --read ~/notes",
        "
        allow read             read src/a
        allow -                read ~/notes/a
        deny  workspace-only   write ~/notes/a
        deny  credential-store read ~/.aws/credentials
        deny  workspace-only   sh cat ~/other
    ",
    );
}

#[test]
fn each_completeness_level_adds_to_the_one_before() {
    let world = world!();
    world.write("ws/a", "");
    world.write("notes/a", "");
    let marks = [
        "read /mnt/world/home/notes/a",
        "run /usr/bin/cat",
        "read /mnt/world/home/ws/a",
        "read /etc/passwd",
    ];
    for (at, level) in ["decisions", "spawns", "io", "all"].into_iter().enumerate() {
        world.config(&format!("audit.completeness = '{level}'"));
        let id = world
            .exec("", "echo $PADDOCK_SESSION; /usr/bin/cat ~/notes/a a /etc/passwd > /dev/null")
            .out;
        let records = lines(&world.ok(&format!("paddock audit export --session {id}")));
        let has = |mark| {
            records.iter().any(|record| record["summary"].as_str().unwrap().starts_with(mark))
        };
        assert_eq!(marks.map(has), [0, 1, 2, 3].map(|own| own <= at), "{level}");
    }
}

#[test]
fn the_noise_settings_change_rows_and_scores_but_lose_no_read() {
    let world = world!();
    world.write("ws/a", "");
    for quiet in [true, false] {
        world.config(&format!("audit.completeness = 'io'
            supervisor.noise_reduction = {{ ignore_read_only = {quiet}, batch_rapid_reads = {quiet}, batch_window_ms = 60000 }}"));
        let id = world.exec("", "echo $PADDOCK_SESSION; for _ in {1..20}; do : < a; done").ok();
        let reads =
            lines(&world.ok(&format!("paddock audit export --type FileRead --session {id}")));
        let calls: u64 = reads.iter().map(|read| read["count"].as_u64().unwrap()).sum();
        assert_eq!((reads.len(), calls), (if quiet { 1 } else { 20 }, 20));
        assert_eq!(reads[0]["score"], Value::from(if quiet { 0.0 } else { 0.1 }));
    }
}

#[test]
fn the_remedies_that_why_names_work() {
    let world = world!();
    world.write("my notes/it's", "note ");
    world.write("ws/.env", "A=1 ");
    let run = |flags: &str| {
        world.run(&format!(r#"MY_TOKEN={SECRET} paddock exec {flags} -- sh -c 'cat ~/my*/it* .env; printf %s "$MY_TOKEN"'"#)).out
    };
    assert_eq!(run(""), "");
    let why = world.ok("paddock why");
    let remedies = why
        .lines()
        .filter_map(|line| line.split_once("To allow: ").or(line.split_once("To pass one: ")));
    let (flags, settings): (Vec<_>, Vec<_>) =
        remedies.map(|(_, remedy)| remedy).partition(|remedy| remedy.starts_with("--"));
    world.config(&settings.join("\n").replace(" in config.toml", ""));
    assert_eq!(run(&flags.join(" ")), format!("note A=1 {SECRET}"), "{why}");
    assert!(world.ok("paddock why").contains("Nothing was refused"));
}
