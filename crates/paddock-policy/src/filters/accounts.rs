//! What stays outside and is used on the session's behalf: the agent's login, and the user's
//! accounts at clouds and on clusters.

use std::path::Path;

use paddock_base::text::{from_path, shorten};
use paddock_services::cloud::{Effect, Operation};

use super::files::Access;
use super::{Case, Outbound};
use crate::action::Action;
use crate::attempt::Sending;
use crate::decision::{DENY, Filter, Finding, Stance, Taint};
use crate::grant::Grant;
use crate::host::{Host, HostRule, Origin};
use crate::places::{AccountFile, Guard, Place};
use crate::rule::Rule;

impl Case<'_> {
    pub(super) fn use_of_account(
        &mut self,
        account: &str,
        operation: &Operation,
        host: &Host,
        port: u16,
    ) {
        if self.is_forbidden_host(host, port) {
            return;
        }
        let name = shorten(&operation.name, 300);
        let message = match operation.effect {
            Effect::Credential => {
                let message = format!(
                    "To {name} would hand the session a new credential. Run that outside the session."
                );
                return self.deny(Filter::Capability, Rule::NewCredential, message);
            }
            Effect::Read | Effect::Model => None,
            Effect::Change => Some("It may change something there."),
            Effect::Secret => Some("The session would see a secret that is stored there."),
            Effect::Role => Some("The session gets placeholders for the new keys."),
        };
        if let Some(message) = message {
            self.intend(format!("{name} with your {account}"), message);
        }
        let message = "The keys stay outside. Reads and model calls then pass, and the rest asks.";
        self.intend(format!("use your {account}"), message);
        if operation.effect == Effect::Secret {
            self.decision.taint = self.decision.taint.max(Some(Taint::Medium));
        }
        // What the session has read is bound to reach its model.
        if operation.effect != Effect::Model {
            self.outbound =
                Some(Outbound { name: format!("your {account}"), host: None, sends: false });
        }
    }

    /// A question about it is worded by `usage`, since a URL says little of what it does.
    fn intend(&mut self, usage: String, message: &str) {
        self.use_of_key(Grant::Key(usage.clone()), message.into());
        if let Some(finding) = self.decision.findings.last_mut() {
            finding.intention = Some(usage);
        }
    }

    pub(super) fn use_of_login(
        &mut self,
        login: &str,
        sending: &Sending,
        origin: &Origin,
        sends: bool,
    ) {
        let Origin { host, port, .. } = origin;
        let is_vendor = self.engine.is_vendor(host, *port);
        if sending.needs_consent && (sends || !is_vendor) {
            let message = match is_vendor {
                true => {
                    "It is not the login that you have stored, so data may go to another account."
                        .into()
                }
                false => format!("Nothing of yours says that your {login} belongs to {host}."),
            };
            self.use_of_key(Grant::token(login, &HostRule::exactly(host, *port)), message);
        }
        if paddock_services::makes_key(sending.request) {
            let message = "The server would make a new key, and the session would hold it.";
            self.use_of_key(
                Grant::Key(format!("make a key at {host} with your login")),
                message.into(),
            );
        }
    }

    /// What kind of file `path` is, if a read of it gets placeholders for its accounts.
    pub(super) fn account_file(&self, path: &Path, place: &Place) -> Option<AccountFile> {
        let kind = place.account.filter(|_| !place.reveals_secrets())?;
        self.facts.is_understood(path, kind).then_some(kind)
    }

    /// Refuses to have such a file written, since a tool would write back what it has read.
    pub(super) fn edits_placeholders(
        &mut self,
        path: &Path,
        place: &Place,
        access: Access,
    ) -> bool {
        // kubectl takes a lock first.
        let is_lock =
            place.guard.is_some() && path.extension().is_some_and(|extension| extension == "lock");
        let locked = is_lock.then(|| path.with_extension(""));
        let locked_place = locked.as_ref().map(|locked| self.engine.places().look_up(locked));
        let path = locked.as_deref().unwrap_or(path);
        let place = locked_place.as_ref().unwrap_or(place);
        let is_edit = access == Access::Write && self.account_file(path, place).is_some();
        if is_edit {
            let message = "The session sees only placeholders in this file, and would write those \
                over your real credentials. Choose a profile or a context with a flag instead.";
            let mut finding =
                Finding::new(Filter::SensitivePath, Rule::PlaceholdersOnly, DENY, message);
            finding.grant = Some(Grant::Secret(path.to_owned()));
            self.add(finding.with_stance(Stance::Absolute));
        }
        is_edit
    }

    /// Judges a change to the agent's login, if that is what `path` holds.
    pub(super) fn changes_login(&mut self, path: &Path, place: &Place, access: Access) -> bool {
        if place.guard != Some(Guard::Login) || place.reveals_secrets() {
            return false;
        }
        // What a command then writes is judged.
        let is_foreseen =
            matches!(self.action, Action::ShellExec { .. } | Action::ProcessSpawn { .. });
        let message = match (access, self.file.rewrite) {
            (Access::Mode, _) => return true,
            (Access::Write, _) if self.file.is_provisional || is_foreseen => return true,
            (Access::Write, Some(rewrite)) => match &rewrite.lost {
                Some(name) => {
                    format!("It replaces or removes your `{name}`, outside the session too.")
                }
                None => return true,
            },
            (Access::Remove, _) if self.facts.entry(path).is_none() => return true,
            (Access::Remove, _) => "This logs the agent out, outside the session too.".into(),
            _ => "This may replace the agent's login, outside the session too.".into(),
        };
        let grant =
            Grant::rule(Rule::ChangesLogin, format!("replace the login in {}", from_path(path)));
        let finding = Finding::new(Filter::SensitivePath, Rule::ChangesLogin, 6.0, message);
        self.add(finding.granted_by(grant).sensitive());
        true
    }
}
