//! The paths that the caller has the journal leave out.

use std::path::{Path, PathBuf};

/// Past this, a skipped place may be noted twice in a phase.
const MAX_NOTED: usize = 64;

type Rule = Box<dyn Fn(&Path) -> bool + Send + Sync>;

/// The default skips nothing.
#[derive(Default)]
pub(super) struct Skipped {
    rule: Option<Rule>,
    /// The skipped places that this phase has changed.
    noted: Vec<PathBuf>,
}

impl Skipped {
    pub fn new(rule: Rule) -> Self {
        Self { rule: Some(rule), noted: Vec::new() }
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.rule.as_ref().is_some_and(|rule| rule(path))
    }

    /// The outermost skipped part of `workspace` that `path` lies in, if this phase has not changed
    /// it before.
    pub fn news<'a>(&mut self, path: &'a Path, workspace: &Path) -> Option<&'a Path> {
        if self.noted.iter().rev().any(|root| path.starts_with(root)) {
            return None;
        }
        let depth = path.strip_prefix(workspace).ok()?.iter().count();
        let root = path.ancestors().take(depth).filter(|above| self.covers(above)).last()?;
        if self.noted.len() == MAX_NOTED {
            self.noted.remove(0);
        }
        self.noted.push(root.into());
        Some(root)
    }

    pub fn end_phase(&mut self) {
        self.noted.clear();
    }
}
