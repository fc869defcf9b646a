//! `why`: what a session was refused, and what would allow it.

use std::io;

use anyhow::{Context, Result};
use paddock_base::text::{escape, shorten};
use paddock_session::{Blocked, Dirs, Summary};
use paddock_store::audit::{Enforcement, Filter, Log, Policy, Reader, Record};

use super::{Forks, find_session};
use crate::output::Out;
use crate::show::time;

/// Of more distinct refusals, the rest are only counted.
const MAX_SHOWN: usize = 100;

pub fn why(dirs: &Dirs, id: Option<&str>, out: Out) -> Result<i32> {
    let reader = Log::open(&dirs.state)?.reader()?;
    let entry = find_session(dirs, &reader, id, Forks::Included)?;
    let id = &entry.session.id;
    let command = shorten(&entry.session.command, 120);
    writeln!(out, "Session {id}, {}: {}", time(entry.session.started), escape(&command))?;

    let (refusals, unlisted) = distinct_refusals(&reader, id)?;
    let (noise, refusals): (Vec<_>, Vec<_>) =
        refusals.iter().partition(|record| paddock_policy::is_noise(&record.rule));
    if refusals.is_empty() {
        let needed = if noise.is_empty() { "" } else { " that it needs" };
        writeln!(out, "\nNothing was refused{needed}.")?;
    }
    refusals.into_iter().try_for_each(|record| explain(record, out))?;
    if unlisted > 0 {
        writeln!(out, "\nAnd {unlisted} more; see `paddock audit --blocked --session {id}`.")?;
    }
    if !noise.is_empty() {
        writeln!(out, "\nRefused unasked, because it works without them:")?;
    }
    for record in noise {
        let remedy = record.remedy.as_ref().map(|remedy| format!("  ({})", escape(remedy)));
        writeln!(out, "  {}{}", escape(&record.summary), remedy.unwrap_or_default())?;
    }
    let summary = entry.end.and_then(|end| serde_json::from_value(end.summary).ok());
    explain_variables(&summary.unwrap_or_default(), out)?;
    Ok(0)
}

/// The same from inside a session, which can read no log and hears only of itself.
pub fn why_inside(out: Out) -> Result<i32> {
    let file = Dirs::find()?.refusals_file();
    let listed = std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let refusals: Vec<Blocked> =
        serde_json::from_slice(&listed).context("this session does not list its refusals")?;
    if refusals.is_empty() {
        writeln!(out, "Nothing that this session needs was refused.")?;
    }
    for Blocked { action, reason, remedy, .. } in &refusals {
        writeln!(out, "Blocked: {}", escape(&shorten(action, 400)))?;
        writeln!(out, "  Why:      {}", escape(reason))?;
        if let Some(remedy) = remedy {
            writeln!(out, "  The user can allow it with: {}", escape(remedy))?;
        }
    }
    Ok(0)
}

/// What was refused or masked, with repeats added up, and how many calls found no room.
fn distinct_refusals(reader: &Reader, id: &str) -> Result<(Vec<Record>, u32)> {
    let mut refusals = Vec::<Record>::new();
    let mut unlisted = 0;
    reader.each(&Filter { session: Some(id.into()), ..Filter::default() }, |entry| {
        let record = entry.record;
        let is_refusal =
            record.enforcement != Enforcement::Allowed && record.policy != Policy::NotGoverned;
        if !is_refusal && record.kind != "secret_masked" {
            return anyhow::Ok(());
        }
        let is_same = |known: &Record| known.summary == record.summary && known.rule == record.rule;
        match refusals.iter().position(is_same) {
            Some(at) => refusals[at].count += record.count,
            None if refusals.len() >= MAX_SHOWN => unlisted += record.count,
            None => refusals.push(record),
        }
        Ok(())
    })?;
    Ok((refusals, unlisted))
}

fn explain_variables(summary: &Summary, out: Out) -> io::Result<()> {
    if let Some(first) = summary.withheld.first() {
        let names = summary.withheld.join(", ");
        writeln!(out, "\nWithheld, because they look secret: {}", escape(&names))?;
        writeln!(out, "  To pass one: --env {}", escape(first))?;
    }
    if let Some(first) = summary.placeholders.first() {
        let names = escape(&summary.placeholders.join(", ")).into_owned();
        writeln!(out, "\nReplaced by placeholders, which work through the gateway: {names}")?;
        writeln!(out, "  To pass one from your own environment instead: --env {}", escape(first))?;
    }
    Ok(())
}

fn explain(record: &Record, out: Out) -> io::Result<()> {
    let times = if record.count > 1 { format!(" ({} times)", record.count) } else { String::new() };
    let heading = match record.enforcement {
        Enforcement::Allowed => {
            return writeln!(out, "\nPaddock {}{times}", escape(&record.summary));
        }
        Enforcement::Blocked => "Blocked",
        Enforcement::NotEnforced => "Observed",
    };
    writeln!(out, "\n{heading}: {}{times}", escape(&shorten(&record.summary, 400)))?;
    if let Some(program) = record.process["program"].as_str().filter(|program| !program.is_empty())
    {
        writeln!(out, "  By:       {}", escape(program))?;
    }
    let review = match record.review.as_deref() {
        Some("unattended") => " Nobody could be asked.",
        Some("denied") => " You denied it.",
        Some("expired") => " The question was not answered in time.",
        Some("flooded") => " Too many questions were open.",
        _ => "",
    };
    writeln!(out, "  Why:      {}{review}", escape(&record.reason))?;
    match (&record.remedy, record.policy) {
        (Some(remedy), _) => writeln!(out, "  To allow: {}", escape(remedy)),
        (None, Policy::Queue) => writeln!(
            out,
            "  To allow: answer its question, at a terminal or with --wait-for-review"
        ),
        _ => Ok(()),
    }
}
