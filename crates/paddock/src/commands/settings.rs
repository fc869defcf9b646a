//! `profile`, `config` and `trust`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Error, Result};
use paddock_base::Trace;
use paddock_base::text::escape;
use paddock_policy::settings::Layer;
use paddock_policy::{Action, Decision, Grant, Verdict};
use paddock_session::dry::DryRun;
use paddock_session::{Dirs, PROJECT_FILE, Request, Setup, profiles, read_settings};
use paddock_store::audit::{Filter, Log, Policy, Record};

use super::{Forks, find_session, workspace};
use crate::cli::{Config, Profile};
use crate::output::{Out, notice};
use crate::show::table;

pub fn profile(dirs: &Dirs, command: Profile, out: Out) -> Result<i32> {
    match command {
        Profile::List => {
            let row = |name: String| {
                let layers = profiles::layers(dirs, &name)?;
                let specific = layers.iter().skip(usize::from(name != profiles::GENERIC));
                let description =
                    specific.rev().find_map(|layer| layer.get("agent.description")?.as_str());
                anyhow::Ok([name.clone(), description.unwrap_or_default().into()])
            };
            let rows: Result<Vec<_>> = profiles::names(dirs).into_iter().map(row).collect();
            write!(out, "{}", table(rows?))?;
        }
        Profile::Show { name } => {
            profiles::layers(dirs, &name)?;
            write!(out, "{}", profiles::built_in(&name).unwrap_or_default())?;
            for path in [profiles::own_file(dirs, &name), dirs.rules_file(&name)] {
                if let Some(text) = read_settings(&path)? {
                    write!(out, "\n# From {}\n{text}", path.display())?;
                }
            }
        }
        Profile::Learn { session } => learn(dirs, session.as_deref(), out)?,
    }
    Ok(0)
}

/// Drafts the narrowest grants for what a session was asked about. Sensitive things stay questions.
fn learn(dirs: &Dirs, id: Option<&str>, out: Out) -> Result<()> {
    let reader = Log::open(&dirs.state)?.reader()?;
    let session = find_session(dirs, &reader, id, Forks::Included)?.session;
    std::env::set_current_dir(&session.workspace).or_trace("entering the session's workspace");
    let request = Request { profile: Some(session.profile.clone()), ..Request::default() };
    let dry = DryRun::new(Setup::load(dirs.clone(), request)?)?;
    let state = dry.fresh_state()?;
    let mut draft = Draft::default();
    reader.each(&Filter { session: Some(session.id.clone()), ..Filter::default() }, |entry| {
        if let Ok(mut action) = serde_json::from_value::<Action>(entry.record.action.clone()) {
            draft.add(entry.record, &dry.evaluate(&mut action, &state, false).0);
        }
        anyhow::Ok(())
    })?;
    let folder = dirs.config.display();
    writeln!(
        out,
        "# Drafted from session {}. Read it, then save it in {folder}/profiles.",
        session.id
    )?;
    for action in draft.left_out.iter().take(100) {
        writeln!(out, "# Left out, as sensitive or denied: {}", escape(action))?;
    }
    writeln!(out, "\n[agent]\nextends = {}\n", toml::Value::from(session.profile))?;
    Ok(write!(out, "{}", toml::to_string_pretty(&draft.tables)?)?)
}

#[derive(Default)]
struct Draft {
    /// The values to list, by table and key.
    tables: BTreeMap<&'static str, BTreeMap<&'static str, BTreeSet<String>>>,
    left_out: BTreeSet<String>,
}

impl Draft {
    fn add(&mut self, record: Record, decision: &Decision) {
        let refused = record.review.as_deref() == Some("denied") || record.policy == Policy::Deny;
        // A profile cannot make these routine, so listing them would change nothing.
        let hands_off = decision.grants().iter().any(|grant| matches!(grant, Grant::Command(_)));
        if refused || hands_off || decision.is_sensitive() {
            if record.policy != Policy::Allow && !paddock_policy::is_noise(&record.rule) {
                self.left_out.insert(record.summary);
            }
        } else if decision.verdict != Verdict::Allow && !record.summary.contains("[redacted") {
            for (key, value) in decision.grants().iter().filter_map(|grant| grant.setting()) {
                let (table, name) = key.split_once('.').unwrap_or_default();
                self.tables.entry(table).or_default().entry(name).or_default().insert(value);
            }
        }
    }
}

pub fn config(dirs: Dirs, command: Config, out: Out) -> Result<i32> {
    let setup = match command {
        Config::Show(rules) => {
            let setup = Setup::load(dirs, rules.request()?)?;
            write!(out, "{}", toml::to_string_pretty(setup.engine.settings())?)?;
            setup
        }
        Config::Check => {
            for profile in profiles::names(&dirs) {
                let request = Request { profile: Some(profile), ..Request::default() };
                Setup::load(dirs.clone(), request)?;
            }
            let setup = Setup::load(dirs, Request::default())?;
            paddock_session::check_roots(&setup.engine)?;
            writeln!(out, "The settings are valid.")?;
            setup
        }
    };
    setup.notices.iter().for_each(notice);
    Ok(0)
}

pub fn trust(dirs: &Dirs, out: Out) -> Result<i32> {
    let path = workspace(dirs)?.context("there is no workspace here")?.join(PROJECT_FILE);
    let text = read_settings(&path)?.with_context(|| format!("there is no {}", path.display()))?;
    Layer::parse(&path.display().to_string(), &text).map_err(Error::msg)?;
    paddock_store::trust::accept(&dirs.state, &path, text.as_bytes())?;
    writeln!(out, "Trusted {}, until it changes:\n", escape(&path.display().to_string()))?;
    text.lines().try_for_each(|line| writeln!(out, "  {}", escape(&line.replace('\t', "  "))))?;
    Ok(0)
}
