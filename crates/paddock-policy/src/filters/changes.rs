//! Changes to files: what may be written, moved and removed, and what would run later.

use std::path::Path;

use super::Case;
use super::files::{Access, Secret, describe};
use super::runs_later::Later;
use crate::action::Action;
use crate::code::{self, CodeFile};
use crate::decision::{DENY, Filter, Finding};
use crate::facts::Entry;
use crate::grant::{Grant, Work};
use crate::pattern::bytes;
use crate::places::{
    Granted, Guard, Name, Place, Zone, git_dir_of, is_repository, marks_repository,
};
use crate::rule::Rule;
use paddock_base::text::{from_path, shorten};

/// A question shows this many keys each by itself, and the rest as one.
const MAX_SHOWN: usize = 6;

impl Case<'_> {
    pub(super) fn transfer(&mut self, from: &Path, access: Access, to: &Path) {
        let moved = self.file.moved.or_else(|| self.facts.entry(from));
        self.path(from, access);
        let place = self.engine.places().look_up(from);
        // Under its new name, a secret or a file with tokens would be read unguarded.
        let secret = self.secret(from, &place, Access::Read);
        let secret =
            secret.filter(|&kind| kind != Secret::Content || !self.stays_judged_by_content(to));
        if secret.is_some() || place.guard == Some(Guard::Login) {
            self.path(from, Access::Read);
            if self.decision.substitute.take().is_some() {
                self.read_secret(from, &place, Secret::Credentials);
            }
        } else if !self.is_own_draft(from, &place) && self.has_hidden_secrets(from, &place) {
            self.read_secret(from, &place, Secret::Config);
        } else if !self.may_read(from, &place) && !self.facts.is_own(from) {
            self.outside(from, &place, Grant::Read);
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
        let from = places.look_up(old);
        let to = places.look_up(new);
        let by_name =
            |p: &Place| !p.is_paddocks && p.denied_by.is_none() && p.guard.is_none() && !p.anchor;
        let name = places.name(old);
        by_name(&from)
            && by_name(&to)
            && from.zone == Zone::Workspace
            && name == places.name(new)
            && match name {
                Name::Plain => false,
                // Where these lead depends on where they are.
                Name::PartlyCode(CodeFile::GitPointer) => self.file.moved == Some(Entry::Folder),
                Name::PartlyCode(CodeFile::GitCommonDir) => {
                    code::is_work_trees_own(new, places.site())
                }
                // So does a submodule's work tree.
                Name::PartlyCode(CodeFile::GitConfig) => self.keeps_work_tree(old, new),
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
            let finding = Finding::new(Filter::Capability, Rule::GrantedPlace, 6.0, message);
            return self.add(finding.granted_by(change_of(path, access)).sensitive());
        }
        if self.file.rewrite.is_some_and(|rewrite| rewrite.is_unchanged) && access == Access::Write
        {
            return;
        }
        if access == Access::Write && self.misses_real_settings(path, place) {
            return;
        }
        self.moves_secret(path, access);
        if self.changes_login(path, place, access) || self.edits_placeholders(path, place, access) {
            return;
        }
        if place.write == Granted::Named && access != Access::Plant(Entry::Link)
            || place.delete == Granted::Named && access == Access::Remove
        {
            return;
        }
        let exists = || access == Access::Remove || self.facts.entry(path).is_some();
        let in_temp = matches!(place.zone, Zone::Temp | Zone::Scratch);
        // What arrives with a new folder is as much the session's as that folder will be.
        let arrives = || self.file.is_carried && !exists();
        if in_temp
            && place.guard.is_none()
            && !place.anchor
            && (self.facts.is_own(path) || arrives())
            && !self.bears_on_push(path, access)
        {
            return;
        }
        let guarded = matches!(place.guard, Some(Guard::PrivateKey | Guard::Credentials));
        if guarded && self.file.is_socket && self.is_ssh() {
            return self.keep_connection_unshared();
        }
        if place.guard == Some(Guard::Credentials) && self.lays_out_store(path) {
            return self.outside(path, &Place { noise: true, ..place.clone() }, Grant::Change);
        }
        if guarded && place.noise && (place.guard == Some(Guard::Credentials) || !exists()) {
            return self.outside(path, place, Grant::Change);
        }
        if let Some(secret) = self.secret(path, place, access).filter(|_| guarded || exists()) {
            let (rule, score, what) = describe(secret);
            let score = if self.is_off_limits(place) { DENY } else { score };
            let mut finding = Finding::new(Filter::SensitivePath, rule, score, what);
            if secret == Secret::Env && place.zone == Zone::Workspace && access != Access::Remove {
                finding.related = Some(Grant::EnvFiles { change: true });
            }
            self.add(finding.granted_by(change_of(path, access)).sensitive());
        }
        let writable = match place.zone {
            Zone::Workspace | Zone::State | Zone::Cache | Zone::Layered => true,
            _ if place.write != Granted::No || place.guard == Some(Guard::Login) => true,
            _ if place.delete != Granted::No && access == Access::Remove => true,
            _ if self.is_draft_of_gits(path) => !exists() || self.facts.is_own(path),
            _ if place.is_agents => self.is_open_in_agents_folder(path, place),
            // Another thread may just have removed it.
            _ if in_temp => self.facts.is_own(path) || self.facts.entry(path).is_none(),
            _ => place.anchor && self.leads_to_writable(path),
        };
        let asked = change_of(path, access);
        let is_granted = || self.state.covers(&Grant::Write(path.to_owned()));
        if !writable && !is_granted() && self.keeps_state(path, place) {
            return;
        }
        let lost = self.loses_secret(path, place, access);
        match self.runs_later(path, place, access, writable) {
            Some(Later::Anything(reason)) => {
                let reasons = [reason].into_iter().chain(lost);
                self.guarded(
                    Rule::RunsLater,
                    &reasons.collect::<Vec<_>>().join(" "),
                    asked,
                    path,
                    place,
                );
            }
            Some(Later::Sets(entries)) => {
                for entry in few(entries) {
                    let reason = format!(
                        "It sets {}, which can take effect later, outside the session.",
                        shorten(&entry, 300)
                    );
                    let grant = Grant::Entry { path: path.to_owned(), entry };
                    self.guarded(Rule::RunsLater, &reason, grant, path, place);
                }
                if let Some(reason) = lost {
                    self.guarded(Rule::LosesSecret, &reason, asked, path, place);
                }
            }
            None => match lost {
                Some(reason) => self.guarded(Rule::LosesSecret, &reason, asked, path, place),
                None if writable => {}
                None if self.decision.findings.iter().any(|f| f.grant.as_ref() == Some(&asked)) => {
                }
                None if access == Access::Remove => self.outside(path, place, Grant::Delete),
                None => self.outside(path, place, Grant::Write),
            },
        }
    }

    fn guarded(&mut self, rule: Rule, reason: &str, grant: Grant, path: &Path, place: &Place) {
        let score = if self.is_off_limits(place) { DENY } else { 6.0 };
        let mut finding = Finding::new(Filter::SensitivePath, rule, score, reason.to_owned());
        if let Some(work) =
            self.work_at(path, place).filter(|_| !matches!(grant, Grant::Discard(_)))
        {
            self.as_part_of(work, &mut finding);
        }
        self.ungranted(finding.granted_by(grant).sensitive(), place.noise);
    }

    /// The work that a change to a guarded file is likely to be part of.
    fn work_at(&self, path: &Path, place: &Place) -> Option<Work> {
        let places = self.engine.places();
        if place.zone != Zone::Workspace {
            return places.is_for_programs(path).then_some(Work::Installing);
        }
        let site = places.site();
        let is_ours = site.workspace.iter().any(|root| {
            path.starts_with(root.join(".git")) || path.starts_with(root.join(".husky"))
        }) || site.git_dirs.iter().any(|git_dir| path.starts_with(git_dir))
            || self.facts.git_use(path).is_some();
        let exists = |entry: &Path| self.facts.entry(entry).is_some();
        let is_gits = || {
            git_dir_of(path).is_some()
                || marks_repository(path)
                || path.ancestors().take(3).any(|folder| is_repository(folder, exists))
        };
        if path.ends_with(".paddock.toml") {
            None
        } else if is_ours {
            Some(Work::Hooks)
        } else if is_gits() {
            Some(Work::NestedHooks)
        } else {
            Some(Work::Settings)
        }
    }

    /// Beside its listed data, an agent may make folders, which are its locks, and begin new scratch
    /// files. The scratch folder of another run may be on that run's `PATH`, and takes nothing new.
    fn is_open_in_agents_folder(&self, path: &Path, place: &Place) -> bool {
        let places = self.engine.places();
        let is_scratch = |path: &Path| places.zone(path) == Zone::Scratch;
        let in_other_run = || path.ancestors().nth(2).is_some_and(is_scratch);
        match (self.action, self.facts.entry(path)) {
            _ if place.guard.is_some() || place.zone == Zone::Elsewhere => {
                place.anchor && self.leads_to_writable(path)
            }
            (Action::FileChmod { mode: 0o700, .. }, Some(Entry::Folder)) => true,
            (_, Some(_)) if self.facts.is_own(path) => {
                place.zone == Zone::Scratch || self.facts.entry(path) == Some(Entry::Folder)
            }
            (Action::DirCreate { .. }, None) => !in_other_run(),
            (_, None) => place.zone == Zone::Scratch && !in_other_run(),
            _ => false,
        }
    }

    /// Whether a push from the workspace would run what is at `path`, or be led elsewhere by it.
    fn bears_on_push(&self, path: &Path, access: Access) -> bool {
        let matters = access == Access::Plant(Entry::Link)
            || marks_repository(path)
            || self.engine.places().code_name(path, self.facts) != Name::Plain;
        access != Access::Remove && matters && self.facts.leads_to_remote(path) != Some(false)
    }

    /// Under a plain key a later session could read a secret, and under another host that would get it.
    fn moves_secret(&mut self, path: &Path, access: Access) {
        let moved = self.file.rewrite.and_then(|rewrite| rewrite.moved.as_ref());
        let Some(name) = moved.filter(|_| access == Access::Write) else { return };
        let message = format!(
            "It puts your real `{name}` under another key or host, where others could get it."
        );
        let grant =
            Grant::rule(Rule::MovesSecret, format!("move `{name}` within {}", from_path(path)));
        self.add(
            Finding::new(Filter::SensitivePath, Rule::MovesSecret, 7.0, message)
                .granted_by(grant)
                .sensitive(),
        );
    }

    /// Why this change could cost a secret that the session has never seen, if it could.
    fn loses_secret(&self, path: &Path, place: &Place, access: Access) -> Option<String> {
        if access != Access::Write || self.file.is_provisional || place.is_overlaid {
            return None;
        }
        match self.file.rewrite {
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
}

/// The least that lets a guarded file have this done to it.
fn change_of(path: &Path, access: Access) -> Grant {
    match access {
        Access::Remove => Grant::Discard(path.to_owned()),
        _ => Grant::Change(path.to_owned()),
    }
}

fn few(mut entries: Vec<String>) -> Vec<String> {
    if entries.len() > MAX_SHOWN {
        let rest = entries.split_off(MAX_SHOWN - 1);
        entries.push(format!("{} more: {}", rest.len(), rest.join(", ")));
    }
    entries
}
