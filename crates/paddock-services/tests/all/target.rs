use paddock_services::canonical_target;

use crate::Random;

#[test]
fn targets_have_one_form() {
    for (raw, canonical) in [
        ("/", "/"),
        ("/a/b?x=%2e&y=//", "/a/b?x=%2e&y=//"),
        ("//a///b/", "/a/b/"),
        ("/a/./b/../c", "/a/c"),
        ("/a/b/..", "/a/"),
        ("/%61%2d%7E", "/a-~"),
        ("/group%2fproject", "/group%2Fproject"),
        ("/.well-known/100%25", "/.well-known/100%25"),
        ("/é", "/%C3%A9"),
    ] {
        assert_eq!(canonical_target(raw).as_deref(), Ok(canonical), "{raw}");
    }
}

#[test]
fn ambiguous_targets_are_refused() {
    for raw in [
        "",
        "*",
        "a",
        "/..",
        "/a/%2e%2e/b",
        "/a/.%2E",
        "/a%2F..%2Fb",
        "/%252e",
        "/%25%32%65",
        "/a\\b",
        "/a%5cb",
        "/a;x/b",
        "/..%3B/",
        "/a%00",
        "/a%0d%0a",
        "/a b",
        "/a#b",
        "/a%",
        "/a%zz",
        "/%c0%af",
        "/a?\n",
    ] {
        assert!(canonical_target(raw).is_err(), "{raw}");
    }
}

#[test]
fn the_canonical_form_is_a_fixed_point() {
    let (mut random, mut accepted) = (Random(1), 0);
    for _ in 0..20_000 {
        let raw = format!(
            "/{}",
            random.text(
                &["/", "/", ".", "..", "a", "%", "2", "5", "e", "%2f", "%25", "%41", "é", "?"],
                8
            )
        );
        let Ok(once) = canonical_target(&raw) else { continue };
        accepted += 1;
        assert_eq!(canonical_target(&once).as_deref(), Ok(&*once), "{raw}");
        let path = once.split('?').next().unwrap();
        assert!(
            !path.contains("//") && !path.split('/').any(|part| part == "." || part == ".."),
            "{raw}"
        );
    }
    assert!(accepted > 5_000);
}
