//! The session as the broker sees it.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use paddock_policy::code::CodeFile;
use paddock_policy::places::{Places, Zone, is_secret_name, marks_repository};
use paddock_policy::{Action, Facts, Host, HostService, Target, shell};
use paddock_sandbox::{Change, Overseer, Route, procfs};
use paddock_secrets::config::Evidence;
use paddock_store::marks::PathSet;
use paddock_sys::Errno;

use crate::Session;
use crate::judge::Process;
use crate::made::{self, Made};

const MAX_REMOVED: usize = 1_000;
const MAX_VERSIONS: usize = 8;
const MAX_REMEMBERED: usize = 64 << 10;

impl Overseer for Session {
    fn code_file(&self, path: &Path) -> Option<CodeFile> {
        let engine = self.engine();
        engine.places().code_file(path, &self.machine.under(engine.places()))
    }

    fn is_substituted(&self, path: &Path) -> bool {
        let engine = self.engine();
        self.hides_secrets(&engine, path).is_some()
            || self.settings_file(&engine, path).is_some_and(|file| file.has_kept())
    }

    fn as_seen(&self, path: &Path) -> io::Result<Vec<u8>> {
        let engine = self.engine();
        let served = self.without_secrets(&engine, path)?;
        match self.settings_file(&engine, path) {
            Some(file) => file.view(&served),
            None => Ok(served),
        }
    }

    fn may_change_all_names(&self, path: &Path) -> bool {
        let engine = self.engine();
        let facts = self.machine.under(engine.places());
        self.machine.hard_links.are_all_open(path, engine.places(), &facts)
    }

    fn removed_content(&self, path: &Path) -> Option<Vec<u8>> {
        self.machine.removed_code.lock().get(path)?.last().cloned()
    }

    fn is_private_folder(&self, path: &Path) -> bool {
        self.engine.read().places().site().private.overlaid.iter().any(|own| own == path)
    }

    fn bears_on_neighbours(&self, path: &Path) -> bool {
        marks_repository(path)
    }

    fn is_agent_state(&self, path: &Path) -> bool {
        self.engine.read().places().zone(path) == Zone::State
    }

    fn is_read_only(&self, path: &Path) -> bool {
        self.engine.read().places().is_read_only(path)
    }

    fn change(
        &self,
        change: Change,
        anyway: bool,
        act: &mut dyn FnMut() -> bool,
    ) -> Result<(), String> {
        let (_step, engine) = (self.journals.changing(), self.engine());
        let touched = match change {
            Change::Create(path) | Change::Write(path) => [path; 2],
            Change::Metadata(path) | Change::Remove(path) => [path; 2],
            Change::Rename { old, new, .. } | Change::Link { old, new } => [old, new],
        };
        let places = engine.places();
        if let (Err(error), false) = (self.journals.before(change, touched, places), anyway) {
            return Err(error.to_string());
        }
        self.store_marks(change, touched, places).map_err(|error| error.to_string())?;
        if let Some(private) = &self.machine.private {
            private.note(touched[1]);
        }
        if let Change::Remove(path) = change {
            self.remember_code(path, places);
        }
        let act = &mut || {
            let is_done = act();
            if let (Change::Link { old, new }, true) = (change, is_done) {
                self.machine.hard_links.note(old, new);
            }
            is_done
        };
        if !Made::bears_on(change, places) {
            act();
            return Ok(());
        }
        let (was_plain, tracked) = match change {
            Change::Rename { old, new, .. } | Change::Link { old, new } => {
                self.what_moves(old, new, places)
            }
            _ => (false, Vec::new()),
        };
        // Held while acting, so that nobody sees the new file before it counts as the session's.
        let mut made = self.machine.made.write();
        if act() {
            tracked.iter().for_each(|path| made.note(Change::Create(path), places, true));
            made.note(change, places, was_plain);
        }
        Ok(())
    }

    fn real_name(&self, target: &mut Target, file: &File) -> Option<&'static str> {
        self.programs.real_name(target, file, self.engine().places(), &self.machine.memory)
    }

    fn listens_widely(&self, port: u16) -> bool {
        let wildcard = Host::Address(std::net::Ipv4Addr::UNSPECIFIED.into());
        self.engine
            .read()
            .settings()
            .network
            .listen
            .iter()
            .any(|rule| rule.is_wildcard_address() && rule.forbids(&wildcard, port))
    }

    fn passes_unread(&self, to: SocketAddr) -> bool {
        let (host, engine) = (Host::Address(to.ip()), self.engine.read());
        engine.settings().network.passthrough.iter().any(|rule| rule.matches(&host, to.port()))
    }

    fn name_of(&self, address: IpAddr) -> Option<String> {
        self.shared().ok()?.gateway().name_of(address)
    }

    fn route(&self, host: &str, port: u16, caller: i32) -> io::Result<Box<dyn Route>> {
        Ok(Box::new(Through(self.shared()?.gateway().route(host, port, caller)?)))
    }

    fn flow(&self, to: SocketAddr, caller: i32) -> io::Result<SocketAddr> {
        self.shared()?.gateway().flow(to, caller)
    }

    fn behind_flow(&self, flow: SocketAddr) -> Option<SocketAddr> {
        self.shared().ok()?.gateway().behind_flow(flow)
    }

    fn relayed_service(&self, socket: &str) -> Option<HostService> {
        self.engine.read().host_service(socket).filter(|service| service.is_relayed())
    }

    fn relay(&self, service: HostService, client: UnixStream, server: UnixStream, caller: i32) {
        // If this fails the client sees its connection close.
        let _ =
            self.shared().and_then(|session| session.start_relay(service, client, server, caller));
    }
}

impl Session {
    fn shared(&self) -> io::Result<Arc<Self>> {
        self.me.upgrade().ok_or(ErrorKind::NotFound.into())
    }

    /// Stores what keeps the workspace's secrets guarded in later sessions, before `change` is made.
    fn store_marks(
        &self,
        change: Change,
        touched: [&Path; 2],
        places: &Places,
    ) -> paddock_store::Result<()> {
        let tracked = &self.machine.git.tracked;
        let is_index = |path: &&Path| {
            path.ends_with("index") && !path.is_dir() && !made::is_temp(places, path)
        };
        for git_dir in touched.into_iter().filter(is_index).filter_map(Path::parent) {
            tracked.before_change(git_dir)?;
        }
        let (Change::Remove(gone) | Change::Rename { old: gone, .. }) = change else {
            return Ok(());
        };
        if !gone.ends_with(".git") {
            return Ok(());
        }
        tracked.before_move(gone)?;
        // Without it, the next session there would have the repository around it for its workspace.
        let Some(root) = gone.parent() else { return Ok(()) };
        let is_nested = || root.ancestors().skip(1).any(|above| above.join(".git").exists());
        if self.machine.under(places).is_own(gone) || !is_nested() {
            return Ok(());
        }
        PathSet::boundaries(&self.machine.dirs.state).update(|roots| {
            let kept = roots.into_iter().flatten().filter(|root| root.exists());
            kept.chain([root.to_owned()]).collect()
        })
    }

    /// Git and editors remove a file to write it anew, and only what then differs is a change.
    fn remember_code(&self, path: &Path, places: &Places) {
        let facts = self.machine.under(places);
        let content =
            places.code_file(path, &facts).and_then(|_| facts.content(path, MAX_REMEMBERED));
        let mut removed = self.machine.removed_code.lock();
        if let Some(content) = content.filter(|_| removed.len() < MAX_REMOVED) {
            let versions = removed.entry(path.to_owned()).or_default();
            versions.retain(|earlier| *earlier != content);
            // The first is the user's own, and stays.
            if versions.len() >= MAX_VERSIONS {
                versions.remove(1);
            }
            versions.push(content);
        }
    }

    /// Whether `old` is no secret although it may seem one at `new`, and the tracked files beneath it.
    fn what_moves(&self, old: &Path, new: &Path, places: &Places) -> (bool, Vec<PathBuf>) {
        let facts = self.machine.under(places);
        let is_source = places.is_source(&old.join("any"));
        if is_source && self.machine.git.is_work_tree && old.is_dir() {
            return (made::is_temp(places, new), self.machine.git.tracked.beneath(old));
        }
        let seems_secret = is_secret_name(old)
            || is_source && !facts.is_own(old) && facts.looks_secret(old, Evidence::Value);
        let was_plain = if seems_secret {
            facts.is_tracked(old)
        } else {
            !places.is_guarded(old) && (is_secret_name(new) || made::is_temp(places, new))
        };
        (was_plain, Vec::new())
    }

    /// A step begins with each command that the agent starts: its own children, and the outermost
    /// shell, since agents often run under a launcher.
    pub(crate) fn spawned(&self, action: &Action, process: &Process, target: &Target) {
        let between = process
            .parents
            .as_deref()
            .and_then(<[_]>::split_last)
            .map_or(&[][..], |(_, between)| between);
        let is_shell = target
            .canonical_path
            .file_name()
            .and_then(|name| name.to_str())
            .is_some_and(shell::is_shell);
        let is_launcher = |parent: &Process| {
            !shell::is_shell(parent.name())
                && between.len() <= 2
                && !parent.name().ends_with("make")
        };
        let is_agent = process.pid == self.machine.agent.load(Relaxed);
        if is_agent {
            self.is_shell.store(is_shell, Relaxed);
        }
        // A shell that turns into its last command is still the same command, unless it is the agent.
        let is_same = target.operation == paddock_policy::Operation::ExecReplace && !is_agent;
        if !is_same && (between.is_empty() || is_shell && between.iter().all(is_launcher)) {
            let Action::ProcessSpawn { command, args } = action else { return };
            let mut words: Vec<_> = [command].into_iter().chain(args).take(64).cloned().collect();
            paddock_secrets::redact_args(&mut words);
            words[0] = command.rsplit('/').next().unwrap_or(command).to_owned();
            self.journals.step(&self.redact(&words.join(" ")));
        }
    }

    /// Where the agent is a shell, it opens a command's output before that command's step begins.
    pub(crate) fn opens_for_writing(&self, path: &Path, caller: i32) {
        let agent = self.machine.agent.load(Relaxed);
        let is_shell = || {
            let program = procfs::program(caller).unwrap_or_default();
            program.file_name().and_then(|name| name.to_str()).is_some_and(shell::is_shell)
        };
        let is_forked = |stat: procfs::Stat| stat.parent == agent && !stat.has_executed;
        if self.is_shell.load(Relaxed)
            && (caller == agent || is_shell() && procfs::stat(caller).is_ok_and(is_forked))
        {
            self.journals.redirect(path);
        }
    }
}

struct Through(paddock_gateway::Route);

impl Route for Through {
    fn dialled(&mut self, patience: Duration) -> Option<Result<(), Errno>> {
        Some(self.0.dialled(patience)?.map_err(|kind| match kind {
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
