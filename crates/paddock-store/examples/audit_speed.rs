//! Measures the audit log: `cargo run --release --example audit_speed -- [RECORDS]`.
//! It works in a temporary folder, so `TMPDIR` chooses the filesystem.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, fs, io};

use paddock_store::audit::{
    Cursor, ExportFormat, Filter, Log, Policy, Record, SessionInfo, new_session_id,
};
use paddock_store::{now, seats};
use serde_json::json;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let records: usize = match arguments.as_slice() {
        [flag, state] if flag == "--one-session" => return one_session(Path::new(state)),
        [records] => records.parse()?,
        _ => 1_000_000,
    };
    let state = tempfile::tempdir()?;
    let log = Log::open(state.path())?;
    start_up("small log", state.path())?;

    let mut writer = log.begin(&session())?;
    let one = [record(0)];
    timed("1,000 appends of one record", || (0..1000).try_for_each(|_| writer.append(&one)))?;
    let batch: Vec<_> = (0..1000).map(record).collect();
    timed(&format!("append {records} records"), || {
        (0..records / 1000).try_for_each(|_| writer.append(&batch))
    })?;
    writer.end(0, json!({}))?;
    // An open connection would spare the other processes some of their work.
    drop(writer);
    let size = fs::metadata(state.path().join("audit/log.db"))?.len();
    println!("{} bytes a record", size / records.max(1) as u64);
    start_up("large log", state.path())?;

    timed("verify", || log.verify())?;
    read(&log)?;
    timed("expire all and compact", || log.retain_days(0).compact())?;
    let status = fs::read_to_string("/proc/self/status")?;
    println!("{}", status.lines().find(|line| line.starts_with("VmHWM")).unwrap_or_default());
    Ok(())
}

fn read(log: &Log) -> Result {
    let reader = log.reader()?;
    let all = Filter::default();
    let denied = Filter { policy: Some(Policy::Deny), ..Filter::default() };
    let text = Filter { texts: vec!["absent".into()], ..Filter::default() };
    timed("newest page", || reader.page(&all, Cursor::NEWEST, 100))?;
    timed("newest sessions", || reader.sessions(None, None, 100))?;
    for (name, filter) in [("policy", &denied), ("text", &text)] {
        timed(&format!("page by {name}, no match"), || reader.page(filter, Cursor::NEWEST, 100))?;
        timed(&format!("whole log by {name}, no match"), || {
            reader.export(filter, ExportFormat::Jsonl, io::sink())
        })?;
    }
    timed("counts by minute", || reader.counts_after(0, 60_000_000))?;
    timed("export as JSONL", || reader.export(&all, ExportFormat::Jsonl, io::sink()))
}

/// Everything that `paddock exec -- true` asks of the store, each time in a fresh process.
fn start_up(label: &str, state: &Path) -> Result {
    let mut runs: Vec<Vec<u64>> = Vec::new();
    for _ in 0..500 {
        let output = Command::new(env::current_exe()?).arg("--one-session").arg(state).output()?;
        runs.push(serde_json::from_slice(&output.stdout)?);
    }
    println!("start-up, {label}, in µs:");
    for (step, name) in ["seat", "begin", "append", "end", "drop", "in all"].iter().enumerate() {
        let mut times: Vec<_> = runs.iter().map(|run| run[step]).collect();
        times.sort_unstable();
        let mean = times.iter().sum::<u64>() / 500;
        let (median, p90, p99) = (times[250], times[450], times[495]);
        println!("  {name:7} median {median:5}  mean {mean:5}  p90 {p90:5}  p99 {p99:5}");
    }
    Ok(())
}

fn one_session(state: &Path) -> Result {
    let (session, records) = (session(), [record(0)]);
    let mut laps = vec![Instant::now()];
    let seat = seats::take(state, 64, &SessionInfo::default())?;
    laps.push(Instant::now());
    let mut writer = Log::open(state)?.retain_days(30).begin(&session)?;
    laps.push(Instant::now());
    writer.append(&records)?;
    laps.push(Instant::now());
    writer.end(0, json!({}))?;
    laps.push(Instant::now());
    drop((writer, seat));
    laps.push(Instant::now());
    let steps = laps.windows(2).map(|lap| lap[1] - lap[0]).chain([laps[5] - laps[0]]);
    println!("{:?}", steps.map(|step| step.as_micros()).collect::<Vec<_>>());
    Ok(())
}

fn timed<T>(label: &str, work: impl FnOnce() -> paddock_store::Result<T>) -> Result {
    let start = Instant::now();
    work()?;
    println!("{label}: {:.1} ms", start.elapsed().as_secs_f64() * 1e3);
    Ok(())
}

fn session() -> SessionInfo {
    SessionInfo {
        id: new_session_id(),
        workspace: "/home/user/project".into(),
        command: "true".into(),
        profile: "generic".into(),
        started: now(),
        pid: std::process::id(),
    }
}

fn record(number: usize) -> Record {
    let path = format!("/home/user/project/src/module_{number}.rs");
    Record {
        time: now(),
        kind: "decision".into(),
        summary: format!("read {path}"),
        action: json!({ "type": "FileRead", "path": path }),
        process: json!({ "pid": 4242, "exe": "/usr/bin/node" }),
        reason: "inside the workspace".into(),
        rule: "workspace".into(),
        count: 1,
        ..Record::default()
    }
}
