//! `audit`: reading, exporting and checking the log.

use std::io;
use std::time::Duration;

use anyhow::{Result, bail};
use paddock_base::text::{escape, shorten};
use paddock_session::{Dirs, Request, Setup};
use paddock_store::audit::{Cursor, Enforcement, Entry, ExportFormat, Filter, Log, Policy, Reader};

use super::find_session;
use crate::cli::{Audit, AuditCommand, Format};
use crate::output::{Out, notice, stream};
use crate::show::{count, time};

pub fn audit(dirs: Dirs, arguments: Audit, out: Out) -> Result<i32> {
    let log = Log::open(&dirs.state)?;
    let filter = |reader: &Reader| {
        let session = arguments
            .session
            .as_deref()
            .map(|id| find_session(&dirs, reader, Some(id)))
            .transpose()?;
        anyhow::Ok(Filter {
            session: session.map(|entry| entry.session.id),
            enforcement: arguments.blocked.then_some(Enforcement::Blocked),
            action_type: arguments.action_type.clone(),
            text: arguments.grep.clone(),
            since: arguments
                .since
                .map(|ago| paddock_store::now().saturating_sub(ago.as_micros() as i64)),
            ..Filter::default()
        })
    };
    let narrows = arguments.blocked
        || arguments.since.is_some()
        || [&arguments.session, &arguments.action_type, &arguments.grep]
            .iter()
            .any(|own| own.is_some());
    match arguments.command {
        Some(AuditCommand::Verify | AuditCommand::Compact | AuditCommand::SetAside) if narrows => {
            bail!("this works on the whole log; filters apply only to `audit` and `audit export`")
        }
        None => {
            let reader = log.reader()?;
            stream(io::stdout(), |out| show(&reader, &filter(&reader)?, &arguments, out))?;
        }
        Some(AuditCommand::Export { format }) => {
            let reader = log.reader()?;
            let format = match format {
                Format::Csv => ExportFormat::Csv,
                Format::Jsonl => ExportFormat::Jsonl,
            };
            stream(io::stdout(), |out| Ok(reader.export(&filter(&reader)?, format, out)?))?;
        }
        Some(AuditCommand::Verify) => match log.verify() {
            Ok(intact) => writeln!(
                out,
                "The log is intact: {} in {}.",
                count(intact.records, "record"),
                count(intact.sessions, "session")
            )?,
            Err(broken @ paddock_store::Error::Quarantined { .. }) => {
                notice(format_args!("{}: {broken}", broken.code()));
                return Ok(1);
            }
            Err(error) => return Err(error.into()),
        },
        Some(AuditCommand::Compact) => {
            let setup = Setup::load(
                dirs.clone(),
                Request { without_workspace: true, ..Request::default() },
            )?;
            let done = log.retain_days(setup.engine.settings().audit.retain_days).compact()?;
            writeln!(
                out,
                "Removed {}; the log went from {} to {} kB.",
                count(done.removed, "row"),
                done.bytes_before / 1000,
                done.bytes_after / 1000
            )?;
        }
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

fn show(reader: &Reader, filter: &Filter, arguments: &Audit, out: Out) -> Result<()> {
    let (mut latest, mut cursor) = (Vec::new(), Cursor::NEWEST);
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
