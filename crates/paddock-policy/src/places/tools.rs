//! Where programs live, and where they keep their settings and state. No tool is known by name here.

use std::path::{Path, PathBuf};

use paddock_secrets::config::Syntax;

use super::lookup::Places;
use super::place::{Guard, Region, Zone};
use super::rule::Rule;
use super::scrubbing::is_version;
use crate::pattern::bytes;

const SETTINGS: &str =
    "toml yaml yml json jsonc json5 ini conf cfg cnf config xml properties hcl kdl ron edn";
/// Folders of what a tool has installed.
const INSTALLED: &str = "bin lib lib64 libexec node_modules site-packages plugins";
const PACKAGES: &str = "whl jar gem crate conda nupkg";
/// The folders in `~/.local` that all tools share.
const SHARED: &str = "bin sbin lib lib64 libexec include share state etc opt src var man";
/// Words in the names of what a tool keeps about its user's doings.
const RECORDS: &str =
    "history hist hst log logs session sessions cookies recent recents chats conversations";
/// Folders beside installed programs whose content can be fetched or made again.
const DISPOSABLE: &str = "cache caches .cache tmp temp .tmp pkgs downloads logs log locks";

impl Places {
    /// The hidden folder or file, right in the home folder, or the entry of `~/.local` or one of XDG's, that `path` lies in.
    /// A package store beside installed programs counts too.
    pub fn tools_folder<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let bases = ["$XDG_CONFIG_HOME", "$XDG_DATA_HOME"].map(|base| self.site.expand(base).0);
        path.ancestors().find(|folder| {
            let is_hidden =
                folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            let is_shared = || bases.iter().any(|base| base.starts_with(folder));
            let is_in_local = |parent: &Path| {
                parent.ends_with(".local")
                    && parent.parent() == Some(&self.site.home)
                    && folder
                        .file_name()
                        .is_some_and(|name| !is_among(SHARED, name.as_encoded_bytes()))
            };
            self.package_stores.iter().any(|store| store == folder)
                || folder.parent().is_some_and(|parent| {
                    bases.iter().any(|base| base == parent)
                        || (parent == self.site.home && is_hidden || is_in_local(parent))
                            && !is_shared()
                })
        })
    }

    /// Whether tools' folders lie in `path`, or in a folder beneath it.
    pub(crate) fn is_base_of_tools(&self, path: &Path) -> bool {
        ["$XDG_CONFIG_HOME", "$XDG_DATA_HOME"]
            .iter()
            .any(|base| self.site.expand(base).0.starts_with(path))
    }

    /// Whether `folder` is a tool's own, and has no overlay yet.
    pub fn is_at_top_of_tools(&self, folder: &Path) -> bool {
        self.tools_folder(folder) == Some(folder) && !self.look_up(folder).is_overlaid
    }

    pub(super) fn is_in_config_home(&self, path: &Path) -> bool {
        path.starts_with(self.site.expand("$XDG_CONFIG_HOME").0)
    }

    /// The largest folder around `path` that holds only a tool's state, and so could be private.
    pub(crate) fn state_folder<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let top = self.tools_folder(path)?;
        let is_meant_to_be_real = |rule: &Rule| {
            !matches!(
                rule,
                Rule::ToolsFolder(_)
                    | Rule::Readable(_)
                    | Rule::Region(_)
                    | Rule::ConfigFile
                    | Rule::Read
                    | Rule::Noise
            )
        };
        let is_state = |folder: &&Path| {
            let place = self.look_up(folder);
            matches!(place.zone, Zone::Elsewhere | Zone::Readable)
                && place.guard.is_none()
                && !place.is_agents
                && (!place.holds_programs || folder.strip_prefix(top).is_ok_and(is_disposable))
                && !self.tree.any_beneath(folder, &is_meant_to_be_real)
        };
        path.ancestors().take_while(|folder| folder.starts_with(top)).filter(is_state).last()
    }

    /// Whether a change at `path` is one that installing a program makes.
    pub(crate) fn is_for_programs(&self, path: &Path) -> bool {
        let place = self.look_up(path);
        let is_on_path = || {
            // An installer may draft its files in a folder of their own there.
            let mut above = path.ancestors().take(3);
            above.any(|folder| folder.ends_with("bin") || self.is_on_path(folder))
        };
        let leads_there =
            || place.anchor && self.tree.any_beneath(path, &|rule| matches!(rule, Rule::Programs));
        matches!(place.zone, Zone::Elsewhere | Zone::Readable)
            && (place.holds_programs || leads_there())
            && place.guard.is_none_or(|guard| guard == Guard::RunsLater && is_on_path())
    }

    pub(super) fn is_on_path(&self, folder: &Path) -> bool {
        self.site
            .variables
            .get("PATH")
            .is_some_and(|all| std::env::split_paths(all).any(|listed| listed == folder))
    }

    /// The folder that holds all that the program at `path` needs, if it has one of its own.
    pub fn home_of_program(&self, path: &Path, exists: &dyn Fn(&Path) -> bool) -> Option<PathBuf> {
        let home = &self.site.home;
        let is_its_own = |folder: &&Path| {
            !home.starts_with(folder)
                && !self.site.expand("$XDG_DATA_HOME").0.starts_with(folder)
                && self.site.expand("$XDG_CONFIG_HOME").0 != *folder
        };
        let has =
            |folder: &Path, names: &str| names.split(' ').any(|name| exists(&folder.join(name)));
        let is_hidden = |folder: &Path| self.tools_folder(folder).is_some();
        let is_versioned = |folder: &Path| {
            folder.file_name().is_some_and(|name| is_version(name.as_encoded_bytes()))
        };
        let folder = path.parent().filter(is_its_own)?;
        let modules = path.ancestors().filter(|above| above.ends_with("node_modules")).last();
        let prefix = folder.parent().filter(is_its_own).filter(|prefix| {
            // People keep a `bin` beside their own work too.
            let holds_work = has(prefix, ".git src") || prefix.parent() == Some(home);
            let is_installed = has(prefix, "pyvenv.cfg conda-meta")
                || has(prefix, "lib lib64 libexec") && (is_hidden(prefix) || !holds_work)
                || is_versioned(prefix);
            (folder.ends_with("bin") || folder.ends_with("sbin")) && is_installed
        });
        let alone = (is_hidden(folder) && self.tools_folder(folder) != Some(folder)
            || is_versioned(folder))
        .then_some(folder);
        modules.or(prefix).or(alone).map(Path::to_owned)
    }
}

/// Whether what lies at `beneath` in a tool's folder is part of how the tool is set up, and not data.
pub(super) fn is_set_up(beneath: &[u8], region: Region) -> bool {
    let path = Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(beneath));
    let depth = beneath.iter().filter(|&&byte| byte == b'/').count();
    let is_installed = || {
        beneath.split(|&byte| byte == b'/').skip(1).take(2).any(|name| is_among(INSTALLED, name))
    };
    let is_package =
        || path.extension().is_some_and(|ending| is_among(PACKAGES, ending.as_encoded_bytes()));
    // Tools keep their data in JSON too.
    let is_settings = || {
        is_settings_name(path)
            && (depth <= 1 || Syntax::of(path) != Syntax::Json || is_called_settings(path))
    };
    match region {
        _ if is_installed() || is_package() => true,
        _ if is_record(path) || is_called_secret(path) => false,
        Region::Config => true,
        _ => depth == 0 || is_settings() || depth <= 3 && is_script_name(path),
    }
}

/// Deeper in a tool's folder, `cache` and `log` are the names of packages.
fn is_disposable(beneath: &Path) -> bool {
    let names: Vec<_> = beneath.iter().map(|name| name.as_encoded_bytes()).collect();
    match names[..] {
        [name] => is_among(DISPOSABLE, name),
        [above, name] => is_among(DISPOSABLE, name) && !is_among(INSTALLED, above),
        _ => false,
    }
}

/// Such a file may hold a bare value, which no scrubber could tell from a setting.
fn is_called_secret(path: &Path) -> bool {
    let is_code = is_script_name(path);
    super::is_secret_name(path)
        || !is_code && paddock_secrets::speaks_of_secrets(&path.to_string_lossy())
}

/// Whether `path` is named as settings are.
pub fn is_settings_name(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().as_encoded_bytes();
    is_among(SETTINGS, extension)
        || is_called_settings(path) && extension.is_empty()
        || bytes(path).ends_with(b"rc")
}

/// Whether `path` is named as source code is.
pub fn is_script_name(path: &Path) -> bool {
    matches!(Syntax::of(path), Syntax::Shell | Syntax::Code)
}

/// Whether a name in `path` says that it is a history, a log or the like.
pub fn is_record(path: &Path) -> bool {
    let lower = bytes(path).to_ascii_lowercase();
    let mut words = lower.split(|byte| !byte.is_ascii_alphabetic());
    !is_script_name(path) && words.any(|word| is_among(RECORDS, word) || word.ends_with(b"history"))
}

/// The names that a program could have whose settings are called `name`: `.foorc`, `foo.toml`, `.foo.d`.
pub fn program_named_by(name: &str) -> Vec<&str> {
    let name = name.strip_prefix('.').unwrap_or(name);
    let stem = name.split('.').next().unwrap_or(name);
    let first_word = name.split(['.', '-', '_']).next().unwrap_or(name);
    let mut names = vec![name, stem, first_word];
    names.extend(
        ["rc", "config", "init"].iter().filter_map(|ending| first_word.strip_suffix(ending)),
    );
    names.retain(|name| !name.is_empty());
    names.dedup();
    names
}

fn is_called_settings(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().as_encoded_bytes();
    [&b"config"[..], b"settings", b"preferences", b"prefs", b"options"]
        .iter()
        .any(|word| stem.ends_with(word))
}

fn is_among(words: &str, word: &[u8]) -> bool {
    words.split(' ').any(|known| known.as_bytes() == word)
}
