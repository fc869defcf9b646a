//! Keeps git repositories whole. Each ref goes back by itself, with its log. A work tree's `HEAD`,
//! index and branch go back together.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::{Entries, Entry, Plan, Reason, State, Want};
use crate::error::{Context, Error};
use crate::node::{Node, Time};
use crate::{git, place};
use paddock_base::Trace;

/// A repository that the undo would change.
#[derive(Default)]
pub(super) struct Repository {
    exists: bool,
    /// The undo would remove it altogether.
    is_new: bool,
    members: Vec<(PathBuf, Part, Unit)>,
    /// What somebody else has changed since.
    used: HashSet<Unit>,
    /// Whether that may name the session's objects.
    keeps_objects: bool,
    /// Each work tree, and the branch that it is on.
    branches: Vec<[Unit; 2]>,
}

/// Files that go back together.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Unit {
    /// A ref and its log.
    Ref(PathBuf),
    /// The `HEAD`, the index and the rest that lie in this folder of the git directory.
    WorkTree(PathBuf),
    /// What bears on all refs at once, such as `packed-refs`.
    Whole,
}

fn unit(inside: &Path) -> Unit {
    let name = inside.strip_prefix("logs").unwrap_or(inside);
    match name.iter().next().and_then(|first| first.to_str()) {
        Some("refs") => Unit::Ref(name.into()),
        Some("worktrees") => Unit::WorkTree(name.iter().take(2).collect()),
        Some("packed-refs" | "reftable" | "shallow" | "objects" | "modules") => Unit::Whole,
        _ => Unit::WorkTree(PathBuf::new()),
    }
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

pub(super) fn find(plan: &Plan, phase: usize) -> Result<Vec<Repository>, Error> {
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
            found.entry(root).or_default().members.push((path.clone(), part(inside), unit(inside)));
        }
    }
    found.retain(|_, found| found.members.iter().any(|(path, ..)| plan.entries[path].is_pending()));
    let timeline = &plan.history.timeline;
    let since = timeline.began(phase);
    for (root, repository) in &mut found {
        repository.is_new =
            plan.entries.get(*root).is_some_and(|entry| matches!(entry.want, Want::Absent));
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
                Some(entry) => entry.is_foreign(),
                None => {
                    Node::stat(&found.path).ok().flatten().is_none_or(|node| node.modified > since)
                }
            };
            if edited {
                foreign.push(found.path.clone());
            }
            let inside = found.path.strip_prefix(root).unwrap_or(&found.path);
            if let (tree @ Unit::WorkTree(_), true) = (unit(inside), inside.ends_with("HEAD")) {
                self.branches.extend(branch_in(&found.path).map(|branch| [tree, branch]));
            }
            true
        })?;
        // `git gc` would have packed the branches too, and may have pruned objects.
        let packed = root.join("packed-refs");
        let is_only_pruned = has_loose_branch_older_than(root, &packed);
        for path in foreign {
            let inside = path.strip_prefix(root).unwrap_or(&path);
            self.keeps_objects |= part(inside) != Part::Setting;
            // Editors fetch in the background, and rewrite FETCH_HEAD even when nothing came.
            let is_routine = git::is_index(&path)
                || inside.ends_with("FETCH_HEAD")
                || path == packed && is_only_pruned;
            if part(inside) == Part::State && !is_routine {
                self.used.insert(unit(inside));
            }
        }
        Ok(())
    }

    /// Git touches an object that it needs again, and the content cannot have changed.
    fn settle_touched_objects(&self, entries: &mut Entries) {
        for (path, ..) in self.members.iter().filter(|(_, part, _)| *part == Part::Object) {
            if let Some(entry) = entries.get_mut(path)
                && entry.now.is_some()
                && entry.state == State::Kept(Reason::ChangedSince)
            {
                entry.state = State::Settled;
            }
        }
    }

    /// The units that must stay, each with the reason.
    fn staying(&self, entries: &Entries) -> Vec<(Unit, Reason)> {
        let mut staying: Vec<_> =
            self.used.iter().map(|unit| (unit.clone(), Reason::RepositoryUsed)).collect();
        for (path, part, unit) in &self.members {
            let entry: &Entry = &entries[path];
            // Something extra can stay without harm, unless it is a ref.
            let is_harmless = *part == Part::Setting
                || path.ends_with("FETCH_HEAD")
                || matches!(entry.want, Want::Absent)
                    && (*part == Part::Object || entry.is_folder());
            match entry.state {
                _ if is_harmless => {}
                State::Kept(Reason::ChangedSince) => {
                    staying.push((unit.clone(), Reason::RepositoryUsed))
                }
                State::Kept(Reason::RepositoryUsed | Reason::RepositoryPartial) => {}
                State::Kept(_) | State::Unselected => {
                    staying.push((Unit::Whole, Reason::RepositoryPartial))
                }
                State::Settled | State::Pending => {}
            }
        }
        for pair in &self.branches {
            if let Some((_, reason)) = staying.iter().find(|(unit, _)| pair.contains(unit)).cloned()
            {
                staying.extend(pair.iter().map(|unit| (unit.clone(), reason)));
            }
        }
        if let Some((_, reason)) = staying.first().filter(|_| self.is_new || !self.exists) {
            staying.push((Unit::Whole, *reason));
        }
        staying
    }
}

fn has_loose_branch_older_than(root: &Path, packed: &Path) -> bool {
    let modified =
        |path: &Path| Some(Node::stat(path).ok()??).filter(Node::is_file).map(|node| node.modified);
    let mut is_found = false;
    if let Some(packed) = modified(packed) {
        // Unreadable branches count as none.
        place::walk(&root.join("refs/heads"), |branch| {
            is_found |= modified(&branch.path).is_some_and(|loose| loose < packed);
            !is_found
        })
        .or_trace("listing branches");
    }
    is_found
}

/// Whether a three-way merge can make sense of this file, if it is git's.
pub(super) fn may_merge(path: &Path) -> bool {
    let inside = git::repository(path, |_| true).and_then(|root| path.strip_prefix(root).ok());
    inside.is_none_or(|inside| part(inside) == Part::Setting)
}

/// The branch that the `HEAD` at `path` names.
fn branch_in(path: &Path) -> Option<Unit> {
    let mut text = String::new();
    let file = place::open(path, rustix::fs::OFlags::RDONLY).ok()?;
    file.take(4096).read_to_string(&mut text).ok()?;
    Some(Unit::Ref(text.strip_prefix("ref: ")?.trim_end().into()))
}

/// Keeps what must be kept, and says whether that is anything more.
pub(super) fn keep_together(entries: &mut Entries, repositories: &[Repository]) -> bool {
    let mut more = false;
    for repository in repositories {
        repository.settle_touched_objects(entries);
        let staying: HashMap<Unit, Reason> =
            repository.staying(entries).into_iter().rev().collect();
        let whole = staying.get(&Unit::Whole);
        for (path, part, unit) in &repository.members {
            let Some(entry) = entries.get_mut(path) else { continue };
            if !entry.is_pending() {
                continue;
            }
            let removes = matches!(entry.want, Want::Absent);
            let reason = match part {
                _ if whole.is_some() && !repository.exists => whole,
                Part::Object if removes && whole == Some(&Reason::RepositoryPartial) => whole,
                Part::Object if removes && (repository.keeps_objects || !staying.is_empty()) => {
                    // An object that nothing names is no loss and no leftover: git prunes it.
                    entry.state = State::Settled;
                    more = true;
                    None
                }
                Part::Object => None,
                Part::Setting => whole.filter(|_| removes && path.ends_with("config")),
                Part::State => whole.or(staying.get(unit)),
            };
            more |= reason.is_some_and(|reason| entry.keep(*reason));
        }
    }
    more
}
