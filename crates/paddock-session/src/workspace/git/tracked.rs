//! Which files git tracks. Their content is among its objects anyway, so they are no secrets.
//!
//! A session can put a name into the index without reading the file. So before the first session
//! changes an index, its names are stored. From then on a name counts only if it is among those, or
//! if the index holds the hash of what the file really contains.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use gix_index::hash::Kind;
use paddock_policy::places::is_secret_name;
use paddock_store::marks::PathSet;
use parking_lot::{Mutex, RwLock};

use crate::files::{FileVersion, read_file};

const MAX_INDEX: usize = 1 << 30;
/// Larger files are not hashed, and not judged by content either.
const MAX_HASHED: usize = 16 << 20;
/// Until this many files have been read, searching each costs less than reading a large index.
const READS_BEFORE_INDEX: usize = 64;

/// The repositories in one workspace.
pub struct Tracked {
    state_dir: PathBuf,
    workspace: PathBuf,
    /// The workspace's own is looked up for most reads.
    top: RwLock<Option<Arc<Repository>>>,
    nested: Mutex<HashMap<PathBuf, Arc<Repository>>>,
    reads: AtomicUsize,
    /// The git directories whose names are stored, each as its set is called.
    stored: Mutex<HashSet<String>>,
}

struct Repository {
    root: PathBuf,
    git_dir: PathBuf,
    /// The names that count, relative to `root`, as [`fingerprint`] gives them.
    names: RwLock<HashSet<u64>>,
    /// The index as it was last read.
    index: Mutex<Index>,
    /// Names that their hash has proven since, and that are not stored yet.
    proven: Mutex<Vec<PathBuf>>,
}

#[derive(Default)]
struct Index {
    version: Option<FileVersion>,
    state: Option<gix_index::State>,
}

impl Tracked {
    pub fn new(state_dir: &Path, workspace: &Path) -> Self {
        Self {
            state_dir: state_dir.to_owned(),
            workspace: workspace.to_owned(),
            top: RwLock::default(),
            nested: Mutex::default(),
            reads: AtomicUsize::new(0),
            stored: Mutex::default(),
        }
    }

    /// Whether `path` is tracked in the repository that it lies in.
    pub fn contains(&self, path: &Path) -> bool {
        let inside =
            path.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.workspace));
        let mut roots = inside.filter(|folder| folder.join(".git").symlink_metadata().is_ok());
        // Another repository's `.git` may be new, or gone, since the start.
        let top = || self.top.read().clone().is_some_and(|top| top.counts(path));
        top()
            || roots.next().is_some_and(|root| {
                let repository = self.repository(root);
                repository.counts(path) || repository.proves(path, &self.state_dir)
            })
    }

    /// The same for the workspace's own repository, where that is quick to tell.
    pub fn plainly_contains(&self, path: &Path) -> bool {
        if let Some(top) = &*self.top.read() {
            return top.counts(path) || top.has_unproven(path) && top.proves(path, &self.state_dir);
        }
        self.reads.fetch_add(1, Relaxed) >= READS_BEFORE_INDEX
            && self.repository(&self.workspace).counts(path)
    }

    /// The workspace's tracked files in `folder`.
    pub fn beneath(&self, folder: &Path) -> Vec<PathBuf> {
        let Some(prefix) = relative(folder, &self.workspace) else { return Vec::new() };
        let top = self.repository(&self.workspace);
        let index = top.index.lock();
        let is_inside = |name: &&OsStr| relative(name.as_ref(), prefix.as_ref()).is_some();
        let paths = index.names().filter(is_inside).map(|name| self.workspace.join(name));
        paths.filter(|path| top.counts(path)).collect()
    }

    /// Stores the names that count in `git_dir`, before the session changes its index.
    pub fn before_change(&self, git_dir: &Path) -> paddock_store::Result<()> {
        let Some(id) = identity(git_dir) else { return Ok(()) };
        let mut stored = self.stored.lock();
        if stored.contains(&id) {
            return Ok(());
        }
        // What is tracked now stays so for this session, whatever it does to the index.
        if super::dir_of(&self.workspace) == git_dir {
            self.repository(&self.workspace);
        }
        let index = Index::read(git_dir);
        PathSet::tracked(&self.state_dir, &id).update(|earlier| match earlier {
            None => index.names().map(PathBuf::from).collect(),
            // A name that the user has taken out of the index must not be put back.
            Some(mut earlier) => {
                let root = git_dir
                    .parent()
                    .filter(|_| git_dir.ends_with(".git"))
                    .unwrap_or(&self.workspace);
                let indexed: HashSet<_> = index.names().collect();
                earlier.retain(|name| indexed.contains(within(name, root)));
                earlier
            }
        })?;
        stored.insert(id);
        Ok(())
    }

    /// Before a git directory moves: its names would come to mean other files.
    pub fn before_move(&self, git_dir: &Path) -> paddock_store::Result<()> {
        let Some(id) = identity(git_dir).filter(|_| git_dir.join("index").exists()) else {
            return Ok(());
        };
        self.repository(&self.workspace);
        PathSet::tracked(&self.state_dir, &id).update(|_| Vec::new())
    }

    /// Stores the names that were proven, so that later sessions need not hash them again.
    pub fn store_proven(&self) -> paddock_store::Result<()> {
        let nested: Vec<_> = self.nested.lock().values().cloned().collect();
        for repository in self.top.read().iter().chain(&nested) {
            let proven = std::mem::take(&mut *repository.proven.lock());
            if let Some(id) = identity(&repository.git_dir).filter(|_| !proven.is_empty()) {
                PathSet::tracked(&self.state_dir, &id)
                    .update(|earlier| [earlier.unwrap_or_default(), proven].concat())?;
            }
        }
        Ok(())
    }

    fn repository(&self, root: &Path) -> Arc<Repository> {
        let open = || Arc::new(Repository::open(root, &self.state_dir));
        if root == self.workspace {
            Arc::clone(self.top.write().get_or_insert_with(open))
        } else {
            Arc::clone(self.nested.lock().entry(root.to_owned()).or_insert_with(open))
        }
    }
}

impl Repository {
    fn open(root: &Path, state_dir: &Path) -> Self {
        let git_dir = super::dir_of(root);
        let repository = Self {
            root: root.to_owned(),
            index: Mutex::default(),
            names: RwLock::default(),
            proven: Mutex::default(),
            git_dir,
        };
        repository.refresh(&mut repository.index.lock(), state_dir);
        repository
    }

    /// Reads the index again if it has changed, as it does when the user switches branches.
    fn refresh(&self, index: &mut Index, state_dir: &Path) {
        if index.version.is_some() && index.version == FileVersion::at(&self.git_dir.join("index"))
        {
            return;
        }
        *index = Index::read(&self.git_dir);
        // Read after the index, since a session stores them before it changes that.
        let Some(id) = identity(&self.git_dir).filter(|_| index.state.is_some()) else { return };
        let mut names = self.names.write();
        match PathSet::tracked(state_dir, &id).read() {
            Ok(None) => names.extend(index.names().map(fingerprint)),
            Ok(Some(stored)) => {
                let indexed: HashSet<_> = index.names().map(fingerprint).collect();
                let stored = stored.iter().map(|name| fingerprint(within(name, &self.root)));
                names.reserve(indexed.len());
                names.extend(stored.filter(|name| indexed.contains(name)));
            }
            Err(_) => {}
        }
    }

    fn counts(&self, path: &Path) -> bool {
        relative(path, &self.root)
            .is_some_and(|name| self.names.read().contains(&fingerprint(name)))
    }

    fn has_unproven(&self, path: &Path) -> bool {
        relative(path, &self.root).is_some_and(|name| self.index.lock().entry(name).is_some())
    }

    /// Whether the index holds the hash of the file's content, which only one who has read it knows.
    fn proves(&self, path: &Path, state_dir: &Path) -> bool {
        let Some(name) = relative(path, &self.root) else { return false };
        let id = {
            let mut index = self.index.lock();
            self.refresh(&mut index, state_dir);
            index.entry(name).map(|entry| entry.id)
        };
        if self.counts(path) {
            return true;
        }
        let is_proven = id.is_some_and(|id| blob_id(path, id.kind()) == Some(id));
        if is_proven {
            self.names.write().insert(fingerprint(name));
            // An empty `.env` that a session has added must not count once the user has filled it.
            if !is_secret_name(path) {
                self.proven.lock().push(path.to_owned());
            }
        }
        is_proven
    }
}

impl Index {
    fn read(git_dir: &Path) -> Self {
        let path = git_dir.join("index");
        let version = FileVersion::at(&path);
        let content = read_file(&path, MAX_INDEX).ok().filter(|_| !path.is_symlink());
        let state = content.and_then(|content| {
            let options = gix_index::decode::Options {
                thread_limit: Some(1),
                alloc_limit_bytes: Some(MAX_INDEX),
                ..Default::default()
            };
            let time = std::time::UNIX_EPOCH.into();
            Some(gix_index::State::from_bytes(&content, time, hash_kind(git_dir), options).ok()?.0)
        });
        Self { version, state }
    }

    fn names(&self) -> impl Iterator<Item = &OsStr> {
        self.state.iter().flat_map(|state| {
            state.entries().iter().map(move |entry| OsStr::from_bytes(entry.path(state)))
        })
    }

    fn entry(&self, name: &OsStr) -> Option<&gix_index::Entry> {
        let state = self.state.as_ref()?;
        state.entries().get(state.entry_range(name.as_bytes().into())?.start)
    }
}

/// Keeping the names themselves would double the time to read an index. No session knows the key.
fn fingerprint(name: &OsStr) -> u64 {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEY.hash_one(name.as_bytes())
}

pub(super) fn hash_kind(git_dir: &Path) -> Kind {
    let common = read_file(&git_dir.join("commondir"), 8192).unwrap_or_default();
    let config = git_dir.join(OsStr::from_bytes(common.trim_ascii())).join("config");
    let is_sha256 = super::entries(&config)
        .iter()
        .any(|(key, value)| key == "extensions.objectformat" && value == "sha256");
    if is_sha256 { Kind::Sha256 } else { Kind::Sha1 }
}

fn blob_id(path: &Path, kind: Kind) -> Option<gix_index::hash::ObjectId> {
    let content = read_file(path, MAX_HASHED).ok()?;
    let mut hasher = gix_index::hash::hasher(kind);
    hasher.update(format!("blob {}\0", content.len()).as_bytes());
    hasher.update(&content);
    hasher.try_finalize().ok()
}

/// Names a folder wherever it is moved. The number of its device may differ after a restart.
pub(super) fn identity(folder: &Path) -> Option<String> {
    let about = folder.metadata().ok().filter(std::fs::Metadata::is_dir)?;
    let born =
        about.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    Some(format!("{}-{}", about.ino(), born.unwrap_or_default().as_nanos()))
}

/// A stored name, relative to `root`. Proven ones are stored whole, to count only where they were proven.
fn within<'a>(name: &'a Path, root: &Path) -> &'a OsStr {
    relative(name, root).unwrap_or(name.as_os_str())
}

/// `Path::strip_prefix` for canonical paths, which need no parsing.
fn relative<'a>(path: &'a Path, root: &Path) -> Option<&'a OsStr> {
    let rest = path.as_os_str().as_bytes().strip_prefix(root.as_os_str().as_bytes())?;
    rest.strip_prefix(b"/").map(OsStr::from_bytes)
}
