//! The lock files that a session makes. Once the tree has been killed they are stale, and would stop
//! the user's own programs.

use std::ffi::OsStr;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use paddock_base::Trace;
use paddock_sys::Result;
use rustix::fs::{AtFlags, MemfdFlags, StatxFlags};

use crate::broker::files::resolve::Entry;

const SLOTS: u64 = 512;
const SLOT: usize = 512;

/// A table in memory that the keeper shares, so that it outlasts the supervisor. A slot holds a
/// file's identity and its path. A lock that loses its slot to another is merely left behind.
#[derive(Debug)]
pub struct Locks(File);

impl Locks {
    pub fn new() -> Result<Self> {
        Ok(Self(rustix::fs::memfd_create("locks", MemfdFlags::CLOEXEC)?.into()))
    }

    /// The session has just made the lock `file` at `path`.
    pub fn note(&self, path: &Path, file: impl AsFd) {
        let name = path.as_os_str().as_bytes();
        let known = identity(file, OsStr::new(""));
        let Some(identity) = known.filter(|identity| identity.len() + name.len() < SLOT) else {
            return;
        };
        let mut slot = [&identity[..], name].concat();
        let mut hasher = DefaultHasher::new();
        slot.resize(SLOT, 0);
        name.hash(&mut hasher);
        self.0.write_all_at(&slot, hasher.finish() % SLOTS * SLOT as u64).or_trace("noting a lock");
    }

    /// Removes those that are still there. No process of the session may be left.
    pub fn sweep(&self) {
        let mut slot = [0; SLOT];
        let mut table = std::io::BufReader::new(&self.0);
        while table.read_exact(&mut slot).is_ok() {
            let (known, rest) = slot.split_at(size_of::<Identity>());
            let path = rest.split(|&byte| byte == 0).next().filter(|path| !path.is_empty());
            if let Some(Ok(entry)) = path.map(|path| Entry::at(OsStr::from_bytes(path).into()))
                && identity(&entry.folder, entry.name()).is_some_and(|now| now == known)
            {
                let _ = rustix::fs::unlinkat(&entry.folder, entry.name(), AtFlags::empty());
            }
        }
    }
}

type Identity = [u8; 24];

/// Tells the session's lock from one that the user's own program has made since.
fn identity(folder: impl AsFd, name: &OsStr) -> Option<Identity> {
    let flags = AtFlags::EMPTY_PATH | AtFlags::SYMLINK_NOFOLLOW;
    let about = rustix::fs::statx(folder, name, flags, StatxFlags::INO | StatxFlags::BTIME).ok()?;
    (about.stx_mask & StatxFlags::BTIME.bits() != 0).then_some(())?;
    let words = [about.stx_ino, about.stx_btime.tv_sec as u64, about.stx_btime.tv_nsec.into()];
    words.map(u64::to_ne_bytes).as_flattened().try_into().ok()
}
