//! Renames and hard links. They destroy no content, so they cost a record per name and no copy,
//! unless a file leaves for a place where the journal would not keep it safe.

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
        if !sides.target {
            self.note_skipped(new);
        }
        self.carry(existing, new, false, sides, Risk::None)
    }

    /// `replaced` is what the move does to a file that is at `to`.
    fn carry_tree(&mut self, from: &Path, to: &Path, replaced: Risk) -> Result<(), Error> {
        let target = !self.skipped.covers(to);
        if !target {
            self.note_skipped(to);
        }
        if !target && self.skipped.covers(from) {
            return Ok(());
        }
        let Some(root) = Node::stat(from).saving(from)? else { return Ok(()) };
        let is_folder = root.is_folder();
        // What the user had in a skipped place must go back there. The session's own temporary
        // files need not.
        let source = !self.skipped.covers(from) || target && root.id.born < self.header.started;
        let sides = Sides { source, target };
        // The user may let the move go ahead after an error, so all that can be recorded is.
        let mut result = self.carry(from, to, is_folder, sides, replaced);
        if is_folder {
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
            self.rebuildable.forget_all();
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
        self.progress.changes += u64::from(sides.source || sides.target);
        let is_old = sides.source && !self.is_new(from);
        let mut result = Ok(());
        if is_old {
            let is_safe_before = self.keeps_safe(from, is_folder);
            let is_safe_after = sides.target && self.keeps_safe(to, is_folder);
            let risk = if is_safe_before && !is_safe_after { Risk::Overwrite } else { Risk::None };
            result = self.note_present(from, risk, false);
            if is_safe_before && is_safe_after {
                self.rebuildable.protect(to);
            }
        }
        if !sides.target {
            return result;
        }
        self.guard_mark(to);
        if !self.is_new(to) {
            result = result.and(self.note_present(to, replaced, !is_old));
        } else if is_old && !self.phase.names.contains_key(to.as_os_str()) {
            self.note_absent(to)?;
        }
        if is_old && let Some(mark) = self.phase.names.get_mut(to.as_os_str()) {
            mark.received = true;
        }
        result
    }

    /// Whether what lies at `path` is saved as the user's.
    fn keeps_safe(&mut self, path: &Path, is_folder: bool) -> bool {
        !self.skipped.covers(path) && !self.rebuildable.covers(path, is_folder)
    }

    /// Records whatever is at `path`, if anything. `gets_new` says that something new is coming.
    fn note_present(&mut self, path: &Path, risk: Risk, gets_new: bool) -> Result<(), Error> {
        match Node::open(path).saving(path)? {
            Some((node, file)) => self.note(path, &node, file.as_ref(), risk),
            None if gets_new && self.create_in_new_folder(path) => Ok(()),
            None => self.note_absent(path),
        }
    }
}
