//! The names that an undo of some paths covers: those, and all that cannot go back without them.

use std::collections::{HashMap, HashSet};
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
    pub fn new(plan: &Plan, asked: &'a [PathBuf], phase: usize) -> Self {
        let mut selection = Self { asked, implied: HashSet::new(), above: HashSet::new() };
        if asked.is_empty() {
            return selection;
        }
        let timeline = &plan.history.timeline;
        let mut later_names: HashMap<_, Vec<_>> = HashMap::new();
        for (path, touches) in timeline.since(phase) {
            for touch in touches {
                let left = touch.after.iter().flatten().map(|node| node.id);
                for id in left.chain(touch.passed.iter().copied()) {
                    later_names.entry(id).or_default().push(path.to_owned());
                }
            }
        }
        let moves = plan.files.iter().filter_map(|file| {
            let mut names = later_names.get(&file.node.id).cloned().unwrap_or_default();
            names.extend(file.survivor.as_ref().map(|survivor| survivor.path.clone()));
            names.retain(|name| !file.names.contains(name));
            (!names.is_empty()).then(|| [names, file.names.clone()].concat())
        });
        let databases = database::find(plan).into_iter().map(|database| database.files().to_vec());
        let mut groups: Vec<Vec<PathBuf>> = moves.chain(databases).collect();
        // One name can belong to two groups, as in `mv b c; mv a b`.
        loop {
            let is_touched =
                |group: &mut Vec<PathBuf>| group.iter().any(|path| selection.has(path));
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
