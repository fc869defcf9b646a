//! Learning the user's own set-up: where `PATH` leads, those programs' settings, and whatever settings
//! link to, source or name. Nothing is taken from what a session could have written.

mod agent;
mod mentions;
mod network;
mod programs;
mod settings;

use std::collections::{HashSet, VecDeque};
use std::fs::FileType;
use std::path::{Path, PathBuf};

use paddock_policy::places::{Learned, Places};
use paddock_policy::{Engine, HostRule};
use paddock_store::private::Area;

pub use self::programs::is_program;
use crate::files::certificates_in;
use crate::private::Folders;

/// Past this many entries of folders, or files read, the rest of a set-up is asked about.
const MAX_LISTED: usize = 50_000;
const MAX_READ: usize = 3_000;

/// What has been learned.
#[derive(Default)]
pub struct SetUp {
    paths: Vec<(PathBuf, Learned)>,
    hosts: Vec<HostRule>,
    proxies: Vec<(HostRule, String)>,
}

struct Learner<'a> {
    /// The rules, with all that has been learned so far.
    engine: Engine,
    state_dir: &'a Path,
    private: Option<&'a Folders>,
    found: SetUp,
    seen: HashSet<(PathBuf, Learned)>,
    /// The names of the user's programs, and of the packages that they are part of.
    programs: HashSet<String>,
    /// What is yet to be searched for links and names.
    unsearched: VecDeque<(PathBuf, Learned)>,
    listed: usize,
    read: usize,
}

impl SetUp {
    pub fn learn(engine: &Engine, state_dir: &Path, private: Option<&Folders>) -> Self {
        let mut learner = Learner {
            engine: engine.clone(),
            state_dir,
            private,
            found: Self::default(),
            seen: HashSet::new(),
            programs: HashSet::new(),
            unsearched: VecDeque::new(),
            listed: 0,
            read: 0,
        };
        learner.follow_path();
        learner.find_settings();
        learner.follow_variables();
        learner.follow_agents_settings();
        while let Some((path, kind)) = learner.unsearched.pop_front() {
            learner.search(&path, kind);
        }
        learner.found
    }

    pub fn add_to(&self, engine: &mut Engine) {
        engine.places_mut().begin_learning();
        for (path, kind) in &self.paths {
            engine.places_mut().learn(path, *kind);
        }
        engine.allow_hosts(self.hosts.iter().cloned());
        for (at, url) in &self.proxies {
            engine.add_proxy(at.clone(), url.clone());
        }
    }

    /// The authorities that tools are set to trust, as PEM.
    pub fn roots(&self) -> impl Iterator<Item = Vec<u8>> {
        self.paths
            .iter()
            .filter(|(_, kind)| *kind == Learned::Roots)
            .filter_map(|(path, _)| certificates_in(path))
    }
}

impl Learner<'_> {
    fn places(&self) -> &Places {
        self.engine.places()
    }

    /// Notes what `path` leads to, and gives that if it is news.
    fn note(&mut self, path: &Path, kind: Learned) -> Option<PathBuf> {
        let real = self.resolve(path)?;
        self.seen.insert((real.clone(), kind)).then_some(())?;
        self.engine.places_mut().learn(&real, kind);
        self.found.paths.push((real.clone(), kind));
        Some(real)
    }

    /// Notes what `path` is or will be, unless a session could make it unasked.
    fn note_ahead(&mut self, path: &Path, kind: Learned) -> Option<()> {
        let existing = path.ancestors().find(|above| above.symlink_metadata().is_ok())?;
        let mut future = self.resolve(existing)?;
        future.extend(path.strip_prefix(existing).ok()?);
        self.is_users(&future).then_some(())?;
        self.engine.places_mut().learn(&future, kind);
        self.found.paths.push((future, kind));
        Some(())
    }

    /// The same as `note`, and has it searched in turn.
    fn note_and_search(&mut self, path: &Path, kind: Learned) {
        if let Some(real) = self.note(path, kind) {
            self.unsearched.push_back((real, kind));
        }
    }

    /// Where `path` leads, if it exists and no link on the way could be a session's.
    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        const MAX_LINKS: usize = 40;
        let mut real = PathBuf::new();
        let mut rest: Vec<PathBuf> = path.iter().rev().map(PathBuf::from).collect();
        let mut links = 0;
        while let Some(name) = rest.pop() {
            let next = paddock_policy::pattern::normalize(&real, &name);
            if !next.symlink_metadata().ok()?.is_symlink() {
                real = next;
                continue;
            }
            links += 1;
            (links <= MAX_LINKS && self.is_users(&next)).then_some(())?;
            rest.extend(next.read_link().ok()?.iter().rev().map(PathBuf::from));
        }
        real.is_absolute().then_some(real)
    }

    /// Whether no session can have written `path` unasked, in this workspace or in another.
    fn is_users(&self, path: &Path) -> bool {
        let places = self.places();
        if places.is_in_tools_state(path) {
            return self.private.is_none_or(|folders| !folders.is_in_layer(path));
        }
        let was_workspace = |folder: &Path| Area::of(self.state_dir, folder).last_used().is_some();
        let mut above =
            path.ancestors().take_while(|folder| !places.site().home.starts_with(folder));
        places.is_guarded_as_code(path) || !places.is_writable(path) && !above.any(was_workspace)
    }

    fn list(&mut self, folder: &Path) -> Vec<(PathBuf, FileType)> {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let entries = entries.filter_map(|entry| Some((entry.path(), entry.file_type().ok()?)));
        let entries: Vec<_> = entries.take(MAX_LISTED - self.listed).collect();
        self.listed += entries.len();
        entries
    }

    /// The text of a file of the user's.
    fn text(&mut self, path: &Path, limit: usize) -> Option<String> {
        (self.read < MAX_READ && self.is_users(path)).then_some(())?;
        self.read += 1;
        let content =
            crate::files::read_file(path, limit).ok().filter(|content| !content.contains(&0))?;
        Some(paddock_base::text::from_bytes(&content).into_owned())
    }
}
