//! `audit`: reading, exporting and checking the log.

use std::io;
use std::time::Duration;

use anyhow::{Result, bail};
use paddock_base::text::{count, escape, shorten};
use paddock_session::{Dirs, Request, Setup};
use paddock_store::audit::{Cursor, Enforcement, Entry, ExportFormat, Filter, Log, Policy, Reader};
use paddock_store::now;

use super::{Forks, find_session};
use crate::cli::{Audit, AuditCommand, Format};
use crate::output::{Out, notice, stream};
use crate::show::time;

pub fn audit(dirs: Dirs, arguments: Audit, out: Out) -> Result<i32> {
    let log = Log::open(&dirs.state)?;
    let narrows = arguments.blocked
        || arguments.since.is_some()
        || arguments.session.is_some()
        || arguments.action_type.is_some()
        || arguments.grep.is_some();
    match arguments.command {
        Some(AuditCommand::Verify | AuditCommand::Compact | AuditCommand::SetAside) if narrows => {
            bail!("this works on the whole log; filters apply only to `audit` and `audit export`")
        }
        None => {
            let reader = log.reader()?;
            stream(io::stdout(), |out| {
                show(&reader, &filter(&dirs, &reader, &arguments)?, &arguments, out)
            })?;
        }
        Some(AuditCommand::Export { format }) => {
            let reader = log.reader()?;
            let format = match format {
                Format::Csv => ExportFormat::Csv,
                Format::Jsonl => ExportFormat::Jsonl,
            };
            let filter = filter(&dirs, &reader, &arguments)?;
            stream(io::stdout(), |out| Ok(reader.export(&filter, format, out)?))?;
        }
        Some(AuditCommand::Verify) => return verify(&log, out),
        Some(AuditCommand::Compact) => compact(dirs, log, out)?,
        Some(AuditCommand::SetAside) => match log.set_aside()? {
            Some(folder) => writeln!(
                out,
                "The log is now in {}. The next session starts a new one.",
                folder.display()
            )?,
            None => writeln!(out, "There is no log yet.")?,
        },
    }
    Ok(0)
}

fn filter(dirs: &Dirs, reader: &Reader, arguments: &Audit) -> Result<Filter> {
    let session = arguments
        .session
        .as_deref()
        .map(|id| find_session(dirs, reader, Some(id), Forks::Included));
    Ok(Filter {
        session: session.transpose()?.map(|entry| entry.session.id),
        enforcement: arguments.blocked.then_some(Enforcement::Blocked),
        action_type: arguments.action_type.clone(),
        texts: arguments.grep.iter().cloned().collect(),
        since: arguments.since.map(|ago| now().saturating_sub(ago.as_micros() as i64)),
        ..Filter::default()
    })
}

fn verify(log: &Log, out: Out) -> Result<i32> {
    let intact = match log.verify() {
        Err(broken @ paddock_store::Error::Quarantined { .. }) => {
            notice(format_args!("{}: {broken}", broken.code()));
            return Ok(1);
        }
        verified => verified?,
    };
    let records = count(intact.records, "record");
    writeln!(out, "The log is intact: {records} in {}.", count(intact.sessions, "session"))?;
    Ok(0)
}

fn compact(dirs: Dirs, log: Log, out: Out) -> Result<()> {
    let setup = Setup::load(dirs, Request { without_workspace: true, ..Request::default() })?;
    let done = log.retain_days(setup.engine.settings().audit.retain_days).compact()?;
    let rows = count(done.removed, "row");
    let [before, after] = [done.bytes_before, done.bytes_after].map(|bytes| bytes / 1000);
    Ok(writeln!(out, "Removed {rows}; the log went from {before} to {after} kB.")?)
}

fn show(reader: &Reader, filter: &Filter, arguments: &Audit, out: Out) -> Result<()> {
    let mut latest = Vec::new();
    let mut cursor = Cursor::NEWEST;
    // Even when none is shown, the newest record marks where following starts.
    let wanted = arguments.limit.max(1);
    while latest.len() < wanted {
        let page = reader.page(filter, cursor, (wanted - latest.len()).min(1000))?;
        latest.extend(page.entries);
        cursor = page.next;
        if !page.more {
            break;
        }
    }
    latest.iter().take(arguments.limit).rev().try_for_each(|entry| line(entry, out))?;
    let mut cursor = latest.first().map_or(Cursor::OLDEST, |newest| Cursor::After(newest.position));
    if !arguments.follow {
        return Ok(());
    }
    loop {
        let page = reader.page(filter, cursor, 1000)?;
        page.entries.iter().try_for_each(|entry| line(entry, out))?;
        cursor = page.next;
        if !page.more {
            out.flush()?;
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

fn line(entry: &Entry, out: Out) -> io::Result<()> {
    let record = &entry.record;
    let outcome = match (record.enforcement, record.policy) {
        _ if record.kind != "decision" => record.kind.as_str(),
        (Enforcement::Blocked, _) => "blocked",
        (Enforcement::NotEnforced, Policy::NotGoverned) => "recorded",
        (Enforcement::NotEnforced, _) => "observed",
        (Enforcement::Allowed, _) => record.review.as_deref().unwrap_or("allowed"),
    };
    let times = if record.count > 1 { format!(" ({} times)", record.count) } else { String::new() };
    write!(
        out,
        "{}  {}  {outcome:8}  {}{times}",
        time(record.time),
        escape(&entry.session_id),
        escape(&shorten(&record.summary, 200))
    )?;
    if record.policy == Policy::Allow {
        writeln!(out)
    } else {
        writeln!(out, "  [{}]", escape(&record.reason))
    }
}
