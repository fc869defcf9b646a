//! What is private to one workspace's sessions: layers above the user's caches, folders that stand
//! in for them, a temp folder, and changes to agents' settings.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use paddock_base::text::hex;
use paddock_base::{Replace, Trace};
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::files::{self, Format};

const ABOUT: Format = Format("private", 1);
const SETTINGS: Format = Format("session-settings", 1);
/// Sessions share a lock on this file, and its time is that of the last start.
const USERS: &str = "users";
/// Fewer entries than this are counted in no time.
const FEW_ENTRIES: u64 = 5_000;
const HOUR: i64 = crate::DAY / 24;

/// One workspace's part of the state folder.
#[derive(Clone, Debug)]
pub struct Area {
    folder: PathBuf,
}

/// Keeps an area from being freed, until every copy of its descriptor is closed.
#[derive(Debug)]
pub struct InUse(#[allow(dead_code, reason = "it holds a lock")] File);

/// An area as it was last measured.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct About {
    /// Empty for sessions without a workspace.
    pub workspace: String,
    /// What it takes on disk.
    pub bytes: u64,
    entries: u64,
    measured: i64,
}

impl Area {
    /// Does no I/O.
    pub fn of(state_dir: &Path, workspace: &Path) -> Self {
        Self { folder: state_dir.join("private").join(crate::name_for(workspace)) }
    }

    /// All that exist, the least recently used first.
    pub fn all(state_dir: &Path) -> Result<Vec<Self>> {
        let root = state_dir.join("private");
        let listing = files::if_present(fs::read_dir(&root)).cannot("list", &root)?;
        let entries = listing.into_iter().flatten().flatten();
        let mut areas: Vec<_> = entries.map(|entry| Self { folder: entry.path() }).collect();
        areas.sort_by_cached_key(Self::last_used);
        Ok(areas)
    }

    /// Makes it if need be, and waits while it is being freed.
    pub fn take(&self, workspace: &Path) -> Result<InUse> {
        let path = self.folder.join(USERS);
        let file = files::open_or_create(&path)?;
        file.lock_shared()
            .and_then(|()| file.set_modified(SystemTime::now()))
            .cannot("use", &path)?;
        if !self.folder.join("about").exists() || self.about().is_err() {
            self.store(&About { workspace: workspace.display().to_string(), ..About::default() })?;
        }
        Ok(InUse(file))
    }

    /// Holds the overlays' layers.
    pub fn layers(&self) -> PathBuf {
        self.folder.join("layers")
    }

    /// Holds the folders that stand in for caches.
    pub fn stand_ins(&self) -> PathBuf {
        self.folder.join("caches")
    }

    /// The sessions' own folder in `temp`, which is made if it is gone.
    pub fn temp_in(&self, temp: &Path) -> io::Result<PathBuf> {
        if let Some(known) = self.temp().filter(|known| known.parent() == Some(temp)) {
            return Ok(known);
        }
        let made = temp.join(format!("paddock-tmp-{}", hex(&crate::random::<4>())));
        std::os::unix::fs::DirBuilderExt::mode(&mut fs::DirBuilder::new(), 0o700).create(&made)?;
        let draft = self.folder.join(made.file_name().unwrap_or_default());
        std::os::unix::fs::symlink(&made, &draft)?;
        fs::rename(draft, self.folder.join("temp")).map(|()| made)
    }

    fn temp(&self) -> Option<PathBuf> {
        let path = fs::read_link(self.folder.join("temp")).ok()?;
        let about = path.symlink_metadata().ok()?;
        (about.is_dir() && about.uid() == rustix::process::geteuid().as_raw()).then_some(path)
    }

    /// What sessions have changed in the agent's settings at `file`, as it was stored.
    pub fn settings(&self, file: &Path) -> Result<Option<Vec<u8>>> {
        let path = self.settings_file(file);
        let content = files::if_present(fs::read(&path)).cannot("read", &path)?;
        content.map(|content| Ok(SETTINGS.body(&path, &content)?.to_vec())).transpose()
    }

    /// Stores that, or forgets it.
    pub fn store_settings(&self, file: &Path, changes: Option<&[u8]>) -> Result<()> {
        let path = self.settings_file(file);
        files::with_lock(&self.folder.join("lock"), || match changes {
            Some(changes) => files::replace(&path, &SETTINGS.wrap(changes)),
            None => files::if_present(fs::remove_file(&path)).map(drop).cannot("remove", &path),
        })
    }

    fn settings_file(&self, file: &Path) -> PathBuf {
        self.folder.join("settings").join(crate::name_for(file))
    }

    /// When a session last started in it.
    pub fn last_used(&self) -> Option<SystemTime> {
        self.folder.join(USERS).metadata().and_then(|about| about.modified()).ok()
    }

    /// Whether a session is using it.
    pub fn is_in_use(&self) -> Result<bool> {
        Ok(self.lock()?.is_none())
    }

    /// What is stored about it.
    pub fn about(&self) -> Result<About> {
        let path = self.folder.join("about");
        let content = files::if_present(fs::read(&path)).cannot("read", &path)?;
        let Some(content) = content else { return Ok(About::default()) };
        serde_json::from_slice(ABOUT.body(&path, &content)?)
            .map_err(|_| Error::damaged(&path, "not the size of a workspace's private folders"))
    }

    fn about_or_default(&self) -> About {
        self.about().or_trace("reading an area's size").unwrap_or_default()
    }

    /// Whether it is worth measuring after a session has made this many changes in it.
    pub fn is_due(&self, changes: u64) -> bool {
        let about = self.about_or_default();
        let is_old = (crate::now() - about.measured).abs() > HOUR;
        changes > 0 && (about.entries < FEW_ENTRIES || changes > about.entries / 20 || is_old)
    }

    /// Counts what it takes, and stores that.
    pub fn measure(&self) -> Result<About> {
        let mut about =
            About { bytes: 0, entries: 0, measured: crate::now(), ..self.about_or_default() };
        let folders = [self.layers().join("upper"), self.stand_ins(), self.folder.join("settings")];
        for folder in folders {
            walk(&folder, |_, entry| {
                about.entries += 1;
                about.bytes += if entry.is_file() { entry.blocks() * 512 } else { 0 };
            });
        }
        self.store(&about).map(|()| about)
    }

    /// Removes the caches, and the settings too if `all`. False if it is in use.
    pub fn free(&self, all: bool) -> Result<bool> {
        let Some(_alone) = self.lock()? else { return Ok(false) };
        let settings = all.then(|| self.folder.join("settings"));
        // What is cut short here leaves no part of a layer in use.
        let aside = self.folder.join("removed");
        remove(&aside).cannot("remove", &aside)?;
        for folder in [self.layers(), self.stand_ins()].into_iter().chain(settings) {
            files::if_present(fs::rename(&folder, &aside)).cannot("move", &folder)?;
            remove(&aside).cannot("remove", &aside)?;
        }
        self.measure().map(|_| true)
    }

    fn lock(&self) -> Result<Option<File>> {
        let path = self.folder.join(USERS);
        let file = files::open_or_create(&path)?;
        Ok(files::try_lock(&file).cannot("lock", &path)?.then_some(file))
    }

    /// A size is not worth waiting for the disk.
    fn store(&self, about: &About) -> Result<()> {
        let path = self.folder.join("about");
        let json = serde_json::to_vec(about).cannot("write", &path)?;
        Replace::file(&path).write(&ABOUT.wrap(&json)).cannot("write", &path)
    }
}

/// Frees the least recently used areas until all fit in `max_size`, and says which they were.
pub fn evict(state_dir: &Path, max_size: u64) -> Result<Vec<About>> {
    let areas = Area::all(state_dir)?;
    let abouts: Vec<_> = areas.iter().map(Area::about_or_default).collect();
    let mut total: u64 = abouts.iter().map(|about| about.bytes).sum();
    let mut freed = Vec::new();
    for (area, about) in areas.iter().zip(abouts) {
        if total > max_size && about.bytes > 0 && area.free(false)? {
            total -= about.bytes;
            freed.push(about);
        }
    }
    Ok(freed)
}

/// Removes a folder that a session has filled, whatever modes it gave to those within.
pub fn remove(folder: &Path) -> io::Result<()> {
    walk(folder, |path, about| {
        if about.is_dir() && about.mode() & 0o700 != 0o700 {
            // If this fails, so does the removal.
            fs::set_permissions(path, Permissions::from_mode(0o700))
                .or_trace("opening up a folder");
        }
    });
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// Visits all beneath `top`, each folder before it is listed. It follows no link.
fn walk(top: &Path, mut visit: impl FnMut(&Path, &Metadata)) {
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(about) = entry.metadata() else { continue };
            let path = entry.path();
            visit(&path, &about);
            folders.extend(about.is_dir().then_some(path));
        }
    }
}
