//! `fork list`, `diff`, `apply` and `drop`.

use std::path::Path;

use anyhow::{Context, Result};
use paddock_base::text::{escape, from_path, shorten};
use paddock_fork::{Entry, Folder, Fork, LeftOut, Outcome, Plan, Step, Stranded};
use paddock_policy::places::is_source_path;
use paddock_session::{Applying, Dirs};
use paddock_undo::{Line, Side, printable};
use serde_json::json;

use super::history::{self, MAX_LISTED};
use super::{diff, workspace};
use crate::cli::{Apply, Forks};
use crate::output::{Out, confirm};
use crate::show::{count, headed, json, time};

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
    let mut lines = git_lines(&fork.new_commits()?);
    for change in &changes.files {
        let verb = match (change.before, change.after) {
            (None, _) => "created",
            (_, None) => "deleted",
            _ => "modified",
        };
        lines.push(line(verb, &change.path, None));
    }
    lines.extend(left_out_lines(&fork.left_out(&changes)?));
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
        let new = side(&changes.work, &change.path, change.after)?;
        side(&changes.base, &change.path, change.before)?.write_patch(&new, diff::style(), out)?;
    }
    Ok(())
}

fn side<'a>(folder: &Folder, path: &'a Path, entry: Option<Entry>) -> Result<Side<'a>> {
    let content = if entry.is_some() { folder.content(path)? } else { Some(Vec::new()) };
    let mode = entry.map(|entry| if entry.is_link() { 0o120_000 } else { entry.mode });
    Ok(Side::of(path, mode, content))
}

fn apply(applying: Applying, arguments: &Apply, out: Out) -> Result<i32> {
    let Applying { plan, run_later, .. } = &applying;
    let name = &arguments.name;
    writeln!(out, "Applying fork {name}:")?;
    preview(plan, out)?;
    let conflicts =
        plan.steps.iter().filter(|step| matches!(step.outcome, Outcome::Conflict(_))).count();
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
    let step_line = |Step { path, found, outcome }: &Step| match outcome {
        Outcome::Take(_) => line(if found.is_some() { "modify" } else { "create" }, path, None),
        Outcome::Merge(..) => line("merge", path, None),
        Outcome::Delete => line("delete", path, None),
        Outcome::Conflict(conflict) => line("conflict", path, Some(&conflict.why)),
    };
    let (conflicts, others): (Vec<_>, Vec<_>) =
        plan.steps.iter().map(step_line).partition(|line| line.verb == "conflict");
    for lines in [git_lines(plan.commits()), others, conflicts, left_out_lines(&plan.left_out)] {
        history::list(&lines, MAX_LISTED, out)?;
    }
    Ok(())
}

fn remove(dirs: &Dirs, fork: &Fork, is_sure: bool, out: Out) -> Result<i32> {
    anyhow::ensure!(
        !fork.is_in_use()?,
        "a session is running in the fork `{}`; end it first",
        fork.name
    );
    if !is_sure {
        let unknown = "cannot tell whether work would be lost; --yes drops the fork all the same";
        let mut plan = paddock_session::plan_of(dirs, fork).context(unknown)?;
        // Tools make dependencies and build output again.
        plan.left_out.retain(|left| left.kind != Stranded::Ignored || is_source_path(&left.path));
        if !plan.is_empty() || !plan.left_out.is_empty() {
            writeln!(out, "The workspace lacks this work of fork {}:", fork.name)?;
            preview(&plan, out)?;
            out.flush()?;
            if !confirm("Lose it?", "--yes")? {
                return Ok(1);
            }
        }
    }
    let journals = paddock_undo::sessions(&dirs.state, Some(&fork.path()))?;
    fork.remove()?;
    if !journals.is_empty() {
        paddock_undo::forget(&dirs.state, &journals)?;
    }
    writeln!(out, "Dropped fork {}.", fork.name)?;
    Ok(0)
}

fn line(verb: &'static str, path: &Path, note: Option<&str>) -> Line {
    Line { verb, path: Some(path.into()), name: printable(path), note: note.map(printable) }
}

fn git_lines(texts: &[String]) -> Vec<Line> {
    let line = |text: &String| Line {
        verb: "git",
        path: None,
        name: printable(&*shorten(text, 200)),
        note: None,
    };
    texts.iter().map(line).collect()
}

fn left_out_lines(all: &[LeftOut]) -> Vec<Line> {
    all.iter().map(|LeftOut { path, kind }| line("left out", path, Some(kind.why()))).collect()
}
