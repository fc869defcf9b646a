//! What a run of touches did to a name, all in all.

use std::path::{Path, PathBuf};

use crate::node::Node;
use crate::timeline::{Timeline, Touch};
use crate::{git, survey};

/// The net change to one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    /// Absolute. Show it through [`printable`](crate::printable).
    pub path: PathBuf,
    /// What happened. A move is a deletion and a creation.
    pub kind: ChangeKind,
    /// Whether only a folder is concerned.
    pub is_folder: bool,
    /// Whether it is one of git's own files.
    pub in_git: bool,
}

/// How a name changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// It was absent and is there.
    Created,
    /// Its content, kind, mode, time or attributes differ.
    Modified,
    /// It was there and is absent.
    Deleted,
}

/// A name that has changed, with the touches that changed it.
#[derive(Clone)]
pub(crate) struct Changed<'a> {
    pub path: &'a Path,
    pub touches: &'a [Touch],
    pub kind: ChangeKind,
    pub is_folder: bool,
}

impl ChangeKind {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Modified => "modified",
            Self::Deleted => "deleted",
        }
    }
}

impl<'a> Changed<'a> {
    /// `None` if the touches left the name as they found it.
    pub fn by(timeline: &Timeline, path: &'a Path, touches: &'a [Touch]) -> Option<Self> {
        let (first, last) = touches.first().zip(touches.last())?;
        let live;
        let after = match &last.after {
            Some(after) => after,
            None => {
                live = survey::observe(path).ok()?.0;
                &live
            }
        };
        // Size and time can be put back after a write, but the change time cannot.
        let is_rewritten = |old: &Node, new: &Node| {
            old.id != new.id
                || old.changed != new.changed
                    && timeline.was_at_risk(old.id, first.phase..usize::MAX)
        };
        let kind = match (&first.before, after) {
            (None, None) => return None,
            (None, Some(_)) => ChangeKind::Created,
            (Some(_), None) => ChangeKind::Deleted,
            (Some(old), Some(new))
                if old.looks_like(new) && (old.is_folder() || !is_rewritten(old, new)) =>
            {
                return None;
            }
            _ => ChangeKind::Modified,
        };
        let is_folder = first.before.iter().chain(after).all(Node::is_folder);
        Some(Self { path, touches, kind, is_folder })
    }

    pub fn before(&self) -> Option<&'a Node> {
        self.touches.first()?.before.as_ref()
    }

    pub fn after(&self) -> Option<&'a Node> {
        self.touches.last()?.after.as_ref()?.as_ref()
    }

    pub fn phases(&self) -> std::ops::Range<usize> {
        self.touches[0].phase..self.touches[self.touches.len() - 1].phase + 1
    }

    /// The loss of a repository is listed among the files.
    pub fn is_gits(&self) -> bool {
        git::is_internal(self.path)
            && !(self.kind == ChangeKind::Deleted && self.path.ends_with(".git"))
    }

    /// Whether git has only refreshed the file times in its index, as `git status` does.
    pub fn is_refresh(&self, timeline: &Timeline) -> bool {
        let Some((old, staged)) = self.before().zip(self.after().and_then(|new| new.staged)) else {
            return false;
        };
        let content = timeline.original(old, self.touches[0].phase);
        let bytes = content.and_then(|index| index.read(0, old.size.min(git::INDEX_LIMIT)).ok());
        bytes.and_then(|bytes| git::staged_in(&bytes)) == Some(staged)
    }

    pub fn to_public(&self) -> FileChange {
        FileChange {
            path: self.path.into(),
            kind: self.kind,
            is_folder: self.is_folder,
            in_git: self.is_gits(),
        }
    }
}

impl Timeline {
    /// What these phases changed, sorted by path.
    pub fn changes(&self, phases: std::ops::Range<usize>) -> Vec<Changed<'_>> {
        self.within(phases).filter_map(|(path, touches)| Changed::by(self, path, touches)).collect()
    }

    /// What each step changed, sorted by path. The first is at index 0.
    pub fn changes_by_step(&self) -> Vec<Vec<Changed<'_>>> {
        let mut steps: Vec<_> = self.steps.iter().map(|_| Vec::new()).collect();
        for (path, touches) in &self.names {
            let step = |touch: &Touch| self.step_of(touch.phase);
            for touches in touches.chunk_by(|one, next| step(one) == step(next)) {
                if let Some(changes) = steps.get_mut(step(&touches[0]).wrapping_sub(1)) {
                    let change = Changed::by(self, path, touches);
                    changes.extend(change.filter(|change| !change.is_refresh(self)));
                }
            }
        }
        steps
    }
}

/// Whether `path` is at or beneath one of `only`, or `only` is empty.
pub(crate) fn selects(only: &[PathBuf], path: &Path) -> bool {
    only.is_empty() || only.iter().any(|root| path.starts_with(root))
}
