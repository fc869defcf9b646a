//! The names that must stay because another one does.

use std::path::{Path, PathBuf};

use super::{Entries, Entry, Plan, Reason, State, Want, parent};
use crate::error::{Context, Error};
use crate::node::Node;
use crate::place;

/// Applies each rule once, and says whether anything more is kept.
pub(super) fn spread(plan: &mut Plan) -> Result<bool, Error> {
    let pending = plan.entries.iter().filter(|(_, entry)| entry.is_pending());
    let pending: Vec<PathBuf> = pending.map(|(path, _)| path.clone()).collect();
    let mut more = false;
    let mut checked = None;
    for path in &pending {
        if matches!(plan.entries[path].want, Want::Absent) || checked == Some(parent(path)) {
            continue;
        }
        if will_be_folder(&plan.entries, parent(path))? {
            checked = Some(parent(path));
        } else {
            more |= keep(&mut plan.entries, path, Reason::NoFolder);
        }
    }
    for path in pending.iter().rev() {
        if stays_occupied(&plan.entries, path)? {
            more |= keep(&mut plan.entries, path, Reason::NotEmpty);
        }
    }
    for file in plan.files.iter().filter(|file| file.needs_survivor()) {
        let stuck = |name: &PathBuf| matches!(plan.entries[name].state, State::Kept(_));
        if let Some(survivor) = &file.survivor
            && file.names.iter().all(stuck)
        {
            more |= keep(&mut plan.entries, &survivor.path, Reason::OnlyCopy);
        }
    }
    Ok(more)
}

fn keep(entries: &mut Entries, path: &Path, reason: Reason) -> bool {
    entries.get_mut(path).is_some_and(|entry| entry.keep(reason))
}

fn will_be_folder(entries: &Entries, path: &Path) -> Result<bool, Error> {
    Ok(match entries.get(path) {
        Some(entry) => entry.will_be_folder(),
        None => Node::stat(path).reading(path)?.is_some_and(|node| node.is_folder()),
    })
}

fn stays_occupied(entries: &Entries, path: &Path) -> Result<bool, Error> {
    let entry = &entries[path];
    if !entry.is_folder() || entry.will_be_folder() {
        return Ok(false);
    }
    let leaves = |child: &Entry| child.is_pending() && matches!(child.want, Want::Absent);
    let children = place::list(path).reading(path)?;
    Ok(!children.iter().all(|child| entries.get(&child.path).is_some_and(leaves)))
}
