//! Which part of the file system a path belongs to, and what guards it.

mod builder;
pub mod caches;
mod names;
mod scrubbing;
mod site;
mod table;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use self::builder::Builder;
pub(crate) use self::names::{Name, git_dir_of, is_repository};
pub use self::names::{is_secret_name, marks_repository};
use self::scrubbing::Region;
pub use self::scrubbing::Scrubbing;
pub(crate) use self::site::is_folder_variable;
pub use self::site::{Private, Site};
use crate::code::CodeFile;
use crate::judge::Facts;
use crate::pattern::{self, PathPattern, Tree};
use crate::settings::Settings;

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
    /// Anything, and names mean nothing here: private package caches and harmless devices.
    Cache,
    /// Anything, in a layer above the user's files.
    Layered,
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
    /// The readable zone, and what it holds.
    Readable(Region),
    Region(Region),
    /// A variable names exactly this path as some tool's config.
    ConfigFile,
    /// `None` makes an exception to a guard further up.
    Guard(Option<Guard>),
    Own,
    /// A package cache.
    Packages,
    /// Whether writes go to a layer.
    Overlaid(bool),
    StandIns,
    /// The agent's folder, in which what is not listed stays as it is.
    Closed,
    /// What the agent keeps on other projects.
    Hidden,
    Deny(PathPattern),
    Read,
    Write,
    Delete,
    Secret,
    AgentSettings,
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
    pub delete: Granted,
    pub is_overlaid: bool,
    /// It lies in the agent's folder.
    pub is_agents: bool,
    pub listed_secret: bool,
    pub agents_settings: bool,
    pub noise: bool,
    pub no_undo: bool,
    pub region: Region,
    /// How many bytes of the path lie beneath the top of its region.
    pub within_region: usize,
    /// Some rule starts at or beneath this path, so a link here would redirect that rule.
    pub anchor: bool,
}

impl Place<'_> {
    /// Whether the user has named this file as one whose secrets a session may read.
    pub fn reveals_secrets(&self) -> bool {
        // To name a file that could be read anyway can only mean its secrets.
        let is_readable_anyway = self.guard == Some(Guard::ToolConfig)
            || self.zone == Zone::Readable && self.guard.is_some();
        self.listed_secret || self.read == Granted::Named && is_readable_anyway
    }

    /// Whether this is a file of the agent's own that is partly code, as its settings are.
    pub fn is_code_in_state(&self) -> bool {
        self.zone == Zone::State && matches!(self.guard, Some(Guard::PartlyCode(_)))
    }

    fn enter(&mut self, region: Region, beneath: &[u8]) {
        self.within_region = beneath.len();
        self.region = match (region, beneath) {
            (Region::Home, [b'/', b'.', name @ ..]) if name.contains(&b'/') => Region::ToolHome,
            (Region::Home, [b'/', b'.', ..]) => Region::Config,
            (Region::Home, _) => Region::Plain,
            _ => region,
        };
    }
}

/// Gives a path with its links resolved as far as it exists, and whether it does.
pub type Canonical<'a> = dyn FnMut(&Path) -> (PathBuf, bool) + 'a;

/// The rules for paths, built once per session.
#[derive(Debug)]
pub struct Places {
    site: Site,
    tree: Tree<Rule>,
    floor: Vec<PathBuf>,
    /// Each path that a rule names through a link, after what it leads to.
    aliases: Vec<(PathBuf, PathBuf)>,
}

impl Places {
    /// Files every rule under its path as written and under what `canonical` makes of that.
    pub fn new(site: Site, settings: &Settings, canonical: &mut Canonical) -> Self {
        let places = Self { site, tree: Tree::default(), floor: Vec::new(), aliases: Vec::new() };
        let mut builder = Builder { places, canonical };
        builder.built_in(settings.files.gpu);
        builder.programs();
        builder.settings(settings);
        builder.regions(settings);
        builder.private();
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
    pub fn code_file(&self, path: &Path, facts: &dyn Facts) -> Option<CodeFile> {
        let place = self.look_up(path);
        match (place.guard, self.code_name(path, facts)) {
            (Some(Guard::PartlyCode(kind)), _) => Some(kind),
            _ if matches!(place.zone, Zone::Cache | Zone::Layered) => None,
            (None, Name::PartlyCode(kind)) => Some(kind),
            _ => None,
        }
    }

    /// The format of `path`, if it holds the agent's user-level settings and the user has not named
    /// it as a file to write.
    pub fn split_settings(&self, path: &Path) -> Option<CodeFile> {
        let place = self.look_up(path);
        match place.guard {
            Some(Guard::PartlyCode(kind @ (CodeFile::AgentJson | CodeFile::AgentToml)))
                if place.zone == Zone::State && place.write != Granted::Named =>
            {
                Some(kind)
            }
            _ => None,
        }
    }

    /// Whether nothing guards `path` but its zone.
    pub fn is_plain(&self, path: &Path, facts: &dyn Facts) -> bool {
        let place = self.look_up(path);
        place.guard.is_none()
            && place.denied_by.is_none()
            && !place.own
            && self.code_name(path, facts) == Name::Plain
            && facts.git_use(path).is_none()
    }

    /// The zone of `path`.
    pub fn zone(&self, path: &Path) -> Zone {
        self.look_up(path).zone
    }

    /// The name that a rule knows `path` by, which tells the format of a file behind a link.
    pub fn as_written<'a>(&'a self, path: &'a Path) -> &'a Path {
        self.aliases.iter().find(|(real, _)| real == path).map_or(path, |(_, written)| written)
    }

    /// Whether `path` is among the running agent's user-level settings.
    pub fn is_agents_settings(&self, path: &Path) -> bool {
        let place = self.look_up(path);
        place.agents_settings || place.is_code_in_state()
    }

    /// Whether the profile lists `path` among those settings.
    pub fn is_named_as_settings(&self, path: &Path) -> bool {
        self.look_up(path).agents_settings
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
            && !place.is_overlaid
            && place.zone != Zone::Cache
            && place.guard != Some(Guard::Login)
            && (!is_system || place.zone == Zone::Workspace)
    }

    /// Whether `path` is data of the agent's own, and no part of its work.
    pub fn is_agents_data(&self, path: &Path) -> bool {
        if self.site.workspace.as_ref().is_some_and(|own| pattern::is_within(path, own)) {
            return false;
        }
        let place = self.look_up(path);
        place.zone == Zone::State || place.is_agents && place.guard.is_none()
    }

    /// Whether `path` lies in one of the agent's scratch folders.
    pub fn is_agents_scratch(&self, path: &Path) -> bool {
        let place = self.look_up(path);
        place.is_agents && place.zone == Zone::Scratch
    }

    /// Whether `path` lies inside a folder that the session may change.
    pub(crate) fn is_writable_within(&self, path: &Path) -> bool {
        self.is_writable(path.parent().unwrap_or(path))
    }

    /// Whether a grant covers changes at `path`, guarded names aside.
    pub fn is_writable(&self, path: &Path) -> bool {
        let place = self.look_up(path);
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
        let mut holds_packages = false;
        place.anchor = self.tree.visit(path, |rule, beneath| {
            let granted = if beneath.is_empty() { Granted::Named } else { Granted::Folder };
            match rule {
                Rule::Readable(region) => {
                    place.enter(*region, beneath);
                    // What is readable anyway takes nothing from a writable folder around it.
                    if place.zone != Zone::Workspace {
                        place.zone = Zone::Readable;
                    }
                }
                Rule::Region(region) => place.enter(*region, beneath),
                Rule::ConfigFile if beneath.is_empty() => place.enter(Region::Config, beneath),
                Rule::ConfigFile => {}
                Rule::Zone(zone) => {
                    place.zone = *zone;
                    if *zone == Zone::State {
                        place.enter(Region::Plain, beneath);
                    }
                }
                Rule::Guard(guard) => place.guard = *guard,
                Rule::Own => place.own = true,
                Rule::Packages if place.zone == Zone::Workspace => {}
                Rule::Packages => {
                    holds_packages = true;
                    place.zone = Zone::Readable;
                    place.enter(Region::Plain, beneath);
                }
                Rule::Overlaid(is_overlaid) => place.is_overlaid = *is_overlaid,
                Rule::StandIns if beneath.is_empty() => {}
                Rule::StandIns => {
                    place =
                        Place { zone: Zone::Cache, denied_by: place.denied_by, ..Place::default() };
                }
                Rule::Closed => {
                    place.is_agents = true;
                    if names::is_draft_or_lock(beneath) {
                        place.zone = Zone::State;
                    }
                }
                Rule::Hidden => {
                    place.zone = Zone::Elsewhere;
                    place.noise = true;
                }
                Rule::Deny(pattern) => place.denied_by = Some(pattern),
                Rule::Read => place.read = place.read.max(granted),
                Rule::Write => place.write = place.write.max(granted),
                Rule::Delete => place.delete = place.delete.max(granted),
                Rule::Secret => place.listed_secret = true,
                Rule::AgentSettings => {
                    place.agents_settings = true;
                    place.enter(Region::Config, beneath);
                }
                Rule::Noise => place.noise = true,
                Rule::NoUndo => place.no_undo = true,
            }
        });
        if place.is_overlaid {
            place.zone = if holds_packages { Zone::Cache } else { Zone::Layered };
            place.guard = place.guard.filter(|&guard| guard != Guard::RunsLater);
        }
        // Agents try their luck all over their folder. Only what a person would ask for is asked about.
        place.noise |= place.is_agents && place.guard.is_none();
        if matches!(place.zone, Zone::Elsewhere | Zone::Readable)
            && place.guard.is_none()
            && self.is_draft(path)
        {
            place.zone = Zone::Scratch;
        }
        place
    }

    /// Whether a tool would write its config under this name, and then rename that into place.
    /// The rename is what is judged.
    fn is_draft(&self, path: &Path) -> bool {
        let name = pattern::bytes(path).rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        let beside = |name: &[u8]| self.look_up(&path.with_file_name(OsStr::from_bytes(name)));
        let is_name =
            |name: &&[u8]| !matches!(*name, b"" | b"." | b"..") && !name.ends_with(b".lock");
        if let Some(config) = name.strip_suffix(b".lock").filter(is_name) {
            let guard = beside(config).guard;
            return matches!(
                guard,
                Some(Guard::ToolConfig | Guard::PartlyCode(CodeFile::GitConfig))
            );
        }
        // An agent's settings may be a link into a folder of dotfiles.
        let end = name.windows(10).position(|part| part == b".json.tmp.");
        end.is_some_and(|end| beside(&name[..end + 5]).is_code_in_state())
    }

    /// Whether `path` is a file of the workspace's own: not in git's, a dependency or a build folder.
    pub fn is_source(&self, path: &Path) -> bool {
        let workspace = self.site.workspace.as_deref().filter(|own| pattern::is_within(path, own));
        workspace
            .is_some_and(|own| names::is_source(&pattern::bytes(path)[pattern::bytes(own).len()..]))
    }

    /// Whether moving or replacing the folder `path` would take Paddock's own files along.
    pub(crate) fn holds_own(&self, path: &Path) -> bool {
        self.site.own.iter().any(|own| own.starts_with(path))
    }

    /// Whether a cache or the agent's state would lie beneath the folder `path`.
    pub(crate) fn holds_writable(&self, path: &Path) -> bool {
        self.tree.any_beneath(path, &|rule| {
            matches!(rule, Rule::Zone(Zone::Cache | Zone::State) | Rule::Write | Rule::Closed)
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

    /// The same, where a repository is also known by what it holds.
    pub(crate) fn code_name(&self, path: &Path, facts: &dyn Facts) -> Name {
        let exists = |entry: &Path| facts.entry(entry).is_some();
        match self.name(path) {
            Name::Plain => names::within_repository(path, exists).unwrap_or(Name::Plain),
            // The names of an agent's folder in a project say nothing about its folder at home.
            Name::PartlyCode(CodeFile::AgentJson | CodeFile::AgentToml | CodeFile::FrontMatter)
            | Name::Holder
                if self.is_agents_data(path) || self.look_up(path).is_agents =>
            {
                Name::Plain
            }
            // Any other is the user's secret, and each change to it is asked about.
            Name::Env
                if path.ends_with(".env")
                    && self.zone(path) == Zone::Workspace
                    && (!exists(path) || facts.is_own(path) || facts.is_tracked(path)) =>
            {
                Name::PartlyCode(CodeFile::Variables)
            }
            name => name,
        }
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
