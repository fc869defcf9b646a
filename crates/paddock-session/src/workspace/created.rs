//! What the session made, which is neither a secret of the user's nor somebody else's temp file.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Bound;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use paddock_policy::places::{Places, Zone, is_secret_name};
use paddock_sandbox::Change;
use parking_lot::{Mutex, MutexGuard, RwLock};

/// Beyond this, new files just count as somebody else's.
const MAX_PATHS: usize = 200_000;

/// A secret file that changes this long after the session opened it has been filled in by the user.
const WRITING: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct CreatedFiles {
    paths: RwLock<Paths>,
    /// Each name has one of these, by its hash.
    turns: [Mutex<()>; 32],
}

/// Each with the time at which the session last opened it to write. Bytes compare faster than paths.
#[derive(Default)]
struct Paths(BTreeMap<OsString, SystemTime>);

impl CreatedFiles {
    /// Whether `change` could alter the set.
    pub fn bears_on(change: Change, places: &Places) -> bool {
        match change {
            Change::Create(path) | Change::Remove(path) | Change::Link { new: path, .. } => {
                matters(places, path)
            }
            Change::Rename { .. } => true,
            Change::Write(path) => is_secret_name(path),
            Change::Metadata(_) => false,
        }
    }

    /// To be held from making or removing `path` until that is noted, so that nobody takes a new file
    /// for somebody else's meanwhile.
    pub fn turn(&self, path: &Path) -> MutexGuard<'_, ()> {
        let mut hasher = DefaultHasher::new();
        path.as_os_str().hash(&mut hasher);
        self.turns[hasher.finish() as usize % self.turns.len()].lock()
    }

    /// Whether the session made `path`, or a temp folder above it.
    pub fn includes(&self, path: &Path, places: &Places) -> bool {
        let depth = if is_temp(places, path) { usize::MAX } else { 1 };
        path.ancestors().take(depth).for_each(|name| drop(self.turn(name)));
        self.paths.read().includes(path, places)
    }

    /// Notes a change. `was_plain` says that what moves is no secret, although its new name or its
    /// content may look like one.
    pub fn note(&self, change: Change, places: &Places, was_plain: bool) {
        self.paths.write().note(change, places, was_plain);
    }

    /// The temp entries and secret files that are still there, which later sessions may go on using.
    pub fn survivors(&self, places: &Places) -> Vec<(PathBuf, String)> {
        let paths = self.paths.read();
        let lasts = |path: &&Path| {
            is_temp(places, path) || is_secret_name(path) && paths.includes(path, places)
        };
        let lasting = paths.0.keys().map(Path::new).filter(lasts);
        lasting.filter_map(|path| Some((path.into(), identity(path)?))).take(10_000).collect()
    }
}

impl Paths {
    fn includes(&self, path: &Path, places: &Places) -> bool {
        self.0.get(path.as_os_str()).is_some_and(|&written| !is_filled_since(path, written))
            || places
                .site()
                .private
                .temp
                .as_ref()
                .is_some_and(|temp| path.parent().is_some_and(|up| up.starts_with(temp)))
            || is_temp(places, path)
                && path.ancestors().skip(1).any(|folder| self.0.contains_key(folder.as_os_str()))
    }

    fn note(&mut self, change: Change, places: &Places, was_plain: bool) {
        match change {
            Change::Create(path) => self.add(path, places),
            Change::Write(path) if was_plain => self.add(path, places),
            Change::Remove(path) | Change::Write(path) => drop(self.0.remove(path.as_os_str())),
            Change::Link { old, new } if was_plain || self.includes(old, places) => {
                self.add(new, places)
            }
            Change::Rename { old, new, exchange } => {
                let is_own = was_plain || self.includes(old, places) && !is_secret_name(old);
                let moved = self.take_beneath(old);
                let displaced = self.take_beneath(new);
                self.put_beneath(moved, old, new, places);
                if exchange {
                    self.put_beneath(displaced, new, old, places);
                }
                if is_own {
                    self.add(new, places);
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, path: &Path, places: &Places) {
        self.add_as_of(path, SystemTime::now(), places);
    }

    fn add_as_of(&mut self, path: &Path, written: SystemTime, places: &Places) {
        let is_news = self.0.contains_key(path.as_os_str())
            || !self.includes(path, places) && self.0.len() < MAX_PATHS;
        if matters(places, path) && is_news {
            self.0.insert(path.into(), written);
        }
    }

    /// Takes out `folder` itself too, and gives the rest.
    fn take_beneath(&mut self, folder: &Path) -> Vec<(OsString, SystemTime)> {
        self.0.remove(folder.as_os_str());
        let start = folder.join("").into_os_string();
        let from = self.0.range::<OsStr, _>((Bound::Included(&*start), Bound::Unbounded));
        let is_beneath =
            |path: &&OsString| path.as_encoded_bytes().starts_with(start.as_encoded_bytes());
        let paths: Vec<_> = from.map(|(path, _)| path).take_while(is_beneath).cloned().collect();
        paths.iter().filter_map(|path| self.0.remove_entry(path)).collect()
    }

    fn put_beneath(
        &mut self,
        entries: Vec<(OsString, SystemTime)>,
        old: &Path,
        new: &Path,
        places: &Places,
    ) {
        for (path, written) in &entries {
            let path = Path::new(path);
            self.add_as_of(&new.join(path.strip_prefix(old).unwrap_or(path)), *written, places);
        }
    }
}

fn is_filled_since(path: &Path, written: SystemTime) -> bool {
    let modified = || path.symlink_metadata().and_then(|about| about.modified());
    is_secret_name(path) && modified().is_ok_and(|modified| modified > written + WRITING)
}

/// Nothing in a cache or a dependency folder is judged by who made it.
fn matters(places: &Places, path: &Path) -> bool {
    match places.zone(path) {
        Zone::Workspace => places.is_source(path) || is_secret_name(path),
        zone => zone != Zone::Cache,
    }
}

pub fn is_temp(places: &Places, path: &Path) -> bool {
    matches!(places.zone(path), Zone::Temp | Zone::Scratch)
}

/// Tells a file from any other that takes its name later, and a secret one from any later content.
pub fn identity(path: &Path) -> Option<String> {
    let about = path.symlink_metadata().ok()?;
    let born = about.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
    let changed = if is_secret_name(path) && about.is_file() {
        format!(":{}.{}", about.ctime(), about.ctime_nsec())
    } else {
        String::new()
    };
    Some(format!("{}:{}:{}{changed}", about.dev(), about.ino(), born.as_nanos()))
}
