//! Retention, compaction, and what an exporter relies on.

use ed25519_dalek::{Signature, VerifyingKey};
use paddock_store::audit::{Log, Record, SessionInfo, Verified};
use paddock_store::now;

use crate::support::*;

fn run_old(log: &Log, records: usize) {
    let time = now() - 40 * DAY;
    let mut writer = log.begin(&SessionInfo { started: time, ..session("old") }).unwrap();
    writer.append(&vec![Record { time, ..record("/old") }; records]).unwrap();
}

#[test]
fn compact_removes_only_the_old_and_shrinks_the_file_beside_a_session() {
    let (_state, log) = new_log();
    run_old(&log, 9000);
    let mut running = log.begin(&session("running")).unwrap();
    running.append(&[record("/1")]).unwrap();
    assert_eq!(log.compact().unwrap().removed, 0);
    let compacted = log.clone().retain_days(30).compact().unwrap();
    assert_eq!(compacted.removed, 9001);
    assert!(compacted.bytes_after < compacted.bytes_before / 10, "{compacted:?}");
    running.append(&[record("/2")]).unwrap();
    assert_eq!(log.verify().unwrap(), Verified { records: 2, sessions: 1 });

    log.clone().retain_days(0).compact().unwrap();
    assert_eq!(log.verify().unwrap(), Verified::default());
    running.append(&[record("/3")]).unwrap();
    assert_eq!(entries(&log, &of_session("running"))[0].seq, 3);
    log.verify().unwrap();
}

#[test]
fn ordinary_sessions_apply_retention_unless_the_clock_has_just_jumped() {
    for (has_jumped, records) in [(false, 100), (true, 1600)] {
        let (_state, log) = new_log();
        let log = log.retain_days(30);
        run_old(&log, 1500);
        if !has_jumped {
            log.begin(&SessionInfo { started: now() - 2 * DAY, ..session("lately") }).unwrap();
        }
        for number in 0..100 {
            run(&log, &session(&format!("s{number}")), &[record("/x")]);
        }
        assert_eq!(log.verify().unwrap(), Verified { records, sessions: 101 });
    }
}

#[test]
fn retention_does_not_cover_up_a_backdated_record() {
    let (state, log) = new_log();
    run(&log, &session("a"), &[record("/x")]);
    edit(&state.path().join("audit/log.db"), "UPDATE log SET time = 0 WHERE position < 3");
    assert_eq!(log.clone().retain_days(1).compact().unwrap_err().code(), "audit_chain_quarantined");
    assert_eq!(entries(&log, &of_session("a")).len(), 1);
}

#[test]
fn a_saved_cursor_holds_retention_back() {
    let (_state, log) = new_log();
    let log = log.retain_days(30);
    run_old(&log, 10);
    assert_eq!(log.saved_cursor("otlp").unwrap(), None);
    log.save_cursor("otlp", Some(4)).unwrap();
    assert_eq!(log.compact().unwrap().removed, 4);
    assert_eq!(log.saved_cursor("otlp").unwrap(), Some(4));
    log.save_cursor("otlp", None).unwrap();
    assert_eq!(log.compact().unwrap().removed, 7);
    log.verify().unwrap();
}

#[test]
fn a_signed_head_checks_with_the_public_key_alone() {
    fn bytes<const N: usize>(hex: &str) -> [u8; N] {
        std::array::from_fn(|at| u8::from_str_radix(&hex[2 * at..2 * at + 2], 16).unwrap())
    }
    let (_state, log) = new_log();
    run(&log, &session("a"), &[record("/x")]);
    let head = log.signed_head().unwrap().unwrap();
    let key = VerifyingKey::from_bytes(&bytes(&head.public_key)).unwrap();
    let signature = Signature::from_bytes(&bytes(&head.signature));
    let signs = |position| {
        let text = format!("paddock-audit-head 1 {position} {}", head.hash);
        key.verify_strict(text.as_bytes(), &signature).is_ok()
    };
    assert_eq!((head.position, signs(3), signs(2)), (3, true, false));
}
