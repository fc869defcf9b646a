//! The machine, as the engine asks about it.

use std::collections::HashMap;
use std::fs::File;
use std::net::IpAddr;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use paddock_base::Trace;
use paddock_policy::places::{AccountFile, Places, Scrubbing, Zone, is_secret_name};
use paddock_policy::{
    Attempt, Command, Decision, Details, Engine, Entry, Facts, GitUse, Holding, Host, Origin,
    State, Version, code,
};
use paddock_sandbox::procfs;
use paddock_secrets::config::Evidence;
use paddock_store::memory::StateDb;
use parking_lot::Mutex;

use super::commands::{self, Commands};
use super::floor;
use super::processes::Processes;
use super::programs::Programs;
use super::registries::Registries;
use crate::agent::projects;
use crate::credentials::{Secrets, accounts, secret_files};
use crate::dirs::Dirs;
use crate::files::{certificates_in, now, open_regular, read_file};
use crate::private::Folders;
use crate::setup::Setup;
use crate::workspace::git::{remotes, submodules};
use crate::workspace::{Workspace, created, removed};

/// The stored sets of paths: temp entries that sessions made, and secrets that one made "tracked"
/// before the names in an index were stored.
const TEMP_ENTRIES: &str = "temp";
const STILL_SECRET: &str = "still-secret";

/// Its parts lock only to look things up, and none of them can reach the session's state.
pub struct HostFacts {
    pub dirs: Dirs,
    pub db: Arc<Mutex<StateDb>>,
    pub secrets: Secrets,
    pub workspace: Workspace,
    pub registries: Registries,
    pub programs: Programs,
    pub processes: Processes,
    /// Present if the session has processes.
    pub private: Option<Folders>,
    /// The temp entries that earlier sessions made.
    earlier: OnceLock<HashMap<PathBuf, String>>,
    hosts: OnceLock<Vec<(IpAddr, Host)>>,
    floor: OnceLock<Vec<PathBuf>>,
    /// The names that the profile's agent is started by.
    agents: Vec<String>,
    /// Where an attempt without a process is made, if not in the current folder.
    folder: Option<PathBuf>,
}

impl HostFacts {
    /// Takes over the private folders of `setup`.
    pub fn new(setup: &mut Setup) -> anyhow::Result<Self> {
        let state_dir = &setup.dirs.state;
        let db = Arc::new(Mutex::new(StateDb::open(state_dir)));
        Ok(Self {
            dirs: setup.dirs.clone(),
            secrets: Secrets::new(
                &setup.engine,
                &setup.providers,
                std::mem::take(&mut setup.runner),
                state_dir,
            )?,
            workspace: Workspace::new(setup.engine.places().site(), state_dir),
            registries: Registries::new(Arc::clone(&db), state_dir),
            db,
            programs: Programs::default(),
            processes: Processes::default(),
            private: setup.private.take(),
            earlier: OnceLock::new(),
            hosts: OnceLock::new(),
            floor: OnceLock::new(),
            agents: setup.engine.settings().agent.commands.clone(),
            folder: setup.request.folder.clone(),
        })
    }

    /// What policy says. A session and a dry run both come here.
    pub fn evaluate(&self, engine: &Engine, mut attempt: Attempt, state: &State) -> Decision {
        if let Some(writer) = attempt.caller.filter(|_| attempt.file().is_provisional) {
            self.under(engine.places()).commands().remember_writer(writer);
        }
        if let Details::Spawn(spawn) = &mut attempt.details {
            let real_name =
                |file| self.programs.real_name(spawn.target, file, engine.places(), &self.db);
            spawn.real_name = spawn.file.and_then(real_name);
        }
        let facts = Known { opened: attempt.file().opened, ..self.under(engine.places()) };
        engine.evaluate(attempt, &facts, state, now())
    }

    pub fn under<'a>(&'a self, places: &'a Places) -> Known<'a> {
        Known { host: self, places, opened: None }
    }

    /// Whether the profile is that of an agent.
    pub fn has_agent(&self) -> bool {
        !self.agents.is_empty()
    }

    /// The folders beneath which programs can run. They are those of the first call.
    pub fn floor(&self, places: &Places) -> &[PathBuf] {
        self.floor.get_or_init(|| floor::find(places))
    }

    /// Stores what later sessions must know about this one's files.
    pub fn hand_on(&self, places: &Places) -> paddock_store::Result<()> {
        let survivors = self.workspace.created.survivors(places);
        if !survivors.is_empty() {
            let earlier = self.earlier();
            let db = self.db.lock();
            let gone = earlier
                .iter()
                .filter(|(path, known)| created::identity(path).as_ref() != Some(known));
            db.forget_paths(TEMP_ENTRIES, gone.map(|(path, _)| path))?;
            db.remember_paths(TEMP_ENTRIES, survivors)?;
        }
        self.workspace.git.commits.hand_on()?;
        self.workspace.git.tracked.store_proven()
    }

    fn earlier(&self) -> &HashMap<PathBuf, String> {
        self.earlier.get_or_init(|| {
            self.db
                .lock()
                .paths(TEMP_ENTRIES)
                .or_trace("reading temp entries")
                .into_iter()
                .flatten()
                .collect()
        })
    }
}

/// A machine, seen under one set of rules.
pub struct Known<'a> {
    host: &'a HostFacts,
    places: &'a Places,
    /// The one file that the verdict is about, if it is open already.
    opened: Option<&'a File>,
}

impl Known<'_> {
    pub fn commands(&self) -> Commands<'_> {
        Commands { processes: &self.host.processes, places: self.places, agents: &self.host.agents }
    }
}

impl Facts for Known<'_> {
    fn entry(&self, path: &Path) -> Option<Entry> {
        match path.symlink_metadata() {
            Ok(about) if about.is_dir() => Some(Entry::Folder),
            Ok(about) if about.is_symlink() => Some(Entry::Link),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => None,
            _ => Some(Entry::File),
        }
    }

    fn is_own(&self, path: &Path) -> bool {
        if self.host.workspace.created.includes(path, self.places) {
            return true;
        }
        if is_secret_name(path) && self.places.zone(path) == Zone::Workspace {
            let is_as_left = |known: &String| created::identity(path).as_ref() == Some(known);
            return self.host.earlier().get(path).is_some_and(is_as_left);
        }
        if projects::is_of_own_conversation(path, self.places) {
            return true;
        }
        // A new entry right in a temp folder is allowed anyway, so the store need not be opened.
        let mut inside = path.ancestors().take_while(|above| {
            above.parent().is_some_and(|folder| created::is_temp(self.places, folder))
        });
        let is_new = || {
            path.parent().is_some_and(|folder| {
                !folder.parent().is_some_and(|above| created::is_temp(self.places, above))
            }) && self.entry(path).is_none()
        };
        created::is_temp(self.places, path)
            && !is_new()
            && inside.any(|above| {
                self.host
                    .earlier()
                    .get(above)
                    .is_some_and(|known| created::identity(above).as_ref() == Some(known))
            })
    }

    fn is_tracked(&self, path: &Path) -> bool {
        let is_forged = || {
            self.host
                .db
                .lock()
                .paths(STILL_SECRET)
                .map_or(true, |all| all.iter().any(|(listed, _)| listed == path))
        };
        self.host.workspace.git.tracked.contains(path) && !(is_secret_name(path) && is_forged())
    }

    fn content(&self, path: &Path, limit: usize) -> Option<Vec<u8>> {
        read_file(path, limit).ok().filter(|_| !path.is_symlink())
    }

    fn version(&self, path: &Path) -> Option<Version> {
        let about = path.symlink_metadata().ok()?;
        if about.is_symlink() {
            let content = path.read_link().ok()?.into_os_string().into_encoded_bytes();
            return Some(Version { content, mode: Version::LINK });
        }
        Some(Version {
            content: read_file(path, removed::MAX_BYTES).ok()?,
            mode: about.mode() & 0o777,
        })
    }

    fn earlier_versions(&self, path: &Path) -> Vec<Version> {
        self.host.workspace.removed.versions(path)
    }

    fn is_committed(&self, path: &Path, content: &[u8], mode: u32) -> bool {
        self.host.workspace.git.commits.hold(path, content, mode)
    }

    fn is_on_floor(&self, path: &Path) -> bool {
        self.host.floor(self.places).iter().any(|folder| path.starts_with(folder))
    }

    fn can_make_private(&self, folder: &Path) -> bool {
        self.host.private.as_ref().is_some_and(|folders| folders.can_cover(folder))
    }

    fn failed_to_prepare(&self, path: &Path) -> bool {
        self.host.private.as_ref().is_some_and(|folders| folders.has_failed(path))
    }

    fn goes_unprompted(&self, tid: i32, folder: &Path) -> bool {
        self.commands().goes_unprompted(tid, folder)
    }

    fn loads_roots(&self, tid: i32, path: &Path, is_inheritable: bool) -> bool {
        commands::loads_roots(tid, path, is_inheritable) && certificates_in(path).is_some()
    }

    fn unconfirmed_token(&self, host: &Host, port: u16) -> Option<String> {
        self.host.secrets.bindings.unconfirmed_at(host, port)
    }

    fn descends_from(&self, tid: i32, ancestor: i32) -> bool {
        tid == ancestor || procfs::descends_from(tid, ancestor) == Ok(true)
    }

    fn arguments(&self, tid: i32) -> Vec<String> {
        commands::arguments(tid)
    }

    fn receives_push(&self, tid: i32) -> bool {
        commands::receives_push(&self.host.processes, tid)
    }

    fn settled_content(&self, path: &Path) -> Option<Vec<u8>> {
        let (file, _) = open_regular(path).ok().filter(|_| !path.is_symlink())?;
        let is_settled =
            file.metadata().ok()?.nlink() == 1 && !paddock_sys::process::has_writer(file.as_fd());
        read_file(path, code::MAX_BYTES).ok().filter(|_| is_settled)
    }

    fn names_in(&self, folder: &Path) -> Option<Vec<String>> {
        let entries = std::fs::read_dir(folder).ok()?;
        entries.map(|entry| Some(entry.ok()?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn is_only_in_layer(&self, path: &Path) -> bool {
        self.host.private.as_ref().is_some_and(|folders| folders.is_only_in_layer(path))
    }

    fn leads_to_submodule(&self, path: &Path) -> bool {
        let workspace = self.places.site().workspace.as_ref();
        workspace.is_some_and(|workspace| submodules::leads_to_one(path, workspace))
    }

    fn git_dirs_at(&self, remote: &str) -> Vec<PathBuf> {
        remotes::git_dirs_at(remote, self.places.site())
    }

    fn leads_to_remote(&self, path: &Path) -> Option<bool> {
        self.host.workspace.git.leads_to_remote(path, self.places.site())
    }

    fn holding(&self, path: &Path, scrubbing: Scrubbing) -> Holding {
        self.host.secrets.config_files.holding(
            path,
            scrubbing,
            &self.host.secrets.known.get(self.places.site()),
        )
    }

    fn looks_secret(&self, path: &Path, evidence: Evidence) -> bool {
        secret_files::looks_secret(path, self.opened, evidence)
    }

    fn may_be_untracked(&self, path: &Path) -> bool {
        self.host.workspace.git.is_work_tree
            && !self.host.workspace.git.tracked.plainly_contains(path)
    }

    fn is_private(&self, path: &Path) -> bool {
        let user = rustix::process::geteuid().as_raw();
        let is_in_temp = |entry: &&Path| {
            entry.parent().is_some_and(|folder| created::is_temp(self.places, folder))
        };
        let entries =
            path.ancestors().take_while(is_in_temp).filter_map(|entry| entry.metadata().ok());
        entries
            .filter(|about| about.uid() == user)
            .any(|about| about.mode() & if about.is_dir() { 0o001 } else { 0o004 } == 0)
    }

    fn is_inside(&self, pid: i32) -> bool {
        self.host.processes.contains(pid)
    }

    fn is_git_config(&self, path: &Path) -> bool {
        self.host.workspace.git.is_config(path, self.places.site())
    }

    fn git_use(&self, path: &Path) -> Option<GitUse> {
        self.host.workspace.git.use_of(path, self.places.site())
    }

    fn offers_downloads(&self, host: &Host, port: u16) -> bool {
        let origin = Origin { scheme: "https".into(), host: host.clone(), port };
        self.host.secrets.bindings.belong_to(host, port)
            || self.host.secrets.logins.reach_model_at(&origin)
            || self.host.registries.offer_downloads(self.places.site(), host, port)
    }

    fn has_account_at(&self, host: &Host, port: u16) -> bool {
        let origin = |scheme: &str| Origin { scheme: scheme.into(), host: host.clone(), port };
        ["https", "http"]
            .into_iter()
            .any(|scheme| self.host.secrets.accounts.are_at(&origin(scheme)))
    }

    fn is_understood(&self, path: &Path, kind: AccountFile) -> bool {
        accounts::is_understood(path, kind)
    }

    fn is_own_port(&self, port: u16) -> bool {
        self.host.dirs.daemon_port(|own| own == port).is_some()
    }

    fn names_of(&self, address: IpAddr) -> Vec<Host> {
        let hosts = self.host.hosts.get_or_init(|| {
            let text = std::fs::read_to_string("/etc/hosts").unwrap_or_default();
            let lines = text.lines().filter_map(|line| {
                let mut words = line.split('#').next()?.split_whitespace();
                let address: IpAddr = words.next()?.parse().ok()?;
                Some(words.filter_map(move |name| Some((address, Host::parse(name)?))))
            });
            lines.flatten().collect()
        });
        hosts
            .iter()
            .filter(|(listed, _)| *listed == address)
            .map(|(_, name)| name.clone())
            .collect()
    }

    fn command_of(&self, tid: i32) -> Option<Command> {
        self.commands().command_of(tid)
    }

    fn program(&self, tid: i32) -> Option<PathBuf> {
        procfs::program(tid)
    }

    fn cwd(&self, tid: Option<i32>) -> Option<PathBuf> {
        match tid {
            Some(tid) => std::fs::read_link(format!("/proc/{tid}/cwd")).ok(),
            None => self.host.folder.clone().or_else(|| std::env::current_dir().ok()),
        }
    }
}
