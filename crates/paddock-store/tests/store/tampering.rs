//! Every kind of edit is found, named and quarantined.

use std::fs;
use std::path::{Path, PathBuf};

use paddock_store::audit::{Log, Verified};
use tempfile::TempDir;

use crate::support::*;

/// Sessions `a`, `b` and `c` at positions 1 to 5, 6 to 10 and 11 to 15, all in the main file.
fn sample() -> (TempDir, Log, PathBuf) {
    let (state, log) = new_log();
    for id in ["a", "b", "c"] {
        run(&log, &session(id), &[record("/1"), record("/2"), record("/3")]);
    }
    log.compact().unwrap();
    assert_eq!(log.verify().unwrap(), Verified { records: 9, sessions: 3 });
    let database = state.path().join("audit/log.db");
    (state, log, database)
}

#[track_caller]
fn assert_found(log: &Log, expected: &str) {
    for error in [log.verify().unwrap_err(), log.begin(&session("next")).err().unwrap()] {
        let message = error.to_string();
        assert_eq!(error.code(), "audit_chain_quarantined", "{message}");
        assert!(message.contains(expected), "expected `{expected}` in `{message}`");
        assert!(message.contains("paddock audit set-aside"));
    }
}

fn swap_in(database: &Path, content: &[u8]) {
    fs::write(database, content).unwrap();
    fs::write(database.with_extension("db-wal"), b"").unwrap();
}

#[test]
fn a_change_to_any_column_is_named() {
    let (_state, _, database) = sample();
    let db = rusqlite::Connection::open(database).unwrap();
    let select = db.prepare("SELECT * FROM log").unwrap();
    for column in select.column_names().skip(1) {
        let (_state, log, database) = sample();
        edit(&database, &format!("UPDATE log SET {column} = 7 WHERE position IN (8, 13)"));
        assert_found(&log, "record 8 (");
    }
}

#[test]
fn removals_moves_and_forgeries_are_named() {
    let copy = "CREATE TEMP TABLE t AS SELECT * FROM log WHERE position = 3; UPDATE t SET position";
    let cases = [
        ("DELETE FROM log WHERE position = 8", "record 8 (the one after session b, seq 1) was rem"),
        ("DELETE FROM log WHERE position = 1", "record 1 (the oldest) was removed"),
        ("DELETE FROM log WHERE position > 12", "record 13 ("),
        ("DELETE FROM log WHERE session = 'b'", "record 6 (the one after the end of session a)"),
        ("DELETE FROM log WHERE session = 'c'", "record 11 ("),
        ("DELETE FROM log", "record 1 ("),
        ("UPDATE log SET summary = CAST(summary AS BLOB) WHERE position = 3", "record 3 ("),
        ("UPDATE log SET summary = '', reason = summary WHERE position = 3", "record 3 ("),
        (
            "UPDATE log SET position = -position WHERE position IN (7, 8);
             UPDATE log SET position = 15 + position WHERE position < 0",
            "record 7 (session b, seq 2) was changed, moved or inserted",
        ),
        (&format!("{copy} = 16; INSERT INTO log SELECT * FROM t"), "record 16 ("),
        (&format!("{copy} = 0; INSERT INTO log SELECT * FROM t"), "record 0 ("),
        (
            "DELETE FROM log WHERE position > 10; UPDATE marks SET position = 10,
             seal = (SELECT seal FROM log WHERE position = 10) WHERE name = 'head'",
            "head was changed",
        ),
        (
            "DELETE FROM log WHERE position < 6; UPDATE marks SET position = 5 WHERE name = 'base'",
            "base was changed",
        ),
        ("DELETE FROM marks", "head was changed"),
        ("DROP TABLE log", "damaged"),
        ("DROP INDEX bounds", "redefined"),
        ("CREATE TRIGGER t BEFORE INSERT ON log BEGIN SELECT RAISE(IGNORE); END", "redefined"),
        (
            "DROP INDEX bounds; CREATE INDEX bounds ON log(position,session) WHERE seq<0;
             PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = replace(sql, '<0', '<1')",
            "index of sessions",
        ),
    ];
    for (sql, expected) in cases {
        let (_state, log, database) = sample();
        edit(&database, sql);
        assert_found(&log, expected);
    }
}

#[test]
fn a_missing_tail_stops_a_session_without_a_verify() {
    let (_state, log, database) = sample();
    let mut running = log.begin(&session("d")).unwrap();
    edit(&database, "DELETE FROM log WHERE position > 10");
    assert_eq!(running.append(&[record("/x")]).unwrap_err().code(), "audit_chain_quarantined");
    assert_eq!(log.begin(&session("e")).err().unwrap().code(), "audit_chain_quarantined");
}

#[test]
fn a_swapped_database_is_found() {
    let (_state, log, database) = sample();
    let older = fs::read(&database).unwrap();
    run(&log, &session("d"), &[record("/x")]);
    swap_in(&database, &older);
    assert_eq!(log.begin(&session("e")).err().unwrap().code(), "audit_chain_quarantined");
    assert_found(&log, "record 16 was removed");

    for (content, expected) in [(&[][..], "empty"), (&[7; 9000], "damaged"), (&older, "head")] {
        let (_state, log, database) = sample();
        swap_in(&database, content);
        assert_found(&log, expected);
    }
}

#[test]
fn missing_or_altered_files_are_found() {
    for name in ["log.db", "head", "key"] {
        let (_state, log, database) = sample();
        fs::remove_file(database.with_file_name(name)).unwrap();
        assert_found(&log, "is gone");
    }
    for name in ["head", "key"] {
        let (_state, log, database) = sample();
        let mut content = fs::read(database.with_file_name(name)).unwrap();
        content[30] ^= 1;
        fs::write(database.with_file_name(name), content).unwrap();
        assert_found(&log, "quarantined");
    }
    let (state, log, _) = sample();
    fs::remove_dir_all(state.path().join("audit")).unwrap();
    assert_found(&log, "is gone");
    assert_eq!(log.set_aside().unwrap(), None);
    assert_eq!(log.verify().unwrap(), Verified::default());
}

#[test]
fn quarantine_lasts_until_the_log_is_set_aside() {
    let (_state, log, database) = sample();
    let mut running = log.begin(&session("running")).unwrap();
    edit(&database, "UPDATE log SET count = 2 WHERE position = 2");
    assert_found(&log, "record 2 (session a, seq 1)");
    edit(&database, "UPDATE log SET count = 1 WHERE position = 2");
    assert_found(&log, "record 2 (session a, seq 1)");
    assert_eq!(log.compact().unwrap_err().code(), "audit_chain_quarantined");
    assert_eq!(entries(&log, &Default::default()).len(), 9);

    let kept = log.set_aside().unwrap().unwrap();
    run(&log, &session("new"), &[record("/x")]);
    running.append(&vec![record("/late"); 1000]).unwrap();
    running.end(0, serde_json::json!({})).unwrap();
    drop(running);
    assert_eq!(log.verify().unwrap(), Verified { records: 1, sessions: 1 });
    let old = rusqlite::Connection::open(kept.join("log.db")).unwrap();
    assert_eq!(old.query_row("SELECT count(*) FROM log", [], |row| row.get(0)), Ok(1017));
}

#[test]
fn a_newer_format_is_refused_and_not_quarantined() {
    let (_state, log, database) = sample();
    edit(&database, "PRAGMA user_version = 2");
    assert_eq!(log.begin(&session("d")).err().unwrap().code(), "store_format_newer");
    edit(&database, "PRAGMA user_version = 1");
    log.verify().unwrap();
    fs::write(database.with_file_name("head"), "paddock-audit-head 2\n").unwrap();
    assert!(log.verify().unwrap_err().to_string().contains("upgrade Paddock"));
}
