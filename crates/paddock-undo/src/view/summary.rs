//! What a session changed, in a few figures and phrases.

use super::{Folds, name};
use crate::change::{ChangeKind, Changed};
use crate::git;
use crate::timeline::Timeline;

/// The net changes of a journal. Its text is safe to print.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// Files that are new. Neither folders nor git's own files count, and of those in dependency
    /// and build folders only the edited ones.
    pub created: usize,
    /// Files that differ.
    pub modified: usize,
    /// Files that are gone. A deleted repository counts as one.
    pub deleted: usize,
    /// The dependency and build folders that have changed.
    pub folders: Vec<String>,
    /// What a repository has lost, and its changed hooks and settings. A commit is no such news.
    pub git: Vec<String>,
}

impl Summary {
    pub(crate) fn of(timeline: &Timeline) -> Self {
        let changes = timeline.changes(1..usize::MAX);
        let folds = Folds::marked(timeline);
        let folded = folds.sort(&changes, |change| (change.path, change.is_folder));
        let (gits, files): (Vec<_>, Vec<_>) =
            folded.single.into_iter().partition(|change| change.is_gits());
        let mut summary = Self::default();
        let is_counted = |change: &&Changed| !change.is_folder || git::is_internal(change.path);
        for change in files.into_iter().filter(is_counted) {
            match change.kind {
                ChangeKind::Created => summary.created += 1,
                ChangeKind::Modified => summary.modified += 1,
                ChangeKind::Deleted => summary.deleted += 1,
            }
        }
        for (folder, fold, changes) in &folded.folders {
            let edits = folds.edits(*fold, changes).len();
            summary.modified += edits;
            if edits < changes.len() {
                summary.folders.push(name(timeline.workspace(), folder) + "/");
            }
        }
        let news = git::changes::describe(timeline, &gits).into_iter();
        summary.git = news.filter(|news| news.is_notable).map(|news| news.text).collect();
        summary
    }
}
