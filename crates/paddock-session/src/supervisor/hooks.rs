//! The session as the broker sees it.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use paddock_base::Trace;
use paddock_fork::Fork;
use paddock_gateway::Gateway;
use paddock_policy::code::CodeFile;
use paddock_policy::places::{Zone, marks_repository};
use paddock_policy::settings::LogLevel;
use paddock_policy::{Engine, Facts, Host, HostService, Version, shell_at};
use paddock_sandbox::{Files, Hooks, Network, Route, Staging, procfs};
use paddock_sys::Errno;
use rustix::fs::Stat;

use super::relays::Relays;
use crate::decide::Decisions;
use crate::screen::Screen;
use crate::session::Session;
use crate::workspace::git;

/// Test suites listen on many ports, and nobody wants to hear of them all.
const MAX_PORTS_TOLD: usize = 5;

struct FileHooks(Arc<Decisions>);

struct NetworkHooks {
    decisions: Arc<Decisions>,
    gateway: Arc<Gateway>,
    relays: Relays,
    fork: Option<Fork>,
    screen: Arc<Screen>,
}

struct Through(paddock_gateway::Route);

pub fn new(session: &Session) -> Hooks {
    let decisions = &session.decisions;
    let gateway = Gateway::new(crate::gateway_hooks::new(decisions), Arc::clone(&decisions.uplink));
    let relays = Relays::new(Arc::clone(decisions));
    Hooks {
        decider: Arc::clone(decisions) as _,
        journal: Arc::clone(decisions) as _,
        files: Arc::new(FileHooks(Arc::clone(decisions))),
        network: Arc::new(NetworkHooks {
            decisions: Arc::clone(decisions),
            gateway,
            relays,
            fork: session.request.entered.as_ref().map(|entered| entered.fork.clone()),
            screen: Arc::clone(&session.screen),
        }),
    }
}

impl FileHooks {
    fn code_file(&self, engine: &Engine, path: &Path) -> Option<CodeFile> {
        engine.places().code_file(path, &self.0.facts.under(engine.places()))
    }
}

impl Files for FileHooks {
    fn is_judged_by_content(&self, path: &Path) -> bool {
        let engine = self.0.rules.engine();
        self.code_file(&engine, path).is_some() || self.0.substitutes.is_substituted(&engine, path)
    }

    /// A refusal can only come after the writer has been told of success. So only the files that
    /// ordinary tools write this way go unasked until then, and a shell's redirection is asked
    /// about at once.
    fn staging(&self, path: &Path, caller: i32, exists: bool, rewrites: bool) -> Staging {
        let engine = self.0.rules.engine();
        let is_shell = || procfs::program(caller).is_none_or(|program| shell_at(&program));
        let is_usual = |kind| match kind {
            // What is not known to be harmless is kept for sessions, so nothing is refused.
            CodeFile::AgentJson | CodeFile::AgentToml
                if engine.places().zone(path) == Zone::State =>
            {
                true
            }
            CodeFile::AgentJson
            | CodeFile::AgentToml
            | CodeFile::GitPointer
            | CodeFile::GitStrategy
            | CodeFile::GitPatchOptions => !is_shell(),
            // A line of shell is the usual editor of a rebase that no person steers.
            CodeFile::GitPlan => exists || !is_shell(),
            // It may well turn out to be the user's own, and else a person should see what it holds.
            CodeFile::Whole => {
                let is_command =
                    || self.0.facts.under(engine.places()).command_of(caller).is_some();
                let is_git =
                    || procfs::program(caller).is_some_and(|program| program.ends_with("git"));
                let is_replaced = || exists || self.removed(path).is_some();
                !is_shell()
                    && is_command()
                    && (is_replaced() || is_git() || self.0.questions.is_attended())
            }
            _ => !exists && !is_shell(),
        };
        let kind = self.code_file(&engine, path);
        Staging {
            is_deferred: kind.is_some_and(|kind| kind.is_everyday() || rewrites && is_usual(kind)),
            is_substituted: self.0.substitutes.is_substituted(&engine, path),
        }
    }

    fn as_seen(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.0.substitutes.as_seen(&self.0.rules.engine(), path)
    }

    fn removed(&self, path: &Path) -> Option<Version> {
        self.0.facts.workspace.removed.versions(path).pop()
    }

    fn may_change_all_names(&self, path: &Path) -> bool {
        let engine = self.0.rules.engine();
        let facts = &self.0.facts;
        facts.workspace.hard_links.are_all_open(
            path,
            engine.places(),
            &facts.under(engine.places()),
        )
    }

    fn is_private_folder(&self, path: &Path) -> bool {
        self.0.rules.engine().places().site().private.overlaid.iter().any(|folder| folder == path)
    }

    fn beneath_store(&self, path: &Path, shown: &Stat, folder: &Path) -> Option<[OwnedFd; 2]> {
        let engine = self.0.rules.engine();
        let places = engine.places();
        let overlays = self.0.facts.private.as_ref()?.overlays.as_ref()?;
        let is_plain = places.zone(path) == Zone::Cache && !places.is_guarded(path);
        is_plain.then(|| overlays.beneath(path, shown, &places.site().outside(folder)))?
    }

    fn became_private(&self, path: &Path) -> bool {
        let mut folders = self.0.facts.private.iter().flat_map(|folders| folders.covered_late());
        folders.any(|folder| path.starts_with(folder))
    }

    fn bears_on_neighbours(&self, path: &Path) -> bool {
        marks_repository(path)
    }

    fn is_read_only(&self, path: &Path) -> bool {
        self.0.rules.engine().places().is_read_only(path)
    }

    fn is_lock(&self, path: &Path) -> bool {
        git::is_lock(path)
    }
}

impl Network for NetworkHooks {
    fn listens_widely(&self, port: u16) -> bool {
        let wildcard = Host::Address(Ipv4Addr::UNSPECIFIED.into());
        let engine = self.decisions.rules.engine();
        let mut rules = engine.settings().network.listen.iter();
        rules.any(|rule| rule.is_wildcard_address() && rule.forbids(&wildcard, port))
    }

    fn moved_by_another(&self, port: u16) -> Option<u16> {
        self.fork.as_ref()?.ports().ok()?.get(&port).copied()
    }

    fn has_moved(&self, port: u16, real: u16) {
        let Some(fork) = &self.fork else { return };
        fork.note_port(port, real).or_trace("noting a port");
        let count = self.decisions.audit.tally(|summary| {
            summary.ports.insert(port, real);
            summary.ports.len()
        });
        let level = self.decisions.rules.engine().settings().general.log_level;
        if count <= MAX_PORTS_TOLD && level >= LogLevel::Info {
            self.screen
                .tell(&format!("port {port} of the fork `{}` is localhost:{real}", fork.name));
        }
    }

    fn passes_unread(&self, to: SocketAddr) -> bool {
        let host = Host::Address(to.ip());
        let engine = self.decisions.rules.engine();
        engine.settings().network.passthrough.iter().any(|rule| rule.matches(&host, to.port()))
    }

    fn name_of(&self, address: IpAddr) -> Option<String> {
        self.gateway.name_of(address)
    }

    fn route(&self, host: &str, port: u16, caller: i32) -> io::Result<Box<dyn Route>> {
        Ok(Box::new(Through(self.gateway.route(host, port, caller)?)))
    }

    fn flow(&self, to: SocketAddr, caller: i32) -> io::Result<SocketAddr> {
        self.gateway.flow(to, caller)
    }

    fn behind_flow(&self, flow: SocketAddr) -> Option<SocketAddr> {
        self.gateway.behind_flow(flow)
    }

    fn relayed_service(&self, socket: &str) -> Option<HostService> {
        self.decisions.rules.engine().host_service(socket).filter(|service| service.is_relayed())
    }

    fn relay(&self, service: HostService, client: UnixStream, server: UnixStream, caller: i32) {
        let started = match service {
            HostService::Docker => self.gateway.relay_docker(client, server, caller),
            _ => self.relays.start(service, client, server, caller),
        };
        // The client then sees its connection close.
        started.or_trace("starting a relay");
    }
}

impl Route for Through {
    fn dialled(&mut self, timeout: Duration) -> Option<Result<(), Errno>> {
        Some(self.0.dialled(timeout)?.map_err(|kind| match kind {
            ErrorKind::ConnectionRefused => Errno::CONNREFUSED,
            ErrorKind::TimedOut => Errno::TIMEDOUT,
            ErrorKind::PermissionDenied => Errno::ACCESS,
            ErrorKind::NetworkUnreachable => Errno::NETUNREACH,
            _ => Errno::HOSTUNREACH,
        }))
    }

    fn attach(&mut self, client: TcpStream) {
        self.0.attach(client);
    }
}
