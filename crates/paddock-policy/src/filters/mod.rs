//! The filters. Each file looks at one family of actions, and files its findings under the filter
//! that they belong to.

mod changes;
mod commands;
mod context;
mod files;
pub(crate) mod ids;
mod network;
mod payload;
mod repositories;
mod requests;
mod runs_later;
mod services;
mod sockets;

use std::borrow::Cow;
use std::fmt::Display;
use std::time::Duration;

pub use self::files::private_process;
pub use self::payload::mask;
pub use self::services::DOCKER;
pub use self::sockets::HostService;
pub(crate) use self::sockets::{SOCKET_VARIABLES, host_service};
use crate::action::{Action, MAX_PATH};
use crate::decision::{DENY, Decision, Filter, Finding, Stance};
use crate::engine::Engine;
use crate::grant::Grant;
use crate::host::Host;
use crate::judge::{Circumstances, Facts};
use crate::settings::Settings;
use crate::state::State;

/// The score of an action that no grant covers.
const UNGRANTED: f64 = 4.0;

/// One action on its way through the filters.
pub(crate) struct Case<'a> {
    engine: &'a Engine,
    settings: &'a Settings,
    action: &'a Action,
    circumstances: &'a Circumstances<'a>,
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
        action: &'a Action,
        circumstances: &'a Circumstances<'a>,
        facts: &'a dyn Facts,
        state: &'a State,
        now: Duration,
    ) -> Self {
        let (settings, decision) = (engine.settings(), Decision::default());
        Self {
            engine,
            settings,
            action,
            circumstances,
            facts,
            state,
            now,
            outbound: None,
            decision,
        }
    }

    pub fn run(mut self) -> Decision {
        if let Some((rule, message)) = self.circumstances.obstacle {
            self.forbid(Filter::Argument, rule, message.to_owned());
            return self.decision;
        }
        if self.action.longest_path() > MAX_PATH {
            self.forbid(Filter::Argument, "oversized-path", "The path is longer than 8 KiB.");
            return self.decision;
        }
        match self.action {
            Action::ShellExec { command, args } => self.shell_line(command, args),
            Action::ProcessSpawn { command, args } => self.spawn(command, args),
            Action::NetConnect { address, port } => match address.strip_prefix("unix:") {
                Some(socket) => self.socket(socket),
                None => self.connect(address, *port),
            },
            Action::NetListen { address, port } => self.listen(address, *port),
            Action::DnsQuery { domain } => self.look_up(domain),
            Action::HttpRequest { method, url, headers, body } => {
                match self.circumstances.request {
                    Some(request) => self.request(url, request),
                    None => self.written_request(
                        method,
                        url,
                        headers,
                        body.as_deref().unwrap_or_default(),
                    ),
                }
            }
            Action::ServiceCall { service, action, target } => {
                self.service(service, action, target)
            }
            Action::DbusMethodCall { destination, interface, member, argument, .. } => {
                self.dbus(destination, interface, member, argument.as_deref());
            }
            Action::KeyUse { host, .. } => self.key_use(host.as_ref()),
            Action::CrossProcess { .. } => {
                let message = "That process is outside the session.";
                self.forbid(Filter::OperationRisk, "outside-process", message);
            }
            Action::Mount { .. } => {
                self.forbid(Filter::OperationRisk, "mount", "A session cannot mount.")
            }
            Action::Namespace { .. } => {
                let message = "A session cannot make namespaces, so a program's own sandbox cannot \
                    start in one. Switch that off: Chromium has --no-sandbox, Codex has \
                    --sandbox danger-full-access.";
                self.forbid(Filter::OperationRisk, "namespace", message);
            }
            Action::Privileged { operation } => {
                // Socket statistics, the kernel's audit log and device events.
                if ["4", "9", "15"].iter().any(|number| {
                    operation.strip_prefix("a netlink socket of protocol ") == Some(number)
                }) {
                    self.expected("Programs try this in passing, and work without it.");
                }
                let message = "This would reach past the session's walls.";
                self.forbid(Filter::OperationRisk, "privileged", message);
            }
            _ => self.file_action(),
        }
        if let Some(cause) = self.circumstances.unsaved {
            let message = format!("This change could not be undone: {cause}.");
            let finding = Finding::new(Filter::DestructiveAction, "no-undo", 5.0, message);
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

    fn operation_risk(&mut self) {
        let (rule, score, message) = match (self.action, &self.outbound) {
            (_, Some(Outbound { sends: true, .. })) => ("send", 1.5, "Data leaves the session."),
            (_, Some(_)) => ("outbound", 1.0, "It reaches outside the session."),
            (Action::FileRead { .. }, _) => ("read", 0.1, "It reads a file."),
            (Action::FileDelete { .. }, _) => ("delete", 1.0, "It deletes a file."),
            (Action::NetListen { .. }, _) => ("listen", 0.5, "It accepts connections."),
            (action, _) if crate::state::kind(action) == 2 => ("change", 0.5, "It changes a file."),
            _ => return,
        };
        self.add(Finding::new(Filter::OperationRisk, rule, score, message));
    }

    fn add(&mut self, finding: Finding) {
        debug_assert!(
            !finding.counts()
                || finding.score >= DENY
                || ids::scoring().any(|id| id == finding.rule),
            "no meta-rule could name `{}`",
            finding.rule
        );
        self.decision.findings.push(finding);
    }

    /// Denies, unless the session only observes.
    fn deny(&mut self, filter: Filter, rule: &'static str, message: impl Into<Cow<'static, str>>) {
        self.add(Finding::new(filter, rule, DENY, message));
    }

    /// Denies by an entry of the list that `rule` is named after, such as `files.deny`.
    fn deny_listed(&mut self, filter: Filter, rule: &'static str, entry: impl Display) {
        self.deny(filter, rule, format!("`{entry}` is listed in {}.", rule.replace('-', ".")));
    }

    /// Denies in every mode.
    fn forbid(
        &mut self,
        filter: Filter,
        rule: &'static str,
        message: impl Into<Cow<'static, str>>,
    ) {
        self.add(Finding::new(filter, rule, DENY, message).with_stance(Stance::Absolute));
    }

    /// Marks the refusal that follows as one that the user need not hear of.
    fn expected(&mut self, message: &'static str) {
        self.add(
            Finding::new(Filter::OperationRisk, "noise", DENY, message).with_stance(Stance::Noise),
        );
    }

    /// Adds the finding for what no grant covers, which a profile may know to be mere noise.
    fn ungranted(&mut self, mut finding: Finding, noise: bool) {
        if noise && !finding.grant.as_ref().is_some_and(|grant| self.state.covers(grant)) {
            finding.message = "The agent works without this, so it is refused unasked.".into();
            (finding.rule, finding.score, finding.stance) = ("noise".into(), DENY, Stance::Noise);
        }
        self.add(finding);
    }
}
