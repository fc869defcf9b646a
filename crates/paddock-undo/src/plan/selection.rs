//! The names that an undo of some paths covers: those, and all that cannot go back without them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::{Plan, database};

pub(super) struct Selection {
    /// Empty for all.
    asked: HashSet<PathBuf>,
    excepted: HashSet<PathBuf>,
    /// The folders above those that were asked for.
    above: HashSet<PathBuf>,
}

impl Selection {
    pub fn new(plan: &Plan, asked: &[PathBuf], excepted: &[PathBuf], phase: usize) -> Self {
        let [mut asked, mut excepted] = [asked, excepted].map(|all| all.iter().cloned().collect());
        for paths in [&mut asked, &mut excepted] {
            add_companions(paths, plan, phase);
        }
        let above = asked.iter().flat_map(|path| path.ancestors().map(Path::to_owned)).collect();
        Self { asked, excepted, above }
    }

    pub fn has(&self, path: &Path) -> bool {
        (self.asked.is_empty() || covers(&self.asked, path)) && !covers(&self.excepted, path)
    }

    /// Whether a selected name lies beneath `folder`.
    pub fn leads_through(&self, folder: &Path) -> bool {
        self.above.contains(folder)
    }
}

fn covers(roots: &HashSet<PathBuf>, path: &Path) -> bool {
    !roots.is_empty() && path.ancestors().any(|above| roots.contains(above))
}

/// Adds the other name of each file that has moved, and the other files of each database.
fn add_companions(paths: &mut HashSet<PathBuf>, plan: &Plan, phase: usize) {
    if paths.is_empty() {
        return;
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
        let is_touched = |group: &mut Vec<PathBuf>| group.iter().any(|path| covers(paths, path));
        let touched: Vec<_> = groups.extract_if(.., is_touched).flatten().collect();
        if touched.is_empty() {
            break;
        }
        paths.extend(touched);
    }
}
