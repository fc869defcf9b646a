//! The host's own services: Unix sockets, D-Bus and key agents.

use std::path::Path;

use super::{Case, Outbound};
use crate::action::Action;
use crate::decision::{DENY, Filter, Finding, Stance};
use crate::grant::Grant;
use crate::places::{Guard, Place};
use crate::rule::Rule;
use paddock_services::glob as wildcard;

/// What listens on a Unix socket outside the session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostService {
    /// Judged per API request.
    Docker,
    /// Judged per method call.
    Dbus,
    /// Judged per signature.
    SshAgent,
    /// Judged per signature or decryption.
    GpgAgent,
    /// GnuPG's store of public keys, which may be searched.
    Keybox,
    /// Starts programs or takes input for the user, and is driven by the named program.
    Controls(&'static str),
    /// Look-ups of users and groups.
    Harmless,
    /// Another way to a resolver or a log. Clients carry on without it.
    Needless,
    /// A session's control socket.
    Paddock,
}

impl HostService {
    /// Whether its traffic is judged request by request.
    pub fn is_relayed(self) -> bool {
        matches!(self, Self::Docker | Self::Dbus | Self::SshAgent | Self::GpgAgent | Self::Keybox)
    }
}

const SERVICES: &[(HostService, &str)] = &[
    (HostService::Paddock, "*.paddock.sock"),
    (HostService::Docker, "*/docker.sock */podman.sock */docker.raw.sock"),
    (HostService::Dbus, "/run/user/*/bus */dbus/system_bus_socket @/tmp/dbus-* /tmp/dbus-*"),
    (HostService::SshAgent, "*/S.gpg-agent.ssh /tmp/ssh-*/agent.* /run/user/*/keyring/ssh /run/user/*/gcr/ssh"),
    (HostService::GpgAgent, "*/S.gpg-agent"),
    (HostService::Keybox, "*/S.keyboxd"),
    (HostService::Controls("tmux"), "*/tmux-*/*"),
    (HostService::Controls("screen"), "*/screen/S-*"),
    (HostService::Controls("systemd"), "/run/systemd/private /run/user/*/systemd/* /run/systemd/io.systemd.*"),
    (HostService::Controls("the desktop"), "*/.X11-unix/* /run/user/*/wayland-* */sway-ipc.* */hypr/*"),
    (HostService::Controls("containerd"), "*/containerd.sock */buildkitd.sock */crio.sock"),
    (HostService::Harmless, "/run/systemd/userdb/* /var/lib/sss/pipes/nss /run/nslcd/socket"),
    (
        HostService::Needless,
        "/run/systemd/resolve/* */nscd/socket /run/avahi-daemon/socket /dev/log /run/systemd/journal/*
        /run/systemd/notify",
    ),
];

/// Variables that name a service's socket, each after a prefix.
pub(crate) const SOCKET_VARIABLES: [(&str, &str, HostService); 5] = [
    ("SSH_AUTH_SOCK", "", HostService::SshAgent),
    ("DOCKER_HOST", "unix://", HostService::Docker),
    ("TMUX", "", HostService::Controls("tmux")),
    ("DBUS_SESSION_BUS_ADDRESS", "unix:path=", HostService::Dbus),
    ("DBUS_SESSION_BUS_ADDRESS", "unix:abstract=", HostService::Dbus),
];

/// What is behind `socket`, going by its name and by the sockets that the user's variables name.
pub(crate) fn host_service(socket: &str, named: &[(String, HostService)]) -> Option<HostService> {
    let by_variable = named.iter().map(|(path, service)| (path == socket, *service));
    let by_name = SERVICES.iter().map(|(service, patterns)| {
        (patterns.split_ascii_whitespace().any(|pattern| wildcard(pattern, socket)), *service)
    });
    by_name.chain(by_variable).find_map(|(matches, service)| matches.then_some(service))
}

/// The service whose socket `program` talks to.
pub(super) fn service_of_program(program: &str) -> Option<&'static str> {
    match program {
        "tmux" => Some("tmux"),
        "screen" => Some("screen"),
        "systemd-run" | "systemctl" => Some("systemd"),
        "xdotool" | "swaymsg" | "hyprctl" => Some("the desktop"),
        "nerdctl" => Some("containerd"),
        _ => None,
    }
}

/// Whether `program` does nothing but make the D-Bus calls that its arguments name.
pub(super) fn is_dbus_client(program: &str) -> bool {
    matches!(program, "dbus-send" | "gdbus" | "qdbus")
}

impl Case<'_> {
    pub(super) fn socket(&mut self, socket: &str) {
        let places = self.engine.places();
        let service = self.engine.host_service(socket);
        let place = if socket.starts_with('/') {
            places.look_up(Path::new(socket))
        } else {
            Place::default()
        };
        let rules = &self.settings.sockets;
        let home = places.site().home.to_string_lossy();
        let listed = |patterns: &[String]| {
            let expand =
                |p: &str| p.strip_prefix("~/").map_or(p.into(), |rest| format!("{home}/{rest}"));
            patterns.iter().any(|p| {
                wildcard(
                    &expand(p.trim_start_matches("unix:")).replace("/var/run/", "/run/"),
                    socket,
                )
            })
        };
        if place.is_paddocks
            || service == Some(HostService::Paddock) && !self.attempt.connection().is_inside
        {
            return self.forbid_own();
        }
        if listed(&rules.deny) || place.denied_by.is_some() {
            return self.deny(
                Filter::PathMatch,
                Rule::SocketsDeny,
                "The socket is listed in sockets.deny or files.deny.",
            );
        }
        if self.attempt.connection().is_inside || service == Some(HostService::Harmless) {
            return;
        }
        if service.is_some_and(HostService::is_relayed) && !self.attempt.connection().is_raw {
            return;
        }
        self.outbound = Some(Outbound { name: socket.to_owned(), host: None, sends: false });
        if listed(&rules.allow) || service.is_none() && listed(&rules.routine) {
            return;
        }
        if place.guard == Some(Guard::PrivateKey) && service.is_none() && self.is_ssh() {
            return self.keep_connection_unshared();
        }
        if service == Some(HostService::Needless) {
            let message = "Names are resolved, and logs kept, inside the session.";
            return self.add(
                Finding::new(Filter::Capability, Rule::Noise, DENY, message)
                    .with_stance(Stance::Noise),
            );
        }
        let (rule, score, message) = match service {
            Some(HostService::Controls(name)) => {
                (Rule::ControlSocket, 6.0, format!("This socket controls {name}. What it starts runs outside the session."))
            }
            _ => (Rule::HostSocket, 4.5, "A program outside the session listens here. What it starts runs outside the session.".into()),
        };
        let mut finding = Finding::new(Filter::Capability, rule, score, message)
            .granted_by(Grant::Socket(socket.into()));
        if let Some(HostService::Controls(name)) = service {
            finding.related = Some(Grant::SocketsOf(name.into()));
        }
        finding.sensitive = service.is_some();
        // A profile's noise is the agent's own probing, not a command that the user has approved.
        let approved = finding.related.as_ref().is_some_and(|grant| self.state.covers(grant));
        self.ungranted(
            finding.governed_if(self.settings.supervisor.enforce_control_socket_connect),
            place.noise && !approved,
        );
    }

    pub(super) fn is_ssh(&self) -> bool {
        let program = self.attempt.caller.and_then(|tid| self.facts.program(tid));
        program.is_some_and(|program| program.ends_with("ssh"))
    }

    /// ssh would use the user's open connections, and lend its own to the user. It works without.
    pub(super) fn keep_connection_unshared(&mut self) {
        let message = "A session shares no ssh connection with programs outside it.";
        self.add(
            Finding::new(Filter::Capability, Rule::SharedConnection, DENY, message)
                .with_stance(Stance::Noise),
        );
    }

    pub(super) fn dbus(
        &mut self,
        destination: &str,
        interface: &str,
        member: &str,
        argument: Option<&str>,
    ) {
        self.canaries(&[argument.unwrap_or_default().as_bytes()]);
        if crate::dbus::is_harmless(destination, interface, member, argument) {
            return;
        }
        let reads_secrets = [destination, interface].iter().any(|name| {
            ["secret", "wallet", "keyring"]
                .iter()
                .any(|word| name.to_ascii_lowercase().contains(word))
        });
        if reads_secrets {
            // Agents try the keyring first and then fall back on their login file.
            let message = "The desktop's keyring stays outside every session.";
            return self.add(
                Finding::new(Filter::SensitivePath, Rule::Keyring, DENY, message)
                    .with_stance(Stance::Noise),
            );
        }
        self.outbound =
            Some(Outbound { name: format!("{destination} on D-Bus"), host: None, sends: false });
        let message = "A desktop or system service would act on this call, outside the session.";
        let mut finding =
            Finding::new(Filter::Capability, Rule::DbusCall, 5.0, message).sensitive();
        if destination == "org.freedesktop.systemd1" {
            finding.related = Some(Grant::SocketsOf("systemd".into()));
        }
        let finding = finding.granted_by(Grant::rule(Rule::DbusCall, self.action));
        self.add(finding.governed_if(self.settings.supervisor.enforce_control_socket_connect));
    }

    pub(super) fn key_use(&mut self, host: Option<&crate::HostRule>) {
        let message = "Your key agent would do this for the session. The key itself stays outside.";
        let grant = match (host, self.action) {
            (Some(host), _) => Grant::login(host),
            (None, Action::KeyUse { purpose, .. })
                if purpose.starts_with("sign for") || purpose.starts_with("sign by") =>
            {
                Grant::Key(self.action.to_string())
            }
            _ => Grant::rule(Rule::KeyUse, self.action),
        };
        self.use_of_key(grant, message.into());
    }

    /// Asks, unless `keys.allow` lists it.
    pub(super) fn use_of_key(&mut self, grant: Grant, message: String) {
        let is_listed =
            matches!(&grant, Grant::Key(usage) if self.settings.keys.allow.contains(usage));
        // Each use is on record before it happens.
        let (filter, score) =
            if is_listed { (Filter::SensitivePath, 0.0) } else { (Filter::Capability, 4.0) };
        self.add(Finding::new(filter, Rule::KeyUse, score, message).granted_by(grant).sensitive());
    }
}
