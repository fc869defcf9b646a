//! `why`: what a session was refused, and what would allow it.

use std::collections::HashMap;

use anyhow::Result;
use paddock_base::text::{escape, shorten};
use paddock_session::{Dirs, Summary};
use paddock_store::audit::{Enforcement, Filter, Log, Policy, Record};

use super::find_session;
use crate::output::Out;
use crate::show::time;

/// Of more distinct refusals, the rest are only counted.
const MAX_SHOWN: usize = 100;

pub fn why(dirs: &Dirs, id: Option<&str>, out: Out) -> Result<i32> {
    let reader = Log::open(&dirs.state)?.reader()?;
    let entry = find_session(dirs, &reader, id)?;
    let session = &entry.session;
    writeln!(
        out,
        "Session {}, {}: {}",
        session.id,
        time(session.started),
        escape(&shorten(&session.command, 120))
    )?;

    let (mut refusals, mut rows, mut unlisted) = (Vec::<Record>::new(), HashMap::new(), 0);
    reader.each(&Filter { session: Some(session.id.clone()), ..Filter::default() }, |entry| {
        let record = entry.record;
        let is_refusal =
            record.enforcement != Enforcement::Allowed && record.policy != Policy::NotGoverned;
        match rows.get(&(record.summary.clone(), record.rule.clone())) {
            _ if !is_refusal && record.kind != "secret_masked" => {}
            Some(&row) => refusals
                .get_mut(row)
                .into_iter()
                .for_each(|known: &mut Record| known.count += record.count),
            None if refusals.len() >= MAX_SHOWN => unlisted += record.count,
            None => {
                rows.insert((record.summary.clone(), record.rule.clone()), refusals.len());
                refusals.push(record);
            }
        }
        anyhow::Ok(())
    })?;

    let (noise, refusals): (Vec<_>, Vec<_>) =
        refusals.iter().partition(|record| matches!(&*record.rule, "noise" | "keyring"));
    if refusals.is_empty() {
        writeln!(
            out,
            "\nNothing was refused{}.",
            if noise.is_empty() { "" } else { " that it needs" }
        )?;
    }
    refusals.into_iter().try_for_each(|record| explain(record, out))?;
    if unlisted > 0 {
        writeln!(
            out,
            "\nAnd {unlisted} more; see `paddock audit --blocked --session {}`.",
            session.id
        )?;
    }
    if !noise.is_empty() {
        writeln!(out, "\nRefused unasked, because it works without them:")?;
        for record in noise {
            writeln!(
                out,
                "  {}{}",
                escape(&record.summary),
                record
                    .remedy
                    .as_ref()
                    .map(|remedy| format!("  ({})", escape(remedy)))
                    .unwrap_or_default()
            )?;
        }
    }
    let summary: Summary =
        entry.end.and_then(|end| serde_json::from_value(end.summary).ok()).unwrap_or_default();
    if let Some(first) = summary.withheld.first() {
        writeln!(
            out,
            "\nWithheld, because they look secret: {}\n  To pass one: --env {}",
            escape(&summary.withheld.join(", ")),
            escape(first)
        )?;
    }
    if let Some(first) = summary.placeholders.first() {
        let names = summary.placeholders.join(", ");
        writeln!(
            out,
            "\nReplaced by placeholders, which work through the gateway: {}\n  To pass one from your own environment instead: --env {}",
            escape(&names),
            escape(first)
        )?;
    }
    Ok(0)
}

fn explain(record: &Record, out: Out) -> std::io::Result<()> {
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
