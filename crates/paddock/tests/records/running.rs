//! Undo while the session runs.

use paddock_testkit::{Running, World, world};

/// Starts a shell that runs each line that is written to `~/commands`.
fn shell(world: &World) -> Running {
    world.ok("mkfifo ~/commands; touch ~/out");
    world.spawn("paddock exec -- bash 0<> ~/commands >> ~/out & echo $! > ~/pid; wait $!")
}

fn run(world: &World, command: &str) {
    world.ok(": > ~/out");
    world.write("line", format!("{command}\necho done\n"));
    world.ok("cat ~/line > ~/commands");
    world.until("grep -q done ~/out");
}

fn end(world: &World, session: Running) {
    world.ok("echo exit > ~/commands");
    session.wait().ok();
}

#[test]
fn each_last_takes_back_one_more_step_and_the_session_goes_on() {
    let world = world!();
    world.ok("git init -q; echo zero > a; git add a");
    let session = shell(&world);
    run(
        &world,
        "sed -i s/zero/one/ a; sed -i s/one/two/ a; mkdir -p new/deep; git status > /dev/null",
    );
    assert!(world.ok("paddock diff").contains("created   new/deep/"));
    let undo =
        |flags: &str| world.ok(&format!("paddock undo --yes {flags} > /dev/null; ls; cat a"));
    assert_eq!(undo("--last"), "a\ntwo\n");
    assert_eq!(undo("--last"), "a\none\n");
    run(&world, "sed -i s/one/three/ a; touch b");
    assert_eq!(undo("--path b"), "a\nthree\n");
    assert_eq!(undo("--last"), "a\none\n");
    assert!(world.ok("paddock diff").contains("Step 2 (undone)"));
    run(&world, "sed -i s/one/four/ a");
    end(&world, session);
    assert_eq!(undo(""), "a\nzero\n");
    assert!(world.records().iter().any(|record| record["kind"] == "undone"));
}

#[test]
fn the_whole_tree_stands_still_until_the_undo_ends_or_is_killed() {
    let world = world!();
    let session = shell(&world);
    run(
        &world,
        "touch a; python3 -c 'import threading, time
def write():
    while True: print(flush=True); time.sleep(.002)
threading.Thread(target=write).start()' > log &",
    );
    world.until("test -s log");
    let growing = "size=$(wc -c < log); sleep .2; [ $(wc -c < log) -gt $size ]";
    let asking =
        world.spawn("sleep 999 | script -qec 'echo $$ > ~/undo; exec paddock undo' ~/asked -f");
    world.until("grep -q 'Go ahead' ~/asked");
    assert_ne!(world.run(growing).status, 0);
    assert!(world.run("paddock undo --yes").err.contains("another undo"));
    world.ok("kill -9 $(cat ~/undo)");
    world.until(growing);
    drop(asking);
    world.ok("paddock undo --yes --path a; test ! -e a");
    world.until(growing);
    end(&world, session);
}

#[test]
fn a_suspended_session_is_undone_and_stays_suspended() {
    let world = world!();
    let session = shell(&world);
    run(&world, "touch a");
    let is_stopped = "grep -q 'State:.T' /proc/$(cat ~/pid)/status";
    world.ok("kill -TSTP $(cat ~/pid)");
    world.until(is_stopped);
    world.ok("paddock undo --yes; test ! -e a");
    world.until(is_stopped);
    world.ok("kill -CONT $(cat ~/pid)");
    run(&world, "touch b");
    end(&world, session);
    assert_eq!(world.ok("ls; paddock undo --yes > /dev/null; ls"), "b\n");
}

#[test]
fn a_file_that_stays_open_is_still_journaled_after_an_undo() {
    let world = world!();
    world.ok("echo old > log");
    let session = shell(&world);
    run(&world, "exec 3>> log; echo one >&3");
    assert_eq!(world.ok("paddock undo --yes > /dev/null; cat log"), "old\n");
    run(&world, "echo two >&3; /bin/true; echo three >&3");
    assert_eq!(world.ok("paddock undo --yes --last > /dev/null; cat log"), "old\ntwo\n");
    end(&world, session);
    assert_eq!(world.ok("paddock undo --yes > /dev/null; cat log"), "old\n");
}
