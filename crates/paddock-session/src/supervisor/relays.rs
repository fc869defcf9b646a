//! Connections to the host's D-Bus and key agents, each request of which is judged.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};

use paddock_base::text::shorten;
use paddock_policy::{Action, Attempt, Decider, Halt, HostRule, HostService, Refusal, Rule};
use paddock_relays::{dbus, gpg, ssh};

use crate::decide::Decisions;
use crate::files::read_file;

const MAX_RELAYS: usize = 128;

/// Each running relay holds a clone, so `count` has as many owners.
#[derive(Clone)]
pub struct Relays {
    decisions: Arc<Decisions>,
    count: Arc<()>,
}

impl Relays {
    pub fn new(decisions: Arc<Decisions>) -> Self {
        Self { decisions, count: Arc::default() }
    }

    pub fn start(
        &self,
        service: HostService,
        client: UnixStream,
        server: UnixStream,
        caller: i32,
    ) -> io::Result<()> {
        if Arc::strong_count(&self.count) > MAX_RELAYS {
            let action = Action::NetConnect { address: format!("unix:({service:?})"), port: 0 };
            let reason =
                format!("{MAX_RELAYS} connections to the host's services are open already.");
            self.decisions.record_refusal(
                &action,
                Some(caller),
                &Refusal::new(Rule::TooManyRelays, reason),
            );
            return Ok(());
        }
        let relays = self.clone();
        let relay = move || {
            let permit = |action| relays.permit(&action, caller);
            match service {
                HostService::Dbus => dbus::relay(client, server, &|call| permit(dbus_action(call))),
                HostService::SshAgent => {
                    ssh::relay(client, server, &|signing| permit(relays.ssh_action(signing)))
                }
                HostService::Keybox => gpg::relay_keybox(client, server),
                _ => gpg::relay(client, server, &|usage| permit(gpg_action(usage))),
            }
        };
        std::thread::Builder::new().name("relay".into()).spawn(relay).map(drop)
    }

    /// Has an action decided, and waits for a person if one is asked.
    fn permit(&self, action: &Action, caller: i32) -> Result<(), String> {
        loop {
            let ticket = match self
                .decisions
                .decide(&[Attempt { caller: Some(caller), ..Attempt::bare(action) }])
            {
                Ok(_permit) => return Ok(()),
                Err(Halt::Refused(refusal)) => return Err(format!("Paddock: {}", refusal.reason)),
                Err(Halt::Wait(ticket)) => ticket,
            };
            let (answer, answered) = mpsc::channel();
            ticket(Box::new(move |allowed| answer.send(allowed).unwrap_or_default()));
            if answered.recv() != Ok(true) {
                return Err("Paddock: the user did not allow this.".into());
            }
        }
    }

    fn ssh_action(&self, signing: &ssh::Signing) -> Action {
        let (purpose, host) = match &signing.purpose {
            ssh::Purpose::Login { user, host_key: Some(key) } => {
                let host = self.known_host(key);
                (
                    format!(
                        "log in as {user} to {}",
                        host.as_ref().map_or_else(
                            || format!("the host with the key {}", ssh::fingerprint(key)),
                            ToString::to_string
                        )
                    ),
                    host,
                )
            }
            ssh::Purpose::Login { user, host_key: None } => {
                (format!("log in as {user} to a host that does not say who it is"), None)
            }
            ssh::Purpose::Signature { namespace } => (format!("sign for {namespace}"), None),
            ssh::Purpose::Unknown => ("sign data of an unknown kind".into(), None),
        };
        Action::KeyUse { key: signing.key.clone(), purpose, host }
    }

    /// The host that the user's `known_hosts` ties to a key, preferring one that the session reached.
    fn known_host(&self, key: &[u8]) -> Option<HostRule> {
        let files = [
            self.decisions.facts.dirs.home.join(".ssh/known_hosts"),
            "/etc/ssh/ssh_known_hosts".into(),
        ];
        let known: Vec<u8> = files
            .iter()
            .filter_map(|path| read_file(path, 16 << 20).ok())
            .collect::<Vec<_>>()
            .join(&b'\n');
        let reached = self.decisions.audit.tally(|summary| summary.hosts.clone());
        let spellings =
            reached.iter().filter_map(|host| host.rsplit_once(':')).flat_map(|(host, port)| {
                let names = if host == "localhost" {
                    vec![host, "127.0.0.1", "::1"]
                } else {
                    vec![host.trim_matches(['[', ']'])]
                };
                names.into_iter().map(move |name| {
                    if port == "22" { name.to_owned() } else { format!("[{name}]:{port}") }
                })
            });
        let names =
            ssh::host_names(&String::from_utf8_lossy(&known), key, &spellings.collect::<Vec<_>>());
        let rules = names.iter().filter_map(|name| {
            let (host, port) = name
                .strip_prefix('[')
                .and_then(|name| name.split_once("]:"))
                .unwrap_or((name, "22"));
            Some(HostRule::exactly(&paddock_policy::Host::parse(host)?, port.parse().ok()?))
        });
        rules.min_by_key(|rule| !reached.contains(&rule.to_string()))
    }
}

fn gpg_action(usage: &gpg::KeyUse) -> Action {
    let purpose = if usage.operation == gpg::Operation::Sign { "sign" } else { "decrypt" };
    Action::KeyUse {
        key: usage.keygrip.clone(),
        purpose: format!("{purpose} by GnuPG"),
        host: None,
    }
}

fn dbus_action(call: &dbus::Call) -> Action {
    Action::DbusMethodCall {
        destination: call.destination.clone(),
        path: shorten(&call.path, 1024).into_owned(),
        interface: call.interface.clone(),
        member: call.member.clone(),
        argument: call.first_string_argument.clone(),
    }
}
