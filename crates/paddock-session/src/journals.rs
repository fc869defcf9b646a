//! A session's two journals: one for its work, and one for the agent's own data.
//!
//! Taking back the work must not take back the conversation about it.

use std::path::{Path, PathBuf};
use std::sync::Weak;

use paddock_policy::places::Places;
use paddock_policy::{Engine, Facts};
use paddock_sandbox::Change;
use paddock_undo::{self as undo, Journal};

use crate::{Dirs, Session, made};

/// Agents open their databases for writing at each start. Larger ones are not copied for that.
const MAX_COPIED: u64 = 64 << 20;

/// The id of the journal that holds what `session` did to the agent's own data.
pub fn agents_journal(session: &str) -> String {
    format!("{session}-agent")
}

pub struct Journals {
    pub work: Journal,
    pub agents: Journal,
}

impl Journals {
    pub fn new(dirs: &Dirs, id: &str, engine: &Engine, session: &Weak<Session>) -> Self {
        let journal = |id: &str, workspace: PathBuf, is_agents: bool| {
            let session = Weak::clone(session);
            let skip = move |path: &Path| {
                session.upgrade().is_some_and(|session| skips(&session, path, is_agents))
            };
            let options = undo::Options {
                workspace,
                max_size: engine.settings().undo.max_size.0,
                skip: Box::new(skip),
                has_writer: paddock_sys::process::has_writer,
            };
            Journal::new(&dirs.state, id, options)
        };
        let workspace = engine.places().site().workspace.as_ref().unwrap_or(&dirs.home);
        // The older of the two is evicted first.
        let agents = journal(&agents_journal(id), "/".into(), true);
        Self { work: journal(id, workspace.clone(), false), agents }
    }

    /// Saves what `change` destroys at the paths that it has `touched`.
    pub fn before(
        &self,
        change: Change,
        touched: [&Path; 2],
        places: &Places,
    ) -> Result<(), undo::Error> {
        let is_agents = places.is_agents_data(touched[0])
            || touched[0].as_os_str() != touched[1].as_os_str()
                && places.is_agents_data(touched[1]);
        if is_agents && !is_of_large_database(change) {
            announce(&self.agents, change)?;
        }
        announce(&self.work, change)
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
    let name = path.to_string_lossy();
    let main = ["-wal", "-shm", "-journal"].iter().find_map(|ending| name.strip_suffix(ending));
    let database = Path::new(main.unwrap_or(&name));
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
fn skips(session: &Session, path: &Path, is_agents: bool) -> bool {
    let engine = session.engine();
    let places = engine.places();
    let facts = session.machine.under(places);
    !places.is_undoable(path)
        || places.is_agents_data(path) != is_agents
        || made::is_temp(places, path) && (facts.is_own(path) || facts.entry(path).is_none())
}
