//! The `paddock` command.

mod cli;
mod commands;
mod output;
mod show;

use std::io::{self, Write};

use anyhow::{Result, bail};
use clap::Parser;
use paddock_session::Dirs;
use paddock_session::supervisor::FAILURE;

use crate::cli::{Cli, Command, Exec};
use crate::commands::{
    audit, daemon, doctor, exec, fleet, proxy, review, rules, sessions, settings, stored, undo, why,
};

fn main() {
    // Building every command's definition would be a tenth of a session's start-up.
    let parsed = match std::env::args_os().nth(1) {
        Some(first) if first == "exec" => {
            Exec::try_parse_from(std::env::args_os().skip(1)).map(Command::Exec)
        }
        _ => Cli::try_parse().map(|cli| cli.command),
    };
    let status = match parsed.map(run) {
        Ok(Ok(status)) => status,

        Ok(Err(error)) => {
            output::notice(format_args!("{error:#}"));
            FAILURE
        }
        Err(usage) => {
            let _ = usage.print();
            if usage.use_stderr() { FAILURE } else { 0 }
        }
    };
    // Threads that still wait on a dead session's sockets have nothing left to do.
    let _ = io::stdout().flush();
    paddock_sys::process::exit_now(status)
}

fn run(command: Command) -> Result<i32> {
    if paddock_sys::process::is_contained() {
        return match command {
            Command::Agent { config, task } => exec::agent(&config, &task),
            Command::Why { session: None } => why::why_inside(&mut output::Stdout),
            _ => bail!(
                "this is inside a session. Only a person can start, widen or inspect one, from outside"
            ),
        };
    }
    let dirs = Dirs::find()?;
    let out = &mut io::BufWriter::new(output::Stdout);
    let status = match command {
        Command::Exec(arguments) => exec::exec(dirs, arguments),
        Command::Acp(arguments) => exec::acp(dirs, arguments),
        Command::Run { options, task } => exec::run(dirs, options, &task.join(" ")),
        Command::Agent { .. } => {
            bail!("the built-in agent runs only inside a session; use `paddock run`")
        }
        Command::Doctor => doctor::doctor(dirs, out),
        Command::Setup(arguments) => commands::setup::setup(&dirs, &arguments, out),
        Command::Why { session } => why::why(&dirs, session.as_deref(), out),
        Command::Sessions { all, limit } => sessions::list(&dirs, all, limit, out),
        Command::Diff(arguments) => commands::diff::diff(&dirs, &arguments, out),
        Command::Undo(arguments) => undo::undo(&dirs, &arguments, out),
        Command::Fork(command) => commands::fork::fork(dirs, command, out),
        Command::Clean(arguments) => commands::clean::clean(&dirs, &arguments, out),
        Command::Review { command } => review::review(&dirs, command, out),
        Command::Audit(arguments) => audit::audit(dirs, arguments, out),
        Command::Proxy(command) => proxy::test(dirs, command, out),
        Command::Supervisor(command) => sessions::supervisor(&dirs, command, out),
        Command::Vault(command) => stored::vault(&dirs, command, out),
        Command::Token(command) => stored::token(dirs, command, out),
        Command::Daemon(command) => daemon::daemon(dirs, command, out),
        Command::Dashboard => daemon::dashboard(&dirs, out),
        Command::Canary(command) => stored::canary(&dirs, command, out),
        Command::Reputation(command) => stored::reputation(&dirs, command, out),
        Command::Profile(command) => settings::profile(&dirs, command, out),
        Command::Config(command) => settings::config(dirs, command, out),
        Command::Generate(command) => commands::generate::generate(command, out),
        Command::Rules { command, all } => rules::rules(&dirs, command, all, out),
        Command::Trust => settings::trust(&dirs, out),
        Command::Policy(command) => fleet::policy(dirs, command, out),
    };
    out.flush()?;
    status
}
