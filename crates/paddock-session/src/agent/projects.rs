//! Which of the folders that an agent keeps by project are this project's.

use std::path::{Path, PathBuf};

use paddock_policy::pattern::PathPattern;
use paddock_policy::places::{Places, SessionPaths, Zone};
use paddock_policy::settings::Projects;

use crate::files::read_file;

/// Claude Code cuts a longer name, and adds a hash.
const MAX_NAME: usize = 200;
/// Projects of one name get numbers after it.
const MAX_NAMESAKES: usize = 16;

/// The patterns of this project's folders in `projects`, for an agent that starts in one of `here`.
pub fn of_workspace(
    projects: &Projects,
    site: &SessionPaths,
    here: &[PathBuf],
) -> Vec<PathPattern> {
    let folder = site.expand(projects.folder.as_str()).0;
    // The work trees of one repository share its memory.
    let main =
        site.git_dirs.iter().filter(|dir| dir.ends_with(".git")).filter_map(|dir| dir.parent());
    let roots = here.iter().chain(&site.workspace).map(PathBuf::as_path).chain(main);
    let mut patterns: Vec<_> = match &projects.marker {
        None => roots.flat_map(|root| by_path(&folder, root)).collect(),
        Some(marker) => roots.flat_map(|root| by_marker(&folder, marker, root)).collect(),
    };
    patterns.dedup();
    patterns
}

fn by_path(folder: &Path, root: &Path) -> Vec<PathPattern> {
    let dashed = |root: &Path| -> String {
        let text = root.to_string_lossy();
        let units = text.encode_utf16().map(|unit| char::from_u32(unit.into()));
        units.map(|c| c.filter(char::is_ascii_alphanumeric).unwrap_or('-')).collect()
    };
    let pattern = |mut name: String, has_more: bool| {
        let more = if has_more || name.len() > MAX_NAME { "*" } else { "" };
        name.truncate(MAX_NAME);
        let literal = PathPattern::literal(&folder.join(name));
        PathPattern::try_from(format!("{}{more}", literal.as_str())).ok()
    };
    let work_trees = pattern(dashed(&root.join(".claude/worktrees/")), true);
    pattern(dashed(root), false).into_iter().chain(work_trees).collect()
}

/// Those that name `root` in their marker, or else the names that it could be given.
fn by_marker(folder: &Path, marker: &str, root: &Path) -> Vec<PathPattern> {
    let names_root = |folder: &PathBuf| {
        let named = read_file(&folder.join(marker), 8192).unwrap_or_default();
        named.trim_ascii() == root.as_os_str().as_encoded_bytes()
    };
    let listing = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut folders: Vec<_> = listing.map(|entry| entry.path()).filter(names_root).collect();
    if folders.is_empty() {
        let name = root.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let words =
            name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let name = words.collect::<Vec<_>>().join("-");
        let name = if name.is_empty() { "project".into() } else { name };
        let numbered = (1..MAX_NAMESAKES).map(|number| folder.join(format!("{name}-{number}")));
        folders
            .extend([folder.join(&name)].into_iter().chain(numbered).filter(|new| !new.exists()));
    }
    folders.iter().map(|path| PathPattern::literal(path)).collect()
}

/// Whether `path` is a scratch file of the agent's that is named after a conversation of this
/// project and of no other, such as its checkpoints.
pub fn is_of_own_conversation(path: &Path, places: &Places) -> bool {
    const ID_LENGTH: usize = 36;
    let is_id = |text: &str| text.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    let folders = &places.site().by_project;
    if folders.is_empty() || !places.is_agents_scratch(path) {
        return false;
    }
    let starts = path.iter().rev().take(2).filter_map(|name| name.to_str()?.get(..ID_LENGTH));
    let Some(id) = starts.filter(|start| is_id(start)).last() else { return false };
    let projects = folders.iter().flat_map(std::fs::read_dir).flatten().flatten();
    let records = projects.map(|project| project.path().join(format!("{id}.jsonl")));
    let records: Vec<_> = records.filter(|record| record.exists()).collect();
    !records.is_empty() && records.iter().all(|record| places.zone(record) == Zone::State)
}
