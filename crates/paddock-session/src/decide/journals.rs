//! A session's two journals: one for its work, and one for the agent's own data.
//!
//! Taking back the work must not take back the conversation about it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::Duration;

use paddock_base::Trace;
use paddock_policy::Facts;
use paddock_policy::places::{Forked, Places};
use paddock_sandbox::{Change, Unmade};
use paddock_undo::{self as undo, Evicted, Journal};
use parking_lot::{RwLock, RwLockReadGuard};

use crate::inspect::HostFacts;
use crate::rules::Rules;
use crate::workspace::created::is_temp;

/// Agents open their databases for writing at each start. Larger ones are not copied for that.
const MAX_COPIED: u64 = 64 << 20;

/// A session that has changed nothing for this long counts as idle.
const IDLE: Duration = Duration::from_millis(200);

/// The id of the journal that holds what `session` did to the agent's own data.
pub fn agents_journal(session: &str) -> String {
    format!("{session}-agent")
}

/// The journals of the sessions in `workspace`, with those of their agents' data.
pub fn journals_of(state_dir: &Path, workspace: &Path) -> Result<Vec<undo::Session>, undo::Error> {
    let mut all = undo::sessions(state_dir, None)?;
    let of_work = all.iter().filter(|journal| journal.workspace == workspace);
    let of_agents: HashSet<_> = of_work.map(|journal| agents_journal(&journal.id)).collect();
    all.retain(|journal| journal.workspace == workspace || of_agents.contains(&journal.id));
    Ok(all)
}

pub struct Journals {
    work: Journal,
    agents: Journal,
    /// Shared from saving a file to changing it, and exclusive while a step or phase ends.
    changing: RwLock<()>,
    idle_watch: Once,
    /// They hold the paths that an undo will find, which differ for a mounted fork.
    fork: Option<Forked>,
}

impl Journals {
    pub fn new(id: &str, rules: &Arc<Rules>, facts: &Arc<HostFacts>) -> Arc<Self> {
        let engine = rules.engine();
        let dirs = &facts.dirs;
        let site = engine.places().site();
        let fork = site.mounted_fork().cloned();
        let journal = |id: &str, workspace: PathBuf, is_agents: bool| {
            let rules = Arc::clone(rules);
            let host = Arc::clone(facts);
            let fork = fork.clone();
            let skip = move |path: &Path| {
                let inside = fork.as_ref().and_then(|fork| fork.in_original(path));
                skips(rules.engine().places(), &host, inside.as_deref().unwrap_or(path), is_agents)
            };
            let options = undo::Options {
                workspace,
                max_size: engine.settings().undo.max_size.0,
                skip: Box::new(skip),
                has_writer: paddock_sys::process::has_writer,
            };
            let journal = Journal::new(&dirs.state, id, options);
            // A fork lies in the state folder, and so on its mount.
            let folders = facts.private.as_ref().filter(|_| is_agents || site.fork.is_none());
            if let Some(state_dir) = folders.and_then(|folders| folders.uncovered(&dirs.state)) {
                journal.link_through(&state_dir);
            }
            journal
        };
        let workspace = site.outside(site.workspace.as_ref().unwrap_or(&dirs.home));
        // The older of the two is evicted first.
        let agents = journal(&agents_journal(id), "/".into(), true);
        let work = journal(id, workspace.into(), false);
        Arc::new(Self { work, agents, changing: RwLock::default(), idle_watch: Once::new(), fork })
    }

    /// To be held from [`before`](Self::before) until the change has been made.
    pub fn changing(&self) -> RwLockReadGuard<'_, ()> {
        self.changing.read()
    }

    /// Begins a step. It has begun even if a file could not be saved for it, and a later change that
    /// cannot be saved is asked about.
    pub fn step(&self, label: &str) {
        let _quiet = self.changing.write();
        self.work.step(label).or_trace("beginning a step");
    }

    /// A shell is about to open `path`, maybe for the command that it starts next.
    pub fn redirect(&self, path: &Path) {
        let _quiet = self.changing.write();
        let outside = self.fork.as_ref().and_then(|fork| fork.in_fork(path));
        self.work.redirect(outside.as_deref().unwrap_or(path)).or_trace("noting a redirection");
    }

    /// Runs `wait` while an undo may work on both journals. No process of the session may run.
    pub fn while_paused(&self, wait: impl FnOnce()) -> Result<(), undo::Error> {
        let _quiet = self.changing.write();
        let paused = self.work.pause().and_then(|()| self.agents.pause());
        if paused.is_ok() {
            wait();
        }
        paused.and(self.work.resume()).and(self.agents.resume())
    }

    /// Ends both, and gives what the work changed.
    pub fn finish(&self) -> Result<undo::Summary, undo::Error> {
        let _quiet = self.changing.write();
        let agents = self.agents.finish();
        self.work.finish().and_then(|summary| agents.map(|_| summary))
    }

    pub fn evicted(&self) -> Evicted {
        let mut evicted = self.work.evicted();
        evicted.journals.append(&mut self.agents.evicted().journals);
        evicted
    }

    /// From the first change on, notes how things are whenever the session falls idle.
    fn watch_for_idleness(self: &Arc<Self>) {
        let journals = Arc::downgrade(self);
        let watch = move || {
            std::thread::sleep(IDLE);
            while let Some(journals) = journals.upgrade() {
                if journals.work.has_fallen_idle() {
                    let _quiet = journals.changing.write();
                    // What cannot be noted now is noted with the next step.
                    journals.work.settle().or_trace("ending a phase");
                }
                drop(journals);
                std::thread::sleep(IDLE);
            }
        };
        std::thread::Builder::new()
            .name("undo-idle".into())
            .spawn(watch)
            .or_trace("watching for idleness");
    }

    /// Fails if a large file is to be copied first, which must not hold up the session's other calls.
    pub fn copy_if_large(self: &Arc<Self>, change: Change, places: &Places) -> Result<(), Unmade> {
        let Change::Write(path) = change else { return Ok(()) };
        let Some(large) = self.work.large_file(&places.site().outside(path)) else { return Ok(()) };
        let journals = Arc::clone(self);
        Err(Unmade::After(Box::new(move || journals.work.copy(&large))))
    }

    /// Saves what `change` destroys.
    pub fn before(self: &Arc<Self>, change: Change, places: &Places) -> Result<(), undo::Error> {
        let touched = change.paths();
        let is_agents = places.is_agents_data(touched[0])
            || touched[0].as_os_str() != touched[1].as_os_str()
                && places.is_agents_data(touched[1]);
        let outside = touched.map(|path| places.site().outside(path));
        let change = change.at(outside.each_ref().map(AsRef::as_ref));
        if is_agents && !is_of_large_database(change) {
            announce(&self.agents, change)?;
        }
        announce(&self.work, change)?;
        if !self.idle_watch.is_completed() && self.work.exists() {
            self.idle_watch.call_once(|| self.watch_for_idleness());
        }
        Ok(())
    }
}

/// Whether `change` writes to such a database, or concerns a file that is of no use without it.
fn is_of_large_database(change: Change) -> bool {
    let (Change::Create(path)
    | Change::Write(path)
    | Change::Metadata(path)
    | Change::Remove(path)) = change
    else {
        return false;
    };
    let main = undo::database_of(path);
    let database = main.as_deref().unwrap_or(path);
    (main.is_some() || !matches!(change, Change::Remove(_)))
        && database.extension().is_some_and(|own| own == "db" || own == "sqlite")
        && database.metadata().is_ok_and(|about| about.len() > MAX_COPIED)
}

fn announce(journal: &Journal, change: Change) -> Result<(), undo::Error> {
    match change {
        Change::Create(path) => journal.before(path, undo::Change::Create),
        Change::Write(path) => journal.before(path, undo::Change::Write),
        Change::Metadata(path) => journal.before(path, undo::Change::Metadata),
        Change::Remove(path) => journal.before(path, undo::Change::Remove),
        Change::Rename { old, new, exchange } => journal.before_rename(old, new, exchange),
        Change::Link { old, new } => journal.before_link(old, new),
    }
}

/// Temp files are not worth restoring, unless they were somebody else's.
fn skips(places: &Places, host: &HostFacts, path: &Path, is_agents: bool) -> bool {
    let facts = host.under(places);
    !places.is_undoable(path)
        || places.is_agents_data(path) != is_agents
        || is_temp(places, path) && (facts.is_own(path) || facts.entry(path).is_none())
}
