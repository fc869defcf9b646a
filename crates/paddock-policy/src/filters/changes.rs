//! Changes to files: what may be written, moved and removed, and what would run later.

use std::path::Path;

use super::Case;
use super::files::{Access, Secret, describe};
use crate::action::Action;
use crate::code::{self, CodeFile};
use crate::decision::{DENY, Filter, Finding};
use crate::grant::Grant;
use crate::judge::{Entry, GitUse};
use crate::pattern::bytes;
use crate::places::{Granted, Guard, Name, Place, Zone, git_dir_of};
use crate::text::{from_path, shorten};

impl Case<'_> {
    pub(super) fn transfer(&mut self, from: &Path, access: Access, to: &Path) {
        let moved = self.circumstances.moved.or_else(|| self.facts.entry(from));
        self.path(from, access);
        let place = self.engine.places().look_up(from);
        // Under its new name, a secret or a file with tokens would be read unguarded.
        let secret = self.secret(from, &place, Access::Read);
        let secret =
            secret.filter(|&own| own != Secret::Content || !self.stays_judged_by_content(to));
        if secret.is_some() || place.guard == Some(Guard::Login) {
            self.path(from, Access::Read);
            if self.decision.substitute.take().is_some() {
                self.read_secret(from, &place, Secret::Credentials);
            }
        } else if !self.is_own_draft(from, &place) && self.has_hidden_secrets(from, &place) {
            self.read_secret(from, &place, Secret::Config);
        }
        self.path(
            to,
            moved.filter(|&entry| entry != Entry::File).map_or(Access::Write, Access::Plant),
        );
    }

    fn stays_judged_by_content(&self, new: &Path) -> bool {
        let places = self.engine.places();
        let place = places.look_up(new);
        place.zone == Zone::Workspace
            && places.name(new) == Name::Plain
            && place.read.max(place.write) != Granted::Named
            && !place.listed_secret
            && self.is_judged_by_content(new, &place)
            && !self.facts.is_tracked(new)
    }

    /// Whether `path` holds only what the session wrote. Real values go only into guarded names.
    fn is_own_draft(&self, path: &Path, place: &Place) -> bool {
        place.guard.is_none()
            && self.engine.places().name(path) == Name::Plain
            && self.facts.is_own(path)
    }

    /// Whether an entry keeps its protection when a folder above it is renamed.
    pub(super) fn stays_guarded(&self, old: &Path, new: &Path) -> bool {
        let places = self.engine.places();
        let (from, to) = (places.look_up(old), places.look_up(new));
        let by_name = |p: &Place| !p.own && p.denied_by.is_none() && p.guard.is_none() && !p.anchor;
        let name = places.name(old);
        by_name(&from)
            && by_name(&to)
            && from.zone == Zone::Workspace
            && name == places.name(new)
            && match name {
                Name::Plain => false,
                // Where these lead depends on where they are.
                Name::PartlyCode(CodeFile::GitPointer) => {
                    self.circumstances.moved == Some(Entry::Folder)
                }
                Name::PartlyCode(CodeFile::GitCommonDir) => {
                    code::is_work_trees_own(new, places.site())
                }
                Name::Holder | Name::RunsLater | Name::PartlyCode(_) => true,
                _ => {
                    to.zone == Zone::Workspace
                        && !to.listed_secret
                        && to.read != Granted::Named
                        && !self.facts.is_tracked(new)
                }
            }
    }

    pub(super) fn change(&mut self, path: &Path, place: &Place, access: Access) {
        let places = self.engine.places();
        if place.anchor && access != Access::Write && places.holds_own(path) {
            let is_mkdir = matches!(self.action, Action::DirCreate { .. });
            if !is_mkdir {
                return self.forbid_own();
            }
        }
        // Using a device or the workspace is granted. Taking it away, or replacing it, is not.
        let site = places.site();
        let is_root = || site.workspace.iter().chain(&site.git_dirs).any(|root| root == path);
        let is_device = place.zone == Zone::Cache && bytes(path).starts_with(b"/dev/");
        let uses = matches!(self.action, Action::FileWrite { .. } | Action::ShellExec { .. });
        if place.write == Granted::No
            && (is_device && !uses || place.anchor && access == Access::Remove && is_root())
        {
            let message =
                "This would take away or replace something that the session may only use.";
            let finding = Finding::new(Filter::Capability, "granted-place", 6.0, message);
            return self.add(finding.granted_by(Grant::Change(path.to_owned())).sensitive());
        }
        if self.circumstances.rewrite.is_some_and(|rewrite| rewrite.is_unchanged)
            && access == Access::Write
        {
            return;
        }
        self.moves_secret(path, access);
        if place.write == Granted::Named && access != Access::Plant(Entry::Link) {
            return;
        }
        let exists = || access == Access::Remove || self.facts.entry(path).is_some();
        let in_temp = matches!(place.zone, Zone::Temp | Zone::Scratch);
        // What arrives with a new folder is as much the session's as that folder will be.
        let arrives = || self.circumstances.carried && !exists();
        if in_temp
            && place.guard.is_none()
            && !place.anchor
            && (self.facts.is_own(path) || arrives())
        {
            return;
        }
        let guarded = matches!(place.guard, Some(Guard::PrivateKey | Guard::Credentials));
        if guarded && place.noise && (place.guard == Some(Guard::Credentials) || !exists()) {
            return self.outside(path, place, Grant::Change);
        }
        if let Some(secret) = self.secret(path, place, access).filter(|_| guarded || exists()) {
            let (rule, score, what) = describe(secret);
            let score = if self.is_off_limits(place) { DENY } else { score };
            let mut finding = Finding::new(Filter::SensitivePath, rule, score, what);
            if secret == Secret::Env && place.zone == Zone::Workspace {
                finding.related = Some(Grant::EnvFiles { change: true });
            }
            self.add(finding.granted_by(Grant::Change(path.to_owned())).sensitive());
        }
        let writable = match place.zone {
            Zone::Workspace | Zone::State | Zone::Cache => true,
            _ if place.write != Granted::No || place.guard == Some(Guard::Login) => true,
            _ if self.is_draft_of_gits(path) => !exists() || self.facts.is_own(path),
            _ => in_temp && !exists() || place.anchor && self.leads_to_writable(path),
        };
        let later = self.runs_later(path, place, access, writable);
        let rule = if later.is_some() { "runs-later" } else { "loses-secret" };
        let reasons: Vec<_> =
            later.into_iter().chain(self.loses_secret(path, place, access)).collect();
        if !reasons.is_empty() {
            let score = if self.is_off_limits(place) { DENY } else { 6.0 };
            let mut finding = Finding::new(Filter::SensitivePath, rule, score, reasons.join(" "));
            if place.zone == Zone::Workspace && !path.ends_with(".paddock.toml") {
                let command = self.circumstances.caller.and_then(|tid| self.facts.command_of(tid));
                let in_git = git_dir_of(path).is_some();
                finding.related = command.map(|command| Grant::FilesOf { command, in_git });
            }
            self.ungranted(
                finding.granted_by(Grant::Change(path.to_owned())).sensitive(),
                place.noise,
            );
        } else if !writable
            && !self.decision.findings.iter().any(|f| f.grant == Some(Grant::Change(path.into())))
        {
            self.outside(path, place, Grant::Write);
        }
    }

    /// Under a plain key a later session could read a secret, and under another host that would get it.
    fn moves_secret(&mut self, path: &Path, access: Access) {
        let moved = self.circumstances.rewrite.and_then(|rewrite| rewrite.moved.as_ref());
        let Some(name) = moved.filter(|_| access == Access::Write) else { return };
        let message = format!(
            "It puts your real `{name}` under another key or host, where others could get it."
        );
        let grant =
            Grant::rule("moves-secret", format!("move `{name}` within {}", from_path(path)));
        self.add(
            Finding::new(Filter::SensitivePath, "moves-secret", 7.0, message)
                .granted_by(grant)
                .sensitive(),
        );
    }

    /// Why this change could cost a secret that the session has never seen, if it could.
    fn loses_secret(&self, path: &Path, place: &Place, access: Access) -> Option<String> {
        if access != Access::Write || self.circumstances.is_provisional {
            return None;
        }
        match self.circumstances.rewrite {
            // A backup is meant to be replaced, and undo brings back the workspace's.
            Some(_) if place.guard.is_none() => None,
            Some(rewrite) => rewrite.lost.as_ref().map(|name| format!("It removes your `{name}`.")),
            None => self.has_hidden_secrets(path, place).then(|| {
                "It holds secrets that the session has not seen, and could lose them.".into()
            }),
        }
    }

    /// Whether git would write a file that the user's config names under this name first.
    fn is_draft_of_gits(&self, path: &Path) -> bool {
        bytes(path).ends_with(b".lock") && self.facts.is_git_config(&path.with_extension(""))
    }

    /// Whether this only makes a missing folder on the way to a cache or the agent's state.
    fn leads_to_writable(&self, path: &Path) -> bool {
        matches!(self.action, Action::DirCreate { .. }) && self.engine.places().holds_writable(path)
    }

    /// Why this change could make something run outside the session, if it could.
    fn runs_later(
        &self,
        path: &Path,
        place: &Place,
        access: Access,
        writable: bool,
    ) -> Option<String> {
        const RUNS: &str = "What is written there runs later, outside the session.";
        self.settings.proxy.filters.sensitive_path.enabled.then_some(())?;
        let places = self.engine.places();
        let name = match place.guard {
            Some(Guard::RunsLater | Guard::ToolConfig) => Name::RunsLater,
            Some(Guard::PartlyCode(kind)) => Name::PartlyCode(kind),
            _ if place.zone == Zone::Cache => Name::Plain,
            _ => match places.name(path) {
                Name::Plain if place.zone == Zone::Workspace => match self.facts.git_use(path) {
                    Some(GitUse::Runs) => Name::RunsLater,
                    Some(GitUse::LeadsTo) => Name::Holder,
                    _ => Name::Plain,
                },
                name => name,
            },
        };
        let holds = matches!(name, Name::Holder | Name::PartlyCode(CodeFile::GitPointer));
        match (access, name) {
            (Access::Remove, _) => {
                let loosens = path.ends_with(".paddock.toml");
                loosens.then(|| "Without this file later sessions may be less strict.".into())
            }
            (Access::Plant(Entry::Link), Name::Holder) if self.is_gits_link_test(path) => None,
            (Access::Plant(Entry::Link), _) if holds || place.anchor => Some(
                "A link under this name would redirect files that are guarded or granted.".into(),
            ),
            // A new temp folder is the session's own, and nothing beneath it would be guarded.
            (Access::Plant(Entry::Folder), _) => {
                let in_temp = matches!(place.zone, Zone::Temp | Zone::Scratch);
                let bare_repository = name == Name::Holder && bytes(path).ends_with(b".git");
                (in_temp && holds && !bare_repository).then(|| RUNS.into())
            }
            (Access::Mode, Name::Plain) => None,
            (Access::Mode, _) if self.facts.entry(path) == Some(Entry::Folder) => None,
            (Access::Mode, Name::PartlyCode(_)) if writable => None,
            (Access::Write, Name::PartlyCode(kind)) => {
                let Some(new) = self.circumstances.content else { return Some(RUNS.into()) };
                let old = match self.circumstances.rewrite {
                    Some(rewrite) => rewrite.before.clone(),
                    None => self.facts.content(path, code::MAX_BYTES).unwrap_or_default(),
                };
                let change = code::risky_change(kind, path, places.site(), &old, new)?;
                Some(format!(
                    "It sets {}, which can run later, outside the session.",
                    shorten(&change, 300)
                ))
            }
            (_, Name::RunsLater | Name::EnvScript | Name::PartlyCode(_)) => Some(RUNS.into()),
            _ => None,
        }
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
