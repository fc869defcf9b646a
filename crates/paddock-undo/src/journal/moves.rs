//! Renames and hard links. They destroy no content, so they cost a record per name and no copy,
//! unless a file leaves for a place where the journal would not see it change.

use std::path::Path;

use super::recorder::{Recorder, Risk};
use crate::error::{Context, Error};
use crate::node::Node;
use crate::place;

/// Which sides of a move are recorded.
#[derive(Clone, Copy)]
struct Sides {
    source: bool,
    target: bool,
}

impl Recorder {
    pub(super) fn before_rename(
        &mut self,
        old: &Path,
        new: &Path,
        exchange: bool,
    ) -> Result<(), Error> {
        if exchange {
            self.carry_tree(old, new, Risk::None).and(self.carry_tree(new, old, Risk::None))
        } else {
            self.carry_tree(old, new, Risk::Removal)
        }
    }

    pub(super) fn before_link(&mut self, existing: &Path, new: &Path) -> Result<(), Error> {
        let sides =
            Sides { source: !self.skipped.covers(existing), target: !self.skipped.covers(new) };
        if !sides.target && !self.is_new(new) {
            self.note_skipped(new);
        }
        self.carry(existing, new, false, sides, Risk::None)
    }

    /// `replaced` is what the move does to a file that is at `to`.
    fn carry_tree(&mut self, from: &Path, to: &Path, replaced: Risk) -> Result<(), Error> {
        if self.skipped.covers(to) && !self.is_new(to) {
            self.note_skipped(to);
        }
        if self.skipped.covers(from) && self.skipped.covers(to) {
            return Ok(());
        }
        let Some(root) = Node::stat(from).saving(from)? else { return Ok(()) };
        let is_folder = root.is_folder();
        let target = !self.skipped.covers_entry(to, is_folder);
        // What the user had in a skipped place must go back there. The session's own temporary
        // files need not.
        let source = !self.skipped.covers_entry(from, is_folder)
            || target && root.id.born < self.header.started;
        let sides = Sides { source, target };
        // The user may let the move go ahead after an error, so all that can be recorded is.
        let mut result = self.carry(from, to, is_folder, sides, replaced);
        if is_folder && (source || target) {
            let mut entries = Vec::new();
            let walked = place::walk(from, |entry| {
                entries.push((entry.path.clone(), entry.is_folder));
                true
            });
            result = result.and(walked.saving(from));
            for (path, is_folder) in entries {
                let moved = to.join(path.strip_prefix(from).unwrap_or(&path));
                result = result.and(self.carry(&path, &moved, is_folder, sides, Risk::None));
            }
        }
        if is_folder {
            self.skipped.forget_all();
        }
        result
    }

    fn carry(
        &mut self,
        from: &Path,
        to: &Path,
        is_folder: bool,
        sides: Sides,
        replaced: Risk,
    ) -> Result<(), Error> {
        let is_old = !self.is_new(from);
        let mut result = Ok(());
        if is_old && sides.source {
            let watched = !self.skipped.covers_entry(from, is_folder);
            let leaves = !sides.target || self.skipped.covers_entry(to, is_folder);
            let risk = if watched && leaves { Risk::Overwrite } else { Risk::None };
            result = self.note_present(from, risk);
            if watched && !leaves {
                self.skipped.protect(to);
            }
        }
        if sides.target {
            self.guard_tag(to);
            let receives = is_old && sides.source;
            if !self.is_new(to) {
                result = result.and(self.note_present(to, replaced));
            } else if receives && !self.names.contains_key(to.as_os_str()) {
                self.note_absent(to)?;
            }
            if receives && let Some(mark) = self.names.get_mut(to.as_os_str()) {
                mark.received = true;
            }
        }
        result
    }

    /// Records whatever is at `path`, if anything.
    fn note_present(&mut self, path: &Path, risk: Risk) -> Result<(), Error> {
        match Node::open(path).saving(path)? {
            Some((node, file)) => self.note(path, &node, file, risk),
            None => self.note_absent(path),
        }
    }
}
