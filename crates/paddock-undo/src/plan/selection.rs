//! The names that an undo of some paths covers: those, and all that cannot go back without them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Plan, database};
use crate::change::selects;

pub(super) struct Selection<'a> {
    asked: &'a [PathBuf],
    implied: HashSet<PathBuf>,
    /// The folders above all of them.
    above: HashSet<PathBuf>,
}

impl<'a> Selection<'a> {
    pub fn new(plan: &Plan, asked: &'a [PathBuf]) -> Self {
        let mut selection = Self { asked, implied: HashSet::new(), above: HashSet::new() };
        if asked.is_empty() {
            return selection;
        }
        let moves = plan.files.iter().filter_map(|file| {
            let now = &file.survivor.as_ref().filter(|own| !file.names.contains(&own.path))?.path;
            Some(file.names.iter().chain([now]).cloned().collect())
        });
        let databases = database::find(plan).into_iter().map(|database| database.files().to_vec());
        let mut groups: Vec<Vec<PathBuf>> = moves.chain(databases).collect();
        // One name can belong to two groups, as in `mv b c; mv a b`.
        loop {
            let is_touched = |group: &mut Vec<PathBuf>| group.iter().any(|own| selection.has(own));
            let touched: Vec<_> = groups.extract_if(.., is_touched).flatten().collect();
            if touched.is_empty() {
                break;
            }
            selection.implied.extend(touched);
        }
        let all = asked.iter().chain(&selection.implied);
        selection.above = all.flat_map(|path| path.ancestors().map(Path::to_owned)).collect();
        selection
    }

    pub fn has(&self, path: &Path) -> bool {
        selects(self.asked, path) || self.implied.contains(path)
    }

    /// Whether a selected name lies beneath `folder`.
    pub fn leads_through(&self, folder: &Path) -> bool {
        self.above.contains(folder)
    }
}
