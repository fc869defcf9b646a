//! `sessions` and `supervisor`: the sessions that have run, and those that are running.

use anyhow::{Result, bail};
use paddock_base::text::{count, escape, from_path, shorten};
use paddock_daemon::Running;
use paddock_session::{Dirs, Summary, review, supervisor};
use paddock_store::audit::{Log, SessionEntry, SessionInfo};
use paddock_store::seats;

use super::with_forks;
use crate::cli::Supervisor;
use crate::output::Out;
use crate::show::{headed, json, time};

pub fn list(dirs: &Dirs, all: bool, limit: usize, out: Out) -> Result<i32> {
    let reader = Log::open(&dirs.state)?.reader()?;
    let sessions =
        if all { reader.sessions(None, None, limit)? } else { with_forks(dirs, &reader, limit)? };
    if sessions.is_empty() {
        writeln!(out, "No session has run{}.", if all { "" } else { " in this workspace" })?;
        return Ok(0);
    }
    let seats = seats::list(&dirs.state)?;
    let forks = paddock_fork::Fork::all(&dirs.state, None)?;
    let row = |SessionEntry { session, end, .. }: SessionEntry| {
        let state = match (&end, seats.iter().find(|seat| seat.id == session.id)) {
            (Some(end), _) if end.summary["ended_by_user"] == true => "ended by you".into(),
            (Some(end), _) => format!("exited {}", end.exit_status),
            (None, Some(seat)) if supervisor::is_stopped(seat) => "stopped".into(),
            (None, Some(_)) => "running".into(),
            (None, None) if session.is_proxy() => "proxy".into(),
            (None, None) => "killed".into(),
        };
        let summary = end.and_then(|end| serde_json::from_value::<Summary>(end.summary).ok());
        let changed = summary.map(changes);
        let command = shorten(&session.command, 60);
        let command = match forks.iter().find(|fork| from_path(&fork.path()) == session.workspace) {
            Some(fork) if all => {
                format!("{command}  in fork {} of {}", fork.name, from_path(&fork.workspace))
            }
            Some(fork) => format!("{command}  in fork {}", fork.name),
            None if all => format!("{command}  in {}", session.workspace),
            None => command.into(),
        };
        [session.id, time(session.started), state, changed.unwrap_or_default(), command]
    };
    let heading = ["ID", "STARTED", "STATE", "CHANGED", "COMMAND"];
    write!(out, "{}", headed(heading, sessions.into_iter().rev().map(row)))?;
    Ok(0)
}

fn changes(summary: Summary) -> String {
    let files = count(summary.created + summary.modified + summary.deleted, "file");
    let git = (!summary.git.is_empty()).then(|| "git".into());
    let parts = [files].into_iter().chain(git).chain(summary.folders.into_iter().take(2));
    parts.collect::<Vec<_>>().join(", ")
}

pub fn supervisor(dirs: &Dirs, command: Supervisor, out: Out) -> Result<i32> {
    let seats = seats::list(&dirs.state)?;

    match command {
        Supervisor::List { json: true } => writeln!(out, "{}", json(&seats)?)?,
        Supervisor::List { .. } if seats.is_empty() => writeln!(out, "No session is running.")?,
        Supervisor::List { .. } => write!(out, "{}", rows(&seats))?,
        Supervisor::Status { id } => status(dirs, find(&seats, &id)?, out)?,
        Supervisor::Kill { id: Some(id), .. } => {
            kill_all(dirs, &[find(&seats, &id)?.clone()], out)?
        }
        Supervisor::Kill { id: None, .. } => kill_all(dirs, &seats, out)?,
    }
    Ok(0)
}

fn find<'a>(seats: &'a [SessionInfo], id: &str) -> Result<&'a SessionInfo> {
    let mut matches = seats.iter().filter(|seat| !id.is_empty() && seat.id.starts_with(id));
    match (matches.next(), matches.next()) {
        (Some(seat), None) => Ok(seat),
        (None, _) => bail!("no session `{id}` is running; see `paddock supervisor list`"),
        _ => bail!("more than one session starts with `{id}`; type more of the id"),
    }
}

fn status(dirs: &Dirs, seat: &SessionInfo, out: Out) -> Result<()> {
    writeln!(out, "{}", rows(std::slice::from_ref(seat)))?;
    for process in supervisor::processes(seat) {
        let indent = "  ".repeat(process.depth.min(20));
        writeln!(out, "{:>8}  {indent}{}", process.pid, escape(&process.command))?;
    }
    let mut questions = review::list(dirs);
    questions.retain(|item| item.session_id == seat.id);
    if !questions.is_empty() {
        write!(out, "\n{}", super::review::rows(&questions))?;
    }
    Ok(())
}

fn kill_all(dirs: &Dirs, seats: &[SessionInfo], out: Out) -> Result<()> {
    let ended: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = seats.iter().map(|seat| scope.spawn(|| kill(dirs, seat))).collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()).collect()
    });
    for (seat, outcome) in seats.iter().zip(ended) {
        outcome?;
        writeln!(out, "Ended {}.", seat.id)?;
    }
    Ok(())
}

/// A seat without a process is held by the daemon, for a session that another program runs.
fn kill(dirs: &Dirs, seat: &SessionInfo) -> Result<()> {
    match seat.pid {
        0 => Running::find(dirs)?.map_or(Ok(()), |daemon| daemon.end_session(&seat.id)),
        _ => supervisor::kill(dirs, seat),
    }
}

fn rows(seats: &[SessionInfo]) -> String {
    let row = |seat: &SessionInfo| {
        [
            seat.id.clone(),
            seat.pid.to_string(),
            time(seat.started),
            seat.profile.clone(),
            seat.workspace.clone(),
            shorten(&seat.command, 80).into_owned(),
        ]
    };
    headed(["ID", "PID", "STARTED", "PROFILE", "WORKSPACE", "COMMAND"], seats.iter().map(row))
}
