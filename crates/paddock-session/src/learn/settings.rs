//! The settings of the user's programs, and what they link to, source and name.

use std::path::{Path, PathBuf};

use paddock_policy::places::caches::CACHES;
use paddock_policy::places::{
    Learned, is_record, is_script_name, is_settings_name, program_named_by,
};
use paddock_secrets::config::Syntax;

use super::Learner;
use super::mentions::Mentions;
use super::programs::is_program;
use crate::setup::profiles;

const MAX_SETTINGS: usize = 256 << 10;
/// How deep a folder of settings is searched for links, and for files that name others.
const LINK_DEPTH: usize = 3;
const START_UP: &str =
    "~/.bashrc ~/.bash_profile ~/.bash_login ~/.bash_aliases ~/.profile $ZDOTDIR/.zshrc
    $ZDOTDIR/.zshenv $ZDOTDIR/.zprofile $ZDOTDIR/.zlogin $XDG_CONFIG_HOME/fish/config.fish";

impl Learner<'_> {
    pub(super) fn find_settings(&mut self) {
        let site = self.places().site().clone();
        for file in START_UP.split_ascii_whitespace() {
            self.note_and_search(&site.expand(file).0, Learned::Sourced);
        }
        for file in ["~/.npmrc", "~/.gitconfig", "/etc/gitconfig"] {
            self.note_and_search(&site.expand(file).0, Learned::Config);
        }
        for base in ["~", "~/.local", "$XDG_CONFIG_HOME", "$XDG_DATA_HOME"] {
            let Some(folder) = self.resolve(&site.expand(base).0) else { continue };
            for (entry, _) in self.list(&folder) {
                let is_hidden =
                    entry.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
                if base.starts_with('$') || self.places().tools_folder(&entry).is_some() {
                    self.settings_at(&entry);
                } else if base == "~" && !is_hidden {
                    self.package_store_in(&entry);
                }
            }
        }
    }

    /// As conda has, in a folder that is called like one of the programs or that `PATH` leads into.
    fn package_store_in(&mut self, folder: &Path) {
        let store = folder.join("pkgs");
        let is_a_programs =
            || {
                folder.file_name().is_some_and(|name| self.has_program(&name.to_string_lossy()))
                    || self.found.paths.iter().any(|(path, kind)| {
                        *kind == Learned::PathFolder && path.starts_with(folder)
                    })
            };
        if store.is_dir() && is_a_programs() && !folder.join(".git").exists() {
            self.note(&store, Learned::PackageStore);
        }
    }

    /// A variable such as `FOO_DIR` gives the program `foo` another folder.
    pub(super) fn follow_variables(&mut self) {
        for (name, value) in self.places().site().variables.clone() {
            let Some((program, _)) = name.split_once('_') else { continue };
            let folder = Path::new(&value);
            let program = program.to_ascii_lowercase();
            if folder.is_absolute()
                && self.has_program(&program)
                && !profiles::is_agent(&program)
                && !paddock_secrets::speaks_of_secrets(&name)
                && folder.is_dir()
                && !folder.join(".git").exists()
            {
                self.note(folder, Learned::ToolsFolder);
            }
        }
    }

    /// Learns `entry` if it is called as the settings of one of the user's programs are.
    fn settings_at(&mut self, entry: &Path) {
        let Some(name) = entry.file_name().and_then(|name| name.to_str()) else { return };
        let names = program_named_by(name);
        // An agent's folder holds the conversations of every project. Its profile says what is open.
        let is_agents = names.iter().any(|name| profiles::is_agent(name));
        // A project often brings the program itself, as `gradlew` does.
        let has_cache = || {
            CACHES.iter().any(|cache| {
                self.places().site().expand(cache.home).0 == entry && !cache.parts.is_empty()
            })
        };
        if is_agents || !names.iter().any(|name| self.has_program(name)) && !has_cache() {
            return;
        }
        if entry.is_dir() {
            self.note_and_search(entry, Learned::ToolsFolder);
        } else if is_settings_name(entry) && !is_record(name.as_ref()) || is_script_name(entry) {
            self.note_and_search(entry, Learned::Config);
        }
    }

    pub(super) fn search(&mut self, path: &Path, kind: Learned) {
        if path.is_dir() {
            self.search_folder(path, 1);
        } else if kind == Learned::Sourced || Syntax::of(path) == Syntax::Shell {
            self.search_shell(path, kind);
        } else {
            self.search_settings(path);
        }
    }

    pub(super) fn search_folder(&mut self, folder: &Path, depth: usize) {
        for (entry, kind) in self.list(folder) {
            let is_installed =
                entry.file_name().is_some_and(|name| name == "node_modules" || name == ".git");
            if is_installed
                || self.places().is_writable(&entry) && !self.places().is_in_tools_state(&entry)
            {
                continue;
            }
            if kind.is_dir() && depth < LINK_DEPTH && !self.places().is_hidden(&entry) {
                self.search_folder(&entry, depth + 1);
            } else if kind.is_symlink() && self.places().is_readable(&entry) {
                // A linked folder may hold data as well, unless it is one of the agent's own.
                let is_mixed = entry.is_dir() && !self.places().is_in_agents_folder(&entry);
                self.note_and_search(
                    &entry,
                    if is_mixed { Learned::ToolsFolder } else { Learned::Config },
                );
            } else if kind.is_file() && depth == 1 && self.places().is_readable(&entry) {
                self.unsearched.push_back((entry, Learned::Config));
            }
        }
    }

    /// A shell's file names much that is nobody's business, so only what it runs counts.
    fn search_shell(&mut self, file: &Path, kind: Learned) {
        let Some(text) = self.text(file, MAX_SETTINGS) else { return };
        self.find_proxies(&text);
        for mention in Mentions::new(self.places().site(), file).in_text(&text) {
            if mention.is_included {
                if kind == Learned::Sourced {
                    self.guard_name(&mention.path);
                }
                for path in self.matches(&mention.path).iter().filter(|path| path.is_file()) {
                    self.note_and_search(path, kind);
                }
            } else if mention.line.contains("PATH") && mention.path.ends_with("bin") {
                self.path_folder(&mention.path);
            } else if !mention.is_near_secret && !mention.line.starts_with("alias") {
                self.program(&mention.path);
            }
        }
    }

    /// Whatever comes to have this name will be sourced. Its last part may hold a wildcard.
    fn guard_name(&mut self, pattern: &Path) {
        let folder = pattern.parent().and_then(|folder| self.resolve(folder));
        if let Some((folder, name)) = folder.zip(pattern.file_name()) {
            self.engine.places_mut().learn(&folder.join(name), Learned::SourcedName);
            self.found.paths.push((folder.join(name), Learned::SourcedName));
        }
    }

    /// Programs keep lists of the user's documents in JSON, so that names nothing here.
    fn search_settings(&mut self, file: &Path) {
        let is_written_by_hand =
            is_script_name(file) || is_settings_name(file) && Syntax::of(file) != Syntax::Json;
        let Some(text) = is_written_by_hand.then(|| self.text(file, MAX_SETTINGS)).flatten() else {
            return;
        };
        self.find_proxies(&text);
        let places = self.places();
        let written = places.as_written(file);
        let own_folder = places.tools_folder(written).filter(|folder| *folder != written);
        let base = own_folder.or(file.parent()).unwrap_or(file);
        let mut mentions = Mentions::new(places.site(), file).including_from(base).in_text(&text);
        mentions.retain(|mention| !self.find_roots(mention));
        for mention in mentions
            .iter()
            .filter(|mention| !mention.is_near_secret && !is_record(mention.line.as_ref()))
        {
            for path in self.matches(&mention.path).iter().filter(|path| path.is_file()) {
                if is_program(path) {
                    self.program(path);
                } else if mention.is_included && self.places().is_among_keys(path) {
                    self.settings_among_keys(path);
                } else if mention.is_included || is_settings_name(path) || is_script_name(path) {
                    self.note_and_search(path, Learned::Config);
                }
            }
        }
    }

    /// An include with a wildcard may take in the keys too.
    fn settings_among_keys(&mut self, file: &Path) {
        let Ok(content) = crate::files::read_file(file, MAX_SETTINGS) else { return };
        let is_setting = |line: &str| {
            let mut words = line.split([' ', '\t', '=']).filter(|word| !word.is_empty());
            let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric());
            words.next().is_none_or(|first| {
                first.starts_with('#') || is_name(first) && words.next().is_some()
            })
        };
        if str::from_utf8(&content).is_ok_and(|text| text.lines().all(is_setting)) {
            self.note_and_search(file, Learned::SettingsAmongKeys);
        }
    }

    /// What `pattern` names. Only its last part may hold a wildcard.
    fn matches(&mut self, pattern: &Path) -> Vec<PathBuf> {
        let name = pattern.file_name().unwrap_or_default().to_string_lossy();
        let (Some(folder), true) = (pattern.parent(), name.contains(['*', '?', '{'])) else {
            return vec![pattern.to_owned()];
        };
        let entries = self.list(folder).into_iter().map(|(entry, _)| entry);
        let is_match = |entry: &PathBuf| {
            let found = entry.file_name().unwrap_or_default().as_encoded_bytes();
            fast_glob::glob_match(&*name, found) && found.starts_with(b".") == name.starts_with('.')
        };
        entries.filter(is_match).collect()
    }
}
