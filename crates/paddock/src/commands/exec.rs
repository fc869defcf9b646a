//! `exec`, `acp` and `run`, and the summary at their end.

use std::fs::File;
use std::io::{self, Write};

use anyhow::{Context, Error, Result};
use paddock_base::text::{escape, shorten};
use paddock_policy::settings::{Layer, LogLevel};
use paddock_session::supervisor::{self, Ended};
use paddock_session::{Asking, Dirs, Mode, Request, Setup, Summary};

use crate::cli::{Exec, Options};
use crate::show::count;

/// The exit status for `--fail-on-block`.
const BLOCKED: i32 = 123;
const MAX_SHOWN: usize = 3;

pub fn exec(dirs: Dirs, Exec { options, command }: Exec) -> Result<i32> {
    supervise(dirs, options, |request| request.command = command, |_| Ok(()))
}

pub fn acp(dirs: Dirs, Exec { options, command }: Exec) -> Result<i32> {
    let ask = |request: &mut Request| {
        request.command = command;
        request.for_editor = true;
    };
    supervise(dirs, options, ask, |_| Ok(()))
}

/// The built-in agent is an ordinary session whose command is Paddock itself.
pub fn run(dirs: Dirs, options: Options, task: &str) -> Result<i32> {
    let program = std::env::current_exe()?.into_os_string();
    supervise(
        dirs,
        options,
        |request| (request.command, request.built_in_agent) = (vec![program], true),
        |setup| {
            let config = &setup.engine.settings().llm;
            config.check().map_err(Error::msg)?;
            setup.request.command.extend([
                "agent".into(),
                serde_json::to_string(config)?.into(),
                task.into(),
            ]);
            Ok(())
        },
    )
}

pub fn agent(config: &str, task: &str) -> Result<i32> {
    let outcome = paddock_agent::run(
        &serde_json::from_str(config)?,
        task,
        &mut io::stdout(),
        &mut io::stderr(),
    )?;
    let has_failed = outcome.ending != paddock_agent::Ending::Finished;
    crate::output::notice(outcome);
    Ok(has_failed.into())
}

fn supervise(
    dirs: Dirs,
    options: Options,
    ask: impl FnOnce(&mut Request),
    prepare: impl FnOnce(&mut Setup) -> Result<()>,
) -> Result<i32> {
    let mut request = options.rules.request()?;
    ask(&mut request);
    request.flags.extend(options.quiet.then(|| Layer::with("general.log_level", "error")));
    // Opened now, and kept from the session, so that the agent can neither forge nor redirect it.
    let open = |path: &std::path::PathBuf| {
        File::create(path).with_context(|| format!("cannot write the report {}", path.display()))
    };
    let report = options.report.as_ref().map(open).transpose()?;
    request.reserved.extend(
        options.report.and_then(|path| path.canonicalize().ok()).filter(|path| path.is_file()),
    );

    let mut setup = Setup::load(dirs, request)?;
    prepare(&mut setup)?;
    let in_ci =
        std::env::var("CI").is_ok_and(|value| !matches!(value.as_str(), "" | "0" | "false"));
    let asking = match (options.wait_for_review, options.no_ask || in_ci) {
        (true, _) => Asking::Anywhere,
        (_, true) => Asking::Never,
        _ => Asking::Terminal,
    };
    let level = setup.engine.settings().general.log_level;
    let Ended { id, status, summary } =
        supervisor::run(setup, Mode { observe: options.observe, asking })?;

    // A closed standard error must not change the command's status.
    let _ = io::stderr().write_all(closing_lines(&summary, level).as_bytes());
    if let Some(mut file) = report {
        let mut json = serde_json::to_value(&summary)?;
        (json["version"], json["session_id"], json["exit_status"]) =
            (1.into(), id.into(), status.into());
        writeln!(file, "{json:#}").context("cannot write the report")?;
    }
    Ok(if options.fail_on_block && summary.blocked_calls > 0 { BLOCKED } else { status })
}

fn closing_lines(summary: &Summary, level: LogLevel) -> String {
    let mut lines = Vec::new();
    if level >= LogLevel::Info {
        lines.extend(changes(summary));
        lines.extend((!summary.kept_for_sessions.is_empty()).then(|| {
            let keys: Vec<_> =
                summary.kept_for_sessions.iter().map(|key| shorten(key, 40)).collect();
            format!("the agent's settings for {} changed only for sessions here", keys.join(", "))
        }));
        lines.extend((!summary.private_folders.is_empty()).then(|| {
            let folders = shorten(&summary.private_folders.join(", "), 300).into_owned();
            format!("what tools kept in {folders} is there only for sessions here")
        }));
        lines.extend((!summary.evicted.is_empty()).then(|| {
            let ids = shorten(&summary.evicted.join(", "), 200).into_owned();
            format!("to stay within undo.max_size, these can no longer be undone: {ids}")
        }));
        lines.extend((!summary.thinned.is_empty()).then(|| {
            let ids = shorten(&summary.thinned.join(", "), 200).into_owned();
            format!("for want of room, old dependencies and build output are not kept for: {ids}")
        }));
        lines.extend(summary.freed.iter().map(|workspace| {
            format!("freed the private caches of {workspace}, to stay within private.max_size")
        }));
        let hosts = some_of(&summary.hosts, 2 * MAX_SHOWN);
        lines.extend((!hosts.is_empty()).then(|| format!("reached {}", hosts.join(", "))));
    }
    if level >= LogLevel::Warn {
        lines.extend(
            summary
                .blocked
                .iter()
                .take(MAX_SHOWN)
                .map(|blocked| format!("blocked: {}", shorten(&blocked.action, 160))),
        );
        lines.extend((summary.blocked_calls > 0).then(|| {
            format!("{} blocked; `paddock why` explains", count(summary.blocked_calls, "call"))
        }));
        lines.extend((summary.observed_calls > 0).then(|| {
            format!(
                "{} would have been refused or asked about; `paddock why` explains",
                count(summary.observed_calls, "call")
            )
        }));
    }
    lines.iter().map(|line| format!("paddock: {}\n", escape(line))).collect()
}

/// What it did to git, and then one line for files and folders.
fn changes(summary: &Summary) -> Vec<String> {
    let counts = [
        (summary.created, "created"),
        (summary.modified, "modified"),
        (summary.deleted, "deleted"),
    ];
    let total: usize = counts.iter().map(|(number, _)| number).sum();
    let counts = counts.iter().filter(|(number, _)| *number > 0);
    let counts: Vec<_> = counts.map(|(number, how)| format!("{number} {how}")).collect();
    let folders = some_of(&summary.folders, MAX_SHOWN).join(", ");
    let files = format!("{} changed ({})", count(total, "file"), counts.join(", "));
    let git = some_of(&summary.git, MAX_SHOWN).into_iter();
    let mut lines: Vec<_> = git.map(|news| format!("git: {}", shorten(&news, 160))).collect();
    match (total, folders.is_empty()) {
        (0, true) => {}
        (0, false) => lines.push(format!("{folders} changed")),
        (_, true) => lines.push(files),
        (_, false) => lines.push(format!("{files}, and so did {folders}")),
    }
    if let Some(last) = lines.last_mut() {
        last.push_str("; see `paddock diff`, or `paddock undo`");
    }
    lines
}

/// The first `limit`, and how many more there are.
fn some_of<'a>(all: impl IntoIterator<Item = &'a String>, limit: usize) -> Vec<String> {
    let mut all = all.into_iter();
    let mut some: Vec<_> = all.by_ref().take(limit).cloned().collect();
    if let more @ 1.. = all.count() {
        some.push(format!("and {more} more"));
    }
    some
}
