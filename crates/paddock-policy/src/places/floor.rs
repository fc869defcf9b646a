//! Where the kernel lets programs run. That is fixed at the start, so it takes in all that an answer
//! could grant later, and never keys, credential stores or Paddock's own files.

use std::path::{Path, PathBuf};

use super::lookup::Places;
use super::place::Guard;
use super::rule::Rule;
use crate::pattern::is_within;

/// Gives the folders and programs in a folder.
pub type Listing<'a> = &'a dyn Fn(&Path) -> Vec<PathBuf>;

impl Places {
    /// The folders and files that the floor names, none within another.
    pub fn floor(&self, list: Listing) -> Vec<PathBuf> {
        let mut floor = self.runnable.clone();
        floor.extend(self.open_parts(Path::new("/"), list).into_iter().flatten());
        floor.retain(|path| !is_of_kernel(path));
        floor.sort_unstable();
        floor.dedup_by(|inner, outer| is_within(inner, outer));
        floor
    }

    /// Whether the program at `path` lies where the rules themselves let programs run.
    pub(crate) fn is_runnable(&self, path: &Path) -> bool {
        self.runnable.iter().any(|folder| is_within(path, folder))
    }

    /// The parts of `folder` that hold nothing which is barred. `None` if that is all of it.
    fn open_parts(&self, folder: &Path, list: Listing) -> Option<Vec<PathBuf>> {
        let bars = |rule: &Rule| {
            matches!(rule, Rule::Own | Rule::Guard(Some(Guard::PrivateKey | Guard::Credentials)))
        };
        if !self.tree.any_beneath(folder, &bars) || is_of_kernel(folder) {
            return None;
        }
        let mut parts = Vec::new();
        let mut is_whole = true;
        for entry in list(folder) {
            let place = self.look_up(&entry);
            if place.is_paddocks
                || matches!(
                    place.guard,
                    Some(Guard::PrivateKey | Guard::Credentials | Guard::Login)
                )
            {
                is_whole = false;
            } else if self.runnable.contains(&entry) {
                is_whole &= !self.tree.any_beneath(&entry, &bars);
            } else if let Some(inner) = self.open_parts(&entry, list) {
                parts.extend(inner);
                is_whole = false;
            } else {
                parts.push(entry);
            }
        }
        (!is_whole).then_some(parts)
    }
}

fn is_of_kernel(path: &Path) -> bool {
    ["/dev", "/proc", "/sys"].iter().any(|root| path.starts_with(root))
        && !path.starts_with("/dev/shm")
}
