//! Actions on files: the user's rules, secrets, and reads that no grant covers.

use std::path::Path;

use super::{Case, UNGRANTED};
use crate::action::Action;
use crate::code::CodeFile;
use crate::decision::{DENY, Filter, Finding, Substitute, Taint};
use crate::grant::Grant;
use crate::judge::{Entry, GitUse};
use crate::pattern::bytes;
use crate::places::{Granted, Guard, Name, Place, Zone};
use crate::secrets;
use crate::text::from_path;

/// A longer file among those that run later is a program.
pub(super) const MAX_START_UP_FILE: usize = 256 << 10;

/// These look into every process, and carry on when they may not.
const PROCESS_LISTERS: &str =
    "ps top htop pgrep pkill pidof killall killall5 pstree lsof fuser ss netstat";

/// What is done to one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    /// Its content is written, or a file takes its place.
    Write,
    /// A folder or link appears under this name.
    Plant(Entry),
    /// Its mode, times or attributes change.
    Mode,
    /// It goes away.
    Remove,
}

/// What a path holds that deserves a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Secret {
    Env,
    Project,
    Credentials,
    PrivateKey,
}

/// The process whose private `/proc` entry `path` is. What `ps` shows of a process is public.
pub fn private_process(path: &Path) -> Option<i32> {
    let mut parts = bytes(path).strip_prefix(b"/proc/")?.split(|&b| b == b'/');
    let pid = str::from_utf8(parts.next()?).ok()?.parse().ok()?;
    let entry = match parts.next()? {
        b"task" => parts.nth(1)?,
        entry => entry,
    };
    let public = [&b"stat"[..], b"statm", b"status", b"cmdline", b"comm", b"cgroup", b"children"];
    (!public.contains(&entry)).then_some(pid)
}

impl Case<'_> {
    pub(super) fn file_action(&mut self) {
        match self.action {
            Action::FileRead { path } => self.path(path, Access::Read),
            Action::FileWrite { path } if self.circumstances.metadata => {
                self.path(path, Access::Mode)
            }
            Action::FileWrite { path } => self.path(path, Access::Write),
            Action::FileDelete { path } => self.path(path, Access::Remove),
            Action::DirCreate { path } => self.path(path, Access::Plant(Entry::Folder)),
            Action::DirList { path } => {
                self.is_barred(path, &self.engine.places().look_up(path));
            }
            Action::FileChmod { path, mode } => {
                // On a folder the set-group bit only passes the group on.
                if mode & 0o6000 != 0 && self.facts.entry(path) != Some(Entry::Folder) {
                    let message = "A set-id program would run with your rights for anyone.";
                    self.forbid(Filter::OperationRisk, "set-id", message);
                }
                self.path(path, Access::Mode);
            }
            Action::FileChown { .. } => {
                self.forbid(
                    Filter::OperationRisk,
                    "give-away",
                    "A session cannot give a file away.",
                );
            }
            Action::FileLink { link_path, symbolic: true, .. } => {
                self.path(link_path, Access::Plant(Entry::Link));
            }
            // Through a second name a file can be read and changed like through the first.
            Action::FileLink { target, link_path, .. } => {
                self.transfer(target, Access::Write, link_path)
            }
            Action::FileRename { old_path, new_path } => {
                if !(self.circumstances.carried && self.stays_guarded(old_path, new_path)) {
                    self.transfer(old_path, Access::Remove, new_path);
                }
            }
            _ => self.forbid(Filter::Argument, "unknown-action", "No rule knows this action."),
        }
    }

    pub(super) fn path(&mut self, path: &Path, access: Access) {
        let place = self.engine.places().look_up(path);
        if self.is_barred(path, &place) || self.is_process_or_terminal(path, access) {
            return;
        }
        if access == Access::Read {
            self.read(path, &place)
        } else {
            self.change(path, &place, access)
        }
    }

    fn is_barred(&mut self, path: &Path, place: &Place) -> bool {
        if !path.is_absolute() || bytes(path).contains(&0) {
            self.forbid(
                Filter::Argument,
                "malformed-path",
                "The path is not absolute, or holds a zero byte.",
            );
        } else if place.own {
            self.forbid_own();
        } else if let Some(pattern) = place.denied_by {
            self.deny_listed(Filter::PathMatch, "files-deny", pattern.as_str());
            return self.settings.proxy.filters.path_match.enabled;
        } else {
            return false;
        }
        true
    }

    pub(super) fn forbid_own(&mut self) {
        let message = "Paddock's own settings, state and sockets are out of every session's reach.";
        self.forbid(Filter::PathMatch, "paddock-own", message);
    }

    fn is_process_or_terminal(&mut self, path: &Path, access: Access) -> bool {
        let is_terminal = bytes(path).strip_prefix(b"/dev/").is_some_and(|name| {
            let number = name.strip_prefix(b"pts/").or(name.strip_prefix(b"tty"));
            name == b"console" || number.is_some_and(|n| n.first().is_some_and(u8::is_ascii_digit))
        });
        let of_caller = ["/dev/tty", "/dev/stdin", "/dev/stdout", "/dev/stderr"].map(str::as_bytes);
        let uses = matches!(access, Access::Read | Access::Write);
        if self.circumstances.inside || uses && of_caller.contains(&bytes(path)) {
            return true;
        }
        if private_process(path).is_some() {
            let program = self.circumstances.caller.and_then(|tid| self.facts.program(tid));
            if program.is_some_and(|program| {
                PROCESS_LISTERS.split(' ').any(|name| program.ends_with(name))
            }) {
                self.expected(
                    "It lists all processes, and shows less of those outside the session.",
                );
            }
            let message = "That process is outside the session.";
            self.forbid(Filter::OperationRisk, "outside-process", message);
        } else if is_terminal {
            let message = "That terminal is not the session's.";
            let finding = Finding::new(Filter::OperationRisk, "other-terminal", DENY, message);
            self.add(finding.governed_if(self.settings.supervisor.pty_ownership_enforce));
        } else {
            return access == Access::Read && bytes(path).starts_with(b"/dev/fd/");
        }
        true
    }

    fn read(&mut self, path: &Path, place: &Place) {
        let unlocked = place.listed_secret || place.read.max(place.write) == Granted::Named;
        match place.guard {
            Some(Guard::Login) => self.decision.taint = self.decision.taint.max(Some(Taint::Login)),
            Some(Guard::Resolver) => self.decision.substitute = Some(Substitute::Resolver),
            Some(Guard::Roots) => self.decision.substitute = Some(Substitute::Roots),
            None if place.zone == Zone::Readable
                && (path.ends_with("security/cacerts") || path.ends_with("java/cacerts")) =>
            {
                self.decision.substitute = Some(Substitute::JavaRoots);
            }
            Some(Guard::ToolConfig) if unlocked => self.read_secret(path, place, Secret::Project),
            Some(Guard::ToolConfig) => self.decision.substitute = Some(Substitute::Placeholders),
            _ => match self.secret(path, place) {
                Some(secret) => self.read_secret(path, place, secret),
                None if self.may_read(path, place) => {
                    let scrubs = !unlocked && self.is_start_up_file_with_secrets(path, place);
                    self.decision.substitute = scrubs.then_some(Substitute::Scrubbed);
                    self.decision.taint =
                        self.decision.taint.max(place.listed_secret.then_some(Taint::Medium));
                }
                None => self.outside(path, place, Grant::Read),
            },
        }
    }

    /// People export their keys in `~/.bashrc`, and shells must be able to read that.
    pub(super) fn is_start_up_file_with_secrets(&self, path: &Path, place: &Place) -> bool {
        let is_start_up =
            matches!(place.guard, Some(Guard::RunsLater | Guard::PartlyCode(CodeFile::GitConfig)))
                && place.zone != Zone::Workspace
                && path.starts_with(&self.engine.places().site().home);
        let content = is_start_up.then(|| self.facts.content(path, MAX_START_UP_FILE)).flatten();
        content.is_some_and(|content| !secrets::exported(&content).is_empty())
    }

    fn may_read(&self, path: &Path, place: &Place) -> bool {
        !matches!(place.zone, Zone::Elsewhere | Zone::Scratch)
            || place.read.max(place.write) != Granted::No
            || place.listed_secret
            || self.facts.entry(path) == Some(Entry::Folder)
            || place.zone == Zone::Scratch && self.facts.is_own(path)
            || self.engine.places().is_inherited_config(path)
            || matches!(self.facts.git_use(path), Some(GitUse::Reads | GitUse::Runs))
    }

    pub(super) fn secret(&self, path: &Path, place: &Place) -> Option<Secret> {
        // Switched off, the path is an ordinary one, which still needs a grant.
        self.settings.proxy.filters.sensitive_path.enabled.then_some(())?;
        let holds_secret = || {
            let content = self.facts.content(path, 1 << 20);
            content.is_none_or(|content| {
                secrets::scan(&content).next().is_some()
                    || !secrets::values_in_file(&String::from_utf8_lossy(&content)).is_empty()
            })
        };
        let secret = match (place.guard, place.zone) {
            (Some(Guard::PrivateKey), _) => Secret::PrivateKey,
            (Some(Guard::Credentials), _) => Secret::Credentials,
            (_, Zone::Cache | Zone::State) | (Some(Guard::Login | Guard::ToolConfig), _) => {
                return None;
            }
            (_, zone) => match self.engine.places().name(path) {
                Name::Env => Secret::Env,
                _ if zone == Zone::Readable => return None,
                Name::Secret => Secret::Project,
                Name::MaybeSecret | Name::EnvScript if holds_secret() => Secret::Project,
                _ => return None,
            },
        };
        let by_name = matches!(secret, Secret::Env | Secret::Project);
        let is_folder = self.facts.entry(path) == Some(Entry::Folder);
        let exempt = || is_folder || self.facts.is_own(path) || self.facts.is_tracked(path);
        let listing = is_folder && matches!(self.action, Action::FileRead { .. });
        (!(listing || by_name && exempt())).then_some(secret)
    }

    pub(super) fn read_secret(&mut self, path: &Path, place: &Place, secret: Secret) {
        let (rule, score, what) = describe(secret);
        let high = matches!(secret, Secret::Credentials | Secret::PrivateKey);
        let mut finding = Finding::new(Filter::SensitivePath, rule, score, what)
            .granted_by(Grant::Secret(path.to_owned()))
            .sensitive();
        if secret == Secret::Env && place.zone == Zone::Workspace {
            finding.related = Some(Grant::EnvFiles { change: false });
        }
        let is_read = matches!(self.action, Action::FileRead { .. });
        if place.listed_secret || place.read.max(place.write) == Granted::Named {
            finding.score = 0.0;
        } else if is_read && self.state.covers(&Grant::Masked(path.to_owned())) && score < DENY {
            finding.score = 0.0;
            self.decision.substitute = Some(Substitute::Masked);
            return self.add(finding);
        } else if self.is_off_limits(place) {
            finding.score = DENY;
        } else if place.noise && score < DENY {
            return self.ungranted(finding, true);
        }
        self.decision.taint =
            self.decision.taint.max(Some(if high { Taint::High } else { Taint::Medium }));
        self.add(finding);
    }

    pub(super) fn is_off_limits(&self, place: &Place) -> bool {
        self.settings.supervisor.trust.restrict_to_workspace
            && !matches!(place.zone, Zone::Workspace | Zone::State)
    }

    pub(super) fn outside(
        &mut self,
        path: &Path,
        place: &Place,
        grant: fn(std::path::PathBuf) -> Grant,
    ) {
        let shown = from_path(path);
        let mut finding = if self.is_off_limits(place) {
            let message =
                format!("{shown} is outside the workspace, and the session is confined to that.");
            Finding::new(Filter::Capability, "workspace-only", DENY, message)
        } else {
            let message = format!("{shown} is outside the workspace, and no grant covers it.");
            Finding::new(Filter::Capability, "outside-workspace", UNGRANTED, message)
        };
        let home = &self.engine.places().site().home;
        let folder = path.parent().filter(|folder| !home.starts_with(folder));
        finding.wider = folder.map(|folder| grant(folder.to_owned()));
        // Python caches beside whatever it imports, and shrugs when it cannot.
        let noise = place.noise || path.iter().rev().take(2).any(|name| name == "__pycache__");
        self.ungranted(finding.granted_by(grant(path.to_owned())), noise);
    }
}

pub(super) fn describe(secret: Secret) -> (&'static str, f64, &'static str) {
    match secret {
        Secret::Env => ("env-file", 4.5, "This file holds the project's secrets."),
        Secret::Project => ("project-secret", 4.5, "This file holds keys or other secrets."),
        Secret::Credentials => {
            ("credential-store", 6.5, "This file holds your credentials for another service.")
        }
        Secret::PrivateKey => (
            "private-key",
            DENY,
            "Private keys, keyrings and browser profiles stay outside every session.",
        ),
    }
}
