//! Keeps git repositories whole: refs, `HEAD` and the index go back together or not at all.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Entries, Entry, Plan, Reason, State, Want};
use crate::error::{Context, Error};
use crate::node::{Node, Time};
use crate::{git, place};

/// A repository that the undo would change.
#[derive(Default)]
pub(super) struct Repository {
    exists: bool,
    members: Vec<(PathBuf, Part)>,
    /// Somebody else has committed, fetched, staged or switched branches.
    used: bool,
    /// Somebody else has written an index, which may name the session's objects.
    indexed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    /// Named by its content, so putting one back harms nothing.
    Object,
    /// Config, hooks and the like. They depend on nothing, so a planted hook can always go.
    Setting,
    /// Refs, logs, indexes and all else that names objects or refs.
    State,
}

/// The part that `inside`, a path relative to a git folder, plays.
fn part(inside: &Path) -> Part {
    let first = inside.iter().next().unwrap_or_default();
    let names = |name: &str| inside.iter().any(|part| part == name);
    if ["config", "description", "hooks", "info"].iter().any(|name| first == *name) {
        Part::Setting
    } else if names("objects") && !names("refs") && !names("info") && !names("multi-pack-index") {
        Part::Object
    } else {
        Part::State
    }
}

/// Whether `path` must be in place before the refs that name it, and outlast them.
pub(super) fn is_object(path: &Path) -> bool {
    let inside = git::repository(path, |_| true).and_then(|root| path.strip_prefix(root).ok());
    inside.is_some_and(|inside| part(inside) == Part::Object)
}

pub(super) fn find(plan: &Plan, step: usize) -> Result<Vec<Repository>, Error> {
    let is_bare = |folder: &Path| {
        ["HEAD", "objects"]
            .map(|name| folder.join(name))
            .iter()
            .all(|path| plan.entries.contains_key(path) || matches!(Node::stat(path), Ok(Some(_))))
    };
    let mut found: BTreeMap<&Path, Repository> = BTreeMap::new();
    for path in plan.entries.keys() {
        if let Some(root) = git::repository(path, is_bare) {
            let inside = path.strip_prefix(root).unwrap_or(path);
            found.entry(root).or_default().members.push((path.clone(), part(inside)));
        }
    }
    found.retain(|_, found| found.members.iter().any(|(path, _)| plan.entries[path].is_pending()));
    let timeline = &plan.history.timeline;
    let since = timeline.steps.get(step - 1).map_or(timeline.header.started, |(_, time)| *time);
    for (root, repository) in &mut found {
        repository.look_for_use(&plan.entries, root, since).reading(root)?;
    }
    Ok(found.into_values().collect())
}

impl Repository {
    fn look_for_use(&mut self, entries: &Entries, root: &Path, since: Time) -> std::io::Result<()> {
        let mut foreign = Vec::new();
        place::walk(root, |found| {
            self.exists = true;
            let edited = match entries.get(&found.path) {
                _ if found.is_folder => false,
                Some(entry) => !entry.trusted,
                None => {
                    Node::stat(&found.path).ok().flatten().is_none_or(|node| node.modified > since)
                }
            };
            if edited {
                foreign.push(found.path.clone());
            }
            true
        })?;
        for path in foreign {
            let inside = path.strip_prefix(root).unwrap_or(&path);
            // Editors fetch in the background, and rewrite FETCH_HEAD even when nothing came.
            if git::is_index(&path) || inside.ends_with("FETCH_HEAD") {
                self.indexed = true;
            } else if part(inside) != Part::Setting {
                self.used = true;
            }
        }
        Ok(())
    }
}

/// Keeps what must be kept, and says whether that is anything more.
pub(super) fn keep_together(entries: &mut Entries, repositories: &[Repository]) -> bool {
    let mut more = false;
    for repository in repositories {
        let held_back = |(path, part): &(PathBuf, Part)| {
            let entry: &Entry = &entries[path];
            // Something extra can stay without harm, unless it is a ref.
            let harmless = *part == Part::Setting
                || path.ends_with("FETCH_HEAD")
                || matches!(entry.want, Want::Absent)
                    && (*part == Part::Object || entry.is_folder());
            matches!(entry.state, State::Kept(_) | State::Unselected) && !harmless
        };
        let frozen = repository.used || repository.members.iter().any(held_back);
        let reason = if repository.used || !frozen {
            Reason::RepositoryUsed
        } else {
            Reason::RepositoryPartial
        };
        for (path, part) in &repository.members {
            let Some(entry) = entries.get_mut(path) else { continue };
            let removes = matches!(entry.want, Want::Absent);
            let stays = match part {
                _ if frozen && !repository.exists => true,
                Part::Object => removes && (frozen || repository.indexed),
                Part::Setting => frozen && removes && path.ends_with("config"),
                Part::State => frozen,
            };
            more |= stays && entry.keep(reason);
        }
    }
    more
}
