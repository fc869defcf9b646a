//! Calls to the user's services, and to Docker.

use paddock_services::docker::Family;
use paddock_services::{Call, Ruling, Service, Target};

use super::{Case, Outbound};
use crate::attempt::Details;
use crate::decision::{DENY, Filter, Finding};
use crate::grant::Grant;
use crate::host::Origin;
use crate::rule::Rule;

/// The name under which requests to Docker's API are judged.
pub const DOCKER: &str = "docker";

/// Each family of Docker requests, with the client's verbs that make them.
const DOCKER_FAMILIES: [(Family, &str); 9] = [
    (Family::Run, "run create start restart up"),
    (Family::Exec, "exec attach"),
    (Family::Build, "build buildx tag commit load"),
    (Family::Pull, "pull"),
    (Family::Push, "push login"),
    (Family::Stop, "stop kill pause unpause"),
    (Family::Remove, "rm rmi down prune"),
    (Family::Copy, "cp export save"),
    (Family::Admin, ""),
];

/// The requests that a `docker` command will make.
pub(super) fn docker_family(command: &str) -> Option<Family> {
    let family =
        |word| DOCKER_FAMILIES.iter().find(|(_, verbs)| verbs.split(' ').any(|verb| verb == word));
    command.split(' ').skip(1).find_map(family).map(|(family, _)| *family)
}

impl Case<'_> {
    pub(super) fn service(&mut self, name: &str, action: &str, target: &str) {
        match self.settings.services.get(name) {
            Some(service) => {
                let target =
                    if target.is_empty() { Target::None } else { Target::Named(target.into()) };
                let named = Call { action: action.into(), target };
                match self.attempt.details {
                    Details::Call(call) => self.call(name, service, call),
                    _ => self.call(name, service, &named),
                }
            }
            None if name == DOCKER => self.docker(action, target),
            None => self.deny(
                Filter::Capability,
                Rule::UnknownService,
                format!("No service is called `{name}`."),
            ),
        }
    }

    fn call(&mut self, name: &str, service: &Service, call: &Call) {
        let host = Origin::parse(&service.url).map(|origin| origin.host);
        self.outbound = Some(Outbound { name: name.to_owned(), host, sends: false });
        let now = jiff::Timestamp::from_second(self.now.as_secs() as i64);
        let ruling = service.rule(call);
        let setting = setting_for(name, service, call, &ruling);
        let (mut finding, hint) = match ruling {
            Ruling::Deny { reason, hint, .. } => (
                Finding::new(
                    Filter::Capability,
                    Rule::ServiceDeny,
                    DENY,
                    format!("At {name}, {reason}."),
                ),
                hint,
            ),
            _ if !now.is_ok_and(|now| service.is_open(now)) => {
                return self.deny(
                    Filter::Capability,
                    Rule::Schedule,
                    format!("{name} is outside its schedule."),
                );
            }
            Ruling::Ask { hint, .. } => {
                let message = format!("The rules of {name} leave this to you.");
                let grant = Grant::rule(Rule::ServiceAsk, format!("call {call} at {name}"));
                (
                    Finding::new(Filter::Capability, Rule::ServiceAsk, 4.5, message)
                        .granted_by(grant)
                        .sensitive(),
                    hint,
                )
            }
            Ruling::Allow => return,
        };
        (finding.hint, finding.setting) = (hint, setting);
        self.add(finding);
    }

    /// `action` is a family or `query`, and `danger` says why the request is always asked about.
    fn docker(&mut self, action: &str, danger: &str) {
        if let Details::Docker(target) = self.attempt.details {
            self.canaries(&[target.as_bytes()]);
        }
        let family = DOCKER_FAMILIES
            .iter()
            .map(|(family, _)| *family)
            .find(|family| family.to_string() == action);
        let finding = match family {
            None if action == "query" => return,
            None => {
                return self.deny(
                    Filter::Capability,
                    Rule::UnknownService,
                    "Docker has no such family of requests.",
                );
            }
            Some(_) if !danger.is_empty() => {
                let finding = Finding::new(
                    Filter::DestructiveAction,
                    Rule::DockerDanger,
                    7.0,
                    format!("It {danger}."),
                );
                finding
                    .granted_by(Grant::rule(
                        Rule::DockerDanger,
                        format!("make a Docker request that {danger}"),
                    ))
                    .sensitive()
            }
            Some(_)
                if self
                    .settings
                    .sockets
                    .allow
                    .iter()
                    .any(|s| s.ends_with("docker.sock") || s.ends_with("podman.sock")) =>
            {
                return;
            }
            Some(family) => {
                let message = "What Docker starts runs outside the session, with its own network.";
                Finding::new(Filter::Command, Rule::DockerChange, 4.0, message)
                    .granted_by(Grant::Docker(family))
            }
        };
        self.outbound = Some(Outbound { name: "Docker".into(), host: None, sends: false });
        self.add(finding.governed_if(self.settings.supervisor.enforce_control_socket_connect));
    }
}

/// The change to a service's rules that a call which they do not allow needs first.
fn setting_for(name: &str, service: &Service, call: &Call, ruling: &Ruling) -> Option<String> {
    let text = |text: &str| toml::Value::from(text);
    let rule = match (ruling, &call.target) {
        (Ruling::Allow, _) => return None,
        (Ruling::Deny { rule: Some(rule), .. }, _) => {
            return Some(format!("remove {} from services.{name}.deny", text(rule)));
        }
        (Ruling::Ask { rule, .. }, _) => {
            return Some(format!("move {} from services.{name}.ask to allow", text(rule)));
        }
        (_, Target::Named(target)) if service.kind == paddock_services::Kind::Github => {
            format!("{{ action = {}, targets = [{}] }}", text(&call.action), text(target))
        }
        _ => text(&call.action).to_string(),
    };
    // The agent chose these words, and a rule cannot spell a literal star.
    (!rule.contains('*')).then(|| format!("add {rule} to services.{name}.allow"))
}
