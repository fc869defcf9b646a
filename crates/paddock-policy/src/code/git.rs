//! What in git's own files makes a later command run something, or destroy something.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::git_keys::{self, is_listed};
use super::{Entries, MAX_KEY_BYTES};
use crate::pattern::normalize;
use crate::places::{SessionPaths, git_dir_of};

/// Git keys that name a repository, which is harmless unless it is spelled as a command.
const GIT_LOCATIONS: &str = "remote.*.url remote.*.pushurl submodule.*.url branch.*.remote
    branch.*.pushremote remote.pushdefault";

const GIT_DIR: &str = "the git directory";

/// Every entry of a git config file as `(section.subsection.key, value)`.
pub fn git_entries(content: &[u8]) -> Option<Vec<(String, String)>> {
    let origin = gix_config::file::Metadata::api();
    let file =
        gix_config::File::from_bytes_no_includes(content, origin, Default::default()).ok()?;
    let mut entries = Vec::new();
    let mut room = MAX_KEY_BYTES;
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

pub(super) fn config(content: &[u8], path: &Path) -> Option<Entries> {
    let entries = git_entries(content)?;
    let last_values: HashMap<_, _> = entries.iter().map(|(key, value)| (key, value)).collect();
    let is_harmless = |(key, value): &(String, String)| {
        let is_command = value.starts_with('-') || value.contains("::") && !value.contains('[');
        match key.as_str() {
            "core.worktree" => is_submodules_place(value, path),
            // These send the user's next push elsewhere, while fetches go on as before.
            _ if is_listed("remote.*.pushurl remote.pushdefault", key) => false,
            _ if is_listed("branch.*.pushremote", key) => {
                let fetches_from = format!("{}remote", key.trim_end_matches("pushremote"));
                last_values.get(&fetches_from) == Some(&value)
            }
            _ if is_listed("remote.*.fetch", key) => spares_branches(value),
            _ if is_listed(GIT_LOCATIONS, key) => !is_command && !value.starts_with("ext:"),
            _ => git_keys::is_harmless(key, value),
        }
    };
    Some(entries.iter().filter(|entry| !is_harmless(entry)).cloned().collect())
}

/// Whether this is a change that `git clone --mirror` makes.
pub(crate) fn makes_mirror(change: &str) -> bool {
    ["remote.origin.mirror to true", "remote.origin.fetch to +refs/*:refs/*"].contains(&change)
}

/// Whether a fetch under this refspec leaves the user's own branches as they are.
fn spares_branches(refspec: &str) -> bool {
    refspec.split_once(':').is_none_or(|(from, to)| {
        let is_one_tag = to.starts_with("refs/tags/") && !to.contains('*');
        let is_foreign = ["refs/remotes/", "refs/notes/", "refs/pull/"];
        is_foreign.iter().any(|start| to.starts_with(start))
            || is_one_tag && from.trim_start_matches('+') == to
    })
}

/// The paths on this machine that `config` has git push to, as they are written.
pub fn local_remotes(config: &[u8]) -> Vec<String> {
    let entries = git_entries(config).into_iter().flatten();
    let urls = entries.filter(|(key, _)| is_listed(GIT_LOCATIONS, key)).map(|(_, url)| url);
    let local = urls.filter_map(|url| match url.strip_prefix("file://") {
        Some(path) => Some(path.to_owned()),
        None => (url.contains('/') && !url.split('/').next()?.contains(':')).then_some(url),
    });
    local.collect()
}

/// A rebase's way to merge, unless it is one of git's own. Git makes a program's name of all the text.
pub(super) fn strategy(text: &str) -> Entries {
    unless(git_keys::is_harmless("options.strategy", text), "the strategy of the rebase", text)
}

/// The options for a patch that `git am` itself does not pass on. Some name a file to write.
pub(super) fn patch_options(text: &str) -> Entries {
    const PASSED: &str =
        "-C -p -q --directory= --exclude= --include= --ignore- --reject --whitespace=";
    let is_known = |word: &&str| PASSED.split(' ').any(|start| word.starts_with(start));
    let words = text.split('\'').filter(|word| !word.trim().is_empty());
    let unknown = words.filter(|word| !is_known(word));
    unknown.map(|word| ("an option for the next patch".into(), word.into())).collect()
}

/// The steps of a rebase that are no mere handling of commits.
pub(super) fn plan(text: &str) -> Entries {
    const STEPS: &str = "p pick r reword e edit s squash f fixup b break d drop l label t reset \
        m merge u update-ref noop revert";
    let is_harmless = |line: &&str| {
        let first = line.split_whitespace().next().unwrap_or("#");
        // Git refuses a line that starts with another mark, unless that is its mark for comments.
        !first.starts_with(char::is_alphanumeric) || STEPS.split(' ').any(|step| step == first)
    };
    let risky = text.lines().filter(|line| !is_harmless(line));
    risky.map(|line| ("a step of the rebase".into(), line.trim().into())).collect()
}

pub(super) fn pointer(text: &str, path: &Path, site: &SessionPaths) -> Option<Entries> {
    Some(unless(is_guarded_git_dir(text.strip_prefix("gitdir: ")?, path, site), GIT_DIR, text))
}

pub(super) fn common_dir(text: &str, path: &Path, site: &SessionPaths) -> Entries {
    unless(text == "../.." && is_work_trees_own(path, site), GIT_DIR, text)
}

fn unless(is_safe: bool, key: &str, value: &str) -> Entries {
    (!is_safe).then(|| (key.into(), value.into())).into_iter().collect()
}

/// Whether `../..` from the `commondir` file at `path` is a git directory whose config is guarded.
pub(crate) fn is_work_trees_own(path: &Path, site: &SessionPaths) -> bool {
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

/// The work trees that `content`, the git config at `config`, names.
pub fn work_trees(content: &[u8], config: &Path) -> Vec<PathBuf> {
    let entries = git_entries(content).into_iter().flatten();
    let values = entries.filter(|(key, _)| key == "core.worktree");
    values.filter_map(|(_, value)| named_by(config, &value)).collect()
}

/// Whether `config` is a submodule's, and its work tree lies among the files of the project.
fn is_submodules_place(work_tree: &str, config: &Path) -> bool {
    // The search for submodules leaves out folders of objects.
    let is_found = |within: &Path| {
        within.starts_with("modules") && !within.iter().any(|part| part == "objects")
    };
    let git_dir = git_dir_of(config)
        .filter(|dir| dir.ends_with(".git") && config.strip_prefix(dir).is_ok_and(is_found));
    let project = git_dir.and_then(Path::parent);
    named_by(config, work_tree)
        .zip(project)
        .is_some_and(|(target, project)| target.strip_prefix(project).is_ok_and(may_hold_submodule))
}

/// Whether a session may put a submodule at this path in a project. Elsewhere, a checkout could
/// write hooks, or there are too many links to check each against the submodules.
pub fn may_hold_submodule(within: &Path) -> bool {
    git_dir_of(within).is_none() && !within.iter().any(|part| part == "node_modules")
}

/// Where a path in `file` leads, unless it climbs out of a name that could become a link.
fn named_by(file: &Path, path: &str) -> Option<PathBuf> {
    let climbs_again = path.trim_start_matches("../").split('/').any(|part| part == "..");
    file.parent().filter(|_| !climbs_again).map(|folder| normalize(folder, Path::new(path)))
}

/// Whether the `.git` file at `pointer` may name `target`: a directory whose config is guarded,
/// reached through no name that the agent could turn into a link.
fn is_guarded_git_dir(target: &str, pointer: &Path, site: &SessionPaths) -> bool {
    let Some(target) = named_by(pointer, target) else { return false };
    let in_workspace = site.workspace.iter().map(|workspace| workspace.join(".git"));
    let above = pointer.ancestors().skip(2).map(|folder| folder.join(".git"));
    let mut git_dirs = site.git_dirs.iter().cloned().chain(in_workspace).chain(above);
    git_dirs.any(|dir| ["modules", "worktrees"].iter().any(|n| target.starts_with(dir.join(n))))
}
