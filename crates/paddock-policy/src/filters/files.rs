//! Actions on files: the user's rules, secrets, and reads that no grant covers.

use std::path::Path;

use paddock_secrets::config::Evidence;

use super::Case;
use crate::action::Action;
use crate::code::CodeFile;
use crate::decision::{DENY, Filter, Finding, Substitute, Taint};
use crate::facts::{Entry, GitUse, Holding};
use crate::grant::Grant;
use crate::pattern::bytes;
use crate::places::{Granted, Guard, Name, Place, Served, Zone, is_certificates_name, is_example};
use crate::rule::Rule;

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
    /// Known only by what it holds.
    Content,
    /// Configuration whose secrets a read would get placeholders for.
    Config,
    Credentials,
    PrivateKey,
}

/// The process whose private `/proc` entry `path` is. What `ps` shows of a process is public.
pub fn private_process(path: &Path) -> Option<i32> {
    let (pid, entry) = process_entry(path)?;
    let public = [&b"stat"[..], b"statm", b"status", b"cmdline", b"comm", b"cgroup", b"children"];
    (!public.contains(&entry)).then_some(pid)
}

fn process_entry(path: &Path) -> Option<(i32, &[u8])> {
    let mut parts = bytes(path).strip_prefix(b"/proc/")?.split(|&b| b == b'/');
    let pid = str::from_utf8(parts.next()?).ok()?.parse().ok()?;
    let entry = match parts.next()? {
        b"task" => parts.nth(1)?,
        entry => entry,
    };
    Some((pid, entry))
}

impl Case<'_> {
    pub(super) fn file_action(&mut self) {
        match self.action {
            Action::FileRead { path } => self.path(path, Access::Read),
            Action::FileWrite { path } if self.file.is_metadata => self.path(path, Access::Mode),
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
                    self.forbid(Filter::OperationRisk, Rule::SetId, message);
                }
                self.path(path, Access::Mode);
            }
            Action::FileChown { .. } => {
                self.forbid(
                    Filter::OperationRisk,
                    Rule::GiveAway,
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
                if !(self.file.is_carried && self.stays_guarded(old_path, new_path)) {
                    self.transfer(old_path, Access::Remove, new_path);
                }
            }
            _ => self.forbid(Filter::Argument, Rule::UnknownAction, "No rule knows this action."),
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
                Rule::MalformedPath,
                "The path is not absolute, or holds a zero byte.",
            );
        } else if place.is_original {
            let fork = self.engine.places().site().workspace.as_deref().unwrap_or(path).display();
            let message = format!(
                "This session works in a fork, and the original is out of its reach. Use the same \
                 path beneath {fork}, or install anew what names the original."
            );
            self.forbid(Filter::PathMatch, Rule::ForksOriginal, message);
        } else if place.is_paddocks && place.zone == Zone::Workspace {
            let message = "This part of the workspace is Paddock's own settings, which are out of every \
                session's reach. Leave it out, as with `git add -A -- ':!PATH'`; the user can commit it.";
            self.forbid(Filter::PathMatch, Rule::PaddockOwn, message);
        } else if place.is_paddocks {
            self.forbid_own();
        } else if let Some(pattern) = place.denied_by {
            self.deny_listed(Filter::PathMatch, Rule::FilesDeny, pattern.as_str());
            return self.settings.proxy.filters.path_match.enabled;
        } else {
            return false;
        }
        true
    }

    pub(super) fn forbid_own(&mut self) {
        let message = "Paddock's own settings, state and sockets are out of every session's reach.";
        self.forbid(Filter::PathMatch, Rule::PaddockOwn, message);
    }

    fn is_process_or_terminal(&mut self, path: &Path, access: Access) -> bool {
        let is_terminal = bytes(path).strip_prefix(b"/dev/").is_some_and(|name| {
            let number = name.strip_prefix(b"pts/").or(name.strip_prefix(b"tty"));
            name == b"console" || number.is_some_and(|n| n.first().is_some_and(u8::is_ascii_digit))
        });
        let of_caller = ["/dev/tty", "/dev/stdin", "/dev/stdout", "/dev/stderr"].map(str::as_bytes);
        let uses = matches!(access, Access::Read | Access::Write);
        // The kernel lets a process rename only its own threads.
        let is_threads_name = process_entry(path).is_some_and(|(_, entry)| entry == b"comm");
        if self.file.is_inside || uses && (of_caller.contains(&bytes(path)) || is_threads_name) {
            return true;
        }
        if private_process(path).is_some() {
            let program = self.attempt.caller.and_then(|tid| self.facts.program(tid));
            if program.is_some_and(|program| {
                PROCESS_LISTERS.split(' ').any(|name| program.ends_with(name))
            }) {
                self.expected(
                    "It lists all processes, and shows less of those outside the session.",
                );
            }
            let message = "That process is outside the session.";
            self.forbid(Filter::OperationRisk, Rule::OutsideProcess, message);
        } else if is_terminal {
            let message = "That terminal is not the session's.";
            let finding = Finding::new(Filter::OperationRisk, Rule::OtherTerminal, DENY, message);
            self.add(finding.governed_if(self.settings.supervisor.pty_ownership_enforce));
        } else {
            return access == Access::Read && bytes(path).starts_with(b"/dev/fd/");
        }
        true
    }

    fn read(&mut self, path: &Path, place: &Place) {
        match place.guard {
            Some(Guard::Login) if place.reveals_secrets() => {
                self.decision.taint = self.decision.taint.max(Some(Taint::Login));
            }
            Some(Guard::Login) => self.decision.substitute = Some(Substitute::Login),
            _ if let Some(kind) = self.account_file(path, place) => {
                self.decision.substitute = Some(Substitute::Account(kind));
            }
            Some(Guard::Resolver) => self.decision.substitute = Some(Substitute::Resolver),
            Some(Guard::Served(served)) => self.read_served(served),
            Some(Guard::Roots) => self.decision.substitute = Some(Substitute::Roots),
            None if place.zone == Zone::Readable
                && (path.ends_with("security/cacerts") || path.ends_with("java/cacerts")) =>
            {
                self.decision.substitute = Some(Substitute::JavaRoots);
            }
            Some(Guard::ToolConfig) if place.reveals_secrets() => {
                self.read_secret(path, place, Secret::Project)
            }
            None if self.is_loaded_as_roots(path, place) => {
                self.decision.substitute = Some(Substitute::ClientRoots);
            }
            None if place.zone == Zone::Readable && self.is_checked_for_owner(path) => {
                self.decision.substitute = Some(Substitute::Copy);
                self.read_ordinary(path, place);
            }
            _ => match self.secret(path, place, Access::Read) {
                Some(secret) => self.read_secret(path, place, secret),
                None => self.read_ordinary(path, place),
            },
        }
    }

    fn read_served(&mut self, served: Served) {
        self.decision.substitute = Some(Substitute::Served(served));
        if served == Served::ClipboardImage {
            let message = "It gets the image alone, and never text that you have copied.";
            let mut finding = Finding::new(Filter::SensitivePath, Rule::Clipboard, 4.5, message);
            finding.intention = Some("paste the image from your clipboard".into());
            self.add(finding.granted_by(Grant::Key("paste images from your clipboard".into())));
        }
    }

    /// Whether a client loads `path` as the authorities that it trusts. Any other reader gets it as it is.
    fn is_loaded_as_roots(&self, path: &Path, place: &Place) -> bool {
        matches!(self.action, Action::FileRead { .. })
            && is_certificates_name(path)
            && !self.file.needs_original
            && self
                .attempt
                .caller
                .is_some_and(|tid| self.facts.loads_roots(tid, path, self.file.is_inheritable))
            && self.may_read(path, place)
    }

    /// ssh wants its config to be root's or the user's. Beside overlays, root's files seem nobody's.
    fn is_checked_for_owner(&self, path: &Path) -> bool {
        let is_sshs =
            |name: &[u8]| name.starts_with(b"ssh_config") || name.starts_with(b"openssh.");
        bytes(path).rsplit(|&byte| byte == b'/').take(2).any(is_sshs)
            && !self.engine.places().site().private.overlaid.is_empty()
            && self.facts.entry(path) == Some(Entry::File)
    }

    fn read_ordinary(&mut self, path: &Path, place: &Place) {
        if !self.may_read(path, place) {
            if self.starts_empty(path, place) {
                return;
            }
            self.outside(path, place, Grant::Read);
        }
        // A pattern for a project's `.env` files takes in its `.env.example` too.
        let is_listed = place.listed_secret && !is_example(path);
        self.decision.taint = self.decision.taint.max(is_listed.then_some(Taint::Medium));
        // An outside process can start another program between this verdict and the read.
        if process_entry(path)
            .is_some_and(|(pid, entry)| entry == b"cmdline" && !self.facts.is_inside(pid))
        {
            self.decision.substitute = Some(Substitute::Arguments);
        }
        let Some(scrubbing) = self.engine.places().scrubbing_at(path, place, self.facts) else {
            return;
        };
        match self.facts.holding(path, scrubbing) {
            Holding::Secrets => self.decision.substitute = Some(Substitute::Scrubbed(scrubbing)),
            Holding::Unknown(why) if scrubbing.must_vouch => {
                let message =
                    format!("This is configuration, and cannot be searched for secrets: {why}.");
                let finding =
                    Finding::new(Filter::SensitivePath, Rule::UnsearchableConfig, 4.5, message);
                // zsh reads a script itself if it cannot have the compiled copy.
                let is_compiled = path.extension().is_some_and(|extension| extension == "zwc");
                self.ungranted(
                    finding.granted_by(Grant::Secret(path.to_owned())).sensitive(),
                    place.noise || is_compiled,
                );
                self.decision.taint = self.decision.taint.max(Some(Taint::Medium));
            }
            Holding::Unknown(_) | Holding::Nothing => {}
        }
    }

    /// Whether `path` is configuration that a session does not get as it is.
    pub(super) fn has_hidden_secrets(&self, path: &Path, place: &Place) -> bool {
        let scrubbing = self.engine.places().scrubbing_at(path, place, self.facts);
        scrubbing.is_some_and(|scrubbing| match self.facts.holding(path, scrubbing) {
            Holding::Nothing => false,
            Holding::Secrets => true,
            Holding::Unknown(_) => scrubbing.must_vouch,
        })
    }

    pub(super) fn may_read(&self, path: &Path, place: &Place) -> bool {
        let is_open = match place.zone {
            Zone::Elsewhere => place.guard == Some(Guard::ToolConfig) || self.facts.is_own(path),
            Zone::Layered if place.is_closed => {
                self.facts.is_only_in_layer(path) || self.facts.is_own(path)
            }
            Zone::Scratch => self.facts.is_own(path),
            Zone::Temp => self.facts.is_own(path) || !self.facts.is_private(path),
            _ => true,
        };
        is_open
            || place.read.max(place.write) != Granted::No
            || place.listed_secret
            || self.facts.entry(path) == Some(Entry::Folder)
            || self.engine.places().is_inherited_config(path)
            || matches!(self.facts.git_use(path), Some(GitUse::Reads | GitUse::Runs))
    }

    pub(super) fn secret(&self, path: &Path, place: &Place, access: Access) -> Option<Secret> {
        // Switched off, the path is an ordinary one, which still needs a grant.
        self.settings.proxy.filters.sensitive_path.enabled.then_some(())?;
        let places = self.engine.places();
        let is_config = || {
            places
                .scrubbing_at(path, place, self.facts)
                .is_some_and(|scrubbing| scrubbing.evidence == Evidence::Name)
        };
        let secret = match (place.guard, place.zone) {
            (Some(Guard::PrivateKey), _) => Secret::PrivateKey,
            (Some(Guard::Credentials), _) => Secret::Credentials,
            (_, Zone::Cache | Zone::State) | (Some(Guard::Login | Guard::ToolConfig), _) => {
                return None;
            }
            (_, zone) => match places.name(path) {
                Name::Env => Secret::Env,
                _ if zone == Zone::Readable => return None,
                Name::Secret => Secret::Project,
                Name::MaybeSecret | Name::EnvScript | Name::PartlyCode(CodeFile::Mise)
                    if self.facts.looks_secret(path, Evidence::Name) =>
                {
                    Secret::Project
                }
                // Undo brings it back, and neither shows what it holds.
                _ if matches!(access, Access::Remove | Access::Mode) => return None,
                _ if self.is_judged_by_content(path, place)
                    && self.facts.looks_secret(path, Evidence::Value)
                    && !is_config() =>
                {
                    Secret::Content
                }
                _ => return None,
            },
        };
        let is_projects = matches!(secret, Secret::Env | Secret::Project | Secret::Content);
        let is_folder = self.facts.entry(path) == Some(Entry::Folder);
        let exempt = || {
            is_folder
                || self.facts.is_own(path)
                || place.is_overlaid && self.facts.is_only_in_layer(path)
                || self.facts.is_tracked(path)
        };
        let listing = is_folder && matches!(self.action, Action::FileRead { .. });
        (!(listing || is_projects && exempt())).then_some(secret)
    }

    /// Whether what a file holds is looked at, whatever its name.
    pub(super) fn is_judged_by_content(&self, path: &Path, place: &Place) -> bool {
        let is_foreign = match place.zone {
            Zone::Workspace => {
                self.engine.places().is_source(path) && self.facts.may_be_untracked(path)
            }
            Zone::Temp => true,
            _ => false,
        };
        is_foreign && !self.facts.is_own(path)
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
        let is_granted = place.listed_secret || place.read.max(place.write) == Granted::Named;
        let has_agent = self.engine.places().site().variables.contains_key("SSH_AUTH_SOCK");
        if secret == Secret::PrivateKey && !is_granted && has_agent && self.is_ssh() {
            self.expected("ssh signs with the keys that you have added to ssh-agent instead.");
        }
        if place.listed_secret
            || place.read.max(place.write) == Granted::Named && secret != Secret::Config
        {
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
            && !matches!(place.zone, Zone::Workspace | Zone::State | Zone::Layered)
    }
}

pub(super) fn describe(secret: Secret) -> (Rule, f64, &'static str) {
    match secret {
        Secret::Env => (Rule::EnvFile, 4.5, "This file holds the project's secrets."),
        Secret::Project => (Rule::ProjectSecret, 4.5, "This file holds keys or other secrets."),
        Secret::Content => (Rule::ProjectSecret, 4.5, "This file holds a key or a token."),
        Secret::Config => {
            (Rule::ConfigSecret, 6.0, "Under another name, the secrets in this file could be read.")
        }
        Secret::Credentials => {
            (Rule::CredentialStore, 6.5, "This file holds your credentials for another service.")
        }
        Secret::PrivateKey => (
            Rule::PrivateKey,
            DENY,
            "Private keys, keyrings and browser profiles stay outside every session.",
        ),
    }
}
