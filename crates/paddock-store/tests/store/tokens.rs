//! Tokens and delegation.

use std::fs;

use paddock_store::memory::NewToken;
use paddock_store::vault::ExposeSecret;
use serde_json::json;

use crate::memory::new_memory;

fn named(name: &str, parent: Option<i64>, expires: Option<i64>) -> NewToken {
    NewToken { name: name.into(), parent, expires, ..NewToken::default() }
}

#[test]
fn a_secret_authenticates_its_chain_and_is_not_stored() {
    let (state, memory) = new_memory();
    let new = NewToken { services: vec!["github".into()], ..named("root", None, Some(100)) };
    let (root, _) = memory.create_token(&new, 0).unwrap();
    let new = NewToken { rules: Some(json!(["GET *"])), ..named("child", Some(root.id), None) };
    let (child, secret) = memory.create_token(&new, 0).unwrap();
    let secret = secret.expose_secret();
    assert_eq!((child.expires, &child.rules), (Some(100), &new.rules));
    assert_eq!(root.services, ["github"]);
    assert_eq!(memory.authenticate(secret, 99).unwrap().unwrap(), [child.clone(), root.clone()]);
    assert_eq!(memory.authenticate(secret, 100).unwrap(), None);
    assert_eq!(memory.authenticate(&secret[1..], 0).unwrap(), None);
    assert!(memory.is_live(child.id, 99).unwrap() && !memory.is_live(child.id, 100).unwrap());
    let late = memory.create_token(&named("late", Some(root.id), None), 100);
    assert_eq!(late.unwrap_err().code(), "token_not_live");
    for file in fs::read_dir(state.path()).unwrap() {
        let content = fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&content).contains(secret));
    }
}

#[test]
fn revoking_reaches_every_descendant_and_nothing_else() {
    let (_state, memory) = new_memory();
    let create = |name, parent| memory.create_token(&named(name, parent, None), 0).map(|it| it.0);
    let other = create("other", None).unwrap();
    let root = create("root", None).unwrap();
    assert_eq!(create("root", None).unwrap_err().code(), "token_exists");
    let last = (0..7).fold(root.id, |parent, _| create("child", Some(parent)).unwrap().id);
    assert_eq!(create("too deep", Some(last)).unwrap_err().code(), "invalid_request");

    assert_eq!(memory.revoke_tokens(Some("root"), 0).unwrap(), 8);
    assert_eq!(memory.tokens(0).unwrap(), [other]);
    create("root", None).unwrap();
    assert!(!memory.is_live(root.id, 0).unwrap() && !memory.is_live(last, 0).unwrap());
    memory.create_token(&named("expired", None, Some(5)), 0).unwrap();
    assert_eq!(memory.revoke_tokens(None, 5).unwrap(), 2);
}

#[test]
fn one_token_cannot_delegate_without_end() {
    let (_state, memory) = new_memory();
    let (root, _) = memory.create_token(&named("root", None, None), 0).unwrap();
    let fill = "WITH RECURSIVE n(i) AS (VALUES(1) UNION SELECT i + 1 FROM n WHERE i < 999)
        INSERT INTO tokens(name, parent) SELECT i, (SELECT id FROM tokens) FROM n";
    crate::support::edit(memory.path(), fill);
    let (child, _) = memory.create_token(&named("last", Some(root.id), None), 0).unwrap();
    let error = memory.create_token(&named("more", Some(child.id), None), 0).unwrap_err();
    assert_eq!(error.code(), "invalid_request");
}
