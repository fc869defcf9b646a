//! Files that are partly code: which changes to them would run something later.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use crate::pattern::normalize;
use crate::places::{Site, git_dir_of};
use crate::text::wildcard;

/// The largest such file whose content is judged. A larger one is asked about.
pub const MAX_BYTES: usize = 64 << 20;

/// The most that the keys of one file may take, spelled out in full. Each repeats the names above
/// it, so a small file could otherwise fill the memory.
const MAX_KEY_BYTES: usize = 16 << 20;

/// The format of a file that is partly code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeFile {
    /// Git's config.
    GitConfig,
    /// A `.git` file, which names the real git directory.
    GitPointer,
    /// `commondir`, which names the directory that holds config and hooks.
    GitCommonDir,
    /// An agent's settings in JSON, with or without comments.
    AgentJson,
    /// An agent's settings in TOML.
    AgentToml,
}

/// Git keys that name no program and no other config.
const HARMLESS_GIT_KEYS: &str = "core.repositoryformatversion core.filemode core.bare
    core.logallrefupdates core.symlinks core.ignorecase core.precomposeunicode core.autocrlf
    core.eol core.safecrlf core.sparsecheckout* core.untrackedcache core.quotepath core.abbrev
    core.compression core.longpaths core.whitespace core.sharedrepository core.commentchar
    user.name user.email user.useconfigonly author.* committer.* init.defaultbranch
    remote.*.fetch remote.*.push remote.*.mirror remote.*.tagopt remote.*.prune remote.*.promisor
    remote.*.partialclonefilter remote.*.gh-resolved remote.*.followremotehead
    branch.*.merge branch.*.rebase branch.*.description branch.*.vscode-merge-base
    branch.*.gh-merge-base branch.autosetup* branch.sort submodule.*.active submodule.active
    submodule.*.branch submodule.recurse extensions.objectformat extensions.refstorage
    extensions.worktreeconfig extensions.relativeworktrees pull.rebase pull.ff push.default
    push.autosetupremote push.followtags fetch.prune* merge.ff merge.conflictstyle rebase.auto*
    rerere.* color.* advice.* status.* log.* index.* pack.* feature.* gc.auto* maintenance.auto
    commit.gpgsign commit.verbose tag.gpgsign tag.sort diff.renames diff.algorithm
    receive.denycurrentbranch receive.denynonfastforwards lfs.repositoryformatversion";

/// Git keys that name a repository, which is harmless unless it is spelled as a command.
const GIT_LOCATIONS: &str = "remote.*.url remote.*.pushurl submodule.*.url branch.*.remote
    branch.*.pushremote remote.pushdefault";

/// Keys in agents' settings, at any depth, that run a program or send the agent's key elsewhere.
const AGENT_CODE_KEYS: &str = "hooks *helper statusline filesuggestion mcpservers mcp_servers mcp
    enableallprojectmcpservers enabledmcpjsonservers enabledplugins extraknownmarketplaces plugin
    env notify command *command awsauthrefresh awscredentialexport formatter lsp npm
    shell_environment_policy *baseurl *base_url env_key *apikey sandbox";

/// What in `new` could run later and was not already in `old`, if anything.
pub(crate) fn risky_change(
    kind: CodeFile,
    path: &Path,
    site: &Site,
    old: &[u8],
    new: &[u8],
) -> Option<String> {
    let entries = |content: &[u8]| match kind {
        _ if content.trim_ascii().is_empty() => Some(BTreeSet::new()),
        CodeFile::GitConfig => risky_git_entries(content, path),
        CodeFile::GitPointer | CodeFile::GitCommonDir => {
            let text = str::from_utf8(content).ok()?.trim_end_matches(['\n', '\r']);
            let safe = match kind {
                CodeFile::GitPointer => {
                    is_guarded_git_dir(text.strip_prefix("gitdir: ")?, path, site)
                }
                _ => text == "../.." && is_work_trees_own(path, site),
            };
            Some((!safe).then(|| ("the git directory".into(), text.into())).into_iter().collect())
        }
        CodeFile::AgentJson | CodeFile::AgentToml => {
            let mut walk = AgentWalk::default();
            walk.visit(&agent_settings(kind, content)?, false)?;
            Some(walk.found)
        }
    };
    let Some(after) = entries(new) else {
        return (old != new).then(|| "content that cannot be read".into());
    };
    let before = entries(old).unwrap_or_default();
    after.difference(&before).next().map(|(key, value)| format!("{key} to {value}"))
}

/// An agent's settings, whichever of the two formats they are in.
pub fn agent_settings(kind: CodeFile, content: &[u8]) -> Option<Value> {
    let text = str::from_utf8(content).ok()?.trim_start_matches('\u{feff}');
    match kind {
        CodeFile::AgentToml => toml::from_str(text).ok(),
        _ => jsonc_parser::parse_to_serde_value(text, &Default::default()).ok(),
    }
}

/// Every entry of a git config file as `(section.subsection.key, value)`.
pub fn git_entries(content: &[u8]) -> Option<Vec<(String, String)>> {
    let origin = gix_config::file::Metadata::api();
    let file =
        gix_config::File::from_bytes_no_includes(content, origin, Default::default()).ok()?;
    let (mut entries, mut room) = (Vec::new(), MAX_KEY_BYTES);
    for section in file.sections() {
        let mut prefix = section.header().name().to_string().to_ascii_lowercase();
        if let Some(subsection) = section.header().subsection_name() {
            prefix = format!("{prefix}.{subsection}");
        }
        for (key, value) in section.body() {
            let key = format!("{prefix}.{}", key.to_ascii_lowercase());
            room = room.checked_sub(key.len())?;
            entries.push((key, value.to_string()));
        }
    }
    Some(entries)
}

fn risky_git_entries(content: &[u8], path: &Path) -> Option<BTreeSet<(String, String)>> {
    let listed = |list: &str, key: &str| list.split_whitespace().any(|known| wildcard(known, key));
    let harmless = |(key, value): &(String, String)| {
        let is_command = value.starts_with('-') || value.contains("::") && !value.contains('[');
        let in_submodule = path.iter().any(|part| part == "modules");
        listed(HARMLESS_GIT_KEYS, key)
            || listed(GIT_LOCATIONS, key) && !is_command && !value.starts_with("ext")
            || key == "core.worktree" && in_submodule && stays_in_project(value, path)
    };
    Some(git_entries(content)?.into_iter().filter(|entry| !harmless(entry)).collect())
}

/// Whether `../..` from the `commondir` file at `path` is a git directory whose config is guarded.
pub(crate) fn is_work_trees_own(path: &Path, site: &Site) -> bool {
    let is_guarded = |common: &Path| {
        let around = git_dir_of(common).or(site
            .git_dirs
            .iter()
            .map(|dir| &**dir)
            .find(|dir| common.starts_with(dir)));
        around.is_some_and(|dir| dir == common || common.starts_with(dir.join("modules")))
    };
    let work_trees = path.ancestors().nth(2).filter(|folder| folder.ends_with("worktrees"));
    work_trees.and_then(Path::parent).is_some_and(is_guarded)
}

/// Whether the work tree that the git config at `config` names lies beside its git directory.
fn stays_in_project(worktree: &str, config: &Path) -> bool {
    let target = config.parent().map(|folder| normalize(folder, Path::new(worktree)));
    let project = git_dir_of(config).and_then(Path::parent);
    target.zip(project).is_some_and(|(target, project)| target.starts_with(project))
}

/// Whether the `.git` file at `pointer` may name `target`: a directory whose config is guarded,
/// reached through no name that the agent could turn into a link.
fn is_guarded_git_dir(target: &str, pointer: &Path, site: &Site) -> bool {
    let Some(folder) = pointer.parent() else { return false };
    if target.trim_start_matches("../").split('/').any(|part| part == "..") {
        return false;
    }
    let target = normalize(folder, Path::new(target));
    let own = site.workspace.iter().map(|workspace| workspace.join(".git"));
    let above = folder.ancestors().skip(1).map(|folder| folder.join(".git"));
    let mut git_dirs = site.git_dirs.iter().cloned().chain(own).chain(above);
    git_dirs.any(|dir| ["modules", "worktrees"].iter().any(|n| target.starts_with(dir.join(n))))
}

/// Collects what can run from an agent's settings.
#[derive(Default)]
struct AgentWalk {
    /// The dotted key of the value that is being visited.
    key: String,
    found: BTreeSet<(String, String)>,
    key_bytes: usize,
}

impl AgentWalk {
    /// `None` once the keys take too much.
    fn visit(&mut self, value: &Value, risky: bool) -> Option<()> {
        match value {
            Value::Object(members) => {
                let outer = self.key.len();
                for (name, member) in members {
                    let lower = name.to_ascii_lowercase();
                    let is_code =
                        AGENT_CODE_KEYS.split_whitespace().any(|code| wildcard(code, &lower));
                    self.key.extend([if outer == 0 { "" } else { "." }, name]);
                    self.visit(member, risky || is_code)?;
                    self.key.truncate(outer);
                }
            }
            Value::Array(items) if !risky => {
                items.iter().try_for_each(|item| self.visit(item, false))?;
            }
            Value::Array(items) if items.is_empty() => {}
            Value::Array(_) | Value::String(_) | Value::Bool(true) if risky => {
                self.key_bytes += self.key.len();
                self.found.insert((self.key.clone(), value.to_string()));
            }
            _ => {}
        }
        (self.key_bytes <= MAX_KEY_BYTES).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_above_many_keys_is_asked_about_unread() {
        let long = "a".repeat(100_000);
        let members: String = (0..1000).map(|n| format!("\"{n}\": true,")).collect();
        for (kind, content) in [
            (CodeFile::GitConfig, format!("[color \"{long}\"]\n{}", "a = b\n".repeat(1000))),
            (CodeFile::AgentJson, format!(r#"{{"hooks": {{"{long}": {{{members}}}}}}}"#)),
        ] {
            let change =
                risky_change(kind, "/a".as_ref(), &Site::default(), b"", content.as_bytes());
            assert!(
                change.is_some_and(|change| change == "content that cannot be read"),
                "{kind:?}"
            );
        }
    }
}
