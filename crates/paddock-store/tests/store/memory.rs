//! Reputation, caches and budgets.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use paddock_store::memory::{FileVersion, Outcome, Reservation, StateDb, Usage};
use tempfile::TempDir;

use crate::support::*;

const SECOND: i64 = 1_000_000;
const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

pub fn new_memory() -> (TempDir, StateDb) {
    let state = TempDir::new().unwrap();
    let memory = StateDb::open(state.path());
    (state, memory)
}

#[test]
fn it_opens_lazily_and_refuses_a_newer_format() {
    let (state, memory) = new_memory();
    assert!(!memory.path().exists());
    assert_eq!(memory.score("p", "k", 0).unwrap(), 0.0);
    edit(memory.path(), "PRAGMA user_version = 2");
    let error = StateDb::open(state.path()).score("p", "k", 0).unwrap_err();
    assert_eq!(error.code(), "store_format_newer");
}

#[test]
fn reputation_adds_up_fades_and_resets() {
    let (_state, memory) = new_memory();
    memory.observe("p", &["a", "b"], Outcome::Approved(1.0), 0).unwrap();
    assert_eq!(memory.score("p", "a", 30 * DAY).unwrap(), 0.5);
    assert_eq!(memory.score("p", "a", -30 * DAY).unwrap(), 1.0);
    memory.observe("p", &["a"], Outcome::Approved(9.0), 30 * DAY).unwrap();
    memory.observe("p", &["a"], Outcome::Denied(9.0), 30 * DAY).unwrap();
    memory.observe("q", &["a"], Outcome::Denied(-1.0), 0).unwrap();
    assert!(memory.observe("p", &["a"], Outcome::Approved(f64::NAN), 0).is_err());
    let table = memory.reputation_table(60 * DAY).unwrap();
    let rows: Vec<_> = table.iter().map(|row| (row.score, row.approvals, row.denials)).collect();
    assert_eq!(rows, [(-1.5, 2, 1), (0.25, 1, 0), (0.0, 0, 1)]);
    assert_eq!(memory.reset_reputation(Some("p")).unwrap(), 2);
    assert_eq!(memory.reset_reputation(None).unwrap(), 1);
}

#[test]
fn hashes_match_one_version_and_are_bounded() {
    let (_state, memory) = new_memory();
    let file = FileVersion { device: 1, inode: u64::MAX, size: 3, changed_ns: 4 };
    memory.remember_hash(&file, &[7; 32]).unwrap();
    assert_eq!(memory.hash(&file).unwrap(), Some([7; 32]));
    assert_eq!(memory.hash(&FileVersion { changed_ns: 5, ..file }).unwrap(), None);
    assert_eq!(memory.hash(&FileVersion { size: 5, ..file }).unwrap(), None);
    for inode in 0..4096 {
        memory.remember_hash(&FileVersion { inode, ..file }, &[8; 32]).unwrap();
    }
    assert_eq!(memory.hash(&file).unwrap(), None);
    assert_eq!(memory.hash(&FileVersion { inode: 0, ..file }).unwrap(), Some([8; 32]));
}

#[test]
fn sets_of_paths_are_separate_and_take_any_bytes() {
    let (_state, memory) = new_memory();
    let odd = PathBuf::from(OsStr::from_bytes(b"/tmp/\xff"));
    memory.remember_paths("a", [(odd.clone(), "1"), ("/tmp/x".into(), "2")]).unwrap();
    memory.remember_paths("a", [(&odd, "3")]).unwrap();
    memory.remember_paths("b", [("/tmp/x", "4")]).unwrap();
    memory.forget_paths("a", ["/tmp/x"]).unwrap();
    assert_eq!(memory.paths("a").unwrap(), [(odd, "3".into())]);
    assert_eq!(memory.paths("b").unwrap(), [("/tmp/x".into(), "4".into())]);
}

#[test]
fn cached_values_expire() {
    let (_state, memory) = new_memory();
    memory.cache("k", "v", MINUTE, 0).unwrap();
    memory.cache("forever", "v", Duration::MAX, 1).unwrap();
    assert_eq!(memory.cached("k", 60 * SECOND - 1).unwrap().as_deref(), Some("v"));
    assert_eq!(memory.cached("k", 60 * SECOND).unwrap(), None);
    assert!(memory.cached("forever", 9000 * DAY).unwrap().is_some());
}

#[test]
fn a_budget_slides_and_says_when_to_retry() {
    let (state, memory) = new_memory();
    let limits = [(MINUTE, 5), (HOUR, 8)];
    let reserve = |weight, second| memory.reserve("s", weight, &limits, second * SECOND).unwrap();
    let refused = |window, limit, used, wait: Option<u64>| Reservation::Refused {
        usage: Usage { window, limit, used },
        retry_after: wait.map(Duration::from_secs),
    };
    assert_eq!([reserve(2, 0), reserve(3, 10)], [Reservation::Granted; 2]);
    assert_eq!(reserve(2, 20), refused(MINUTE, 5, 5, Some(41)));
    assert_eq!(reserve(3, 20), refused(MINUTE, 5, 5, Some(51)));
    assert_eq!(reserve(4, 20), refused(HOUR, 8, 5, Some(3581)));
    assert_eq!(reserve(6, 20), refused(MINUTE, 5, 5, None));
    assert_eq!(reserve(2, 60), refused(MINUTE, 5, 5, Some(1)));
    assert_eq!(reserve(2, 61), Reservation::Granted);
    assert_ne!(reserve(1, -9000), Reservation::Granted);
    assert_eq!(memory.reserve("other", 5, &limits, 0).unwrap(), Reservation::Granted);
    let usage = StateDb::open(state.path()).usage("s", &limits, 71 * SECOND).unwrap();
    assert_eq!((usage[0].used, usage[1].used), (2, 7));
}

#[test]
fn many_processes_never_overspend_nor_lose_an_answer() {
    if let Some((state, _)) = as_child() {
        let memory = StateDb::open(&state);
        for _ in 0..10 {
            memory.observe("p", &["k"], Outcome::Approved(1.0), 0).unwrap();
            if memory.reserve("s", 1, &[(HOUR, 100)], 0).unwrap() == Reservation::Granted {
                say("granted");
            }
        }
        return;
    }
    let (state, memory) = new_memory();
    assert_eq!(finish(spawn_many(state.path(), 16)).len(), 100);
    assert_eq!(memory.score("p", "k", 0).unwrap(), 160.0);
}
