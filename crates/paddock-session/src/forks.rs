//! Forks as a person reads them. The command line and the dashboard show the same.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use paddock_base::text::shorten;
use paddock_fork::{Change, Changes, Entry, Folder, Fork, LeftOut, Outcome, Plan, Step, Stranded};
use paddock_policy::places::is_source_path;
use paddock_undo::{Line, Side, printable};

use crate::apply::plan_of;
use crate::dirs::Dirs;

/// What a fork has changed: commits, files, and what no apply brings over.
pub fn changed(fork: &Fork, changes: &Changes) -> Result<Vec<Line>> {
    let mut lines = git_lines(&fork.new_commits()?);
    for change in &changes.files {
        let verb = match (change.before, change.after) {
            (None, _) => "created",
            (_, None) => "deleted",
            _ => "modified",
        };
        lines.push(line(verb, &change.path, None));
    }
    lines.extend(left_out_lines(&fork.left_out(changes)?));
    Ok(lines)
}

/// The patch of one of those files.
pub fn patch(changes: &Changes, change: &Change) -> Result<String> {
    let side = |folder: &Folder, entry: Option<Entry>| {
        let content =
            if entry.is_some() { folder.content(&change.path)? } else { Some(Vec::new()) };
        let mode = entry.map(|entry| if entry.is_link() { 0o120_000 } else { entry.mode });
        anyhow::Ok(Side::of(&change.path, mode, content))
    };
    Ok(side(&changes.base, change.before)?.patch(&side(&changes.work, change.after)?))
}

/// What an apply would do: to commits, to files, its conflicts, and what it leaves out.
pub fn preview(plan: &Plan) -> [Vec<Line>; 4] {
    let step_line = |Step { path, found, outcome }: &Step| match outcome {
        Outcome::Take(_) => line(if found.is_some() { "modify" } else { "create" }, path, None),
        Outcome::Merge(..) => line("merge", path, None),
        Outcome::Delete => line("delete", path, None),
        Outcome::Conflict(conflict) => line("conflict", path, Some(&conflict.why)),
    };
    let (conflicts, others) =
        plan.steps.iter().map(step_line).partition(|line| line.verb == "conflict");
    [git_lines(plan.commits()), others, conflicts, left_out_lines(&plan.left_out)]
}

/// The work that dropping `fork` would lose, as a plan. `None` if there is none.
pub fn at_stake(dirs: &Dirs, fork: &Fork) -> Result<Option<Plan>> {
    let mut plan = plan_of(dirs, fork).context("cannot tell whether work would be lost")?;
    // Tools make dependencies and build output again.
    plan.left_out.retain(|left| left.kind != Stranded::Ignored || is_source_path(&left.path));
    Ok((!plan.is_empty() || !plan.left_out.is_empty()).then_some(plan))
}

/// Fails while a session runs in `fork`.
pub fn check_idle(fork: &Fork) -> Result<()> {
    ensure!(!fork.is_in_use()?, "a session is running in the fork `{}`; end it first", fork.name);
    Ok(())
}

/// Removes a fork, with the journals of its sessions.
pub fn remove(dirs: &Dirs, fork: &Fork) -> Result<()> {
    let journals = crate::decide::journals_of(&dirs.state, &fork.path())?;
    fork.remove()?;
    if !journals.is_empty() {
        paddock_undo::forget(&dirs.state, &journals)?;
    }
    Ok(())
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
