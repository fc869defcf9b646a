//! Tells the folders that a tool can make again, in a way that the session cannot turn against the
//! user. What they held is the first to be evicted.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use crate::node::{Node, SECOND, Time};
use crate::record::{Generated, Record};

/// The files by which tools mark their folders, and how each begins.
const MARKS: [(&str, &[u8], Generated); 2] = [
    ("pyvenv.cfg", b"", Generated::Dependencies),
    ("CACHEDIR.TAG", b"Signature: 8a477f597d28d172789f06886806bc55", Generated::Output),
];
/// Tools mark a folder as they make it. A later mark may be the work of an earlier session.
const MARK_DELAY: Time = 10 * SECOND;

pub(super) struct Rebuildable {
    workspace: PathBuf,
    /// What each folder is marked as. A mark outlives its file, which `rm -r` may remove first.
    marked: HashMap<OsString, Option<Generated>>,
    /// Folders that may hold the user's files, whatever mark they get.
    protected: HashSet<OsString>,
    /// All that were ever found.
    known: HashSet<OsString>,
    /// Records for those that the log does not have yet.
    pub news: Vec<Record>,
}

impl Rebuildable {
    pub fn new(workspace: &Path) -> Self {
        Self {
            workspace: workspace.into(),
            marked: HashMap::default(),
            protected: HashSet::default(),
            known: HashSet::default(),
            news: Vec::new(),
        }
    }

    pub fn is_mark(path: &Path) -> bool {
        path.file_name().is_some_and(|name| MARKS.iter().any(|(mark, ..)| name == *mark))
    }

    /// Whether `path` is such a folder, or lies in one.
    pub fn covers(&mut self, path: &Path, is_folder: bool) -> bool {
        let bytes = path.as_os_str().as_bytes();
        let root = self.workspace.as_os_str().as_bytes();
        if !bytes.starts_with(root) || bytes.get(root.len()) != Some(&b'/') {
            return false;
        }
        let slashes = (root.len() + 1..bytes.len()).filter(|at| bytes[*at] == b'/');
        let mut folders = slashes.chain(is_folder.then_some(bytes.len()));
        folders.any(|end| self.is_marked(std::ffi::OsStr::from_bytes(&bytes[..end]).as_ref()))
    }

    fn is_marked(&mut self, folder: &Path) -> bool {
        if let Some(known) = self.marked.get(folder.as_os_str()) {
            return known.is_some();
        }
        let kind = match folder.file_name().and_then(|name| name.to_str()) {
            Some("node_modules") => Some(Generated::Dependencies),
            Some("__pycache__") => Some(Generated::Output),
            _ if self.protected.contains(folder.as_os_str()) => None,
            _ => mark_in(folder),
        };
        self.marked.insert(folder.into(), kind);
        if let Some(kind) = kind
            && self.known.insert(folder.into())
        {
            self.news.push(Record::Rebuildable(folder.into(), kind));
        }
        kind.is_some()
    }

    /// No mark counts any more in the folders above `path`.
    pub fn protect(&mut self, path: &Path) {
        for folder in path.ancestors().skip(1) {
            if !self.protected.insert(folder.into()) {
                break;
            }
            self.marked.remove(folder.as_os_str());
        }
    }

    /// `path` is about to name something else.
    pub fn forget(&mut self, path: &Path) {
        self.marked.remove(path.as_os_str());
    }

    pub fn forget_all(&mut self) {
        self.marked.clear();
    }
}

fn mark_in(folder: &Path) -> Option<Generated> {
    MARKS.into_iter().find_map(|(name, signature, kind)| {
        let (mark, file) = Node::open(&folder.join(name)).ok()??;
        let mut start = vec![0; signature.len()];
        file?.read_exact_at(&mut start, 0).ok()?;
        let born = Node::stat(folder).ok()??.id.born;
        (mark.is_file() && mark.changed - born <= MARK_DELAY && start == signature).then_some(kind)
    })
}
