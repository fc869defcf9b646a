//! `exec`, `acp` and `run`.

use std::fs::File;
use std::io::{self, Write};

use anyhow::{Context, Error, Result};
use paddock_policy::settings::{Layer, LogLevel};
use paddock_session::supervisor::{self, Ended};
use paddock_session::{Asking, Dirs, Mode, Request, Setup};

use super::closing;
use crate::cli::{Exec, Options};

/// The exit status for `--fail-on-block`.
const BLOCKED: i32 = 123;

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
    request.fork = options.fork;
    request.flags.extend(options.ceilings.layers());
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
    let asking = match () {
        _ if options.wait_for_review => Asking::Anywhere,
        _ if options.no_ask => Asking::Never,
        _ if in_ci => Asking::OnlyCommand,
        _ => Asking::Terminal,
    };
    let level = setup.engine.settings().general.log_level;
    let state_dir = setup.dirs.state.clone();
    let Ended { id, status, summary } =
        supervisor::run(setup, Mode { observe: options.observe, asking })?;

    // A closed standard error must not change the command's status.
    let _ = io::stderr().write_all(closing::lines(&id, &summary, level).as_bytes());
    if level >= LogLevel::Warn {
        super::clean::tell_if_crowded(&state_dir);
    }
    if let Some(mut file) = report {
        let mut json = serde_json::to_value(&summary)?;
        (json["version"], json["session_id"], json["exit_status"]) =
            (1.into(), id.into(), status.into());
        writeln!(file, "{json:#}").context("cannot write the report")?;
    }
    let is_blocked = options.fail_on_block && summary.blocked_calls > 0 && !summary.timed_out;
    Ok(if is_blocked { BLOCKED } else { status })
}
