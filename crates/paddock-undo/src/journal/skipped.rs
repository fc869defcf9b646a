//! Decides which paths go unrecorded, in a way that the session cannot turn against the user.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::node::{Kind, Node, SECOND, Time};

pub(super) const TAG: &str = "CACHEDIR.TAG";
const SIGNATURE: &[u8; 43] = b"Signature: 8a477f597d28d172789f06886806bc55";
/// Tools tag a folder as they make it. A later tag may be the work of an earlier session.
const TAG_DELAY: Time = 10 * SECOND;

type Rule = Box<dyn Fn(&Path) -> bool + Send + Sync>;

/// The default skips nothing.
#[derive(Default)]
pub(super) struct Skipped {
    rules: Option<(PathBuf, Rule)>,
    /// Whether a folder has a valid tag. A yes outlives the tag, which `rm -r` may remove first.
    tagged: HashMap<OsString, bool>,
    /// Folders that may hold the user's files, whatever tag they get.
    protected: HashSet<OsString>,
}

impl Skipped {
    pub fn new(workspace: PathBuf, rule: Rule) -> Self {
        Self { rules: Some((workspace, rule)), ..Self::default() }
    }

    /// Whether the caller's rule names `path`, or it lies beneath a folder that can be rebuilt.
    pub fn covers(&mut self, path: &Path) -> bool {
        let Some((workspace, rule)) = &self.rules else { return false };
        if rule(path) {
            return true;
        }
        let Ok(inside) = path.strip_prefix(workspace) else { return false };
        let depth = inside.iter().count().saturating_sub(1);
        path.ancestors().skip(1).take(depth).any(|folder| self.is_marked(folder))
    }

    /// The outermost skipped part of the workspace that `path` lies in.
    pub fn root_of<'a>(&mut self, path: &'a Path) -> Option<&'a Path> {
        let depth = path.strip_prefix(&self.rules.as_ref()?.0).ok()?.iter().count();
        let inside: Vec<_> = path.ancestors().take(depth).collect();
        inside.into_iter().rev().find(|own| self.covers_entry(own, *own != path))
    }

    /// Like [`covers`](Self::covers), and true for such a folder itself.
    pub fn covers_entry(&mut self, path: &Path, is_folder: bool) -> bool {
        self.covers(path) || is_folder && self.is_rebuildable(path)
    }

    pub fn is_rebuildable(&mut self, folder: &Path) -> bool {
        let inside = |(workspace, _): &(PathBuf, Rule)| {
            folder.parent().is_some_and(|parent| parent.starts_with(workspace))
        };
        self.rules.as_ref().is_some_and(inside) && self.is_marked(folder)
    }

    fn is_marked(&mut self, folder: &Path) -> bool {
        if folder.file_name().is_some_and(|name| name == "node_modules") {
            return true;
        }
        if let Some(known) = self.tagged.get(folder.as_os_str()) {
            return *known;
        }
        let tagged = !self.protected.contains(folder.as_os_str()) && has_tag(folder);
        self.tagged.insert(folder.into(), tagged);
        tagged
    }

    /// No tag counts any more in the folders above `path`.
    pub fn protect(&mut self, path: &Path) {
        for folder in path.ancestors().skip(1) {
            if !self.protected.insert(folder.into()) {
                break;
            }
            self.tagged.remove(folder.as_os_str());
        }
    }

    /// `path` is about to name something else.
    pub fn forget(&mut self, path: &Path) {
        self.tagged.remove(path.as_os_str());
    }

    pub fn forget_all(&mut self) {
        self.tagged.clear();
    }
}

fn has_tag(folder: &Path) -> bool {
    let Ok(Some((tag, Some(file)))) = Node::open(&folder.join(TAG)) else { return false };
    let Ok(Some(folder)) = Node::stat(folder) else { return false };
    let mut start = [0; SIGNATURE.len()];
    tag.kind == Kind::File
        && tag.changed - folder.id.born <= TAG_DELAY
        && file.read_exact_at(&mut start, 0).is_ok()
        && start == *SIGNATURE
}
