//! What `diff` and `undo` share: finding the journal that the user means, and listing its lines.

use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use paddock_session::Dirs;
use paddock_store::audit::Log;
use paddock_undo::Line;

use super::{Forks, absolute, find_session, sessions_here, workspace};
use crate::output::Out;

/// A list stops here, except under `diff --stat`.
pub const MAX_LISTED: usize = 40;
/// How far back a session with changes is looked for.
const MAX_SEARCHED: usize = 200;

/// The id of the journal that the user means. If that session changed nothing, this says so.
pub fn find(dirs: &Dirs, id: Option<&str>, is_agents: bool, out: Out) -> Result<Option<String>> {
    paddock_undo::use_reserve(&dirs.state);
    let here = workspace(dirs)?.unwrap_or_else(|| dirs.home.clone());
    paddock_undo::follow_workspace(&dirs.state, &here);
    let has_journal = |id: &str| paddock_undo::session(&dirs.state, id).is_some();
    let reader = || anyhow::Ok(Log::open(&dirs.state)?.reader()?);
    let logged = |id| anyhow::Ok(find_session(dirs, &reader()?, id, Forks::LeftOut)?.session.id);
    let chosen = match id {
        Some(id) if has_journal(id) => id.to_owned(),
        Some(_) => logged(id)?,
        // Undo must still work when the log is damaged or has been set aside.
        None => logged(None).or_else(|error| {
            let journals = paddock_undo::sessions(&dirs.state, Some(&here))?;
            journals
                .into_iter()
                .rfind(|journal| journal.undoes.is_none())
                .map(|journal| journal.id)
                .ok_or(error)
        })?,
    };
    let chosen = if is_agents { paddock_session::agents_journal(&chosen) } else { chosen };
    if has_journal(&chosen) {
        return Ok(Some(chosen));
    }
    if dirs.state.join("undo").join(&chosen).exists() {
        // Opening it names what is wrong with it.
        paddock_undo::History::open(&dirs.state, &chosen)?;
    }
    writeln!(out, "Session {chosen} changed nothing, or its journal has been evicted.")?;
    if id.is_none() && !is_agents {
        let earlier = sessions_here(dirs, &reader()?, MAX_SEARCHED)?.into_iter();
        if let Some(latest) = earlier.map(|entry| entry.session.id).find(|id| has_journal(id)) {
            writeln!(out, "The last one here with changes is {latest}; name it to use it.")?;
        }
    }
    Ok(None)
}

/// The journal knows each name by its real folder. The name itself may be a link, or gone.
pub fn paths(named: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let real = |path: PathBuf| {
        let mut folders = path.ancestors().skip(1);
        let found = folders.find_map(|folder| {
            Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?))
        });
        found.unwrap_or(path)
    };
    // Both forms count, since the session may have put a link in place of a folder.
    let both = |path: &PathBuf| absolute(path).map(|path| [path.clone(), real(path)]);
    let all: Result<Vec<_>> = named.iter().map(both).collect();
    Ok(all.context("cannot use that --path")?.concat())
}

/// Past `limit` files it gives only their number. What stands for more than a file is always shown.
pub fn list(lines: &[Line], limit: usize, out: Out) -> io::Result<()> {
    let mut files = 0;
    for Line { verb, path, name, note } in lines {
        let is_file = path.is_some() && (note.is_none() || !name.ends_with('/'));
        files += usize::from(is_file);
        if !is_file || files <= limit {
            let note = note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default();
            writeln!(out, "  {verb:8}  {name}{note}")?;
        }
    }
    if files > limit {
        writeln!(out, "  and {} more", files - limit)?;
    }
    Ok(())
}
