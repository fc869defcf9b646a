//! The workspace's secret files: known by what they hold, and searched for the values to watch.

use std::collections::VecDeque;
use std::fs::File;
use std::path::{Path, PathBuf};

use paddock_policy::Facts;
use paddock_policy::places::{Places, is_secret_name};
use paddock_secrets::config::{Evidence, Scrubber, Syntax};
use paddock_secrets::{Watchlist, is_worth_watching, values_in_file};

use rustix::buffer::spare_capacity;

use crate::files::open_regular;

/// Of a file under a plain name this much is searched. Appending to it therefore hides nothing.
const MAX_SEARCHED: u64 = 64 << 10;
/// A file whose name says that it may be secret counts as secret past this size.
const MAX_SECRET_FILE: u64 = 4 << 20;
/// The walk goes breadth first, and stops after this many names.
const MAX_NAMES: usize = 100_000;
/// Or after searching this many files under plain names.
const MAX_PLAIN_FILES: usize = 1_000;

/// Whether the file at `path` holds a secret.
pub fn looks_secret(path: &Path, opened: Option<&File>, evidence: Evidence) -> bool {
    let limit = if evidence == Evidence::Name { MAX_SECRET_FILE } else { MAX_SEARCHED };
    let content = opened.map_or_else(|| start_of(path, limit), |file| start_of_open(file, limit));
    let Some(content) = content else { return false };
    if evidence == Evidence::Value {
        return !tokens(&content).is_empty();
    }
    let known = &Watchlist::default();
    let found = Scrubber { syntax: Syntax::of(path), evidence, known }.find(&content);
    let is_whole = content.len() < limit as usize;
    !is_whole
        || !found.is_ok_and(|secrets| secrets.is_empty())
        || !values_in_file(&content).is_empty()
}

/// The label and value of each secret worth watching in a secret file.
pub fn values_in(path: &Path) -> Vec<(String, String)> {
    let content = start_of(path, MAX_SECRET_FILE).unwrap_or_default();
    labelled(path, values_in_file(&content))
}

/// The same for all the secret files of the workspace.
pub fn values(places: &Places, facts: &dyn Facts) -> Vec<(String, String)> {
    let is_secret = |path: &Path| !facts.is_own(path) && !facts.is_tracked(path);
    let mut values = Vec::new();
    let mut plain_files = 0;
    for path in source_files(places) {
        if is_secret_name(&path) {
            values.extend(is_secret(&path).then(|| values_in(&path)).into_iter().flatten());
        } else if plain_files < MAX_PLAIN_FILES && facts.may_be_untracked(&path) {
            plain_files += 1;
            let found = tokens(&start_of(&path, MAX_SEARCHED).unwrap_or_default());
            if !found.is_empty() && is_secret(&path) {
                values.extend(labelled(&path, found));
            }
        }
    }
    values
}

/// What is plainly a secret in any kind of text.
fn tokens(content: &[u8]) -> Vec<(String, String)> {
    // A file can be made to look binary, or be UTF-16, and a real binary may still hold a key.
    let text;
    let content = if content.contains(&0) {
        text = content.iter().copied().filter(|&byte| byte != 0).collect::<Vec<_>>();
        &text
    } else {
        content
    };
    let known = &Watchlist::default();
    // Which syntax it is matters only to values that are no tokens.
    let syntax = Syntax::Other;
    let found =
        Scrubber { syntax, evidence: Evidence::Value, known }.find(content).unwrap_or_default();
    let tokens = found.into_iter().filter(|secret| is_worth_watching(&secret.value));
    tokens.map(|secret| (secret.name, secret.value)).collect()
}

fn labelled(path: &Path, values: Vec<(String, String)>) -> Vec<(String, String)> {
    let file = path.file_name().unwrap_or_default().display();
    values.into_iter().map(|(name, value)| (format!("{name} from {file}"), value)).collect()
}

fn start_of(path: &Path, limit: u64) -> Option<Vec<u8>> {
    start_of_open(&open_regular(path).ok()?.0, limit)
}

/// It leaves the file's position alone, since the session may be about to get this very descriptor.
fn start_of_open(file: &File, limit: u64) -> Option<Vec<u8>> {
    let mut content = Vec::with_capacity(limit as usize);
    rustix::io::retry_on_intr(|| rustix::io::pread(file, spare_capacity(&mut content), 0)).ok()?;
    Some(content)
}

/// The regular files outside git's, dependency and build folders.
pub fn source_files(places: &Places) -> Vec<PathBuf> {
    let mut folders: VecDeque<_> = places.site().workspace.iter().cloned().collect();
    let mut files = Vec::new();
    let mut names = 0;
    while let Some(folder) = folders.pop_front().filter(|_| names < MAX_NAMES) {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_NAMES) {
            names += 1;
            let path = entry.path();
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && places.is_source(&path.join("any")) => {
                    folders.push_back(path)
                }
                // A link under a secret's name is how people share one `.env` between projects.
                Ok(kind) if kind.is_file() || kind.is_symlink() && is_secret_name(&path) => {
                    files.push(path)
                }
                _ => {}
            }
        }
    }
    files
}
