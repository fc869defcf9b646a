//! Resolves links in the several hundred paths that the rules name, with few syscalls.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use paddock_policy::pattern::normalize;
use rustix::fs::{FileType, Mode, OFlags, RawDir};
use rustix::io::Errno;

/// After this many names in one folder, listing it is cheaper than asking for each further one.
const WORTH_LISTING: usize = 6;
/// A folder with more entries is asked name by name.
const MAX_LISTED: usize = 400;

/// What it has seen of the file system holds for one moment only.
#[derive(Default)]
pub struct Links {
    folders: HashMap<OsString, Folder>,
    untrusted: Vec<PathBuf>,
}

struct Folder {
    real: PathBuf,
    /// Absent if it does not exist.
    fd: Option<OwnedFd>,
    asked: usize,
    listing: Option<Vec<(Box<[u8]>, FileType)>>,
}

impl Links {
    /// Follows no link that lies in one of these folders.
    pub fn except_within(untrusted: Vec<PathBuf>) -> Self {
        Self { untrusted, ..Self::default() }
    }

    /// `path` with its links resolved as far as it exists, and whether it does.
    pub fn resolve(&mut self, path: &Path) -> (PathBuf, bool) {
        let bytes = path.as_os_str().as_bytes();
        let Some(cut) = bytes.iter().rposition(|&byte| byte == b'/').filter(|_| bytes.len() > 1)
        else {
            return (normalize(Path::new("/"), path), true);
        };
        let parent = OsStr::from_bytes(&bytes[..cut.max(1)]);
        let name = OsStr::from_bytes(&bytes[cut + 1..]);
        if let Some(folder) = self.folders.get_mut(parent) {
            if self.untrusted.iter().any(|untrusted| folder.real.starts_with(untrusted)) {
                return (normalize(&folder.real, name.as_ref()), false);
            }
            return folder.resolve(name);
        }
        let (real, exists) = self.resolve(parent.as_ref());
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let fd = exists.then(|| rustix::fs::open(&real, flags, Mode::empty()).ok()).flatten();
        let folder = Folder { real, fd, asked: 0, listing: None };
        self.folders.insert(parent.into(), folder);
        self.resolve(path)
    }
}

impl Folder {
    fn resolve(&mut self, name: &OsStr) -> (PathBuf, bool) {
        if matches!(name.as_bytes(), b"" | b"." | b"..") {
            return (normalize(&self.real, name.as_ref()), self.fd.is_some());
        }
        let mut path = PathBuf::with_capacity(self.real.as_os_str().len() + 1 + name.len());
        path.extend([self.real.as_os_str(), name]);
        match self.is_link(name) {
            Some(false) => (path, true),
            // A link that leads nowhere yet still says where the file would be made.
            Some(true) => match path.canonicalize() {
                Ok(real) => (real, true),
                Err(_) => {
                    (fs::read_link(&path).map_or(path, |to| normalize(&self.real, &to)), false)
                }
            },
            None => (path, false),
        }
    }

    /// `None` if there is no such entry.
    fn is_link(&mut self, name: &OsStr) -> Option<bool> {
        let fd = self.fd.as_ref()?;
        self.asked += 1;
        if self.asked == WORTH_LISTING {
            self.listing = list(fd);
        }
        if let Some(listing) = &self.listing {
            // Some file systems ignore case, so a near match is left to the kernel.
            let (listed, kind) =
                listing.iter().find(|(listed, _)| listed.eq_ignore_ascii_case(name.as_bytes()))?;
            if **listed == *name.as_bytes() && *kind != FileType::Unknown {
                return Some(*kind == FileType::Symlink);
            }
        }
        match rustix::fs::readlinkat_raw(fd, name, &mut [0u8; 1][..]) {
            Err(Errno::INVAL) => Some(false),
            read => read.ok().map(|_| true),
        }
    }
}

fn list(folder: &OwnedFd) -> Option<Vec<(Box<[u8]>, FileType)>> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let readable = rustix::fs::openat(folder, ".", flags, Mode::empty()).ok()?;
    let mut entries = RawDir::new(readable, &mut buffer);
    let mut listing = Vec::new();
    while let Some(entry) = entries.next() {
        let entry = entry.ok().filter(|_| listing.len() < MAX_LISTED)?;
        listing.push((entry.file_name().to_bytes().into(), entry.file_type()));
    }
    Some(listing)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn the_answers_are_the_same_before_and_after_a_folder_is_listed() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        fs::create_dir(root.join("real")).unwrap();
        symlink("real", root.join("link")).unwrap();
        symlink("later", root.join("Real")).unwrap();
        let mut links = Links::default();
        for _ in 0..WORTH_LISTING {
            for (name, real, exists) in [
                ("real", "real", true),
                ("link", "real", true),
                ("link/new", "real/new", false),
                ("Real", "later", false),
                ("absent", "absent", false),
            ] {
                assert_eq!(links.resolve(&root.join(name)), (root.join(real), exists), "{name}");
            }
        }
    }
}
