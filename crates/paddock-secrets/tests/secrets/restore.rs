//! What a session writes back gets its real values, and what it does with them is noticed.

use std::path::Path;

use paddock_secrets::Watchlist;
use paddock_secrets::config::{Evidence, Scrubber, Syntax};

/// Has `edit` rewrite the scrubbed file, in which each secret is `P1`, `P2` and so on.
/// Gives the real file afterwards, and what moved or was lost.
fn rewritten(path: &str, old: &str, edit: impl Fn(String) -> String) -> (String, &'static str) {
    let known = &Watchlist::default();
    let scrubber =
        Scrubber { syntax: Syntax::of(Path::new(path)), evidence: Evidence::Name, known };
    let mut count = 0;
    let scrubbed = scrubber.scrub(old.as_bytes(), |_| {
        count += 1;
        Some(format!("P{count}"))
    });
    let scrubbed = scrubbed.unwrap();
    let new = edit(String::from_utf8(scrubbed.content).unwrap());
    let restored = scrubber.restore(old.as_bytes(), new.as_bytes(), &scrubbed.swaps);
    let verdict = match (restored.moved, restored.lost) {
        (Some(_), _) => "moved",
        (None, Some(_)) => "lost",
        (None, None) => "kept",
    };
    (String::from_utf8(restored.content).unwrap(), verdict)
}

#[test]
fn a_secret_comes_back_with_the_quotes_that_it_needs() {
    let old = "//a.test/:_authToken=\"se;same\"\n//b.test/:_authToken=\"plain\"\n";
    let new = rewritten(".npmrc", old, |text| format!("fund=false\n{}", text.replace('"', "")));
    let expected = "fund=false\n//a.test/:_authToken=\"se;same\"\n//b.test/:_authToken=plain\n";
    assert_eq!(new, (expected.into(), "kept"));
}

#[test]
fn gits_store_changes_nothing_by_respelling_and_reordering() {
    let old =
        "https://me:one@a.test/\nhttps://me@x.test:t%77o@b.test:8443\nhttps://me:old@a.test\n";
    let by_git = "https://me%40x.test:P2@b.test%3a8443\nhttps://me:P1@a.test\n";
    assert_eq!(rewritten(".git-credentials", old, |_| by_git.into()), (old.into(), "kept"));
    assert_eq!(rewritten(".git-credentials", old, |_| "https://me:P1@a.test\n".into()).1, "lost");
}

#[test]
fn another_key_or_host_is_a_move() {
    let token = format!("ghp_{}", "q7Zk2XvR9bLm4TcW8sNd3YhJ6uFe1GaP5oBi");
    let old = format!("[remote \"origin\"]\n\turl = https://me:{token}@a.test/r\n");
    for (from, to, verdict) in [
        ("/r", "/other", "kept"),
        ("a.test", "b.test", "moved"),
        ("https://", "http://", "moved"),
        ("/r\n", "/r\n[user]\n\tname = P1\n", "moved"),
        ("P1", "P1x", "moved"),
        ("me:P1@", "", "lost"),
    ] {
        assert_eq!(
            rewritten(".git/config", &old, |text| text.replace(from, to)).1,
            verdict,
            "{to}"
        );
    }
    let npm = "registry=https://a.test\n_authToken=one\n";
    assert_eq!(rewritten(".npmrc", npm, |text| text + "registry=https://b.test\n").1, "moved");
    assert_eq!(rewritten(".npmrc", npm, |text| text + "\0").1, "moved");
}
