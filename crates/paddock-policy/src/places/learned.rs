//! Adding what the user's own set-up says to the rules.

use std::path::Path;

use super::lookup::Places;
use super::place::{Granted, Guard, Region, Zone};
use super::rule::Rule;
use super::table;

/// What the user's set-up says of a canonical path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Learned {
    /// It is configuration, or a folder of nothing else.
    Config,
    /// Settings include it, and it lies in a folder of keys without being one.
    SettingsAmongKeys,
    /// A shell's start-up file sources it.
    Sourced,
    /// It would source a file of this name, which may hold a wildcard.
    SourcedName,
    /// It is a program's own folder, in which settings lie beside data.
    ToolsFolder,
    /// It is a program, or all that belongs to one.
    Program,
    /// It holds the packages that a program has downloaded.
    PackageStore,
    /// It is on `PATH`.
    PathFolder,
    /// It holds authorities that a tool is set to trust.
    Roots,
}

impl Places {
    /// Whether the rules know the user's set-up yet.
    pub fn has_learned(&self) -> bool {
        self.has_learned
    }

    /// Whether the settings grant changes at `path`.
    pub fn is_granted(&self, path: &Path) -> bool {
        self.look_up(path).write != Granted::No
    }

    /// Marks the places where programs are installed in any home.
    pub fn begin_learning(&mut self) {
        self.has_learned = true;
        for pattern in table::INSTALLED.split_ascii_whitespace() {
            self.tree.insert(&self.site.expand(pattern).0, None, Rule::Programs);
        }
    }

    /// From now on writes to the tool's `folder` go to a layer.
    pub fn make_private(&mut self, folder: &Path) {
        self.site.private.overlaid.push(folder.to_owned());
        self.site.private.tools.push(folder.to_owned());
        self.tree.insert(folder, None, Rule::ToolsState);
    }

    /// Takes up what has been learned. It makes more readable, and nothing writable.
    pub fn learn(&mut self, path: &Path, kind: Learned) {
        if self.site.home.starts_with(path) || self.is_base_of_tools(path) {
            return;
        }
        let place = self.look_up(path);
        let is_unread = place.zone == Zone::Elsewhere || place.is_closed;
        // Other projects' conversations stay hidden, whatever names them.
        let is_open = is_unread && !place.noise && !place.is_paddocks;
        let is_guarded = place.guard.is_some();
        let is_outside = is_unread || place.zone == Zone::Readable;
        let region = match kind {
            Learned::SourcedName if is_guarded || place.holds_packages => return,
            Learned::SourcedName => {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let (root, glob) = crate::pattern::split(path.parent().unwrap_or(path), &name);
                let guard = Rule::Guard(Some(Guard::RunsLater));
                return self.tree.insert(&root, glob.as_deref(), guard);
            }
            Learned::Config | Learned::SettingsAmongKeys | Learned::Sourced => Region::Config,
            Learned::ToolsFolder if self.is_in_config_home(path) => Region::Config,
            Learned::ToolsFolder | Learned::Program | Learned::PackageStore => Region::ToolHome,
            Learned::PathFolder => Region::Scripts,
            Learned::Roots => Region::Plain,
        };
        match kind {
            _ if !is_open => {}
            Learned::ToolsFolder if is_guarded => {}
            Learned::ToolsFolder => self.tree.insert(path, None, Rule::ToolsFolder(region)),
            _ => self.tree.insert(path, None, Rule::Readable(region)),
        }
        match kind {
            Learned::SettingsAmongKeys => {
                self.tree.insert(path, None, Rule::Guard(Some(Guard::RunsLater)));
            }
            Learned::Sourced if !is_guarded => {
                self.tree.insert(path, None, Rule::Guard(Some(Guard::RunsLater)));
            }
            Learned::Roots if !is_guarded && is_outside => {
                self.tree.insert(path, None, Rule::Guard(Some(Guard::Roots)));
            }
            Learned::Program | Learned::PathFolder if is_outside => {
                self.tree.insert(path, None, Rule::Programs);
            }
            Learned::PackageStore if is_outside => self.package_stores.push(path.to_owned()),
            _ => {}
        }
    }

    /// Whether only the user can have made `path` what it is, going by the rules alone.
    pub fn is_guarded_as_code(&self, path: &Path) -> bool {
        let place = self.look_up(path);
        // `PATH` differs from one session to the next.
        let is_on_path = path.ancestors().any(|folder| self.is_on_path(folder));
        matches!(place.guard, Some(Guard::RunsLater | Guard::PartlyCode(_) | Guard::ToolConfig))
            && place.write == Granted::No
            && !is_on_path
    }

    /// Whether `path` lies in ssh's folder, where all that no rule names is taken for a key.
    pub fn is_among_keys(&self, path: &Path) -> bool {
        self.look_up(path).guard == Some(Guard::PrivateKey)
            && path.starts_with(self.site.home.join(".ssh"))
    }

    /// Whether `path` lies in a tool's folder that has become private.
    pub fn is_in_tools_state(&self, path: &Path) -> bool {
        self.look_up(path).is_tools_state
    }

    /// Whether `path` belongs to the system or to a program that the user has installed.
    pub fn is_installed(&self, path: &Path) -> bool {
        let place = self.look_up(path);
        place.holds_programs
            || place.holds_packages
            || place.zone == Zone::Readable && place.region == Region::Plain
    }

    /// Whether `path` lies in one of the running agent's own folders.
    pub fn is_in_agents_folder(&self, path: &Path) -> bool {
        self.look_up(path).is_agents
    }

    /// Whether `path` lies in the agent's folder, and is kept from the session.
    pub fn is_hidden(&self, path: &Path) -> bool {
        let place = self.look_up(path);
        place.is_agents && place.zone == Zone::Elsewhere
    }

    /// Whether `path` may be read without a question, going by the rules alone.
    pub fn is_readable(&self, path: &Path) -> bool {
        let place = self.look_up(path);
        let is_barred =
            matches!(place.guard, Some(Guard::PrivateKey | Guard::Credentials | Guard::Login));
        (place.zone != Zone::Elsewhere || place.guard == Some(Guard::ToolConfig))
            && !is_barred
            && !place.is_closed
    }
}
