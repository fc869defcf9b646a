//! Which folders are to be private in this home, and what within them must stay real.

use std::path::{Path, PathBuf};

use paddock_base::make_private;
use paddock_policy::Settings;
use paddock_policy::places::SessionPaths;
use paddock_policy::places::caches::{CACHES, Cache};

use super::is_within;
use crate::files::read_file;
use crate::links::Links;

/// User-level settings that move a cache, each with its keys and the variables that mean the same.
const MOVING: [(&str, &[(&str, &str)]); 3] = [
    ("$XDG_CONFIG_HOME/pnpm/rc", &[("store-dir", "npm_config_store_dir")]),
    ("~/.npmrc", &[("cache", "npm_config_cache"), ("store-dir", "npm_config_store_dir")]),
    (
        "$XDG_CONFIG_HOME/go/env",
        &[("GOPATH", "GOPATH"), ("GOMODCACHE", "GOMODCACHE"), ("GOCACHE", "GOCACHE")],
    ),
];

pub struct Plan {
    pub caches: Vec<Found>,
    /// Those of the agent's own.
    pub agents: Vec<PathBuf>,
    /// The tools' own folders that earlier sessions have made private.
    pub tools: Vec<PathBuf>,
    /// What the session is meant to change for real.
    real: Vec<PathBuf>,
}

/// A cache in this home. Its paths are canonical.
pub struct Found {
    pub cache: &'static Cache,
    pub home: PathBuf,
    pub folders: Vec<PathBuf>,
    /// Whether its folders are there, or are worth making.
    is_used: bool,
}

impl Plan {
    pub fn new(site: &SessionPaths, settings: &Settings, mut tools: Vec<PathBuf>) -> Self {
        let mut links = Links::default();
        let mut resolve = |pattern: &str| match site.expand(pattern) {
            (root, None) => links.resolve(&root),
            (root, Some(_)) => (links.resolve(&root).0.join("*"), false),
        };
        let granted = settings.files.write.iter().chain(&settings.files.delete);
        let granted =
            granted.chain(&settings.agent.state).map(|pattern| resolve(pattern.as_str()).0);
        let mut real: Vec<_> = granted.collect();
        let work: Vec<_> = site.workspace.iter().chain(&site.git_dirs).cloned().collect();
        let is_wanted = |folder: &PathBuf| {
            !real.contains(folder) && !is_within(folder, &work) && !site.home.starts_with(folder)
        };

        let mut caches = Vec::new();
        for cache in CACHES {
            let (home, exists) = resolve(cache.home);
            let folders = cache.folders().into_iter().map(|folder| resolve(&folder).0);
            let folders: Vec<_> = folders.filter(is_wanted).collect();
            // Tools go to these whatever the variables say.
            let is_fixed = cache.is_general() || cache.home == "$npm_config_cache";
            let is_used = exists || is_fixed || cache.home == "$PNPM_HOME" && uses_pnpm(site);
            caches.extend((!folders.is_empty()).then_some(Found { cache, home, folders, is_used }));
        }
        let agents = settings.agent.private.iter().map(|pattern| resolve(pattern.as_str()).0);
        let agents = agents.filter(is_wanted).collect();
        tools.retain(|folder| {
            is_wanted(folder) && folder.canonicalize().is_ok_and(|real| real == *folder)
        });
        let socket = site.variables.get("SSH_AUTH_SOCK").map(|path| resolve(path));
        real.extend(socket.filter(|(_, exists)| *exists).map(|(path, _)| path));
        real.extend(work);
        real.extend(
            site.paddocks.iter().filter(|path| path.exists() && !path.is_symlink()).cloned(),
        );
        Self { caches, agents, tools, real }
    }

    /// The folders that get an overlay where they can, none within another.
    pub fn folders(&self) -> Vec<PathBuf> {
        let caches = self.caches.iter().filter(|found| found.is_used);
        let folders =
            caches.flat_map(|found| &found.folders).chain(&self.agents).chain(&self.tools);
        // Only what exists can be excepted.
        let hides_grant = |folder: &&PathBuf| {
            self.real.iter().any(|real| real.starts_with(folder) && !real.exists())
        };
        outermost(folders.filter(|folder| !hides_grant(folder)).cloned().collect())
    }

    /// The same, after making those that are missing.
    pub fn make_folders(&self) -> Vec<PathBuf> {
        let mut folders = self.folders();
        folders.retain(|folder| folder.is_dir() || make_private(folder).is_ok());
        folders
    }

    pub fn exceptions(&self, overlaid: &[PathBuf]) -> Vec<PathBuf> {
        outermost(self.real.iter().filter(|real| is_within(real, overlaid)).cloned().collect())
    }
}

fn outermost(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    paths
}

/// pnpm holds a project to the path of its store, which must therefore be the real one from the start.
fn uses_pnpm(site: &SessionPaths) -> bool {
    let holds =
        |name: &str| site.workspace.as_ref().is_some_and(|workspace| workspace.join(name).exists());
    let is_installed = || {
        let mut folders = site.variables.get("PATH").into_iter().flat_map(|path| path.split(':'));
        folders.any(|folder| Path::new(folder).join("pnpm").exists())
    };
    holds("pnpm-lock.yaml") || holds("pnpm-workspace.yaml") || is_installed()
}

/// Has `site` find the caches where the tools' own settings put them.
pub fn follow_tools_settings(site: &mut SessionPaths) {
    for (file, keys) in MOVING {
        let Ok(content) = read_file(&site.expand(file).0, 1 << 20) else { continue };
        let text = String::from_utf8_lossy(&content);
        for (key, value) in text.lines().rev().filter_map(|line| line.split_once('=')) {
            let Some((_, variable)) = keys.iter().find(|(known, _)| *known == key.trim()) else {
                continue;
            };
            let value = value.trim().trim_matches('"').replace("${HOME}", "~");
            if value.starts_with(['/', '~']) {
                let folder = site.expand(&value).0.display().to_string();
                site.variables.entry((*variable).into()).or_insert(folder);
            }
        }
    }
}
