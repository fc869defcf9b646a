//! `undo`.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::Result;
use paddock_session::{Dirs, hold};
use paddock_sys::process::has_writer;
use paddock_undo::{History, Plan};

use super::history::{self, MAX_LISTED};
use crate::cli::Undo;
use crate::output::{Out, confirm, prompt};

pub fn undo(dirs: &Dirs, arguments: &Undo, out: Out) -> Result<i32> {
    let Some(id) = history::find(dirs, arguments.session.as_deref(), arguments.agent, out)? else {
        return Ok(0);
    };
    let only = history::paths(&arguments.path)?;
    let held = hold::hold(dirs, &id)?;
    let history = History::open(&dirs.state, &id)?;
    let plan = match arguments.last {
        true => history.plan_last(&only, has_writer)?,
        false => history.plan(arguments.to.max(1), &only, has_writer)?,
    };
    let keeps_anything = plan.keeps_anything();
    let previewed = preview(&id, &plan, held.is_running(), out);
    if plan.is_empty() && !plan.resumes() {
        let nothing = if keeps_anything { "Nothing could be undone." } else { "Nothing to undo." };
        // The status says the same, also if nobody reads this.
        let _ = writeln!(out, "{nothing}");
        return Ok(keeps_anything.into());
    }
    // With `--yes`, nobody need be reading the preview.
    if !arguments.yes && (previewed.is_err() || !confirm("Go ahead?", "--yes")?) {
        return Ok(1);
    }
    let step = plan.step();
    let undone = apply(plan)?;
    held.release(step);
    let outcome =
        if keeps_anything { "Partly done: some changes stay, as listed above." } else { "Done." };
    let way_back = undone.map(|id| format!(" To take this back: paddock undo {id}"));
    let _ = writeln!(out, "{outcome}{}", way_back.unwrap_or_default());
    let _ = out.flush();
    super::clean::tell_if_crowded(&dirs.state);
    Ok(keeps_anything.into())
}

fn preview(id: &str, plan: &Plan, is_running: bool, out: Out) -> io::Result<()> {
    let what = if plan.resumes() { "Resuming the undo of" } else { "Undoing" };
    let from =
        if plan.step() > 1 { format!(" from step {} on", plan.step()) } else { String::new() };
    let waits = if is_running { ", which waits meanwhile" } else { "" };
    writeln!(out, "{what} session {id}{from}{waits}:")?;
    let (kept, changed): (Vec<_>, Vec<_>) =
        plan.lines().into_iter().partition(|line| matches!(line.verb, "keep" | "skipped"));
    history::list(&changed, MAX_LISTED, out)?;
    history::list(&kept, MAX_LISTED, out)?;
    out.flush()
}

fn apply(plan: Plan) -> Result<Option<String>> {
    let is_terminal = io::stderr().is_terminal();
    let mut shown = Instant::now();
    Ok(plan.apply(&mut |progress| {
        if is_terminal && shown.elapsed() > Duration::from_millis(200) {
            shown = Instant::now();
            prompt(format_args!("{} of {}\x1b[K\r", progress.done, progress.total));
        }
    })?)
}
