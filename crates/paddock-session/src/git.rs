//! What git says about the workspace's files. Its files are read, and git itself is never run.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use paddock_policy::places::{Site, is_secret_name};
use paddock_policy::{GitUse, code};

use crate::links::Links;
use crate::read_file;

const MAX_INDEX: u64 = 1 << 30;
const MAX_INCLUDES: usize = 64;
/// What marks an installed hook as a manager's, and the files whose commands that hook runs.
const HOOK_MANAGERS: [(&str, &str); 2] = [
    (".pre-commit-config.yaml", ".pre-commit-config.yaml"),
    (
        "lefthook",
        "lefthook.yml lefthook.yaml lefthook.toml lefthook.json lefthook-local.yml \
        .lefthook.yml .lefthook.yaml .lefthook.toml .lefthook.json .lefthook-local.yml",
    ),
];
const MANAGED_HOOKS: [&str; 3] = ["pre-commit", "commit-msg", "pre-push"];

pub struct Git {
    workspace: PathBuf,
    dir: PathBuf,
    /// Opened at the start, and read only if it is needed or about to be overwritten.
    index: Option<File>,
    tracked: OnceLock<HashSet<PathBuf>>,
    named: OnceLock<HashMap<PathBuf, GitUse>>,
}

impl Git {
    pub fn open(site: &Site) -> Self {
        let workspace = site.workspace.clone().unwrap_or_default();
        let pointer =
            read_file(&workspace.join(".git"), 8192).ok().filter(|_| !site.git_dirs.is_empty());
        let named = pointer.as_deref().and_then(|text| text.trim_ascii().strip_prefix(b"gitdir: "));
        let dir = workspace.join(OsStr::from_bytes(named.unwrap_or(b".git")));
        let index = site.workspace.as_ref().and_then(|_| open_index(&dir));
        Self { workspace, dir, index, tracked: OnceLock::new(), named: OnceLock::new() }
    }

    /// The files with a secret's name that were tracked at the start.
    pub fn tracked(&self) -> &HashSet<PathBuf> {
        self.tracked.get_or_init(|| {
            self.index.as_ref().and_then(|index| self.secret_names(index)).unwrap_or_default()
        })
    }

    /// Those of them in `folder`, if any name has made it necessary to read the index.
    pub fn tracked_in<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        self.tracked.get().into_iter().flatten().filter(move |path| path.starts_with(folder))
    }

    /// The same, going by the index as it is now.
    pub fn tracked_now(&self) -> HashSet<PathBuf> {
        open_index(&self.dir).and_then(|index| self.secret_names(&index)).unwrap_or_default()
    }

    fn secret_names(&self, index: &File) -> Option<HashSet<PathBuf>> {
        let mut bytes = Vec::new();
        index.take(MAX_INDEX).read_to_end(&mut bytes).ok()?;
        let format = entries(&self.dir.join("config"))
            .into_iter()
            .find(|(key, _)| key == "extensions.objectformat");
        let hash = if format.is_some_and(|(_, name)| name == "sha256") {
            gix_index::hash::Kind::Sha256
        } else {
            gix_index::hash::Kind::Sha1
        };
        let options = gix_index::decode::Options {
            thread_limit: Some(1),
            alloc_limit_bytes: Some(MAX_INDEX as usize),
            ..Default::default()
        };
        let (state, _) =
            gix_index::State::from_bytes(&bytes, std::time::UNIX_EPOCH.into(), hash, options)
                .ok()?;
        let paths =
            state.entries().iter().map(|entry| Path::new(OsStr::from_bytes(entry.path(&state))));
        Some(
            paths
                .filter(|path| is_secret_name(path))
                .map(|path| self.workspace.join(path))
                .collect(),
        )
    }

    /// What git does with `path`, if the config or a link among the hooks names it or its folder.
    pub fn use_of(&self, path: &Path, site: &Site) -> Option<GitUse> {
        let named = self.named.get_or_init(|| self.find_named(site));
        let in_hooks = || {
            named.get(path.parent()?).filter(|usage| {
                **usage == GitUse::Runs && path.extension().is_none_or(|e| e != "sample")
            })
        };
        (!named.is_empty()).then(|| named.get(path).or_else(in_hooks).copied())?
    }

    fn find_named(&self, site: &Site) -> HashMap<PathBuf, GitUse> {
        let (mut named, mut links) = (HashMap::new(), Links::default());
        let common = site.git_dirs.first().unwrap_or(&self.dir);
        let hooks = common.join("hooks");
        let listed = fs::read_dir(&hooks)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|hook| hook.file_type().is_ok_and(|kind| kind.is_symlink()));
        for link in listed.map(|hook| hook.path()).chain(hooks.is_symlink().then_some(hooks)) {
            named.insert(links.resolve(&link).0, GitUse::Runs);
        }
        for (manager, configs) in HOOK_MANAGERS {
            let is_installed = MANAGED_HOOKS.iter().any(|hook| {
                let script = read_file(&common.join("hooks").join(hook), 64 << 10);
                script.is_ok_and(|script| String::from_utf8_lossy(&script).contains(manager))
            });
            let configs = configs.split(' ').filter(|_| is_installed);
            named.extend(configs.map(|name| (self.workspace.join(name), GitUse::Runs)));
        }
        // The project's own config may guard more, but only the user's may make more readable.
        let user =
            ["~/.gitconfig", "$XDG_CONFIG_HOME/git/config"].map(|path| (site.expand(path).0, true));
        let mut configs: Vec<_> =
            user.into_iter().chain([(common.join("config"), false)]).collect();
        for _ in 0..MAX_INCLUDES {
            let Some((config, is_users)) = configs.pop() else { break };
            for (key, value) in entries(&config) {
                let is_include = key.starts_with("include") && key.ends_with(".path");
                let (usage, base) = match key.as_str() {
                    _ if is_include => (GitUse::Runs, config.parent().unwrap_or(&config)),
                    "core.hookspath" => (GitUse::Runs, self.workspace.as_path()),
                    "core.excludesfile"
                    | "core.attributesfile"
                    | "commit.template"
                    | "gpg.ssh.allowedsignersfile"
                    | "http.sslcainfo" => (GitUse::Reads, self.workspace.as_path()),
                    _ => continue,
                };
                let written = value
                    .strip_prefix("~/")
                    .map_or_else(|| base.join(&value), |rest| site.home.join(rest));
                let written = paddock_policy::pattern::normalize(&written, &written);
                let path = links.resolve(&written).0;
                let is_projects = |path: &Path| {
                    site.workspace.as_ref().is_some_and(|workspace| path.starts_with(workspace))
                };
                if is_projects(&path) || is_users && !is_projects(&written) {
                    configs.extend(is_include.then(|| (path.clone(), is_users)));
                    named.insert(path, usage);
                }
            }
        }
        let runs = named.iter().filter(|(_, usage)| **usage == GitUse::Runs);
        let above = runs.flat_map(|(path, _)| {
            path.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.workspace))
        });
        for folder in above.map(Path::to_owned).collect::<Vec<_>>() {
            named.entry(folder).or_insert(GitUse::LeadsTo);
        }
        named
    }
}

fn open_index(dir: &Path) -> Option<File> {
    File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW)
        .open(dir.join("index"))
        .ok()
}

/// The entries of a git config file, or none if it cannot be read.
pub fn entries(path: &Path) -> Vec<(String, String)> {
    read_file(path, 1 << 20)
        .ok()
        .and_then(|content| code::git_entries(&content))
        .unwrap_or_default()
}
