//! Canaries and trust, and what holds for every file in the state folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use paddock_store::audit::Log;
use paddock_store::canaries::{self, Canary};
use paddock_store::memory::{Outcome, StateDb};
use paddock_store::vault::Vault;
use paddock_store::{seats, trust};
use tempfile::TempDir;

use crate::support::*;

#[test]
fn canaries_are_added_listed_and_removed() {
    let state = TempDir::new().unwrap();
    let state = state.path();
    assert_eq!(canaries::list(state).unwrap(), []);
    canaries::add(state, "aws", "planted").unwrap();
    assert!(canaries::add(state, "aws", "other").is_err());
    assert!(canaries::add(state, "empty", "").is_err());
    let planted = Canary { label: "aws".into(), value: "planted".into() };
    assert_eq!(canaries::list(state).unwrap(), [planted]);
    assert!(canaries::remove(state, "aws").unwrap() && !canaries::remove(state, "aws").unwrap());

    for (content, code) in [("paddock-canaries 2\n", "store_format_newer"), ("{", "store_damaged")]
    {
        fs::write(state.join("canaries"), content).unwrap();
        assert_eq!(canaries::add(state, "new", "x").unwrap_err().code(), code);
        assert_eq!(fs::read_to_string(state.join("canaries")).unwrap(), content);
    }
}

#[test]
fn trust_is_for_one_content_at_one_path() {
    let state = TempDir::new().unwrap();
    let (here, there) = (Path::new("/a/.paddock.toml"), Path::new("/b/.paddock.toml"));
    let trusted = |path, content| trust::is_trusted(state.path(), path, content).unwrap();
    trust::accept(state.path(), here, b"one").unwrap();
    assert!(trusted(here, b"one") && !trusted(here, b"two") && !trusted(there, b"one"));
    trust::accept(state.path(), here, b"two").unwrap();
    assert!(!trusted(here, b"one") && trusted(here, b"two"));
}

#[test]
fn racing_processes_lose_no_update_and_leave_only_private_files() {
    if let Some((state, name)) = as_child() {
        canaries::add(&state, &name, "planted").unwrap();
        trust::accept(&state, Path::new(&name), b"content").unwrap();
        Vault::open(&state).set(&name, &"secret".into()).unwrap();
        StateDb::open(&state).observe("p", &["k"], Outcome::Approved(1.0), 0).unwrap();
        seats::take(&state, 64, &Default::default()).unwrap();
        return run(&Log::open(&state).unwrap(), &session(&name), &[record("/x")]);
    }
    let parent = TempDir::new().unwrap();
    let state = parent.path().join("new/state");
    let names: Vec<_> = (0..8).map(|number| number.to_string()).collect();
    finish(names.iter().map(|name| spawn(&state, name, "umask 0")).collect::<Vec<_>>());
    assert_eq!(canaries::list(&state).unwrap().len(), 8);
    assert_eq!(Vault::open(&state).list().unwrap(), names);
    assert!(names.iter().all(|it| trust::is_trusted(&state, Path::new(it), b"content").unwrap()));

    let mut paths = vec![parent.path().join("new")];
    while let Some(path) = paths.pop() {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        paths.extend(fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path()));
    }
}
