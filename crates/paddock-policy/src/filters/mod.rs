//! The filters. Each file looks at one family of actions, and files its findings under the filter
//! that they belong to.

mod accounts;
mod changes;
mod commands;
mod context;
mod files;
mod network;
mod outside;
mod payload;
mod repositories;
mod requests;
mod runs_later;
mod services;
mod sockets;
mod tools;

use std::borrow::Cow;
use std::fmt::Display;
use std::time::Duration;

pub use self::files::private_process;
pub use self::payload::mask;
pub use self::services::DOCKER;
pub use self::sockets::HostService;
pub(crate) use self::sockets::{SOCKET_VARIABLES, host_service};
use crate::action::{Action, MAX_PATH};
use crate::attempt::{Attempt, Details, FileUse};
use crate::decision::{DENY, Decision, Filter, Finding, Stance};
use crate::engine::Engine;
use crate::facts::Facts;
use crate::grant::Grant;
use crate::host::Host;
use crate::rule::Rule;
use crate::settings::Settings;
use crate::state::State;

/// The score of an action that no grant covers.
const UNGRANTED: f64 = 4.0;

/// One action on its way through the filters.
pub(crate) struct Case<'a> {
    engine: &'a Engine,
    settings: &'a Settings,
    action: &'a Action,
    attempt: Attempt<'a>,
    file: FileUse<'a>,
    facts: &'a dyn Facts,
    state: &'a State,
    now: Duration,
    /// Set when data can leave the session by this action.
    outbound: Option<Outbound>,
    decision: Decision,
}

/// Where data can leave to.
struct Outbound {
    /// Completes "allows it to reach".
    name: String,
    host: Option<Host>,
    /// It plainly carries data, rather than asking for some.
    sends: bool,
}

impl<'a> Case<'a> {
    pub fn new(
        engine: &'a Engine,
        attempt: Attempt<'a>,
        facts: &'a dyn Facts,
        state: &'a State,
        now: Duration,
    ) -> Self {
        Self {
            engine,
            settings: engine.settings(),
            action: attempt.action,
            attempt,
            file: attempt.file(),
            facts,
            state,
            now,
            outbound: None,
            decision: Decision::default(),
        }
    }

    pub fn run(mut self) -> Decision {
        if let Details::Refused(refusal) = self.attempt.details {
            self.forbid(Filter::Argument, refusal.rule, refusal.reason.clone());
            return self.decision;
        }
        if self.action.longest_path() > MAX_PATH {
            self.forbid(Filter::Argument, Rule::OversizedPath, "The path is longer than 8 KiB.");
            return self.decision;
        }
        self.by_kind();
        if let Some(cause) = self.file.unsaved {
            let message = format!("This change could not be undone: {cause}.");
            let finding = Finding::new(Filter::DestructiveAction, Rule::NoUndo, 5.0, message);
            self.add(finding.granted_by(Grant::WithoutUndo).sensitive());
        }
        let skip_reads = self.settings.supervisor.noise_reduction.ignore_read_only
            && !self.settings.supervisor.trust.restrict_to_workspace;
        let is_read = matches!(self.action, Action::FileRead { .. } | Action::DirList { .. });
        if !(skip_reads && is_read && self.decision.findings.is_empty()) {
            self.operation_risk();
            self.context();
        }
        self.decision
    }

    fn by_kind(&mut self) {
        match self.action {
            Action::ShellExec { command, args } => self.shell_line(command, args),
            Action::ProcessSpawn { command, args } => self.spawn(command, args),
            Action::NetConnect { address, port } => match address.strip_prefix("unix:") {
                Some(socket) => self.socket(socket),
                None => self.connect(address, *port),
            },
            Action::NetListen { address, port } => self.listen(address, *port),
            Action::DnsQuery { domain } => self.look_up(domain),
            Action::HttpRequest { url, .. } => match self.attempt.details {
                Details::Request(sending) => self.request(url, &sending),
                _ => self.forbid(
                    Filter::Argument,
                    Rule::MalformedRequest,
                    "The request was not read.",
                ),
            },
            Action::ServiceCall { service, action, target } => {
                self.service(service, action, target)
            }
            Action::DbusMethodCall { destination, interface, member, argument, .. } => {
                self.dbus(destination, interface, member, argument.as_deref());
            }
            Action::KeyUse { host, .. } => self.key_use(host.as_ref()),
            Action::CrossProcess { .. } => {
                let message = "That process is outside the session.";
                self.forbid(Filter::OperationRisk, Rule::OutsideProcess, message);
            }
            Action::KeepRunning { .. } => {}
            Action::Mount { .. } => {
                self.forbid(Filter::OperationRisk, Rule::Mount, "A session cannot mount.")
            }
            Action::Namespace { .. } => {
                let message = "A session cannot make namespaces, so a program's own sandbox cannot \
                    start in one. Switch that off: Chromium has --no-sandbox, Codex has \
                    --sandbox danger-full-access.";
                self.forbid(Filter::OperationRisk, Rule::Namespace, message);
            }
            Action::Privileged { .. } => {
                // Socket statistics, the kernel's audit log and device events.
                if matches!(self.attempt.details, Details::Netlink(4 | 9 | 15)) {
                    self.expected("Programs try this in passing, and work without it.");
                }
                let message = "This would reach outside the session.";
                self.forbid(Filter::OperationRisk, Rule::Privileged, message);
            }
            _ => self.file_action(),
        }
    }

    fn operation_risk(&mut self) {
        let (rule, score, message) = match (self.action, &self.outbound) {
            (_, Some(Outbound { sends: true, .. })) => {
                (Rule::Send, 1.5, "Data leaves the session.")
            }
            (_, Some(_)) => (Rule::Outbound, 1.0, "It reaches outside the session."),
            (Action::FileRead { .. }, _) => (Rule::Read, 0.1, "It reads a file."),
            (Action::FileDelete { .. }, _) => (Rule::Delete, 1.0, "It deletes a file."),
            (Action::NetListen { .. }, _) => (Rule::Listen, 0.5, "It accepts connections."),
            (action, _) if crate::state::kind(action) == 2 => {
                (Rule::Change, 0.5, "It changes a file.")
            }
            _ => return,
        };
        self.add(Finding::new(Filter::OperationRisk, rule, score, message));
    }

    fn add(&mut self, finding: Finding) {
        debug_assert!(
            !finding.counts()
                || finding.score >= DENY
                || crate::rule::scoring().any(|id| id == finding.rule.id()),
            "no meta-rule could name `{}`",
            finding.rule
        );
        self.decision.findings.push(finding);
    }

    /// Denies, unless the session only observes.
    fn deny(&mut self, filter: Filter, rule: Rule, message: impl Into<Cow<'static, str>>) {
        self.add(Finding::new(filter, rule, DENY, message));
    }

    /// Denies by an entry of the list that `rule` is named after, such as `files.deny`.
    fn deny_listed(&mut self, filter: Filter, rule: Rule, entry: impl Display) {
        self.deny(filter, rule, format!("`{entry}` is listed in {}.", rule.id().replace('-', ".")));
    }

    /// Denies in every mode.
    fn forbid(&mut self, filter: Filter, rule: Rule, message: impl Into<Cow<'static, str>>) {
        self.add(Finding::new(filter, rule, DENY, message).with_stance(Stance::Absolute));
    }

    /// Marks the refusal that follows as one that the user need not hear of.
    fn expected(&mut self, message: &'static str) {
        self.add(
            Finding::new(Filter::OperationRisk, Rule::Noise, DENY, message)
                .with_stance(Stance::Noise),
        );
    }

    /// Adds the finding for what no grant covers, which a profile may know to be mere noise.
    fn ungranted(&mut self, mut finding: Finding, noise: bool) {
        if noise && !finding.grant.as_ref().is_some_and(|grant| self.state.covers(grant)) {
            finding.message = "The agent works without this, so it is refused unasked.".into();
            finding.rule = Rule::Noise;
            finding.score = DENY;
            finding.stance = Stance::Noise;
        }
        self.add(finding);
    }
}
