//! Programs: their hashes, copies of those that hand work outside, and running the user's own.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use data_encoding::HEXLOWER;
use paddock_policy::places::Places;
use paddock_policy::{Target, shell};
use paddock_store::memory::{FileVersion, Memory};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

/// A smaller file is hashed in less time than it takes to open the store.
const WORTH_STORING: u64 = 2 << 20;
const MAX_HASHED: u64 = 1 << 30;
const MAX_REMEMBERED: usize = 4096;

/// A file's device, inode, size and time of change.
type Version = (u64, u64, u64, i64);

#[derive(Default)]
pub struct Programs {
    hashes: Mutex<HashMap<Version, [u8; 32]>>,
    /// The system's programs that hand work outside: name, path and size. No session can change them.
    delegating: OnceLock<Vec<(&'static str, PathBuf, u64)>>,
}

impl Programs {
    /// The program that `file` is a copy of, if that one hands work outside the session.
    pub fn real_name(
        &self,
        target: &mut Target,
        file: &File,
        places: &Places,
        memory: &Mutex<Memory>,
    ) -> Option<&'static str> {
        // Only root can have put a copy there, and a link to the original is seen through anyway.
        if target.signing == "system" {
            return None;
        }
        let all = self.delegating.get_or_init(|| {
            let found = shell::delegating_programs()
                .filter_map(|name| Some((name, trusted(places, name)?.canonicalize().ok()?)));
            // A multi-call program does what its name says, so its content tells nothing.
            let found = found.filter(|(name, path)| {
                path.file_name().and_then(|n| n.to_str()).is_some_and(|own| own.starts_with(name))
            });
            found
                .filter_map(|(name, path)| Some((name, path.clone(), path.metadata().ok()?.len())))
                .collect()
        });
        let size = target.size;
        all.iter().filter(|(.., own)| *own == size).find_map(|(name, path, _)| {
            let hash = self.hash(file, memory)?;
            target.sha256 = Some(HEXLOWER.encode(&hash));
            (self.hash(&File::open(path).ok()?, memory)? == hash).then_some(*name)
        })
    }

    /// The hash of a program that was started, if its file is still what it was then.
    pub fn hash_of(&self, target: &Target, memory: &Mutex<Memory>) -> Option<String> {
        let wanted = (target.device, target.inode, target.size, target.changed_ns);
        let known = self.hashes.lock().get(&wanted).copied();
        let fresh = || {
            let file = File::options()
                .read(true)
                .custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW)
                .open(&target.canonical_path)
                .ok()?;
            (version(&file)? == wanted).then(|| self.hash(&file, memory))?
        };
        known.or_else(fresh).map(|hash| HEXLOWER.encode(&hash))
    }

    fn hash(&self, file: &File, memory: &Mutex<Memory>) -> Option<[u8; 32]> {
        let key @ (device, inode, size, changed_ns) =
            version(file).filter(|(_, _, size, _)| *size <= MAX_HASHED)?;
        if let Some(known) = self.hashes.lock().get(&key) {
            return Some(*known);
        }
        let stored =
            (size >= WORTH_STORING).then_some(FileVersion { device, inode, size, changed_ns });
        let known = stored.as_ref().and_then(|version| memory.lock().hash(version).ok()?);
        let hash = known.or_else(|| {
            let (mut hasher, mut buffer, mut at) = (Sha256::new(), vec![0; 64 << 10], 0);
            while at < size {
                let read = file.read_at(&mut buffer, at).ok().filter(|&read| read > 0)?;
                hasher.update(&buffer[..read]);
                at += read as u64;
            }
            let hash = hasher.finalize().into();
            stored.map(|version| memory.lock().remember_hash(&version, &hash));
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

fn version(file: &File) -> Option<Version> {
    let about = file.metadata().ok().filter(std::fs::Metadata::is_file)?;
    Some((
        about.dev(),
        about.ino(),
        about.len(),
        about.ctime().saturating_mul(1_000_000_000).saturating_add(about.ctime_nsec()),
    ))
}

/// The folders on `PATH` that no session can write to unasked.
fn trusted_path(places: &Places) -> impl Iterator<Item = &Path> {
    let folders =
        places.site().variables.get("PATH").map_or("", String::as_str).split(':').map(Path::new);
    folders.filter(|folder| folder.is_absolute() && !places.is_writable(folder))
}

/// The `PATH` for a command that runs outside the session.
pub fn search_path(places: &Places) -> std::ffi::OsString {
    std::env::join_paths(trusted_path(places)).unwrap_or_default()
}

/// Finds one of the user's own programs.
pub fn trusted(places: &Places, name: &str) -> Option<PathBuf> {
    let is_safe = |path: &PathBuf| path.canonicalize().is_ok_and(|real| !places.is_writable(&real));
    trusted_path(places)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file() && is_safe(path))
}

/// Variables that could lead a program to code in the workspace or in a shared cache.
const LOADS_CODE: &str = "PYTHONPATH NODE_OPTIONS NODE_PATH RUBYLIB RUBYOPT LD_LIBRARY_PATH
    LD_PRELOAD JAVA_HOME JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS CLASSPATH MAVEN_OPTS
    MAVEN_ARGS MAVEN_DEBUG_OPTS MAVEN_BASEDIR NODE_COMPILE_CACHE";

/// A command that runs outside the session, and so loads nothing from the workspace.
pub fn outside(program: &Path, search_path: &std::ffi::OsStr) -> Command {
    let mut command = Command::new(program);
    command.env("PATH", search_path).current_dir("/");
    for name in LOADS_CODE.split_whitespace() {
        command.env_remove(name);
    }
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    paddock_sys::process::start_ordinarily(&mut command);
    command
}
