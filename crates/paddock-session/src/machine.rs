//! The facts that the engine asks for, found on this machine when they are first needed.

use std::collections::HashMap;
use std::fs::File;
use std::net::IpAddr;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use paddock_policy::places::{Places, Scrubbing, is_secret_name};
use paddock_policy::{Entry, Facts, GitUse, Holding, Host, code};
use paddock_sandbox::procfs;
use paddock_secrets::config::Evidence;
use paddock_store::memory::Memory;
use parking_lot::{Mutex, RwLock};

use crate::agent::projects;
use crate::desktop::Desktop;
use crate::git::{Git, remotes};
use crate::hard_links::HardLinks;
use crate::made::{self, Made};
use crate::private::Folders;
use crate::registries::Registries;
use crate::secrets::config_files::ConfigFiles;
use crate::secrets::credentials::Credentials;
use crate::secrets::known::KnownValues;
use crate::secrets::workspace;
use crate::{Dirs, Setup, open_regular, read_file};

/// The stored sets of paths: temp entries that sessions made, and secrets that one made "tracked"
/// before the names in an index were stored.
const TEMP_ENTRIES: &str = "temp";
const STILL_SECRET: &str = "still-secret";

pub struct Machine {
    pub dirs: Dirs,
    pub memory: Mutex<Memory>,
    pub credentials: Credentials,
    pub registries: Registries,
    pub git: Git,
    pub made: RwLock<Made>,
    pub known: KnownValues,
    pub config_files: ConfigFiles,
    pub hard_links: HardLinks,
    /// Present if the session has processes.
    pub private: Option<Folders>,
    pub desktop: Option<Arc<Desktop>>,
    /// What files that are partly code held each time that the session removed them, the oldest first.
    pub removed_code: Mutex<HashMap<PathBuf, Vec<Vec<u8>>>>,
    /// The parent of the session's processes, or 0 if it has none.
    pub keeper: AtomicI32,
    /// The session's first process.
    pub agent: AtomicI32,
    earlier: OnceLock<HashMap<PathBuf, String>>,
    hosts: OnceLock<Vec<(IpAddr, Host)>>,
}

impl Machine {
    pub fn new(setup: &Setup) -> anyhow::Result<Self> {
        Ok(Self {
            dirs: setup.dirs.clone(),
            memory: Mutex::new(Memory::open(&setup.dirs.state)),
            credentials: Credentials::new(setup)?,
            registries: Registries::default(),
            git: Git::open(setup.engine.places().site(), &setup.dirs.state),
            made: RwLock::default(),
            known: KnownValues::new(&setup.dirs.state),
            config_files: ConfigFiles::default(),
            hard_links: HardLinks::default(),
            private: None,
            desktop: setup.desktop.clone(),
            removed_code: Mutex::default(),
            keeper: AtomicI32::new(0),
            agent: AtomicI32::new(0),
            earlier: OnceLock::new(),
            hosts: OnceLock::new(),
        })
    }

    pub fn under<'a>(&'a self, places: &'a Places) -> Known<'a> {
        Known { machine: self, places, opened: None }
    }

    /// Stores what later sessions must know about this one's files.
    pub fn hand_on(&self, places: &Places) -> paddock_store::Result<()> {
        let made = self.made.read();
        let survivors = made.survivors(places);
        if !survivors.is_empty() {
            let (earlier, memory) = (self.earlier(), self.memory.lock());
            let gone =
                earlier.iter().filter(|(path, known)| made::identity(path).as_ref() != Some(known));
            memory.forget_paths(TEMP_ENTRIES, gone.map(|(path, _)| path))?;
            memory.remember_paths(TEMP_ENTRIES, survivors)?;
        }
        self.git.tracked.store_proven()
    }

    fn earlier(&self) -> &HashMap<PathBuf, String> {
        self.earlier
            .get_or_init(|| self.memory.lock().paths(TEMP_ENTRIES).into_iter().flatten().collect())
    }
}

/// A machine, seen under one set of rules.
pub struct Known<'a> {
    machine: &'a Machine,
    places: &'a Places,
    /// The one file that the verdict is about, if it is open already.
    pub opened: Option<&'a File>,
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
        if self.machine.made.read().includes(path, self.places) {
            return true;
        }
        if projects::is_of_own_conversation(path, self.places) {
            return true;
        }
        // A new entry right in a temp folder is allowed anyway, so the store need not be opened.
        let mut inside = path.ancestors().take_while(|above| {
            above.parent().is_some_and(|folder| made::is_temp(self.places, folder))
        });
        let is_new = || {
            path.parent().is_some_and(|folder| {
                !folder.parent().is_some_and(|above| made::is_temp(self.places, above))
            }) && self.entry(path).is_none()
        };
        made::is_temp(self.places, path)
            && !is_new()
            && inside.any(|above| {
                self.machine
                    .earlier()
                    .get(above)
                    .is_some_and(|known| made::identity(above).as_ref() == Some(known))
            })
    }

    fn is_tracked(&self, path: &Path) -> bool {
        let is_forged = || {
            self.machine
                .memory
                .lock()
                .paths(STILL_SECRET)
                .map_or(true, |all| all.iter().any(|(own, _)| own == path))
        };
        self.machine.git.tracked.contains(path) && !(is_secret_name(path) && is_forged())
    }

    fn content(&self, path: &Path, limit: usize) -> Option<Vec<u8>> {
        read_file(path, limit).ok().filter(|_| !path.is_symlink())
    }

    fn earlier_contents(&self, path: &Path) -> Vec<Vec<u8>> {
        self.machine.removed_code.lock().get(path).cloned().unwrap_or_default()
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
        self.machine.private.as_ref().is_some_and(|folders| folders.is_only_in_layer(path))
    }

    fn git_dirs_at(&self, remote: &str) -> Vec<PathBuf> {
        remotes::git_dirs_at(remote, self.places.site())
    }

    fn leads_to_remote(&self, path: &Path) -> bool {
        self.machine.git.leads_to_remote(path, self.places.site())
    }

    fn holding(&self, path: &Path, scrubbing: Scrubbing) -> Holding {
        self.machine.config_files.holding(
            path,
            scrubbing,
            &self.machine.known.get(self.places.site()),
        )
    }

    fn looks_secret(&self, path: &Path, evidence: Evidence) -> bool {
        workspace::looks_secret(path, self.opened, evidence)
    }

    fn may_be_untracked(&self, path: &Path) -> bool {
        self.machine.git.is_work_tree && !self.machine.git.tracked.plainly_contains(path)
    }

    fn is_private(&self, path: &Path) -> bool {
        let user = rustix::process::geteuid().as_raw();
        let is_in_temp =
            |entry: &&Path| entry.parent().is_some_and(|folder| made::is_temp(self.places, folder));
        let entries =
            path.ancestors().take_while(is_in_temp).filter_map(|entry| entry.metadata().ok());
        entries
            .filter(|about| about.uid() == user)
            .any(|about| about.mode() & if about.is_dir() { 0o001 } else { 0o004 } == 0)
    }

    fn is_inside(&self, pid: i32) -> bool {
        procfs::descends_from(pid, self.machine.keeper.load(Relaxed)).unwrap_or(false)
    }

    fn is_git_config(&self, path: &Path) -> bool {
        self.machine.git.is_config(path, self.places.site())
    }

    fn git_use(&self, path: &Path) -> Option<GitUse> {
        self.machine.git.use_of(path, self.places.site())
    }

    fn offers_downloads(&self, host: &Host, port: u16) -> bool {
        self.machine.credentials.belong_to(host, port)
            || self.machine.registries.offer_downloads(self.machine, self.places.site(), host, port)
    }

    fn is_own_port(&self, port: u16) -> bool {
        self.machine.dirs.daemon_ports().contains(&port)
    }

    fn names_of(&self, address: IpAddr) -> Vec<Host> {
        let hosts = self.machine.hosts.get_or_init(|| {
            let text = std::fs::read_to_string("/etc/hosts").unwrap_or_default();
            let lines = text.lines().filter_map(|line| {
                let mut words = line.split('#').next()?.split_whitespace();
                let address: IpAddr = words.next()?.parse().ok()?;
                Some(words.filter_map(move |name| Some((address, Host::parse(name)?))))
            });
            lines.flatten().collect()
        });
        hosts.iter().filter(|(own, _)| *own == address).map(|(_, name)| name.clone()).collect()
    }

    fn command_of(&self, tid: i32) -> Option<u64> {
        let pid =
            procfs::process_of(tid).ok().filter(|&pid| pid != self.machine.agent.load(Relaxed))?;
        // An agent or a shell lives long, and does more than one thing.
        let program = procfs::program(pid)?;
        let name = program.file_name()?.to_str()?;
        let is_agent = self.places.site().command.iter().any(|own| program.starts_with(own))
            || matches!(name, "node" | "bun");
        (!is_agent && !paddock_policy::shell::is_shell(name))
            .then_some(procfs::stat(pid).ok()?.started << 22 | pid as u64)
    }

    fn program(&self, tid: i32) -> Option<PathBuf> {
        procfs::program(tid)
    }

    fn cwd(&self, tid: Option<i32>) -> Option<PathBuf> {
        tid.map_or_else(std::env::current_dir, |tid| std::fs::read_link(format!("/proc/{tid}/cwd")))
            .ok()
    }
}
