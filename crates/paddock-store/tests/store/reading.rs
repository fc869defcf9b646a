//! Queries and exports.

use paddock_store::audit::*;
use serde_json::{Value, json};

use crate::support::*;

fn denial() -> Record {
    Record {
        time: 1_700_000_000_000_001,
        kind: "decision".into(),
        severity: Severity::High,
        action: json!({ "type": "ShellExec", "command": "curl" }),
        summary: "run curl".into(),
        process: json!({ "pid": 7 }),
        target: Some(json!({ "inode": 9 })),
        score: 8.5,
        reason: "100% Suspicious".into(),
        rule: "download".into(),
        remedy: Some("--allow-host".into()),
        policy: Policy::Deny,
        enforcement: Enforcement::Blocked,
        review: Some("expired".into()),
        count: 3,
    }
}

fn export(log: &Log, format: ExportFormat) -> String {
    let mut out = Vec::new();
    log.reader().unwrap().export(&Filter::default(), format, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn records_come_back_as_written_and_odd_values_still_verify() {
    let (_state, log) = new_log();
    let odd = Record { time: i64::MIN, summary: "a\0b".into(), score: -0.0, ..Record::default() };
    let records = [denial(), odd, record(&"x".repeat(100_000))];
    run(&log, &session("a"), &records);
    run(&log, &session("b"), &[f64::NAN, f64::INFINITY].map(|score| Record { score, ..denial() }));
    let found: Vec<_> = entries(&log, &Filter::default()).into_iter().map(|it| it.record).collect();
    assert_eq!(found[..3], records);
    assert_eq!((found[3].score, found[4].score), (0.0, f64::MAX));
    assert_eq!(export(&log, ExportFormat::Jsonl).lines().count(), 5);
    log.verify().unwrap();
}

#[test]
fn each_filter_selects() {
    let (_state, log) = new_log();
    let mut outer = log.begin(&session("a")).unwrap();
    run(&log, &session("b"), &[denial()]);
    outer.append(&[record("/100 x")]).unwrap();
    let (all, time) = (Filter::default, denial().time);
    for (filter, expected) in [
        (all(), "ba"),
        (of_session("a"), "a"),
        (of_session("b"), "b"),
        (of_session("c"), ""),
        (Filter { policy: Some(Policy::Deny), ..all() }, "b"),
        (Filter { enforcement: Some(Enforcement::Allowed), ..all() }, "a"),
        (Filter { action_type: Some("ShellExec".into()), ..all() }, "b"),
        (Filter { texts: vec!["suspicious".into()], ..all() }, "b"),
        (Filter { texts: vec!["100%".into()], ..all() }, "b"),
        (Filter { since: Some(time + 1), ..all() }, "a"),
        (Filter { since: Some(time), until: Some(time + 1), ..all() }, "b"),
        (Filter { until: Some(time), ..all() }, ""),
    ] {
        let found: String = entries(&log, &filter).into_iter().map(|it| it.session_id).collect();
        assert_eq!(found, expected, "{filter:?}");
    }
}

#[test]
fn pages_run_both_ways_and_follow() {
    let (_state, log) = new_log();
    let mut writer = log.begin(&session("a")).unwrap();
    let sparse = |seq| if seq % 5000 == 0 { denial() } else { Record::default() };
    writer.append(&(1..=25_000).map(sparse).collect::<Vec<_>>()).unwrap();
    let reader = log.reader().unwrap();
    let denied = Filter { policy: Some(Policy::Deny), ..Filter::default() };
    let drain = |mut cursor| {
        let mut found = Vec::new();
        loop {
            let page = reader.page(&denied, cursor, 2).unwrap();
            assert!(page.entries.len() <= 2);
            found.extend(page.entries.iter().map(|entry| entry.seq / 5000));
            cursor = page.next;
            if !page.more {
                return (found, cursor);
            }
        }
    };
    assert_eq!(drain(Cursor::NEWEST).0, [5, 4, 3, 2, 1]);
    let (found, cursor) = drain(Cursor::OLDEST);
    assert_eq!(found, [1, 2, 3, 4, 5]);
    writer.append(&[denial()]).unwrap();
    assert_eq!(drain(cursor).0, [5]);
}

#[test]
fn counts_group_by_time_and_outcome() {
    let (_state, log) = new_log();
    let at = |time, record| Record { time, ..record };
    let records = [at(10, denial()), at(25, denial()), at(19, denial()), at(11, record("/x"))];
    run(&log, &session("a"), &records);
    let reader = log.reader().unwrap();
    let (counts, _) = reader.counts_after(0, 10).unwrap();
    let counts: Vec<_> = counts.iter().map(|it| (it.start, it.policy, it.calls)).collect();
    assert_eq!(counts, [(10, Policy::Allow, 1), (10, Policy::Deny, 6), (20, Policy::Deny, 3)]);
    assert!(reader.counts_after(0, 0).is_err());
}

#[test]
fn sessions_are_found_by_age_workspace_and_prefix() {
    let (_state, log) = new_log();
    let first = session("ab");
    let mut outer = log.begin(&first).unwrap();
    run(&log, &SessionInfo { workspace: "/other".into(), ..session("abc") }, &[]);
    log.begin(&session("killed")).unwrap();
    outer.end(3, json!({ "blocked": 1 })).unwrap();

    let reader = log.reader().unwrap();
    let ids = |workspace, before, limit| {
        let found = reader.sessions(workspace, before, limit).unwrap();
        found.into_iter().map(|it| (it.session.id, it.end.is_some())).collect::<Vec<_>>()
    };
    let [killed, abc, ab] =
        [("killed", false), ("abc", true), ("ab", true)].map(|(id, ended)| (id.to_owned(), ended));
    assert_eq!(ids(None, None, 2), [killed.clone(), abc.clone()]);
    assert_eq!(ids(Some("/project"), None, 9), [killed, ab.clone()]);
    assert_eq!(ids(None, Some(reader.session("k").unwrap().unwrap().position), 9), [abc, ab]);
    let found = reader.session("ab").unwrap().unwrap();
    let end = found.end.unwrap();
    assert_eq!((found.session, end.exit_status, end.summary), (first, 3, json!({ "blocked": 1 })));
    assert_eq!(reader.session("a").unwrap_err().code(), "session_ambiguous");
    assert_eq!(reader.session("%").unwrap(), None);
    assert_ne!(new_session_id(), new_session_id());
}

#[test]
fn exports_are_complete_and_inert() {
    let (_state, log) = new_log();
    let summary = "=cmd|\"x\",\n\u{1b}[2J\u{9b}\u{202e}";
    run(&log, &session("a"), &[Record { summary: summary.into(), ..denial() }]);
    let (jsonl, csv) = (export(&log, ExportFormat::Jsonl), export(&log, ExportFormat::Csv));
    assert!(jsonl.trim_end().chars().all(|it| it == ' ' || it.is_ascii_graphic()), "{jsonl}");
    assert_eq!(
        serde_json::from_str::<Value>(&jsonl).unwrap(),
        json!({
            "position": 2, "session_id": "a", "seq": 1, "time": "2023-11-14T22:13:20.000001Z",
            "kind": "decision", "severity": "high", "summary": summary, "process": { "pid": 7 },
            "action": { "type": "ShellExec", "command": "curl" }, "target": { "inode": 9 },
            "score": 8.5, "reason": "100% Suspicious", "rule": "download", "count": 3,
            "remedy": "--allow-host", "policy": "deny", "enforcement": "blocked", "review": "expired",
        })
    );
    let lines: Vec<_> = csv.lines().collect();
    assert_eq!((lines.len(), lines[0].split(',').count()), (2, 18));
    assert!(lines[1].starts_with("2,a,1,2023-11-14T22:13:20.000001Z,decision,high,\"{"));
    assert!(csv.contains(r#","'=cmd|""x"",\u000a\u001b[2J\u009b\u202e","#), "{csv}");
    assert!(csv.ends_with(",download,\"'--allow-host\",deny,blocked,expired,3\n"), "{csv}");
}
