//! Where forks are kept, and who is using one.
//!
//! Each is a folder that holds `about`, the copy under `work`, the files that it began with under
//! `base`, and those of each apply under `applied`. It is built, and removed, under another name.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use paddock_base::Replace;
use paddock_store::Format;
use serde::{Deserialize, Serialize};

use crate::folder::Entry;
use crate::git::Refs;

const ABOUT: Format = Format("fork", 1);
const MAX_NAME: usize = 64;

/// One private copy of a workspace.
#[derive(Clone, Debug)]
pub struct Fork {
    /// What the user calls it.
    pub name: String,
    /// The original.
    pub workspace: PathBuf,
    pub(crate) folder: PathBuf,
    pub(crate) about: About,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct About {
    pub workspace: Vec<u8>,
    pub created: i64,
    /// By the file system's clock, when the copy was complete.
    pub copied: (i64, u64),
    /// What its repository began with.
    pub refs: Option<Refs>,
}

/// Keeps a fork from being dropped, until every copy of its descriptor is closed.
#[derive(Debug)]
pub struct InUse(#[allow(dead_code, reason = "it holds a lock")] File);

impl Fork {
    /// The fork of `workspace` that is called `name`, if there is one.
    pub fn find(state_dir: &Path, workspace: &Path, name: &str) -> Result<Option<Self>> {
        Self::read(folder_of(state_dir, workspace, name)?)
    }

    /// The forks of `workspace`, or of all, oldest first.
    pub fn all(state_dir: &Path, workspace: Option<&Path>) -> Result<Vec<Self>> {
        let Ok(root) = state_dir.canonicalize().map(|real| real.join("forks")) else {
            return Ok(Vec::new());
        };
        let of_one = workspace.map(|workspace| vec![root.join(paddock_store::name_for(workspace))]);
        let mut forks = Vec::new();
        for folder in of_one.unwrap_or_else(|| visible_in(&root)) {
            for folder in visible_in(&folder) {
                forks.extend(Self::read(folder)?);
            }
        }
        forks.sort_by_key(|fork| fork.about.created);
        Ok(forks)
    }

    pub(crate) fn read(folder: PathBuf) -> Result<Option<Self>> {
        let path = folder.join("about");
        let content = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            content => content.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let about: About = serde_json::from_slice(ABOUT.body(&path, &content)?)
            .with_context(|| format!("{} is damaged", path.display()))?;
        Ok(Some(Self {
            name: folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            workspace: OsString::from_vec(about.workspace.clone()).into(),
            folder,
            about,
        }))
    }

    pub(crate) fn store_about(&self) -> Result<()> {
        let content = ABOUT.wrap(&serde_json::to_vec(&self.about)?);
        Ok(Replace::file(&self.folder.join("about")).write(&content)?)
    }

    /// Where its files are. The last name is the workspace's, by which some tools name a project.
    pub fn path(&self) -> PathBuf {
        self.folder.join("work").join(self.workspace.file_name().unwrap_or_default())
    }

    /// When it was made, in microseconds since 1970.
    pub fn created(&self) -> i64 {
        self.about.created
    }

    pub(crate) fn is_touched(&self, entry: Entry) -> bool {
        entry.changed > self.about.copied
    }

    /// For a session that is about to run in it.
    pub fn take(&self) -> Result<InUse> {
        let users = self.users()?;
        if users.try_lock().is_ok() {
            File::create(self.folder.join("ports"))?;
        }
        users.lock_shared()?;
        ensure!(self.folder.exists(), "the fork `{}` has just been dropped", self.name);
        Ok(InUse(users))
    }

    /// Whether a session runs in it.
    pub fn is_in_use(&self) -> Result<bool> {
        Ok(matches!(self.users()?.try_lock(), Err(TryLockError::WouldBlock)))
    }

    fn users(&self) -> Result<File> {
        open_lock(&self.folder.join("users"))
    }

    /// Notes that a session's server for `port` really listens on `real`.
    pub fn note_port(&self, port: u16, real: u16) -> Result<()> {
        let mut file = File::options().append(true).open(self.folder.join("ports"))?;
        Ok(file.write_all(format!("{port} {real}\n").as_bytes())?)
    }

    /// Those notes, while a session runs in it.
    pub fn ports(&self) -> Result<BTreeMap<u16, u16>> {
        let text = fs::read_to_string(self.folder.join("ports")).unwrap_or_default();
        let pairs = text.lines().filter_map(|line| {
            let (port, real) = line.split_once(' ')?;
            Some((port.parse().ok()?, real.parse().ok()?))
        });
        Ok(if self.is_in_use()? { pairs.collect() } else { BTreeMap::new() })
    }

    /// The sole right to apply or drop it.
    pub(crate) fn turn(&self) -> Result<File> {
        let lock = open_lock(&beside(&self.folder, "lock"))?;
        ensure!(lock.try_lock().is_ok(), "another command is working on the fork `{}`", self.name);
        Ok(lock)
    }

    /// Removes it, with all that is in it.
    pub fn remove(&self) -> Result<()> {
        let _turn = self.turn()?;
        let users = self.users()?;
        if users.try_lock().is_err() {
            bail!("a session is running in the fork `{}`; end it first", self.name);
        }
        let aside = beside(&self.folder, "draft");
        let remove = || paddock_store::private::remove(&aside);
        let removed =
            remove().and_then(|()| fs::rename(&self.folder, &aside)).and_then(|()| remove());
        removed.with_context(|| format!("cannot remove {}", self.folder.display()))
    }
}

pub(crate) fn folder_of(state_dir: &Path, workspace: &Path, name: &str) -> Result<PathBuf> {
    // It is also part of a branch's name.
    let is_fit = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && name.len() <= MAX_NAME
        && !name.contains("..")
        && !name.ends_with('.')
        && !name.ends_with(".lock");
    ensure!(
        is_fit,
        "`{name}` cannot name a fork; use up to {MAX_NAME} letters and digits, with `-`, `_` or `.` between them"
    );
    let state_dir = state_dir.canonicalize().unwrap_or_else(|_| state_dir.into());
    Ok(state_dir.join("forks").join(paddock_store::name_for(workspace)).join(name))
}

/// A name beside a fork's folder that is no fork's.
pub(crate) fn beside(folder: &Path, kind: &str) -> PathBuf {
    folder.with_file_name(format!(".{kind}-{}", folder.file_name().unwrap_or_default().display()))
}

pub(crate) fn open_lock(path: &Path) -> Result<File> {
    let opened = File::options().create(true).append(true).open(path);
    opened.with_context(|| format!("cannot open {}", path.display()))
}

pub(crate) fn visible_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let entries = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.map(|entry| entry.path()).collect()
}
