//! Which part of the file system a path belongs to, and what guards it.

mod names;
mod table;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub use self::names::is_secret_name;
pub(crate) use self::names::{Name, git_dir_of};
use crate::code::CodeFile;
use crate::pattern::{self, PathPattern, Tree};
use crate::settings::Settings;

/// Where a session runs. All paths are canonical.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// The user's home folder.
    pub home: PathBuf,
    /// Absent when the session starts in `/` or the home folder.
    pub workspace: Option<PathBuf>,
    /// The workspace's git directories, if they lie elsewhere.
    pub git_dirs: Vec<PathBuf>,
    /// Paddock's own folders.
    pub own: Vec<PathBuf>,
    /// Paddock's program, and the files that it puts within a session's reach.
    pub support: Vec<PathBuf>,
    /// The URLs of model providers that the agent's user-level settings name.
    pub providers: Vec<String>,
    /// What the session's command needs to read in order to start.
    pub command: Vec<PathBuf>,
    /// Files of trusted certificates, which are served with the session's own added.
    pub roots: Vec<PathBuf>,
    /// The user's environment.
    pub variables: HashMap<String, String>,
}

/// What may be done to an unguarded path without a question.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Zone {
    /// Nothing.
    #[default]
    Elsewhere,
    /// Read: system folders, toolchains, harmless config.
    Readable,
    /// Anything, to what the session made.
    Scratch,
    /// The same, and reading the rest.
    Temp,
    /// Anything, and names mean nothing here: package caches and harmless devices.
    Cache,
    /// Anything: the agent's own state.
    State,
    /// Anything.
    Workspace,
}

/// Why a place is protected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guard {
    /// The running agent's login.
    Login,
    PrivateKey,
    Credentials,
    /// Config that may hold a token.
    ToolConfig,
    RunsLater,
    PartlyCode(CodeFile),
    /// Names the machine's name servers and search domains.
    Resolver,
    /// The certificates that TLS clients trust.
    Roots,
}

#[derive(Clone, Debug)]
enum Rule {
    Zone(Zone),
    /// `None` makes an exception to a guard further up.
    Guard(Option<Guard>),
    Own,
    Deny(PathPattern),
    Read,
    Write,
    Secret,
    Noise,
    NoUndo,
}

/// How a user's grant covers a path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Granted {
    #[default]
    No,
    Folder,
    Named,
}

/// All that the rules say about one path.
#[derive(Debug, Default)]
pub(crate) struct Place<'a> {
    pub zone: Zone,
    pub guard: Option<Guard>,
    pub own: bool,
    pub denied_by: Option<&'a PathPattern>,
    pub read: Granted,
    pub write: Granted,
    pub listed_secret: bool,
    pub noise: bool,
    pub no_undo: bool,
    /// Some rule starts at or beneath this path, so a link here would redirect that rule.
    pub anchor: bool,
}

/// Gives a path with its links resolved as far as it exists, and whether it does.
pub type Canonical<'a> = dyn FnMut(&Path) -> (PathBuf, bool) + 'a;

/// The rules for paths, built once per session.
#[derive(Debug)]
pub struct Places {
    site: Site,
    tree: Tree<Rule>,
    floor: Vec<PathBuf>,
    cache: PathBuf,
    /// Each path that a rule names through a link, after what it leads to.
    aliases: Vec<(PathBuf, PathBuf)>,
}

impl Places {
    /// Files every rule under its path as written and under what `canonical` makes of that.
    pub fn new(site: Site, settings: &Settings, canonical: &mut Canonical) -> Self {
        let places = Self {
            site,
            tree: Tree::default(),
            floor: Vec::new(),
            cache: PathBuf::new(),
            aliases: Vec::new(),
        };
        let mut builder = Builder { places, canonical };
        builder.built_in(settings.files.gpu);
        builder.programs();
        builder.settings(settings);
        builder.places
    }

    /// Where the session runs.
    pub fn site(&self) -> &Site {
        &self.site
    }

    /// The folders and files beneath which programs may be run.
    pub fn floor(&self) -> &[PathBuf] {
        &self.floor
    }

    /// The format of `path`, if it is partly code and a change to it is judged by content.
    pub fn code_file(&self, path: &Path) -> Option<CodeFile> {
        let place = self.look_up(path);
        match (place.guard, self.name(path)) {
            (Some(Guard::PartlyCode(kind)), _) => Some(kind),
            (None, Name::PartlyCode(kind)) if place.zone != Zone::Cache => Some(kind),
            _ => None,
        }
    }

    /// The zone of `path`.
    pub fn zone(&self, path: &Path) -> Zone {
        self.look_up(path).zone
    }

    /// The name that a rule knows `path` by, which tells the format of a file behind a link.
    pub fn as_written<'a>(&'a self, path: &'a Path) -> &'a Path {
        self.aliases.iter().find(|(real, _)| real == path).map_or(path, |(_, written)| written)
    }

    /// Whether `path` lies in a place that holds secrets or runs later.
    pub fn is_guarded(&self, path: &Path) -> bool {
        self.look_up(path).guard.is_some()
    }

    /// Whether changes to `path` are saved for undo.
    pub fn is_undoable(&self, path: &Path) -> bool {
        let place = self.look_up(path);
        let is_system =
            ["/proc", "/sys", "/dev"].iter().any(|root| pattern::is_within(path, root.as_ref()));
        !place.no_undo
            && !matches!(place.zone, Zone::Cache | Zone::State)
            && (!is_system || place.zone == Zone::Workspace)
    }

    /// Whether `path` lies inside a folder that the session may change.
    pub(crate) fn is_writable_within(&self, path: &Path) -> bool {
        let place = self.look_up(path.parent().unwrap_or(path));
        place.write != Granted::No || !matches!(place.zone, Zone::Elsewhere | Zone::Readable)
    }

    /// Whether `path` is a file that may be read without a question, but not changed.
    pub fn is_read_only(&self, path: &Path) -> bool {
        let place = self.look_up(path);
        let is_readable = place.zone == Zone::Readable
            || place.zone == Zone::Elsewhere && place.read != Granted::No;
        is_readable && place.write == Granted::No && !place.own
    }

    pub(crate) fn look_up(&self, path: &Path) -> Place<'_> {
        let mut place = Place::default();
        place.anchor = self.tree.visit(path, |rule, named| {
            let granted = if named { Granted::Named } else { Granted::Folder };
            match rule {
                // What is readable anyway takes nothing from a writable folder around it.
                Rule::Zone(Zone::Readable) if place.zone == Zone::Workspace => {}
                Rule::Zone(zone) => place.zone = *zone,
                Rule::Guard(guard) => place.guard = *guard,
                Rule::Own => place.own = true,
                Rule::Deny(pattern) => place.denied_by = Some(pattern),
                Rule::Read => place.read = place.read.max(granted),
                Rule::Write => place.write = place.write.max(granted),
                Rule::Secret => place.listed_secret = true,
                Rule::Noise => place.noise = true,
                Rule::NoUndo => place.no_undo = true,
            }
        });
        // Any profile may name a folder in the cache as its agent's.
        place.anchor |= place.zone == Zone::Scratch && path.parent() == Some(&self.cache);
        place
    }

    /// Whether moving or replacing the folder `path` would take Paddock's own files along.
    pub(crate) fn holds_own(&self, path: &Path) -> bool {
        self.site.own.iter().any(|own| own.starts_with(path))
    }

    /// Whether a cache or the agent's state would lie beneath the folder `path`.
    pub(crate) fn holds_writable(&self, path: &Path) -> bool {
        self.tree.any_beneath(path, &|rule| {
            matches!(rule, Rule::Zone(Zone::Cache | Zone::State) | Rule::Write)
        })
    }

    /// What `path`'s name says about it.
    pub(crate) fn name(&self, path: &Path) -> Name {
        let base = self
            .site
            .git_dirs
            .iter()
            .chain(&self.site.workspace)
            .find(|base| pattern::is_within(path, base));
        let in_git_dir = base.is_some() && base != self.site.workspace.as_ref();
        let skip = base.map_or(0, |base| pattern::bytes(base).len());
        names::classify(&pattern::bytes(path)[skip..], in_git_dir)
    }

    /// Whether `path` is config that tools look for in the folders above the workspace.
    pub(crate) fn is_inherited_config(&self, path: &Path) -> bool {
        let Some(workspace) = &self.site.workspace else { return false };
        let mut above = path.ancestors().skip_while(|folder| !workspace.starts_with(folder));
        let rest = above.next().and_then(|folder| path.strip_prefix(folder).ok()?.to_str());
        rest.is_some_and(|rest| {
            table::INHERITED.split_whitespace().any(|g| fast_glob::glob_match(g, rest))
        })
    }
}

impl Site {
    /// Folders that must exist before the launch, so that programs fetched into them can run.
    pub fn cache_roots(&self) -> [PathBuf; 2] {
        ["$XDG_CACHE_HOME", "$npm_config_cache"].map(|folder| self.expand(folder).0)
    }
    /// Splits a pattern into a folder and a glob, after expanding a leading `~` or `$NAME`.
    pub fn expand(&self, text: &str) -> (PathBuf, Option<String>) {
        let (first, rest) = text.split_once('/').unwrap_or((text, ""));
        if first == "~" || first == "$HOME" {
            return pattern::split(&self.home, rest);
        }
        let known = |name| table::FOLDERS.iter().find(|(known, _)| *known == name);
        if let Some((name, default)) = first.strip_prefix('$').and_then(known) {
            let set = self.variables.get(*name).map(Path::new);
            let set = set.filter(|folder| folder.is_absolute() && !self.home.starts_with(folder));
            let base =
                set.map_or_else(|| self.expand(default).0, |set| pattern::normalize(set, set));
            return pattern::split(&base, rest);
        }
        let base = self.workspace.as_deref().filter(|_| first != "**");
        pattern::split(base.unwrap_or(Path::new("/")), text)
    }
}

struct Builder<'a, 'b> {
    places: Places,
    canonical: &'a mut Canonical<'b>,
}

impl Builder<'_, '_> {
    fn built_in(&mut self, gpu: bool) {
        let site = &self.places.site;
        let (home, cache) = (site.home.clone(), site.expand("$XDG_CACHE_HOME").0);
        self.places.cache = (self.canonical)(&cache).0;
        // A home folder inside a temp or system folder is still private.
        if home.parent().is_some() {
            self.add(&home, None, Rule::Zone(Zone::Elsewhere));
        }
        for (zone, patterns) in table::ZONES.iter().chain(gpu.then_some(&table::GPU)) {
            self.table(patterns, &Rule::Zone(*zone));
        }
        for (guard, patterns) in table::GUARDS {
            self.table(patterns, &Rule::Guard(*guard));
        }
        let site = &self.places.site;
        let work: Vec<_> = site.workspace.iter().chain(&site.git_dirs).cloned().collect();
        let (own, roots) = (site.own.clone(), site.roots.clone());
        for path in site.support.clone() {
            self.readable(&path);
            self.places.tree.insert(&path, None, Rule::Guard(Some(Guard::RunsLater)));
        }
        for path in &roots {
            let (path, _) = (self.canonical)(path);
            self.places.tree.insert(&path, None, Rule::Guard(Some(Guard::Roots)));
        }
        work.iter().for_each(|path| self.add(path, None, Rule::Zone(Zone::Workspace)));
        own.iter().for_each(|path| self.add(path, None, Rule::Own));
        for name in table::FILE_VARIABLES.split_whitespace() {
            let value = self
                .places
                .site
                .variables
                .get(name)
                .map(Path::new)
                .filter(|path| path.is_absolute());
            // What lies in the workspace may be a link that a session made.
            let named = value.map(|path| pattern::normalize(path, path));
            if let Some(path) = named.filter(|path| self.places.zone(path) != Zone::Workspace) {
                self.readable(&path);
            }
        }
    }

    /// The folders on `PATH`, what their programs load, and the session's own command.
    fn programs(&mut self) {
        let site = &self.places.site;
        let (home, command) = (site.home.clone(), site.command.clone());
        let folders: Vec<_> = site.variables.get("PATH").map_or(Vec::new(), |path| {
            path.split(':').map(Path::new).map(|p| pattern::normalize(p, p)).collect()
        });
        for folder in folders.iter().filter(|f| f.is_absolute() && !home.starts_with(f)) {
            // Links inside the workspace are the agent's, so they widen nothing.
            if self.places.zone(folder) == Zone::Workspace {
                continue;
            }
            let (folder, _) = (self.canonical)(folder);
            if self.places.zone(&folder) == Zone::Workspace || home.starts_with(&folder) {
                continue;
            }
            self.readable(&folder);
            if self.places.look_up(&folder).guard.is_none() {
                self.places.tree.insert(&folder, Some("/*"), Rule::Guard(Some(Guard::RunsLater)));
            }
            match (folder.file_name().and_then(|name| name.to_str()), folder.parent()) {
                (Some(".bin"), Some(modules)) if modules.ends_with("node_modules") => {
                    self.readable(modules);
                    // Node programs look for their manifest in each folder above them.
                    self.readable(&modules.with_file_name("package.json"));
                }
                (Some("bin"), Some(prefix))
                    if prefix != home
                        && prefix != home.join(".local")
                        && prefix.parent().is_some()
                        && self.places.zone(prefix) != Zone::Readable =>
                {
                    table::BESIDE_BIN.iter().for_each(|name| self.readable(&prefix.join(name)));
                }
                _ => {}
            }
        }
        command.iter().for_each(|path| self.readable(path));
    }

    fn readable(&mut self, path: &Path) {
        let (path, exists) = (self.canonical)(path);
        if exists
            && !self.places.site.home.starts_with(&path)
            && matches!(self.places.zone(&path), Zone::Elsewhere | Zone::Scratch)
        {
            self.add(&path, None, Rule::Zone(Zone::Readable));
        }
    }

    fn settings(&mut self, settings: &Settings) {
        let (agent, files) = (&settings.agent, &settings.files);
        for (patterns, rule) in [
            (&agent.state, Rule::Zone(Zone::State)),
            (&agent.login, Rule::Guard(Some(Guard::Login))),
            (&agent.noise_files, Rule::Noise),
            (&files.read, Rule::Read),
            (&files.write, Rule::Write),
        ] {
            patterns.iter().for_each(|pattern| self.pattern(pattern.as_str(), rule.clone()));
        }
        let denials = files.deny.iter().map(|pattern| (pattern, Rule::Deny(pattern.clone())));
        let skips = settings.undo.skip.iter().map(|pattern| (pattern, Rule::NoUndo));
        for (pattern, rule) in
            denials.chain(files.secrets.iter().map(|p| (p, Rule::Secret))).chain(skips)
        {
            let text = pattern.as_str().trim_end_matches('/');
            // A bare name means that name at any depth of the workspace, as in `.gitignore`.
            if !text.is_empty() && !text.contains('/') && !text.starts_with(['~', '$']) {
                self.pattern(&format!("./**/{text}"), rule.clone());
            }
            self.pattern(pattern.as_str(), rule);
        }
    }

    /// Spells out each `{a,b}`, so that every name is followed through links and can be run from.
    fn table(&mut self, patterns: &str, rule: &Rule) {
        for text in patterns.split_ascii_whitespace() {
            match text
                .split_once('{')
                .and_then(|(head, rest)| Some((head, rest.strip_suffix('}')?)))
            {
                Some((head, names)) => {
                    names
                        .split(',')
                        .for_each(|name| self.pattern(&[head, name].concat(), rule.clone()));
                }
                None => self.pattern(text, rule.clone()),
            }
        }
    }

    fn pattern(&mut self, text: &str, rule: Rule) {
        let (root, glob) = self.places.site.expand(text);
        let (real, exists) = (self.canonical)(&root);
        if real.as_os_str() != root.as_os_str() {
            self.places.tree.insert(&root, glob.as_deref(), rule.clone());
            self.places.aliases.push((real.clone(), root));
        }
        if exists {
            self.add(&real, glob.as_deref(), rule);
        } else {
            self.places.tree.insert(&real, glob.as_deref(), rule);
        }
    }

    fn add(&mut self, root: &Path, glob: Option<&str>, rule: Rule) {
        let runs = match rule {
            Rule::Zone(zone) => zone != Zone::Elsewhere && glob.is_none(),
            Rule::Read | Rule::Write => glob.is_none() || !self.places.site.home.starts_with(root),
            _ => false,
        };
        if runs {
            self.places.floor.push(root.to_owned());
        }
        self.places.tree.insert(root, glob, rule);
    }
}
