//! Files that no grant covers. The question is about the whole of what a person would decide on: a
//! repository, a tool's folder, a program, or one command's installing.

use std::path::{Path, PathBuf};

use paddock_base::text::{from_path, shorten};

use super::{Case, UNGRANTED};
use crate::action::Action;
use crate::decision::{DENY, Filter, Finding};
use crate::facts::Entry;
use crate::grant::{Grant, Work};
use crate::places::{Guard, Place, Zone, is_repository};
use crate::rule::Rule;
use crate::shell::git_verb;

/// What git is told when it is to change a repository.
const CHANGING: &str = "add am apply branch checkout cherry-pick commit fetch merge mv pull rebase
    reset restore revert rm stash switch tag";

impl Case<'_> {
    pub(super) fn outside(&mut self, path: &Path, place: &Place, grant: fn(PathBuf) -> Grant) {
        let shown = from_path(path);
        let mut finding = if self.is_off_limits(place) {
            let message =
                format!("{shown} is outside the workspace, and the session is confined to that.");
            Finding::new(Filter::Capability, Rule::WorkspaceOnly, DENY, message)
        } else {
            let message = match place.zone {
                Zone::Temp => format!("{shown} is in a temp folder, but no session made it."),
                _ => format!("{shown} is outside the workspace, and no grant covers it."),
            };
            Finding::new(Filter::Capability, Rule::OutsideWorkspace, UNGRANTED, message)
        };
        let wanted = grant(path.to_owned());
        let is_for_programs = self.engine.places().is_for_programs(path);
        if is_for_programs && self.is_approved(Work::Installing) {
            self.as_part_of(Work::Installing, &mut finding);
            return self.add(finding.granted_by(wanted));
        }
        // Python caches beside whatever it imports, and shrugs when it cannot.
        let is_noise = place.noise
            || path.iter().rev().take(2).any(|name| name == "__pycache__")
            || self.is_tools_bookkeeping(path)
            || path.ends_with("index.lock") && self.git_does("status diff describe");
        let whole =
            self.whole_around(path, &wanted).filter(|_| !is_noise && !self.state.covers(&wanted));
        match whole {
            Some((whole, intention)) => {
                finding.intention = Some(intention);
                finding.wider =
                    whole.path().and_then(|folder| self.folder_around(folder)).map(grant);
                finding.grant = Some(whole);
            }
            None => {
                finding.wider = self.folder_around(path).map(grant);
                finding.grant = Some(wanted);
            }
        }
        if !is_noise && !matches!(finding.grant, Some(Grant::Read(_))) && is_for_programs {
            self.as_part_of(Work::Installing, &mut finding);
        }
        self.ungranted(finding, is_noise);
    }

    /// Has one answer cover all such work of the caller's command.
    pub(super) fn as_part_of(&self, work: Work, finding: &mut Finding) {
        if let Some(command) = self.attempt.caller.and_then(|tid| self.facts.command_of(tid)) {
            finding.related = Some(Grant::WorkOf { command: command.id, work });
            finding.intention = Some(format!("{work} with `{}`", shorten(&command.line, 160)));
        }
    }

    fn is_approved(&self, work: Work) -> bool {
        let command = self.attempt.caller.and_then(|tid| self.facts.command_of(tid));
        command
            .is_some_and(|command| self.state.covers(&Grant::WorkOf { command: command.id, work }))
    }

    /// Whether the caller is git, with one of these `verbs`.
    fn git_does(&self, verbs: &str) -> bool {
        let arguments =
            self.attempt.caller.map(|tid| self.facts.arguments(tid)).unwrap_or_default();
        git_verb(&arguments).is_some_and(|verb| verbs.split_whitespace().any(|known| known == verb))
    }

    /// A program runs from where it could be read. The floor is fixed at the start, so nobody is
    /// asked about one that the kernel would refuse anyway.
    pub(super) fn runnable(&mut self, program: &Path) {
        let places = self.engine.places();
        let place = places.look_up(program);
        if place.is_paddocks {
            return self.forbid_own();
        }
        if let Some(pattern) = place.denied_by {
            return self.deny_listed(Filter::PathMatch, Rule::FilesDeny, pattern.as_str());
        }
        if places.is_runnable(program) {
            return;
        }
        let exists = |path: &Path| self.facts.entry(path).is_some();
        let home = places.home_of_program(program, &exists).or_else(|| self.folder_around(program));
        let grant = Grant::Read(home.unwrap_or_else(|| program.to_owned()));
        if matches!(place.guard, Some(Guard::PrivateKey | Guard::Credentials))
            || !self.facts.is_on_floor(program)
        {
            let message = "No program can run from beside keys or credentials, or from a folder at the top of \
                your home that is newer than the session.";
            self.add(
                Finding::new(Filter::Capability, Rule::OutsideFloor, DENY, message)
                    .granted_by(grant),
            );
        } else if !self.may_read(program, &place)
            && !self.state.covers(&Grant::Read(program.to_owned()))
        {
            let message = format!(
                "{} is outside the workspace, and `PATH` does not lead to it.",
                from_path(program)
            );
            let score = if self.is_off_limits(&place) { DENY } else { UNGRANTED };
            let mut finding =
                Finding::new(Filter::Capability, Rule::OutsideWorkspace, score, message);
            finding.wider =
                grant.path().and_then(|folder| self.folder_around(folder)).map(Grant::Read);
            self.add(finding.granted_by(grant));
        }
    }

    /// The grant for all that goes with `wanted`, and what that is in words.
    fn whole_around(&self, path: &Path, wanted: &Grant) -> Option<(Grant, String)> {
        let is_read = matches!(wanted, Grant::Read(_));
        if let Some(folder) = self.tools_own_folder(path) {
            let shown = from_path(folder);
            return Some(match wanted {
                Grant::Read(_) => (Grant::Read(folder.into()), format!("read its data in {shown}")),
                _ => (Grant::Write(folder.into()), format!("keep its state in {shown}")),
            });
        }
        let home = &self.engine.places().site().home;
        let exists = |entry: &Path| self.facts.entry(entry).is_some();
        let mut above = path.ancestors().skip(1).take_while(|folder| !home.starts_with(folder));
        if self.attempt.caller.is_some_and(|tid| self.facts.receives_push(tid)) {
            let git_dir = above.find(|folder| is_repository(folder, exists))?;
            return Some((
                Grant::Write(git_dir.into()),
                format!("push to the repository {}", from_path(git_dir)),
            ));
        }
        let is_bare = |folder: &Path| !folder.ends_with(".git") && is_repository(folder, exists);
        let root = above.find(|folder| exists(&folder.join(".git")) || is_bare(folder))?;
        let workspace = &self.engine.places().site().workspace;
        if workspace.iter().any(|workspace| workspace.starts_with(root)) {
            return None;
        }
        let shown = from_path(root);
        if is_read {
            let is_reading = matches!(self.action, Action::FileRead { .. })
                && self.facts.entry(path) == Some(Entry::File);
            return is_reading
                .then(|| (Grant::Read(root.into()), format!("read the repository {shown}")));
        }
        self.git_does(CHANGING)
            .then(|| (Grant::Write(root.into()), format!("change the repository {shown}")))
    }

    /// The folder that `path` lies in, unless that is the home folder or lies above it.
    fn folder_around(&self, path: &Path) -> Option<PathBuf> {
        let home = &self.engine.places().site().home;
        path.parent().filter(|folder| !home.starts_with(folder)).map(Path::to_owned)
    }
}
