//! What the journal takes, what is evicted first, and a disk that is full.

use paddock_testkit::{World, world};

fn megabytes(world: &World) -> u64 {
    world.ok("du -sm ~/.local/state/paddock/undo | cut -f1").trim().parse().unwrap()
}

#[test]
fn a_log_that_stays_open_costs_what_is_appended() {
    let world = world!();
    world.ok("seq 1000000 | tee log > ~/log");
    world.exec("", "exec 3>> log; for n in {1..30}; do /bin/true; echo $n >&3; done").ok();
    assert!(megabytes(&world) <= 9);
    world.ok("paddock undo --yes --to 21; seq 20 | cat ~/log - | cmp - log");
    world.ok("paddock undo --yes; cmp log ~/log");
}

#[test]
fn a_file_that_only_seemed_to_grow_is_never_restored_wrongly() {
    let world = world!();
    world.ok("seq 1000000 | tee log > ~/log");
    let poke = "printf X | dd of=log bs=1 seek=3000000 conv=notrunc status=none";
    world
        .exec(
            "",
            &format!(
                "exec 3>> log; for n in 1 2 3 4 5 6; do sh -c \"echo $n >> log; [ $n != 4 ] || {poke}\"; done; :"
            ),
        )
        .ok();
    let ran = world.run("cp log ~/end; paddock undo --yes --to 6");
    assert!(ran.status == 1 && ran.out.contains("not in the journal"), "{ran:?}");
    world.ok("cmp log ~/end; paddock undo --yes; cmp log ~/log");
}

#[test]
fn small_writes_to_a_large_database_cost_their_blocks() {
    let world = world!();
    world.ok("sqlite3 app.db 'create table big(a); create table t(a); insert into big values (randomblob(10e6))'; cp app.db ~");
    world
        .exec("", "for n in {1..8}; do sqlite3 app.db \"insert into t values ($n)\"; done; :")
        .ok();
    assert!(megabytes(&world) <= 12);
    world.ok("paddock undo --yes --to 6");
    assert_eq!(
        world.ok("sqlite3 app.db 'pragma integrity_check; select max(a) from t'"),
        "ok\n5\n"
    );
    world.ok("paddock undo --yes; cmp app.db ~/app.db");
}

#[test]
fn a_large_file_that_many_open_at_once_is_saved_once_and_whole() {
    let world = world!();
    world.ok("head -c 30M /dev/urandom | tee large > ~/large; sleep .1");
    let poke = "printf $n | dd of=large bs=1M seek=$n conv=notrunc status=none";
    world.exec("", &format!("sh -c 'for n in 1 2 3 4; do {poke} & done; wait'")).ok();
    assert!((30..=32).contains(&megabytes(&world)));
    world.ok("if cmp -s large ~/large; then exit 1; fi; paddock undo --yes; cmp large ~/large");
}

#[test]
fn a_sparse_file_costs_its_data_and_comes_back_sparse() {
    for change in ["echo new > sparse", "rm sparse"] {
        let world = world!();
        world.ok("echo start > sparse; truncate -s 50G sparse; echo end >> sparse");
        world.exec("", change).ok();
        assert!(megabytes(&world) <= 1);
        world.ok("paddock undo --yes");
        assert_eq!(
            world.ok("head -c6 sparse; tail -c4 sparse; du -m sparse"),
            "start\nend\n1\tsparse\n"
        );
    }
}

#[test]
fn rebuilt_output_neither_fails_nor_evicts_anybodys_only_copy() {
    let world = world!();
    world.config("undo.max_size = '8 MiB'");
    world.ok("head -c 4M /dev/urandom | tee precious > ~/precious; mkdir node_modules
        for n in {1..9}; do head -c 1M /dev/urandom > node_modules/$n; done");
    let first = world.exec("", "rm precious; echo $PADDOCK_SESSION").ok();
    let ran = world.exec("", "set -e; rm -r node_modules
        for n in {1..9}; do sh -c 'rm -rf dist; mkdir dist; head -c 2M /dev/urandom | split -b 200K - dist/'; done");
    assert!(ran.status == 0 && ran.err.contains("are not kept for"), "{ran:?}");
    assert!(megabytes(&world) <= 9);
    let ran = world.run("paddock undo --yes");
    assert!(ran.status == 1 && ran.out.contains("not in the journal"), "{ran:?}");
    world.ok(&format!("test ! -e dist; paddock undo --yes {first} cmp precious ~/precious"));
}

#[test]
fn old_dependencies_are_evicted_before_an_older_journal() {
    let world = world!();
    world.config("undo.max_size = '8 MiB'");
    world.ok("mkdir node_modules; for name in a b node_modules/c; do head -c 3M /dev/urandom > $name; done");
    let ids = ["a", "node_modules/c"]
        .map(|name| world.exec("", &format!("rm {name}; printf $PADDOCK_SESSION")).ok());
    let ran = world.exec("", "rm b");
    assert!(ran.err.contains(&format!("are not kept for: {}", ids[1])), "{ran:?}");
    world.ok(&format!("paddock undo --yes {}; test -s a", ids[0]));
}

/// The home folder, and so the workspace and the journals, on a small file system.
fn with_small_home() -> World {
    let mut world = world!();
    world.admin(&format!(
        "mount -t tmpfs -o size=48m,mode=777 tmpfs {0}; mkdir -m 777 {0}/ws",
        World::HOME
    ));
    world.ok("seq 300000 > large; seq 9 > small; cat large small | sha256sum > ~/sum");
    world
}

#[test]
fn removing_what_filled_the_disk_frees_it() {
    let world = with_small_home();
    world.exec("", "cp /dev/zero filler; rm filler; head -c 30M /dev/zero > other").ok();
}

#[test]
fn diff_undo_and_clean_work_on_a_full_disk() {
    for fill in ["cp /dev/zero filler", "cat /dev/zero >> small"] {
        let world = with_small_home();
        world.exec("", &format!("rm large; sed -i s/1/one/ small; {fill}"));
        world.run("cat /dev/zero > ~/rest; head -c 4M /dev/zero >> ~/rest");
        assert!(world.ok("paddock diff").contains("deleted   large"), "{fill}");
        let said = world.ok("paddock undo --yes");
        assert!(said.contains("the disk is full"), "{said}");
        world.ok("cat large small | sha256sum | cmp - ~/sum; test ! -e filler");
        world.run("cat /dev/zero > ~/rest");
        world.ok("paddock clean --journals");
    }
}
