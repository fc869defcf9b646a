//! The audit log under SIGKILL, contention, a full disk and careless permissions.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use paddock_store::audit::{Log, Verified};
use serde_json::json;

use crate::support::*;

#[test]
fn thirty_two_processes_lose_nothing_and_share_one_chain() {
    if let Some((state, name)) = as_child() {
        let mut writer = Log::open(&state).unwrap().begin(&session(&name)).unwrap();
        for number in 1..=40 {
            writer.append(&[record(&format!("/{number}"))]).unwrap();
        }
        return writer.end(0, json!({})).unwrap();
    }
    let (state, log) = new_log();
    let children = spawn_many(state.path(), 32);
    for _ in 0..5 {
        log.verify().unwrap();
        log.compact().unwrap();
    }
    finish(children);
    assert_eq!(log.verify().unwrap(), Verified { records: 32 * 40, sessions: 32 });
    for entry in entries(&log, &Default::default()) {
        assert_eq!(entry.record.summary, format!("read /{}", entry.seq));
    }
}

#[test]
fn sigkill_loses_no_acknowledged_batch_and_splits_none() {
    if let Some((state, name)) = as_child() {
        let log = Log::open(&state).unwrap();
        say(0);
        let mut writer = log.begin(&session(&name)).unwrap();
        for batches in 1.. {
            writer.append(&vec![record("/x"); 7]).unwrap();
            say(batches);
            if batches % 5 == 0 {
                log.compact().unwrap();
            }
        }
    }
    let mut seed = 0x9e37_79b9_7f4a_7c15_u64;
    // Some of the kills land in the creation of a log.
    for _ in 0..8 {
        let (state, log) = new_log();
        for round in 0..5 {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let name = format!("round{round}");
            let mut child = spawn(state.path(), &name, "");
            let mut words = heard(&mut child);
            words.next().unwrap();
            std::thread::sleep(Duration::from_micros((seed >> 33) % 15_000));
            child.kill().unwrap();
            child.wait().unwrap();
            let acknowledged = words.count();
            log.verify().unwrap();
            let found = entries(&log, &of_session(&name)).len();
            assert!([acknowledged * 7, (acknowledged + 1) * 7].contains(&found), "{found}");
        }
    }
}

#[test]
fn sigkill_during_retention_leaves_a_chain_that_verifies() {
    if let Some((state, name)) = as_child() {
        let log = Log::open(&state).unwrap().retain_days(0);
        loop {
            run(&log, &session(&name), &vec![record("/x"); 200]);
            say("compacting");
            log.compact().unwrap();
        }
    }
    let (state, log) = new_log();
    for round in 0..12 {
        let mut child = spawn(state.path(), "old", "");
        let mut words = heard(&mut child);
        words.next().unwrap();
        std::thread::sleep(Duration::from_micros(round * 900));
        child.kill().unwrap();
        child.wait().unwrap();
        log.verify().unwrap();
    }
}

#[test]
fn a_full_disk_is_an_error_and_no_damage() {
    if let Some((state, name)) = as_child() {
        let mut writer = Log::open(&state).unwrap().begin(&session(&name)).unwrap();
        let error = loop {
            match writer.append(&vec![record("/x"); 100]) {
                Ok(()) => say("appended"),
                Err(error) => break error,
            }
        };
        assert_eq!(error.code(), "audit_read_only", "{error}");
        return;
    }
    let (state, log) = new_log();
    // A limit on file size fails writes as a full disk does, and needs no privilege.
    let batches = finish([spawn(state.path(), "full", "trap '' XFSZ; ulimit -f 400")]).len();
    assert!(batches > 0);
    run(&log, &session("later"), &[record("/x")]);
    assert_eq!(log.verify().unwrap().records, batches as u64 * 100 + 1);
}

#[test]
fn a_log_that_cannot_be_written_refuses_sessions_without_quarantine() {
    let (state, log) = new_log();
    run(&log, &session("a"), &[record("/x")]);
    let (head, away) = (state.path().join("audit/head"), state.path().join("away"));
    // Unlike a mode, this stops root too.
    fs::rename(&head, &away).unwrap();
    fs::create_dir(&head).unwrap();
    let error = log.begin(&session("b")).err().unwrap();
    assert_eq!(error.code(), "audit_read_only");
    assert!(error.to_string().contains("paddock audit set-aside"));
    fs::remove_dir(&head).unwrap();
    fs::rename(&away, &head).unwrap();

    if !rustix::process::geteuid().is_root() {
        let database = state.path().join("audit/log.db");
        fs::set_permissions(&database, Permissions::from_mode(0o400)).unwrap();
        assert_eq!(log.begin(&session("b")).err().unwrap().code(), "audit_read_only");
    }
    assert_eq!(log.verify().unwrap().records, 1);
}

#[test]
fn the_write_ahead_log_stays_short_over_many_short_sessions() {
    let (state, log) = new_log();
    for number in 0..150 {
        run(&log, &session(&format!("s{number}")), &[record("/x")]);
        assert!(fs::metadata(state.path().join("audit/log.db-wal")).unwrap().len() < 400_000);
    }
}
