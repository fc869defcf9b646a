//! `rules`: the answers that were saved for projects and profiles.

use anyhow::{Result, bail};
use paddock_base::text::escape;
use paddock_session::review::{Saved, saved_answers};
use paddock_session::{Dirs, supervisor};

use crate::cli::SavedRules;
use crate::output::Out;
use crate::show::table;

pub fn rules(dirs: &Dirs, command: Option<SavedRules>, all: bool, out: Out) -> Result<i32> {
    let saved = saved_answers(dirs)?;
    let ours = paddock_session::project_file_here(dirs)?;
    let is_shown = |rule: &&Saved| {
        all || rule.file.starts_with(dirs.config.join("rules")) || Some(&rule.file) == ours.as_ref()
    };
    let Some(SavedRules::Forget { rules: named }) = command else {
        let shown: Vec<_> = saved.iter().filter(is_shown).collect();
        let row =
            |rule: &&Saved| [&rule.id, &rule.scope, &rule.key, &rule.entry].map(String::clone);
        match shown[..] {
            [] => writeln!(
                out,
                "No answer is saved{}.",
                if saved.is_empty() { "" } else { " for this project; see --all" }
            )?,
            _ => write!(out, "{}", table(shown.iter().map(row)))?,
        }
        return Ok(0);
    };
    let is_named =
        |rule: &Saved, name: &String| rule.id == *name || rule.entry == *name && is_shown(&rule);
    if let Some(unknown) = named.iter().find(|name| !saved.iter().any(|rule| is_named(rule, name)))
    {
        bail!("no saved answer is called `{unknown}`; `paddock rules` lists them");
    }
    for rule in saved.iter().filter(|rule| named.iter().any(|name| is_named(rule, name))) {
        rule.forget()?;
        writeln!(
            out,
            "{}",
            escape(&format!("Forgot {} in {} for the {}.", rule.entry, rule.key, rule.scope))
        )?;
    }
    supervisor::reload_all(dirs)?;
    Ok(0)
}
