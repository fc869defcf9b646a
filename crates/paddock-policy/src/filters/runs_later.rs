//! Whether a change could make something run outside the session.

use std::path::Path;

use paddock_base::text::{from_bytes, shorten};

use super::Case;
use super::files::Access;
use crate::action::Action;
use crate::code::{self, CodeFile};
use crate::facts::{Entry, GitUse, Version};
use crate::pattern::bytes;
use crate::places::{Guard, Name, Place, Zone};

const RUNS: &str = "What is written there runs later, outside the session.";

/// A question shows this much of a script.
const MAX_SHOWN: usize = 600;

/// Why a change could run something later.
pub(super) enum Later {
    /// Whatever it writes.
    Anything(String),
    /// It sets these, each as `KEY to VALUE`.
    Sets(Vec<String>),
}

impl Case<'_> {
    pub(super) fn runs_later(
        &self,
        path: &Path,
        place: &Place,
        access: Access,
        writable: bool,
    ) -> Option<Later> {
        if !self.settings.proxy.filters.sensitive_path.enabled || place.is_overlaid {
            return None;
        }
        let name = self.name_of(path, place);
        if access == Access::Remove {
            let loosens = path.ends_with(".paddock.toml") || place.is_code_in_state();
            return loosens
                .then_some(Later::Anything("Without this file, less may be guarded.".into()));
        }
        if place.zone != Zone::Cache && self.arms_repository(path) {
            return Some(Later::Anything(
                "This makes a repository of a folder whose hooks or config run something.".into(),
            ));
        }
        let is_projects = place.guard.is_none() || place.zone == Zone::Workspace;
        let holds = matches!(name, Name::Holder | Name::PartlyCode(CodeFile::GitPointer));
        match (access, name) {
            (Access::Plant(Entry::Link), _) if name != Name::Plain && self.is_users_link(path) => {
                None
            }
            (Access::Plant(Entry::Link), Name::Holder) if self.is_gits_link_test(path) => None,
            (Access::Plant(Entry::Link), _)
                if holds
                    || place.anchor
                    || self.facts.leads_to_remote(path) != Some(false)
                    || self.facts.leads_to_submodule(path) =>
            {
                Some(Later::Anything(
                    "A link under this name would redirect files that are guarded or granted."
                        .into(),
                ))
            }
            // A new temp folder is the session's own, and nothing beneath it would be guarded.
            (Access::Plant(Entry::Folder), _) => {
                let in_temp = matches!(place.zone, Zone::Temp | Zone::Scratch);
                let bare_repository = name == Name::Holder && bytes(path).ends_with(b".git");
                // A remote can be removed again, so it excuses only what the session could make anyway.
                let is_in_own_remote = || {
                    (self.file.is_carried || self.facts.is_own(path))
                        && self.facts.leads_to_remote(path) == Some(true)
                };
                let hides = holds && !bare_repository && !is_in_own_remote()
                    || place.guard == Some(Guard::RunsLater);
                (in_temp && hides).then_some(Later::Anything(RUNS.into()))
            }
            (Access::Mode, Name::Plain) => None,
            (Access::Mode, _) if self.facts.entry(path) == Some(Entry::Folder) => None,
            (Access::Mode, Name::PartlyCode(_)) if writable => None,
            (Access::Mode, Name::RunsLater | Name::EnvScript)
                if is_projects && self.arms_nothing(path) =>
            {
                None
            }
            (Access::Write, Name::PartlyCode(kind)) => self.by_content(kind, path),
            (Access::Write, Name::RunsLater | Name::EnvScript) if is_projects => {
                self.as_a_whole(path)
            }
            // Projects share one `.env` this way.
            (Access::Plant(Entry::Link), Name::PartlyCode(CodeFile::Variables)) => None,
            (_, Name::RunsLater | Name::EnvScript | Name::PartlyCode(_)) => {
                Some(Later::Anything(RUNS.into()))
            }
            _ => None,
        }
    }

    fn name_of(&self, path: &Path, place: &Place) -> Name {
        let places = self.engine.places();
        match place.guard {
            Some(Guard::RunsLater | Guard::ToolConfig) => Name::RunsLater,
            Some(Guard::PartlyCode(kind)) => Name::PartlyCode(kind),
            _ if place.zone == Zone::Cache => Name::Plain,
            _ => match places.code_name(path, self.facts) {
                Name::Plain if place.zone == Zone::Workspace => match self.facts.git_use(path) {
                    Some(GitUse::Runs) => Name::RunsLater,
                    Some(GitUse::LeadsTo) => Name::Holder,
                    _ => Name::Plain,
                },
                name => name,
            },
        }
    }

    fn by_content(&self, kind: CodeFile, path: &Path) -> Option<Later> {
        let is_dry_run = self.attempt.caller.is_none();
        let new = match (self.file.content, self.action) {
            (Some(new), _) => new.into(),
            // A `.git` file moves with its submodule or work tree.
            (None, Action::FileRename { old_path, .. })
                if kind.is_everyday() || kind == CodeFile::GitPointer =>
            {
                match self.facts.settled_content(old_path) {
                    Some(new) => std::borrow::Cow::Owned(new),
                    None => return Some(Later::Anything(RUNS.into())),
                }
            }
            // What the command then writes is judged.
            (None, Action::ShellExec { .. } | Action::ProcessSpawn { .. })
                if kind.is_everyday() =>
            {
                return None;
            }
            (None, Action::FileWrite { .. }) if kind.is_everyday() && is_dry_run => return None,
            (None, _) => return Some(Later::Anything(RUNS.into())),
        };
        let old = match self.file.rewrite {
            Some(rewrite) => rewrite.before.clone(),
            None => self.facts.content(path, code::MAX_BYTES).unwrap_or_default(),
        };
        let site = self.engine.places().site();
        let mut changes = code::risky_changes(kind, path, site, &old, &new);
        if !changes.is_empty() {
            if self.facts.is_committed(path, &new, 0) {
                return None;
            }
            for earlier in self.facts.earlier_versions(path) {
                let news = code::risky_changes(kind, path, site, &earlier.content, &new);
                changes.retain(|change| news.binary_search(change).is_ok());
            }
        }
        if kind == CodeFile::GitConfig {
            if self.is_own_mirror(path) {
                changes.retain(|change| !code::makes_mirror(change));
            }
            changes.extend(self.armed_remotes(&old, &new));
            changes.extend(self.linked_work_trees(path, &old, &new));
        }
        (!changes.is_empty()).then_some(Later::Sets(changes))
    }

    /// A hook or script needs no question if it runs nothing, or is the user's already.
    fn as_a_whole(&self, path: &Path) -> Option<Later> {
        let Some(new) = self.file.content else { return Some(Later::Anything(RUNS.into())) };
        let site = self.engine.places().site();
        // An empty one would lift the project's restrictions.
        let is_harmless = || {
            (self.file.is_provisional || !path.ends_with(".paddock.toml"))
                && code::risky_changes(CodeFile::Whole, path, site, b"", new).is_empty()
        };
        if is_harmless() || self.is_users(path, new, self.file.mode) {
            return None;
        }
        let text = from_bytes(new);
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        Some(Later::Anything(format!(
            "{RUNS} It would hold: {}",
            shorten(&lines.join(" ⏎ "), MAX_SHOWN)
        )))
    }

    fn is_users(&self, path: &Path, content: &[u8], mode: u32) -> bool {
        let covers = |known: &Version| known.covers(content, mode);
        self.facts.version(path).iter().any(covers)
            || self.facts.earlier_versions(path).iter().any(covers)
            || !path.ends_with(".paddock.toml") && self.facts.is_committed(path, content, mode)
    }

    fn is_users_link(&self, path: &Path) -> bool {
        matches!(self.action, Action::FileLink { target, symbolic: true, .. }
            if self.is_users(path, bytes(target), Version::LINK))
    }

    /// Whether a change of mode or times has nothing run that did not before.
    fn arms_nothing(&self, path: &Path) -> bool {
        let Action::FileChmod { mode, .. } = self.action else { return false };
        let site = self.engine.places().site();
        let is_harmless = |now: &Version| {
            code::risky_changes(CodeFile::Whole, path, site, b"", &now.content).is_empty()
        };
        let is_shared = mode & 0o002 != 0;
        !is_shared
            && self
                .facts
                .version(path)
                .is_some_and(|now| is_harmless(&now) || self.is_users(path, &now.content, *mode))
    }

    /// Git tries whether links work with one like `.git/modules/NAME/tAbC123 -> testing`.
    fn is_gits_link_test(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        matches!(self.action, Action::FileLink { target, symbolic: true, .. } if bytes(target) == b"testing")
            && name.len() == 7
            && name[0] == b't'
            && path.iter().any(|part| part == "modules")
            && self.facts.git_use(path).is_none()
    }
}
