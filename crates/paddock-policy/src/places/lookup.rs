//! Looking a path up in the rules.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::names::{self, Name};
use super::place::{AccountFile, Granted, Guard, Place, Zone};
use super::rule::Rule;
use super::rule_tree::RuleTree;
use super::site::SessionPaths;
use super::table;
use crate::code::CodeFile;
use crate::facts::{Facts, GitUse};
use crate::pattern;

/// The rules for paths, built once per session.
#[derive(Clone, Debug)]
pub struct Places {
    pub(super) site: SessionPaths,
    pub(super) tree: RuleTree,
    /// The folders and files beneath which programs run without a question.
    pub(super) runnable: Vec<PathBuf>,
    /// Each path that a rule names through a link, after what it leads to.
    pub(super) aliases: Vec<(PathBuf, PathBuf)>,
    pub(super) has_learned: bool,
    /// Folders of downloaded packages that lie in no hidden folder.
    pub(super) package_stores: Vec<PathBuf>,
    pub(super) accounts: Vec<(PathBuf, AccountFile)>,
}

impl Places {
    /// Where the session runs.
    pub fn site(&self) -> &SessionPaths {
        &self.site
    }

    /// The format of `path`, if it is partly code and a change to it is judged by content.
    pub fn code_file(&self, path: &Path, facts: &dyn Facts) -> Option<CodeFile> {
        let place = self.look_up(path);
        match (place.guard, self.code_name(path, facts)) {
            (Some(Guard::PartlyCode(kind)), _) => Some(kind),
            _ if matches!(place.zone, Zone::Cache | Zone::Layered) => None,
            (None, Name::PartlyCode(kind)) => Some(kind),
            (None, Name::RunsLater | Name::EnvScript) => Some(CodeFile::Whole),
            (None, _)
                if place.zone == Zone::Workspace && facts.git_use(path) == Some(GitUse::Runs) =>
            {
                Some(CodeFile::Whole)
            }
            (Some(Guard::RunsLater), _) if place.zone == Zone::Workspace => Some(CodeFile::Whole),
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

    /// Whether what is at `path` could run later, or lead to something that does.
    pub fn bears_on_later(&self, path: &Path, facts: &dyn Facts) -> bool {
        self.code_file(path, facts).is_some() || self.name(path) == Name::Holder
    }

    /// Whether nothing guards `path` but its zone.
    pub fn is_plain(&self, path: &Path, facts: &dyn Facts) -> bool {
        let place = self.look_up(path);
        place.guard.is_none()
            && place.denied_by.is_none()
            && !place.is_paddocks
            && self.code_name(path, facts) == Name::Plain
            && facts.git_use(path).is_none()
    }

    /// The files of this kind, in the order in which their tools read them.
    pub fn account_files(&self, kind: AccountFile) -> impl Iterator<Item = &Path> {
        let files = self.accounts.iter().filter(move |(_, known)| *known == kind);
        files.map(|(path, _)| path.as_path())
    }

    /// Whether `path` is the agent's login, and a session gets placeholders for what it holds.
    pub fn is_kept_login(&self, path: &Path) -> bool {
        let place = self.look_up(path);
        place.guard == Some(Guard::Login) && !place.reveals_secrets()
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
        if self.site.workspace.as_ref().is_some_and(|root| pattern::is_within(path, root)) {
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

    /// Whether no rule lets a session change `path`. Paddock's own files are refused aloud instead.
    pub fn is_read_only(&self, path: &Path) -> bool {
        let place = self.look_up(path);
        !self.is_writable(path)
            && !place.is_paddocks
            && (place.zone == Zone::Readable || place.guard.is_none())
    }

    pub(crate) fn look_up(&self, path: &Path) -> Place<'_> {
        let mut place = self.tree.place(path);
        if place.is_overlaid {
            place.is_closed = place.is_tools_state && place.zone == Zone::Elsewhere;
            place.zone = if place.holds_packages { Zone::Cache } else { Zone::Layered };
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
        let workspace =
            self.site.workspace.as_deref().filter(|root| pattern::is_within(path, root));
        workspace.is_some_and(|root| {
            names::is_source(&pattern::bytes(path)[pattern::bytes(root).len()..])
        })
    }

    /// Whether moving or replacing the folder `path` would take Paddock's own files along.
    pub(crate) fn holds_own(&self, path: &Path) -> bool {
        self.site.paddocks.iter().any(|folder| folder.starts_with(path))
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
