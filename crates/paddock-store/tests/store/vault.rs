//! The vault.

use std::fs;
use std::time::Duration;

use paddock_store::vault::{ExposeSecret, Vault};
use tempfile::TempDir;

use crate::support::*;

const VALUE: &str = "hunter2\n\0é";

fn new_vault() -> (TempDir, Vault) {
    let state = TempDir::new().unwrap();
    let vault = Vault::open(state.path());
    vault.set("name", &VALUE.into()).unwrap();
    (state, vault)
}

#[test]
fn secrets_are_kept_encrypted() {
    let (state, vault) = new_vault();
    vault.set("empty", &"old".into()).unwrap();
    vault.set("empty", &"".into()).unwrap();
    assert!(vault.set("", &"x".into()).is_err());
    assert_eq!(vault.list().unwrap(), ["empty", "name"]);
    assert_eq!(vault.get("name").unwrap().unwrap().expose_secret(), VALUE);
    assert_eq!(vault.get("empty").unwrap().unwrap().expose_secret(), "");
    let sealed = fs::read(state.path().join("vault.age")).unwrap();
    assert!(!String::from_utf8_lossy(&sealed).contains("hunter2"));
    assert_eq!([vault.remove("name").unwrap(), vault.remove("name").unwrap()], [true, false]);
    assert!(vault.get("name").unwrap().is_none());
}

#[test]
fn a_damaged_vault_is_never_overwritten() {
    type Damage = fn(Vec<u8>) -> Option<Vec<u8>>;
    let damages: [Damage; 3] =
        [|old| Some(old[..old.len() - 1].to_vec()), |_| Some(Vec::new()), |_| None];
    for (name, damages) in [("vault.age", &damages[..2]), ("vault.key", &damages[..])] {
        for damage in damages {
            let (state, vault) = new_vault();
            let path = state.path().join(name);
            match damage(fs::read(&path).unwrap()) {
                Some(content) => fs::write(&path, content).unwrap(),
                None => fs::remove_file(&path).unwrap(),
            }
            let files =
                || ["vault.age", "vault.key"].map(|it| fs::read(state.path().join(it)).ok());
            let before = files();
            let error = vault.set("new", &VALUE.into()).unwrap_err();
            assert_eq!(error.code(), "vault_failed");
            let text = format!("{error} {error:?}");
            assert!(!text.contains("hunter2") && !text.contains("AGE-SECRET"));
            assert!(vault.remove("name").is_err() && vault.get("name").is_err());
            assert_eq!(files(), before);
        }
    }
}

#[test]
fn a_newer_vault_is_refused() {
    let (state, vault) = new_vault();
    let key = fs::read_to_string(state.path().join("vault.key")).unwrap();
    let recipient = key.parse::<age::pq::Identity>().unwrap().to_public();
    let sealed = age::encrypt(&recipient, b"paddock-vault 2\n").unwrap();
    fs::write(state.path().join("vault.age"), sealed).unwrap();
    assert_eq!(vault.set("new", &"x".into()).unwrap_err().code(), "store_format_newer");
}

#[test]
fn sigkill_leaves_the_old_vault_or_the_new() {
    if let Some((state, name)) = as_child() {
        loop {
            Vault::open(&state).set(&name, &VALUE.into()).unwrap();
            say("set");
        }
    }
    let (state, vault) = new_vault();
    for round in 0..6 {
        let mut child = spawn(state.path(), &format!("round{round}"), "");
        let mut words = heard(&mut child);
        words.next().unwrap();
        std::thread::sleep(Duration::from_micros(round as u64 * 7300));
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(vault.list().unwrap().len(), round + 2);
    }
}
