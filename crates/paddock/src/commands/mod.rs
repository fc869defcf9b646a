//! One file per command, or per family of small ones.

pub mod audit;
pub mod clean;
mod closing;
pub mod daemon;
pub mod diff;
pub mod doctor;
pub mod exec;
pub mod fleet;
pub mod fork;
pub mod generate;
mod history;
pub mod proxy;
pub mod review;
pub mod rules;
pub mod sessions;
pub mod settings;
pub mod setup;
pub mod stored;
pub mod undo;
pub mod why;

use std::path::PathBuf;

use anyhow::{Context, Result};
use paddock_base::text::from_path;
use paddock_fork::Fork;
use paddock_policy::pattern::{PathPattern, normalize};
use paddock_policy::settings::Layer;
use paddock_session::{Dirs, Request};
use paddock_store::audit::{Reader, SessionEntry};

use crate::cli::{Ceilings, Rules};

impl Rules {
    pub fn request(self) -> Result<Request> {
        let pattern =
            |path: &PathBuf| Ok(PathPattern::literal(&absolute(path)?).as_str().to_owned());
        let lists = [
            ("files.read", self.read.iter().map(pattern).collect::<Result<Vec<_>>>()?),
            ("files.write", self.write.iter().map(pattern).collect::<Result<_>>()?),
            ("network.allow", self.allow_host.iter().map(ToString::to_string).collect()),
            ("env.pass", self.env),
        ];
        let lists = lists
            .into_iter()
            .filter(|(_, list)| !list.is_empty())
            .map(|(key, list)| Layer::with(key, list));
        let switches = [
            ("supervisor.trust.restrict_to_workspace", self.workspace_only),
            ("files.gpu", self.gpu),
        ];
        let switches =
            switches.into_iter().filter(|(_, on)| *on).map(|(key, _)| Layer::with(key, true));
        Ok(Request {
            profile: self.profile,
            flags: lists.chain(switches).collect(),
            ..Request::default()
        })
    }
}

impl Ceilings {
    pub fn layers(self) -> impl Iterator<Item = Layer> {
        let layers = [
            self.memory.map(|size| Layer::with("limits.memory", String::from(size))),
            self.processes.map(|count| Layer::with("limits.processes", count)),
            self.timeout.map(|period| Layer::with("limits.timeout", String::from(period))),
            self.max_tokens.map(|count| Layer::with("limits.max_tokens", count)),
        ];
        layers.into_iter().flatten()
    }
}

/// A path from the command line. A shell leaves the `~` in `--read=~/x`.
fn absolute(path: &std::path::Path) -> Result<PathBuf> {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => Ok(normalize(&home, rest)),
        _ => {
            Ok(normalize(&std::env::current_dir().context("cannot find the current folder")?, path))
        }
    }
}

fn workspace(dirs: &Dirs) -> Result<Option<PathBuf>> {
    let here = std::env::current_dir().context("cannot find the current folder")?;
    paddock_session::workspace_around(&here, dirs)
}

/// Whether the sessions in a workspace's forks count as its own.
#[derive(Clone, Copy)]
enum Forks {
    Included,
    LeftOut,
}

/// The session that the user names, or else the last one in this workspace.
fn find_session(
    dirs: &Dirs,
    reader: &Reader,
    id: Option<&str>,
    forks: Forks,
) -> Result<SessionEntry> {
    if let Some(id) = id {
        return reader.session(id)?.with_context(|| {
            format!("there is no session `{id}`; `paddock sessions` shows their ids")
        });
    }
    let sessions = match forks {
        Forks::Included => with_forks(dirs, reader, 1)?,
        Forks::LeftOut => sessions_here(dirs, reader, 1)?,
    };
    sessions
        .into_iter()
        .next()
        .context("no session has run in this workspace; name one, or start one with `paddock exec`")
}

/// The latest sessions of this workspace, the newest first, and then those from before it was renamed.
fn sessions_here(dirs: &Dirs, reader: &Reader, limit: usize) -> Result<Vec<SessionEntry>> {
    let here = workspace(dirs)?.unwrap_or_default();
    let mut sessions = reader.sessions(Some(&from_path(&here)), None, limit)?;
    for former in paddock_undo::follow_workspace(&dirs.state, &here) {
        // Another project may have taken the old name since.
        let is_ours = |entry: &SessionEntry| {
            !former.exists()
                || paddock_undo::session(&dirs.state, &entry.session.id)
                    .is_some_and(|journal| journal.workspace == here)
        };
        let earlier = reader.sessions(Some(&from_path(&former)), None, limit.max(200))?;
        sessions.extend(earlier.into_iter().filter(is_ours));
    }
    sessions.truncate(limit);
    Ok(sessions)
}

/// The same, with those in its forks.
fn with_forks(dirs: &Dirs, reader: &Reader, limit: usize) -> Result<Vec<SessionEntry>> {
    let mut sessions = sessions_here(dirs, reader, limit)?;
    let forks = Fork::all(&dirs.state, Some(&workspace(dirs)?.unwrap_or_default()))?;
    for fork in &forks {
        sessions.extend(reader.sessions(Some(&from_path(&fork.path())), None, limit)?);
    }
    if !forks.is_empty() {
        sessions.sort_by_key(|entry| std::cmp::Reverse(entry.position));
    }
    sessions.truncate(limit);
    Ok(sessions)
}
