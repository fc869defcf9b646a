//! What the tests share.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, thread};

use paddock_store::audit::{Entry, Filter, Log, Record, SessionInfo};
use paddock_store::{Error, now};
use serde_json::json;
use tempfile::TempDir;

pub const DAY: i64 = 86_400_000_000;

pub fn new_log() -> (TempDir, Log) {
    let state = TempDir::new().unwrap();
    let log = Log::open(state.path()).unwrap();
    (state, log)
}

pub fn session(id: &str) -> SessionInfo {
    SessionInfo {
        id: id.into(),
        workspace: "/project".into(),
        started: now(),
        ..SessionInfo::default()
    }
}

pub fn record(path: &str) -> Record {
    Record {
        time: now(),
        kind: "decision".into(),
        action: json!({ "type": "FileRead", "path": path }),
        summary: format!("read {path}"),
        count: 1,
        ..Record::default()
    }
}

pub fn run(log: &Log, session: &SessionInfo, records: &[Record]) {
    let mut writer = log.begin(session).unwrap();
    writer.append(records).unwrap();
    writer.end(0, json!({})).unwrap();
}

pub fn entries(log: &Log, filter: &Filter) -> Vec<Entry> {
    let mut entries = Vec::new();
    let keep = |entry| {
        entries.push(entry);
        Ok::<_, Error>(())
    };
    log.reader().unwrap().each(filter, keep).unwrap();
    entries
}

pub fn of_session(id: &str) -> Filter {
    Filter { session: Some(id.into()), ..Filter::default() }
}

pub fn edit(database: &Path, sql: &str) {
    rusqlite::Connection::open(database).unwrap().execute_batch(sql).unwrap();
}

/// Runs the current test again in another process, after some shell commands.
pub fn spawn(state: &Path, name: &str, setup: &str) -> Child {
    Command::new("sh")
        .args(["-c", &format!("{setup}\nexec \"$0\" \"$@\"")])
        .arg(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .env("CHILD_STATE", state)
        .env("CHILD_NAME", name)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

/// The state folder and name given to [`spawn`], if this is such a process.
pub fn as_child() -> Option<(PathBuf, String)> {
    Some((env::var_os("CHILD_STATE")?.into(), env::var("CHILD_NAME").ok()?))
}

pub fn spawn_many(state: &Path, count: usize) -> Vec<Child> {
    (0..count).map(|number| spawn(state, &format!("child{number}"), "")).collect()
}

pub fn say(word: impl std::fmt::Display) {
    println!("\nsaid {word}");
}

/// What a child passes to [`say`].
pub fn heard(child: &mut Child) -> impl Iterator<Item = String> + use<> {
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.filter_map(|line| Some(line.unwrap().strip_prefix("said ")?.to_owned()))
}

/// Waits for children to succeed, and returns all that they said.
pub fn finish(children: impl IntoIterator<Item = Child>) -> Vec<String> {
    let mut words = Vec::new();
    for mut child in children {
        words.extend(heard(&mut child));
        assert!(child.wait().unwrap().success());
    }
    words
}
