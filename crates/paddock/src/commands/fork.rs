//! `fork list`, `diff`, `apply` and `drop`.

use std::path::Path;

use anyhow::{Context, Result};
use paddock_base::text::{count, escape, from_path};
use paddock_fork::{Fork, Plan};
use paddock_session::{Applying, Dirs, forks};
use paddock_undo::{printable, write_patch};
use serde_json::json;

use super::history::{self, MAX_LISTED};
use super::{diff, workspace};
use crate::cli::{Apply, Forks};
use crate::output::{Out, confirm};
use crate::show::{headed, json, time};

pub fn fork(dirs: Dirs, command: Forks, out: Out) -> Result<i32> {
    let here = workspace(&dirs)?.unwrap_or_default();
    let find = |name: &str| {
        if name.starts_with('/') {
            let mut all = Fork::all(&dirs.state, None)?.into_iter();
            let found = all.find(|fork| fork.path() == Path::new(name));
            return found.with_context(|| format!("`paddock fork list --all` has no path {name}"));
        }
        Fork::find(&dirs.state, &here, name)?.with_context(|| {
            format!("this workspace has no fork `{name}`; `paddock fork list --all` shows them all, and a fork's path can stand for its name")
        })
    };
    match command {
        Forks::List { all, json } => {
            list(&Fork::all(&dirs.state, (!all).then_some(&here))?, all, json, out)?;
        }
        Forks::Diff { name, stat } => {
            let fork = find(&name)?;
            diff::paged(|out| show_changes(&fork, stat, out))?;
        }
        Forks::Apply(arguments) => {
            let fork = find(&arguments.name)?;
            let original = fork.workspace.display();
            anyhow::ensure!(fork.workspace == here, "this fork can be applied only in {original}");
            return apply(Applying::plan(dirs, &fork)?, &arguments, out);
        }
        Forks::Drop { name, yes } => return remove(&dirs, &find(&name)?, yes, out),
    }
    Ok(0)
}

fn list(forks: &[Fork], all: bool, as_json: bool, out: Out) -> Result<()> {
    let mut objects = Vec::new();
    let mut rows = Vec::new();
    for fork in forks {
        let is_running = fork.is_in_use()?;
        let ports = fork.ports()?;
        let changed = fork.changes().map(|changes| changes.files.len());
        objects.push(json!({
            "name": fork.name, "workspace": from_path(&fork.workspace), "path": from_path(&fork.path()),
            "created": fork.created(), "running": is_running, "ports": ports,
            "changed_files": changed.as_ref().ok(),
        }));
        let ports: Vec<_> = ports.iter().map(|(port, real)| format!("{port} on {real}")).collect();
        let original =
            if all { format!("  of {}", from_path(&fork.workspace)) } else { String::new() };
        rows.push([
            fork.name.clone(),
            time(fork.created()),
            if is_running { "running" } else { "idle" }.into(),
            changed.map_or("unreadable".into(), |files| count(files, "file")),
            ports.join(", "),
            format!("{}{original}", from_path(&fork.path())),
        ]);
    }
    if as_json {
        writeln!(out, "{}", json(&objects)?)?;
    } else if rows.is_empty() {
        writeln!(out, "There is no fork{}.", if all { "" } else { " of this workspace" })?;
    } else {
        write!(out, "{}", headed(["NAME", "CREATED", "STATE", "CHANGED", "PORTS", "PATH"], rows))?;
    }
    Ok(())
}

fn show_changes(fork: &Fork, is_stat: bool, out: Out) -> Result<()> {
    let changes = fork.changes()?;
    let lines = forks::changed(fork, &changes)?;
    writeln!(
        out,
        "Fork {}{}",
        fork.name,
        if lines.is_empty() { " has changed nothing." } else { "" }
    )?;
    history::list(&lines, if is_stat { usize::MAX } else { MAX_LISTED }, out)?;
    if is_stat || changes.files.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    for change in &changes.files {
        write_patch(&forks::patch(&changes, change)?, diff::style(), out)?;
    }
    Ok(())
}

fn apply(applying: Applying, arguments: &Apply, out: Out) -> Result<i32> {
    let Applying { plan, run_later, .. } = &applying;
    let name = &arguments.name;
    writeln!(out, "Applying fork {name}:")?;
    preview(plan, out)?;
    let conflicts = plan.conflicts();
    if plan.is_empty() {
        writeln!(out, "Nothing to apply.")?;
        return Ok(0);
    }
    if conflicts > 0 && !arguments.with_conflicts {
        let conflicts = count(conflicts, "conflict");
        writeln!(
            out,
            "Nothing was changed, because of {conflicts}. --with-conflicts goes ahead, with markers in text."
        )?;
        return Ok(1);
    }
    if !run_later.is_empty() {
        writeln!(out, "These would run by themselves, outside any session:")?;
    }
    for (path, reason) in run_later {
        writeln!(out, "  {}: {}", printable(path), escape(reason))?;
    }
    out.flush()?;
    let is_allowed = run_later.is_empty()
        || arguments.allow_run_later
        || confirm("Allow that?", "--allow-run-later")?;
    if !is_allowed || !arguments.yes && !confirm("Go ahead?", "--yes")? {
        writeln!(out, "Nothing was changed.")?;
        return Ok(1);
    }
    let id = applying.carry_out()?;
    let outcome = match conflicts {
        0 => "Done.".into(),
        _ => format!("Applied, with {} for you to settle.", count(conflicts, "conflict")),
    };
    writeln!(out, "{outcome} To take this back: paddock undo {id}")?;
    Ok((conflicts > 0).into())
}

/// No conflict is hidden in a long list.
fn preview(plan: &Plan, out: Out) -> Result<()> {
    Ok(forks::preview(plan).iter().try_for_each(|lines| history::list(lines, MAX_LISTED, out))?)
}

fn remove(dirs: &Dirs, fork: &Fork, is_sure: bool, out: Out) -> Result<i32> {
    forks::check_idle(fork)?;
    let at_stake = if is_sure { Ok(None) } else { forks::at_stake(dirs, fork) };
    let advice = |error| anyhow::anyhow!("{error:#}; --yes drops the fork all the same");
    if let Some(plan) = at_stake.map_err(advice)? {
        writeln!(out, "The workspace lacks this work of fork {}:", fork.name)?;
        preview(&plan, out)?;
        out.flush()?;
        if !confirm("Lose it?", "--yes")? {
            return Ok(1);
        }
    }
    forks::remove(dirs, fork)?;
    writeln!(out, "Dropped fork {}.", fork.name)?;
    Ok(0)
}
