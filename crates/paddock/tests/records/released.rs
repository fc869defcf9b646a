//! What earlier releases have stored.

use paddock_testkit::world;

/// Each archive holds the journal of `rm -r d; rm large link` in this workspace.
#[test]
fn a_journal_of_an_earlier_version_opens_and_undoes() {
    for version in [1, 2] {
        let world = world!();
        world.ok(&format!(
            "mkdir -p ~/.local/state/paddock/undo; cd ~/.local/state/paddock/undo
            tar xf $FIXTURES/journal-{version}.tar.gz; grep -q 'paddock-undo {version}' earlier/log"
        ));
        let diff = world.ok("paddock diff");
        assert!(diff.contains("Step 2: rm large link") && diff.contains("-small\n"), "{diff}");
        world.ok("paddock undo --yes --last; test ! -e d; paddock undo --yes");
        assert_eq!(world.ok("cat d/small; seq 3000 | cmp - link"), "small\n");
    }
}

/// `stored-by.sh` has made the archive.
#[test]
fn all_that_the_first_release_stored_opens_whole() {
    let world = world!();
    world.ok("tar xf $FIXTURES/stored-by-0.1.0.tar.gz -C ~; paddock config check");
    world.ok("paddock audit verify");
    let records = world.ok("paddock audit export");
    assert!(records.contains("notes/plan.txt") && records.contains("greeting.txt"), "{records}");

    assert!(world.ok("paddock diff").contains("-hello\n"));
    assert_eq!(world.ok("paddock undo --yes >&2; cat greeting.txt"), "hello\n");

    assert!(world.ok("paddock rules").contains("plan.txt"));
    assert_eq!(world.ok("paddock exec --no-ask -- cat ~/notes/plan.txt"), "the plan\n");
    assert!(world.ok("paddock canary list").contains("planted"));

    world.write("upstream.py", include_str!("../daemon/upstream.py"));
    world.ok("paddock daemon start; python3 ~/upstream.py >/dev/null 2>&1 &");
    let reply = world.until(
        "curl -sf -H \"Authorization: Bearer $(cat ~/token)\" http://127.0.0.1:8787/u/tracker/a",
    );
    let digest = world.ok("printf 'Bearer made-up-0f9e8d7c6b5a43210f9e8d7c' | sha256sum");
    assert!(reply.contains(&digest[..64]), "{reply}");
    world.ok("paddock daemon stop; paddock audit verify");
}
