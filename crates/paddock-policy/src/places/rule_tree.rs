//! The rules by path. A fork that runs at its own path gets those of the workspace's path.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::place::Place;
use super::rule::Rule;
use super::site::SessionPaths;
use crate::pattern::{Tree, is_within};

#[derive(Clone, Debug)]
pub(super) struct RuleTree {
    tree: Tree<Rule>,
    /// The paths of such a fork and of its original, which is barred.
    fork: Option<(PathBuf, PathBuf)>,
}

impl RuleTree {
    pub fn new(site: &SessionPaths) -> Self {
        let fork = site.fork.as_ref().filter(|fork| !fork.is_mounted);
        Self {
            tree: Tree::default(),
            fork: fork.map(|fork| (fork.path.clone(), fork.original.clone())),
        }
    }

    pub fn insert(&mut self, root: &Path, glob: Option<&str>, rule: Rule) {
        let root = self.as_original(root);
        self.tree.insert(&root, glob, rule);
    }

    /// All that the rules say about `path`.
    pub fn place(&self, path: &Path) -> Place<'_> {
        let mut place = Place::default();
        place.anchor = self
            .tree
            .visit(&self.as_original(path), |rule, beneath| rule.apply(&mut place, beneath));
        if self.fork.as_ref().is_some_and(|(_, original)| is_within(path, original)) {
            place.is_paddocks = true;
            place.is_original = true;
        }
        place
    }

    pub fn any_beneath(&self, folder: &Path, test: &dyn Fn(&Rule) -> bool) -> bool {
        self.tree.any_beneath(&self.as_original(folder), test)
            || self
                .fork
                .as_ref()
                .is_some_and(|(_, original)| is_within(original, folder) && test(&Rule::Own))
    }

    fn as_original<'a>(&self, path: &'a Path) -> Cow<'a, Path> {
        let twin = self
            .fork
            .as_ref()
            .and_then(|(fork, original)| super::site::moved(path, fork, original));
        twin.map_or(Cow::Borrowed(path), Cow::Owned)
    }
}
