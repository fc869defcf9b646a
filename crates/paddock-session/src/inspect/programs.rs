//! Programs: their hashes, and copies of those that hand work outside.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::OnceLock;

use data_encoding::HEXLOWER;
use paddock_base::Trace;
use paddock_policy::places::Places;
use paddock_policy::{Signing, Target, shell};
use paddock_store::memory::{FileVersion, StateDb};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::outside::trusted;

/// A smaller file is hashed in less time than it takes to open the store.
const WORTH_STORING: u64 = 2 << 20;
const MAX_HASHED: u64 = 1 << 30;
const MAX_REMEMBERED: usize = 4096;

#[derive(Default)]
pub struct Programs {
    hashes: Mutex<HashMap<FileVersion, [u8; 32]>>,
    /// The system's programs that hand work outside: name, path and size. No session can change them.
    delegating: OnceLock<Vec<(&'static str, PathBuf, u64)>>,
}

impl Programs {
    /// The program that `file` is a copy of, if that one hands work outside the session.
    pub fn real_name(
        &self,
        target: &Target,
        file: &File,
        places: &Places,
        db: &Mutex<StateDb>,
    ) -> Option<&'static str> {
        // Only root can have put a copy there, and a link to the original is seen through anyway.
        if target.signing == Signing::System {
            return None;
        }
        let all = self.delegating.get_or_init(|| {
            let found = shell::delegating_programs()
                .filter_map(|name| Some((name, trusted(places, name)?.canonicalize().ok()?)));
            // A multi-call program does what its name says, so its content tells nothing.
            let found = found.filter(|(name, path)| {
                path.file_name()
                    .and_then(|n| n.to_str())
                    .is_some_and(|file_name| file_name.starts_with(name))
            });
            found
                .filter_map(|(name, path)| Some((name, path.clone(), path.metadata().ok()?.len())))
                .collect()
        });
        let size = target.size;
        all.iter().filter(|(.., length)| *length == size).find_map(|(name, path, _)| {
            let hash = self.hash(file, db)?;
            (self.hash(&File::open(path).ok()?, db)? == hash).then_some(*name)
        })
    }

    /// The hash of a program that was started, if its file is still what it was then.
    pub fn hash_of(&self, target: &Target, db: &Mutex<StateDb>) -> Option<String> {
        let &Target { device, inode, size, changed_ns, .. } = target;
        let wanted = FileVersion { device, inode, size, changed_ns };
        let known = self.hashes.lock().get(&wanted).copied();
        let fresh = || {
            let file = File::options()
                .read(true)
                .custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW)
                .open(&target.canonical_path)
                .ok()?;
            (version(&file)? == wanted).then(|| self.hash(&file, db))?
        };
        known.or_else(fresh).map(|hash| HEXLOWER.encode(&hash))
    }

    fn hash(&self, file: &File, db: &Mutex<StateDb>) -> Option<[u8; 32]> {
        let key = version(file).filter(|version| version.size <= MAX_HASHED)?;
        if let Some(known) = self.hashes.lock().get(&key) {
            return Some(*known);
        }
        let stored = (key.size >= WORTH_STORING).then_some(key);
        let known = stored.as_ref().and_then(|version| db.lock().hash(version).ok()?);
        let hash = known.or_else(|| {
            let mut hasher = Sha256::new();
            let mut buffer = vec![0; 64 << 10];
            let mut at = 0;
            while at < key.size {
                let read = file.read_at(&mut buffer, at).ok().filter(|&read| read > 0)?;
                hasher.update(&buffer[..read]);
                at += read as u64;
            }
            let hash = hasher.finalize().into();
            if let Some(version) = &stored {
                db.lock().remember_hash(version, &hash).or_trace("storing a hash");
            }
            Some(hash)
        })?;
        let mut hashes = self.hashes.lock();
        if hashes.len() >= MAX_REMEMBERED {
            hashes.clear();
        }
        hashes.insert(key, hash);
        Some(hash)
    }
}

fn version(file: &File) -> Option<FileVersion> {
    let about = file.metadata().ok().filter(std::fs::Metadata::is_file)?;
    let changed_ns = about.ctime().saturating_mul(1_000_000_000).saturating_add(about.ctime_nsec());
    Some(FileVersion { device: about.dev(), inode: about.ino(), size: about.len(), changed_ns })
}
