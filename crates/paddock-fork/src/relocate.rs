//! Fits a fork to run at its own path, where it cannot appear at the workspace's.
//!
//! Installed dependencies name the place where they were installed: in links, in the scripts of a
//! `bin` folder, and in the files by which Python finds a project that is installed for editing.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{self, AtFlags};

use crate::apply;
use crate::folder::Folder;
use crate::fork::Fork;
use crate::listing::Listing;

const MARK: &str = "relocated";
const MAX_SCRIPT: u64 = 1 << 20;

impl Fork {
    /// Whether it has been fitted so. From then on it runs only at its own path.
    pub fn is_relocated(&self) -> bool {
        self.folder.join(MARK).exists()
    }

    /// Changes nothing that `apply` would bring back.
    pub fn relocate(&self) -> Result<()> {
        let work = Folder::at(&self.path())?;
        let listing = Listing::of(&work)?;
        let mut rest: Vec<_> =
            listing.others.into_iter().filter(|(path, _)| !path.ends_with(".git")).collect();
        while let Some((path, is_folder)) = rest.pop() {
            if !is_folder {
                self.relocate_leaf(&work, &path).with_context(|| work.cannot("change", &path))?;
                continue;
            }
            for (name, kind) in work.list(&path).unwrap_or_default() {
                let inner = path.join(name);
                let matters = kind.is_dir() || kind.is_symlink() || names_places(&inner);
                if matters && !listing.work.contains(&inner) {
                    rest.push((inner, kind.is_dir()));
                }
            }
        }
        File::create(self.folder.join(MARK))?;
        Ok(())
    }

    fn relocate_leaf(&self, work: &Folder, path: &Path) -> Result<()> {
        let entry = work.leaf(path)?.filter(|entry| entry.size <= MAX_SCRIPT);
        let Some(entry) = entry.filter(|entry| entry.is_link() || names_places(path)) else {
            return Ok(());
        };
        let old = work.content(path)?.unwrap_or_default();
        let new = replace_path(&old, &self.workspace, &self.path());
        if new == old || old.contains(&0) {
            return Ok(());
        }
        if !entry.is_link() {
            return apply::write(work, path, &mut &new[..], entry.mode);
        }
        let (folder, name) = work.parent(path)?;
        fs::unlinkat(&folder, name, AtFlags::empty())?;
        Ok(fs::symlinkat(OsStr::from_bytes(&new), &folder, name)?)
    }
}

fn names_places(path: &Path) -> bool {
    let folder = path.parent().and_then(Path::file_name).unwrap_or_default();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    ["bin", ".bin"].iter().any(|known| folder == *known)
        || name.starts_with("__editable__")
        || [".pth", ".egg-link", "direct_url.json"].iter().any(|end| name.ends_with(end))
}

/// Replaces `old` wherever it is a whole path, or the start of one.
fn replace_path(text: &[u8], old: &Path, new: &Path) -> Vec<u8> {
    let old = old.as_os_str().as_bytes();
    let is_of_name =
        |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte) || *byte > 127;
    let mut replaced = Vec::new();
    let mut done = 0;
    for at in memchr::memmem::find_iter(text, old) {
        if !text[..at].last().is_some_and(is_of_name)
            && !text.get(at + old.len()).is_some_and(is_of_name)
        {
            replaced.extend([&text[done..at], new.as_os_str().as_bytes()].concat());
            done = at + old.len();
        }
    }
    [&replaced, &text[done..]].concat()
}
