//! What git says about the workspace's files. Its files are read, and git itself is never run.

mod commits;
pub mod remotes;
pub mod submodules;
mod tracked;

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use paddock_policy::places::SessionPaths;
use paddock_policy::{GitUse, code};
use paddock_store::marks::PathSet;

use self::commits::Commits;
use self::remotes::Remotes;
use self::tracked::Tracked;
use crate::files::read_file;
use crate::links::Links;

const MAX_INCLUDES: usize = 64;
/// What marks an installed hook as a manager's, and the files whose commands that hook runs.
const HOOK_MANAGERS: [(&str, &str); 2] = [
    (".pre-commit-config.yaml", ".pre-commit-config.yaml"),
    (
        "lefthook",
        "lefthook.yml lefthook.yaml lefthook.toml lefthook.json lefthook.jsonc \
        .lefthook.yml .lefthook.yaml .lefthook.toml .lefthook.json .lefthook.jsonc \
        .config/lefthook.yml .config/lefthook.yaml .config/lefthook.toml .config/lefthook.json",
    ),
];
const MANAGED_HOOKS: [&str; 3] = ["pre-commit", "commit-msg", "pre-push"];

pub struct Git {
    workspace: PathBuf,
    /// Whether the workspace was a work tree at the start.
    pub is_work_tree: bool,
    pub tracked: Tracked,
    pub commits: Commits,
    named: OnceLock<Named>,
    remotes: Remotes,
    config: OnceLock<PathBuf>,
}

/// What git's config and hooks name.
#[derive(Default)]
struct Named {
    uses: HashMap<PathBuf, GitUse>,
    /// Further config and stores of credentials, also where that makes them no more readable.
    config: HashSet<PathBuf>,
}

impl Git {
    pub fn open(site: &SessionPaths, state_dir: &Path) -> Self {
        let workspace = site.workspace.clone().unwrap_or_default();
        let is_work_tree =
            site.workspace.is_some() && workspace.join(".git").symlink_metadata().is_ok();
        let git_dir = site.git_dirs.first().cloned().unwrap_or_else(|| workspace.join(".git"));
        Self {
            tracked: Tracked::new(state_dir, &workspace),
            commits: Commits::new(state_dir, &git_dir, &site.outside(&git_dir)),
            workspace,
            is_work_tree,
            named: OnceLock::new(),
            remotes: Remotes::default(),
            config: OnceLock::new(),
        }
    }

    /// Whether git's config includes `path`, or has git store credentials there.
    pub fn is_config(&self, path: &Path, site: &SessionPaths) -> bool {
        let config = &self.named.get_or_init(|| self.find_named(site)).config;
        !config.is_empty() && config.contains(path)
    }

    /// What git does with `path`, if the config or a link among the hooks names it or its folder.
    pub fn use_of(&self, path: &Path, site: &SessionPaths) -> Option<GitUse> {
        let named = &self.named.get_or_init(|| self.find_named(site)).uses;
        let in_hooks = || {
            named.get(path.parent()?).filter(|usage| {
                **usage == GitUse::Runs && path.extension().is_none_or(|e| e != "sample")
            })
        };
        (!named.is_empty()).then(|| named.get(path).or_else(in_hooks).copied())?
    }

    /// Whether `path` lies in a repository on this machine that the workspace pushes to, or on the
    /// way there.
    pub fn leads_to_remote(&self, path: &Path, site: &SessionPaths) -> Option<bool> {
        let config = self.config.get_or_init(|| self.common_dir(site).join("config"));
        Some(site.workspace.is_some() && self.remotes.leads_to_one(config, path, site)?)
    }

    fn common_dir(&self, site: &SessionPaths) -> PathBuf {
        site.git_dirs.first().cloned().unwrap_or_else(|| dir_of(&self.workspace))
    }

    fn find_named(&self, site: &SessionPaths) -> Named {
        let mut named = Named::default();
        let mut links = Links::default();
        let common = self.common_dir(site);
        self.find_hooks(&common.join("hooks"), &mut named, &mut links);
        // The project's own config may guard more, but only the user's may make more readable.
        let system =
            site.variables.get("GIT_CONFIG_SYSTEM").map_or("/etc/gitconfig", String::as_str);
        let user = ["~/.gitconfig", "$XDG_CONFIG_HOME/git/config", "$GIT_CONFIG_GLOBAL", system];
        let mut configs: Vec<_> = user.map(|path| (site.expand(path).0, true)).into();
        configs.extend(["config", "config.worktree"].map(|name| (common.join(name), false)));
        for _ in 0..MAX_INCLUDES {
            let Some((config, is_users)) = configs.pop() else { break };
            for (key, value) in entries(&config) {
                let is_include = key.starts_with("include") && key.ends_with(".path");
                let store = key.starts_with("credential.").then(|| store_file(&value)).flatten();
                let (usage, base) = match key.as_str() {
                    _ if is_include => (GitUse::Runs, config.parent().unwrap_or(&config)),
                    "core.hookspath" => (GitUse::Runs, self.workspace.as_path()),
                    "core.excludesfile"
                    | "core.attributesfile"
                    | "commit.template"
                    | "gpg.ssh.allowedsignersfile"
                    | "http.sslcainfo" => (GitUse::Reads, self.workspace.as_path()),
                    _ if store.is_some() => (GitUse::Reads, self.workspace.as_path()),
                    _ => continue,
                };
                let value = store.unwrap_or(&value);
                let in_home = value.strip_prefix("~/").or_else(|| value.strip_prefix("$HOME/"));
                let written = in_home.map_or_else(|| base.join(value), |rest| site.home.join(rest));
                let written = paddock_policy::pattern::normalize(&written, &written);
                let path = links.resolve(&written).0;
                if is_include || store.is_some() {
                    named.config.insert(path.clone());
                }
                let is_projects = |path: &Path| {
                    site.workspace.as_ref().is_some_and(|workspace| path.starts_with(workspace))
                };
                let is_users = is_users && !is_projects(&written);
                configs.extend(is_include.then(|| (path.clone(), is_users)));
                if is_projects(&path) || is_users {
                    named.uses.insert(path, usage);
                }
            }
        }
        let runs = named.uses.iter().filter(|(_, usage)| **usage == GitUse::Runs);
        let above = runs.flat_map(|(path, _)| {
            path.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.workspace))
        });
        for folder in above.map(Path::to_owned).collect::<Vec<_>>() {
            named.uses.entry(folder).or_insert(GitUse::LeadsTo);
        }
        named
    }

    /// What the links among the hooks lead to, and the config of the managers that have installed one.
    fn find_hooks(&self, hooks: &Path, named: &mut Named, links: &mut Links) {
        let listed = fs::read_dir(hooks)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|hook| hook.file_type().is_ok_and(|kind| kind.is_symlink()));
        for link in
            listed.map(|hook| hook.path()).chain(hooks.is_symlink().then(|| hooks.to_owned()))
        {
            named.uses.insert(links.resolve(&link).0, GitUse::Runs);
        }
        for (manager, configs) in HOOK_MANAGERS {
            let is_installed = MANAGED_HOOKS.iter().any(|hook| {
                let script = read_file(&hooks.join(hook), 64 << 10);
                script.is_ok_and(|script| String::from_utf8_lossy(&script).contains(manager))
            });
            let configs = configs.split(' ').filter(|_| is_installed);
            named.uses.extend(configs.map(|name| (self.workspace.join(name), GitUse::Runs)));
        }
    }
}

/// A copy of a repository must show as little as it does. `top` is the workspace's own, and each of
/// `all` has an index. Both give the original and then its copy.
pub fn copy_marks(
    state_dir: &Path,
    top: [&Path; 2],
    all: &[[PathBuf; 2]],
) -> paddock_store::Result<()> {
    let [from, to] = top.map(|git_dir| PathSet::commits(state_dir, git_dir));
    from.copy_to(&to)?;
    for pair in all {
        if let [Some(from), Some(to)] = pair.each_ref().map(|git_dir| tracked::identity(git_dir)) {
            PathSet::tracked(state_dir, &from).copy_to(&PathSet::tracked(state_dir, &to))?;
        }
    }
    Ok(())
}

/// The file in a helper such as `store --file ~/tokens`.
fn store_file(helper: &str) -> Option<&str> {
    let file = helper.strip_prefix("store")?.trim_start().strip_prefix("--file")?;
    Some(file.trim_matches(['=', ' ', '"', '\'']))
}

/// The git directory of the work tree at `root`.
pub fn dir_of(root: &Path) -> PathBuf {
    let pointer = read_file(&root.join(".git"), 8192).ok();
    let named = pointer.as_deref().and_then(|text| text.trim_ascii().strip_prefix(b"gitdir: "));
    paddock_policy::pattern::normalize(root, OsStr::from_bytes(named.unwrap_or(b".git")).as_ref())
}

/// The entries of a git config file, or none if it cannot be read.
pub fn entries(path: &Path) -> Vec<(String, String)> {
    read_file(path, 1 << 20)
        .ok()
        .and_then(|content| code::git_entries(&content))
        .unwrap_or_default()
}

/// Whether `path` is one of git's locks. A work tree may lie within `.git`, and its `Cargo.lock` is no such lock.
pub fn is_lock(path: &Path) -> bool {
    let Some(locked) = path.as_os_str().as_bytes().strip_suffix(b".lock") else { return false };
    let mut inside = locked.split(|&byte| byte == b'/').skip_while(|part| *part != b".git");
    let is_known = |name: &[u8]| {
        matches!(name, b"index" | b"config" | b"packed-refs" | b"shallow")
            || name.ends_with(b"HEAD")
    };
    inside.clone().last().is_some_and(is_known) || inside.any(|part| part == b"refs")
}
