//! Which files of a workspace are its work: all but what git ignores and what a tool makes again.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use gix_index::hash::Kind;
use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};
use paddock_base::text::from_bytes;
use rustix::fs::FileType;

use crate::folder::Folder;

/// These are no work even where git is not told so, and neither is a folder with one of the marks.
const GENERATED: [&str; 2] = ["node_modules", "__pycache__"];
const MARKS: [&str; 2] = ["pyvenv.cfg", "CACHEDIR.TAG"];
const MAX_INDEX: usize = 1 << 30;

#[derive(Default)]
pub struct Listing {
    /// Files and links.
    pub work: BTreeSet<PathBuf>,
    /// The topmost of the other paths, each with whether it is a folder.
    pub others: Vec<(PathBuf, bool)>,
}

/// The rules of each folder on the way down, the nearest last.
type Rules = Vec<Rc<Gitignore>>;

impl Listing {
    pub fn of(root: &Folder) -> Result<Self> {
        let users = gitconfig_excludes_path().and_then(|path| std::fs::read(path).ok());
        let top = Path::new("");
        let mut listing = Self::default();
        let mut folders = vec![(PathBuf::new(), vec![rules(top, &users.unwrap_or_default())])];
        while let Some((folder, mut rules)) = folders.pop() {
            let entries = root.list(&folder).with_context(|| root.cannot("list", &folder))?;
            let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
            if folder != top && MARKS.into_iter().any(has) {
                listing.others.push((folder, true));
                continue;
            }
            if has(".git") {
                listing.add_tracked(root, &folder)?;
            }
            for (holder, file) in [(".git", ".git/info/exclude"), (".gitignore", ".gitignore")] {
                let path = folder.join(file);
                if has(holder) && root.entry(&path)?.is_some_and(|entry| entry.kind().is_file()) {
                    rules.push(self::rules(&folder, &root.content(&path)?.unwrap_or_default()));
                }
            }
            let inner = listing.sort(&folder, entries, &rules);
            folders.extend(inner.into_iter().map(|path| (path, rules.clone())));
        }
        listing.others.retain(|(path, _)| !listing.work.contains(path));
        Ok(listing)
    }

    /// Gives the folders that hold more work.
    fn sort(
        &mut self,
        folder: &Path,
        entries: Vec<(OsString, FileType)>,
        rules: &Rules,
    ) -> Vec<PathBuf> {
        let mut inner = Vec::new();
        for (name, kind) in entries {
            let path = folder.join(&name);
            let mut verdicts = rules.iter().rev().map(|rules| rules.matched(&path, kind.is_dir()));
            let is_ignored = verdicts
                .find(|verdict| !verdict.is_none())
                .is_some_and(|verdict| verdict.is_ignore());
            if is_ignored || is_gits(&name) || GENERATED.iter().any(|known| name == *known) {
                self.others.push((path, kind.is_dir()));
            } else if kind.is_dir() {
                inner.push(path);
            } else if kind.is_file() || kind.is_symlink() {
                self.work.insert(path);
            }
        }
        inner
    }

    /// Git ignores nothing that it tracks.
    fn add_tracked(&mut self, root: &Folder, work_tree: &Path) -> Result<()> {
        let Some(index) = read_index(root, work_tree)? else { return Ok(()) };
        for entry in index.entries() {
            let name = Path::new(OsStr::from_bytes(entry.path(&index)));
            let is_plain =
                |part| matches!(part, std::path::Component::Normal(name) if !is_gits(name));
            let path: PathBuf = work_tree.components().chain(name.components()).collect();
            if name.components().all(is_plain) && root.leaf(&path)?.is_some() {
                self.work.insert(path);
            }
        }
        Ok(())
    }
}

pub(crate) fn read_index(root: &Folder, work_tree: &Path) -> Result<Option<gix_index::State>> {
    let path = work_tree.join(".git/index");
    if !root.entry(&path)?.is_some_and(|entry| entry.kind().is_file()) {
        return Ok(None);
    }
    let mut content = Vec::new();
    root.reader(&path)?.take(MAX_INDEX as u64).read_to_end(&mut content)?;
    let index = [Kind::Sha1, Kind::Sha256].into_iter().find_map(|kind| {
        let options = gix_index::decode::Options {
            thread_limit: Some(1),
            alloc_limit_bytes: Some(MAX_INDEX),
            ..Default::default()
        };
        gix_index::State::from_bytes(&content, std::time::UNIX_EPOCH.into(), kind, options).ok()
    });
    Ok(index.map(|(index, _)| index))
}

/// Some file systems ignore case.
fn is_gits(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}

fn rules(folder: &Path, text: &[u8]) -> Rc<Gitignore> {
    let mut builder = GitignoreBuilder::new(folder);
    for line in from_bytes(text).trim_start_matches('\u{feff}').lines() {
        // Git too passes over a line that is no pattern.
        let _ = builder.add_line(None, line);
    }
    Rc::new(builder.build().unwrap_or_else(|_| Gitignore::empty()))
}
