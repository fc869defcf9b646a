//! What a tool does in its own folder, of its own accord. That needs no question where it can be kept
//! from having any effect outside sessions.

use std::path::Path;

use super::Case;
use crate::action::Action;
use crate::decision::{DENY, Filter, Finding, Preparation};
use crate::facts::Entry;
use crate::grant::Grant;
use crate::places::{Place, is_record, is_settings_name};
use crate::rule::Rule;

const MAX_LIST: usize = 256 << 10;

impl Case<'_> {
    /// Whether a change at `path` is a tool's own business, and has been dealt with as that.
    pub(super) fn keeps_state(&mut self, path: &Path, place: &Place) -> bool {
        let places = self.engine.places();
        if place.guard.is_some() || place.noise || self.is_off_limits(place) {
            return false;
        }
        let is_mkdir = matches!(self.action, Action::DirCreate { .. });
        if is_mkdir && places.is_base_of_tools(path) {
            return true;
        }
        let Some(top) = self.unprompted_folder(path) else { return false };
        let Some(folder) = places.state_folder(path) else {
            // Tools lay out their empty folders at every start.
            let is_near_top = path.ancestors().take(2).any(|folder| folder == top);
            return place.holds_programs && self.is_empty_lock(path)
                || is_mkdir && (is_near_top || !place.holds_programs && place.anchor);
        };
        if !self.facts.can_make_private(folder) {
            return false;
        }
        match self.facts.entry(folder) {
            Some(Entry::Folder) => {
                self.decision.preparation = Some(Preparation::MakePrivate(folder.to_owned()));
                true
            }
            // An overlay needs a real folder to lie on, which stays empty.
            None => is_mkdir,
            Some(_) => false,
        }
    }

    /// Whether `path` is a history or a log in a private folder, which the tool begins afresh.
    pub(super) fn starts_empty(&mut self, path: &Path, place: &Place) -> bool {
        let Some(folder) = self.unprompted_folder(path).filter(|folder| *folder != path) else {
            return false;
        };
        if self.facts.entry(path) != Some(Entry::File)
            || self.state.covers(&Grant::Read(path.to_owned()))
            || self.facts.failed_to_prepare(path)
            || !path.strip_prefix(folder).is_ok_and(is_record) && !self.lists_places(path)
        {
            return false;
        }
        if !place.is_closed {
            return self.keeps_state(path, place) && self.decision.preparation.is_some();
        }
        self.decision.preparation = Some(Preparation::Empty(path.to_owned()));
        true
    }

    /// Refuses an edit that a command asks for and that would stay private, since it would seem real.
    pub(super) fn misses_real_settings(&mut self, path: &Path, place: &Place) -> bool {
        let is_missed = place.is_tools_state
            && is_settings_name(path)
            && self.attempt.caller.is_some()
            && self.unprompted_folder(path).is_none();
        let Some(folder) = is_missed.then(|| self.engine.places().tools_folder(path)).flatten()
        else {
            return false;
        };
        let message = "Its folder is private to sessions here, so the change would not reach the real settings.";
        let finding = Finding::new(Filter::Capability, Rule::OutsideWorkspace, DENY, message);
        self.add(finding.granted_by(Grant::Write(folder.to_owned())));
        true
    }

    /// Whether `path` holds nothing but paths, as a list of the user's projects does.
    fn lists_places(&self, path: &Path) -> bool {
        self.facts.content(path, MAX_LIST).is_some_and(|content| {
            content.split(|&byte| byte == b'\n').all(|line| matches!(line, [] | [b'/', ..]))
        })
    }

    /// Whether `path` is a history or the like, which no overlay can cover and tools do without.
    pub(super) fn is_tools_bookkeeping(&self, path: &Path) -> bool {
        let name = Path::new(path.file_name().unwrap_or_default());
        is_record(name) && !is_settings_name(name) && self.unprompted_folder(path).is_some()
    }

    /// Whether a tool makes its folder for a login that it does not have.
    pub(super) fn lays_out_store(&self, path: &Path) -> bool {
        matches!(self.action, Action::DirCreate { .. })
            && self.unprompted_folder(path) == Some(path)
    }

    /// The folder of its own that a tool goes to, where that can be granted as a whole.
    pub(super) fn tools_own_folder<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let places = self.engine.places();
        let folder = self.unprompted_folder(path).filter(|_| !places.is_for_programs(path))?;
        let is_folder = folder != path || matches!(self.action, Action::DirCreate { .. });
        (is_folder && !places.is_guarded(folder)).then_some(folder)
    }

    fn unprompted_folder<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let caller = self.attempt.caller?;
        let folder = self.engine.places().tools_folder(path)?;
        self.facts.goes_unprompted(caller, folder).then_some(folder)
    }

    /// Tools lock a folder of programs even to look at it.
    fn is_empty_lock(&self, path: &Path) -> bool {
        let is_opened = matches!(self.action, Action::FileWrite { .. } | Action::FileChmod { .. });
        let is_empty = || self.facts.content(path, 0).is_some() || self.facts.entry(path).is_none();
        is_opened && path.ends_with(".lock") && is_empty()
    }
}
