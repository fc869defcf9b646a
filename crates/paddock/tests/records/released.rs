//! Journals as earlier releases wrote them.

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
