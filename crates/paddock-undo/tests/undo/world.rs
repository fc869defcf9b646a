//! A scratch workspace, a stand-in for the broker, and exact pictures of a tree.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File, Permissions};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use paddock_undo::{Action, Change, History, Journal, Options, Reason};
use tempfile::TempDir;

thread_local! {
    /// The files that the pretended agent holds open for writing.
    pub static HELD: RefCell<Vec<File>> = const { RefCell::new(Vec::new()) };
}

pub fn has_writer(file: BorrowedFd) -> bool {
    let inode = rustix::fs::fstat(file).unwrap().st_ino;
    HELD.with_borrow(|held| held.iter().any(|file| file.metadata().unwrap().ino() == inode))
}

pub struct World {
    pub root: PathBuf,
    pub state: PathBuf,
    scratch: [TempDir; 2],
}

impl World {
    pub fn new() -> Self {
        Self::with_state_in(&std::env::temp_dir())
    }

    pub fn with_state_in(folder: &Path) -> Self {
        let scratch = [TempDir::new().unwrap(), TempDir::new_in(folder).unwrap()];
        let root = scratch[0].path().canonicalize().unwrap().join("work");
        fs::create_dir(&root).unwrap();
        Self { root, state: scratch[1].path().join("state"), scratch }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Writes a file as the user does, unseen by any journal.
    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Starts a session that skips `cache` in the workspace.
    pub fn session(&self, id: &str) -> Agent {
        self.limited_session(id, u64::MAX)
    }

    pub fn limited_session(&self, id: &str, max_size: u64) -> Agent {
        let cache = self.path("cache");
        let skip = Box::new(move |path: &Path| path.starts_with(&cache));
        let options = Options { workspace: self.root.clone(), max_size, skip, has_writer };
        Agent { root: self.root.clone(), journal: Journal::new(&self.state, id, options) }
    }

    pub fn history(&self, id: &str) -> History {
        History::open(&self.state, id).unwrap()
    }

    pub fn undo(&self, id: &str) -> Undone {
        self.undo_part(id, 1, &[])
    }

    pub fn undo_part(&self, id: &str, step: usize, only: &[&str]) -> Undone {
        let history = self.history(id);
        let only: Vec<_> = only.iter().map(|name| self.path(name)).collect();
        let plan = history.plan(step, &only, has_writer).unwrap();
        let kept = plan.items().into_iter().filter_map(|item| match item.action {
            Action::Keep(reason) => {
                Some((item.path.strip_prefix(&self.root).unwrap().display().to_string(), reason))
            }
            _ => None,
        });
        Undone { kept: kept.collect(), id: plan.apply(&mut |_| {}).unwrap() }
    }

    pub fn picture(&self) -> Picture {
        let mut picture = Picture::new();
        draw(&self.root, &mut picture, &mut HashMap::new());
        picture
    }

    #[track_caller]
    pub fn assert_is(&self, expected: &Picture, context: &str) {
        let found = self.picture();
        for path in expected.keys().chain(found.keys()) {
            assert_eq!(found.get(path), expected.get(path), "{path:?}, {context}");
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        fn unlock(folder: &Path) {
            let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    unlock(&entry.path());
                }
            }
        }
        unlock(self.scratch[0].path());
    }
}

pub struct Undone {
    pub id: Option<String>,
    pub kept: Vec<(String, Reason)>,
}

/// Announces each change and then makes it.
pub struct Agent {
    root: PathBuf,
    pub journal: Journal,
}

impl Agent {
    pub fn announce(&self, name: impl AsRef<Path>, change: Change) -> PathBuf {
        let path = self.root.join(name);
        self.journal.before(&path, change).unwrap();
        path
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let change = if self.root.join(&name).exists() { Change::Write } else { Change::Create };
        fs::write(self.announce(name, change), content).unwrap();
    }

    pub fn mkdir(&self, name: &str) {
        fs::create_dir(self.announce(name, Change::Create)).unwrap();
    }

    pub fn remove(&self, name: impl AsRef<Path>) {
        let path = self.root.join(name);
        if path.symlink_metadata().unwrap().is_dir() {
            entries(&path).into_iter().for_each(|entry| self.remove(entry));
            fs::remove_dir(self.announce(path, Change::Remove)).unwrap();
        } else {
            fs::remove_file(self.announce(path, Change::Remove)).unwrap();
        }
    }

    pub fn rename(&self, old: &str, new: &str) {
        let (old, new) = (self.root.join(old), self.root.join(new));
        self.journal.before_rename(&old, &new, false).unwrap();
        fs::rename(old, new).unwrap();
    }

    pub fn step(&self) {
        self.journal.step("next").unwrap();
    }

    pub fn finish(self) -> paddock_undo::Summary {
        self.journal.finish().unwrap()
    }
}

pub type Picture = BTreeMap<PathBuf, Pixel>;

#[derive(Debug, Default, PartialEq)]
pub struct Pixel {
    mode: u32,
    modified: (i64, i64),
    /// Length and hash of the content or of the link's target.
    content: (usize, u64),
    attribute: Vec<u8>,
    links: u64,
    first_name: PathBuf,
}

fn draw(path: &Path, picture: &mut Picture, names: &mut HashMap<u64, PathBuf>) {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    let metadata = path.symlink_metadata().unwrap();
    let needed = if metadata.is_dir() { 0o500 } else { 0o400 };
    let locked = metadata.mode() & needed != needed;
    if locked {
        chmod(path, metadata.mode() | needed);
    }
    let mut pixel = Pixel { mode: metadata.mode(), ..Pixel::default() };
    let mut value = [0; 8];
    let length = rustix::fs::lgetxattr(path, "user.note", &mut value[..]).unwrap_or(0);
    pixel.attribute = value[..length].to_vec();
    if metadata.is_dir() {
        entries(path).iter().for_each(|entry| draw(entry, picture, names));
    } else {
        let bytes = match fs::read_link(path) {
            Ok(target) => target.into_os_string().into_vec(),
            Err(_) if metadata.is_file() => fs::read(path).unwrap(),
            Err(_) => Vec::new(),
        };
        pixel.content = (bytes.len(), BuildHasherDefault::<DefaultHasher>::new().hash_one(&bytes));
        pixel.modified = (metadata.mtime(), metadata.mtime_nsec());
        pixel.links = metadata.nlink();
        pixel.first_name = names.entry(metadata.ino()).or_insert(path.into()).clone();
    }
    if locked {
        chmod(path, metadata.mode());
    }
    picture.insert(path.into(), pixel);
}

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

pub fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// Lets the clock of the file system, which may tick every 10 ms, move on.
pub fn tick() {
    std::thread::sleep(std::time::Duration::from_millis(12));
}
