//! The files by which others know that the daemon runs. They count only while it holds their
//! locks, so nothing that a killed daemon leaves behind misleads anybody.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use paddock_base::{Trace, make_private};
use paddock_session::Dirs;

/// The right to be the one daemon of a state folder.
pub struct Presence {
    _pid: File,
    published: Vec<(PathBuf, File)>,
}

impl Presence {
    pub fn claim(dirs: &Dirs) -> Result<Self> {
        let path = pid_file(dirs);
        let mut file = open_private(&path)?;
        // Whoever only looks holds the lock for a moment too.
        let deadline = Instant::now() + Duration::from_millis(200);
        while file.try_lock().is_err() {
            if Instant::now() > deadline {
                bail!(already_running(holder(dirs).unwrap_or_default()));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        file.set_len(0)
            .and_then(|()| writeln!(file, "{}", std::process::id()))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { _pid: file, published: Vec::new() })
    }

    /// Puts a locked file in place atomically. It goes when the daemon stops.
    pub fn publish(&mut self, path: PathBuf, content: &str) -> Result<()> {
        let draft = path.with_added_extension("new");
        // An old draft might have another mode.
        if draft.symlink_metadata().is_ok() {
            fs::remove_file(&draft).or_trace("removing an old draft");
        }
        let mut file = open_private(&draft)?;
        file.lock()
            .and_then(|()| file.write_all(content.as_bytes()))
            .and_then(|()| fs::rename(&draft, &path))
            .with_context(|| format!("cannot write {}", path.display()))?;
        self.published.push((path, file));
        Ok(())
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        for (path, _) in &self.published {
            fs::remove_file(path).or_trace("removing a file of the daemon's");
        }
    }
}

/// The process id of the daemon, if one runs.
pub fn holder(dirs: &Dirs) -> Option<i32> {
    let file = File::open(pid_file(dirs)).ok().filter(|file| file.try_lock_shared().is_err())?;
    io::read_to_string(file).ok()?.trim().parse().ok()
}

pub fn already_running(pid: i32) -> String {
    format!("the daemon is already running as process {pid}; `paddock daemon stop` ends it")
}

pub fn token_file(dirs: &Dirs) -> PathBuf {
    dirs.config.join("daemon.token")
}

/// Opens a file to append to. It and any folder that is made for it are the user's alone.
pub fn open_private(path: &Path) -> Result<File> {
    make_parent(path)
        .and_then(|()| File::options().create(true).append(true).mode(0o600).open(path))
        .with_context(|| format!("cannot write {}", path.display()))
}

pub fn make_parent(path: &Path) -> io::Result<()> {
    make_private(path.parent().unwrap_or(path))
}

fn pid_file(dirs: &Dirs) -> PathBuf {
    dirs.state.join("daemon.pid")
}
