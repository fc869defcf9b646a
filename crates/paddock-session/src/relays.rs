//! Connections to the host's D-Bus, key agents and Docker, each request of which is judged.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};

use paddock_base::text::shorten;
use paddock_policy::{Action, Circumstances, HostRule, HostService, Judge, Ruling};
use paddock_relays::{dbus, gpg, ssh};

use crate::{Session, read_file};

const MAX_RELAYS: usize = 128;

impl Session {
    pub(crate) fn start_relay(
        self: Arc<Self>,
        service: HostService,
        client: UnixStream,
        server: UnixStream,
        caller: i32,
    ) -> io::Result<()> {
        if service == HostService::Docker {
            return self.gateway().relay_docker(client, server, caller);
        }
        let seat = Arc::clone(&self.relays);
        if Arc::strong_count(&seat) > MAX_RELAYS {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        let relay = move || {
            let (_seat, permit) = (seat, |action| self.permit(&action, caller));
            match service {
                HostService::Dbus => dbus::relay(client, server, &|call| permit(dbus_action(call))),
                HostService::SshAgent => {
                    ssh::relay(client, server, &|signing| permit(self.ssh_action(signing)))
                }
                _ => gpg::relay(client, server, &|usage| {
                    let purpose =
                        if usage.operation == gpg::Operation::Sign { "sign" } else { "decrypt" };
                    permit(Action::KeyUse {
                        key: usage.keygrip.clone(),
                        purpose: format!("{purpose} by GnuPG"),
                        host: None,
                    })
                }),
            }
        };
        std::thread::Builder::new().name("relay".into()).spawn(relay).map(drop)
    }

    /// Has an action judged, and waits for a person if one is asked.
    fn permit(&self, action: &Action, caller: i32) -> Result<(), String> {
        loop {
            let (answer, answered) = mpsc::channel();
            match self.judge(action, &Circumstances { caller: Some(caller), ..Default::default() })
            {
                Ruling::Allow => return Ok(()),
                Ruling::Refuse(refusal) => return Err(format!("Paddock: {}", refusal.reason)),
                Ruling::Wait(ticket) => {
                    ticket(Box::new(move |allowed| answer.send(allowed).unwrap_or_default()))
                }
                Ruling::Substitute(_) => drop(answer),
            }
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
        let files =
            [self.machine.dirs.home.join(".ssh/known_hosts"), "/etc/ssh/ssh_known_hosts".into()];
        let known: Vec<u8> = files
            .iter()
            .filter_map(|path| read_file(path, 16 << 20).ok())
            .collect::<Vec<_>>()
            .join(&b'\n');
        let reached = self.summary.lock().hosts.clone();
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

fn dbus_action(call: &dbus::Call) -> Action {
    Action::DbusMethodCall {
        destination: call.destination.clone(),
        path: shorten(&call.path, 1024).into_owned(),
        interface: call.interface.clone(),
        member: call.member.clone(),
        argument: call.first_string_argument.clone(),
    }
}
