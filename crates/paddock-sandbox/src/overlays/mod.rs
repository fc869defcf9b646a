//! Overlays on the user's caches: the same paths and content, with all writes in a layer.
//!
//! Two mounts must not share a layer. So a workspace's sessions share one namespace, in which the
//! overlays are mounted out of the way. Each session has a copy of it, in which it binds them over
//! the real folders. A supervisor cannot be inspected, so each has a child, the holder, through which
//! later sessions find the shared namespace.

mod binder;
mod layers;
mod namespace;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags, Stat};
use rustix::io::Errno;

pub use self::layers::Layers;
use self::namespace::Holder;
use crate::broker::files::link_to;

/// This process's hold on the overlays.
#[derive(Debug)]
pub struct Overlays {
    layers: Layers,
    holder: Holder,
    /// Locked by all who have the layers mounted.
    in_use: File,
    /// The root folder as it is without the overlays.
    outside: OwnedFd,
    /// Each real folder, and where its overlay is.
    mounted: Vec<(PathBuf, PathBuf)>,
    /// Each exception, on the mount that it had before.
    real: OnceLock<Vec<(PathBuf, OwnedFd)>>,
    /// The overlay of the whole home folder, which is out of sight.
    home: OnceLock<OwnedFd>,
}

impl Overlays {
    /// Mounts what it can of `folders`, or joins a session that has. Nothing is covered yet.
    /// The process must not have a second thread.
    pub fn prepare(layers: Layers, folders: &[PathBuf]) -> io::Result<Self> {
        let outside = pin(Path::new("/"))?;
        let gate = layers.pass_gate()?;
        let (holder, in_use) = namespace::join(&layers, &gate, folders)?;
        let mounted = folders
            .iter()
            .filter_map(|folder| Some((folder.clone(), layers.overlay_of(folder).ok()?)));
        let mounted = mounted.collect();
        drop(gate);
        Ok(Self {
            layers,
            holder,
            in_use,
            outside,
            mounted,
            real: OnceLock::new(),
            home: OnceLock::new(),
        })
    }

    /// The folders that have an overlay.
    pub fn folders(&self) -> Vec<PathBuf> {
        self.mounted.iter().map(|(folder, _)| folder.clone()).collect()
    }

    /// Lays the overlays over the real folders, but for the `exceptions` within them.
    pub fn cover(&self, exceptions: &[PathBuf]) -> io::Result<()> {
        let here = std::env::current_dir()?;
        paddock_sys::namespace::unshare(false)?;
        let real = exceptions.iter().map(|path| pin(path)).collect::<io::Result<Vec<_>>>()?;
        let overlays = self.mounted.iter().map(|(_, overlay)| pin(overlay));
        let overlays = overlays.collect::<io::Result<Vec<_>>>()?;
        if let Some(home) = self.layers.overlay_of_home() {
            let home = pin(&home)?;
            self.home.get_or_init(|| home);
        }
        // Or a search of the home folder would find all of it once more.
        rustix::mount::mount_bind(self.layers.mounts(), self.layers.mounts())?;
        for (overlay, (folder, _)) in overlays.iter().zip(&self.mounted) {
            let target = pin(folder)?;
            rustix::mount::mount_bind(link_to(overlay), link_to(&target))?;
        }
        for (real, path) in real.iter().zip(exceptions) {
            let target = pin(path)?;
            rustix::mount::mount_bind_recursive(link_to(real), link_to(&target))?;
        }
        self.real.get_or_init(|| exceptions.iter().cloned().zip(real).collect());
        std::env::set_current_dir(here)
    }

    /// Lays an overlay over one more folder of the home folder. No call that names a file may be
    /// under way, and this must not run twice at once.
    pub fn cover_late(&self, folder: &Path) -> io::Result<()> {
        let home = self.home.get().ok_or(io::ErrorKind::Unsupported)?;
        let relative = self.layers.within_home(folder)?;
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let overlay =
            rustix::fs::openat2(home, relative, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
        binder::ask(&self.holder.lifeline, overlay.as_fd(), pin(folder)?.as_fd())
    }

    /// A path to what `folder` would be with an overlay. Landlock tells that from the real one.
    pub fn as_overlaid(&self, folder: &Path) -> Option<PathBuf> {
        Some(
            Path::new(&link_to(self.home.get()?))
                .join(folder.strip_prefix(self.layers.home()).ok()?),
        )
    }

    /// Whether a session has made or changed the file at `path`, which lies in an overlay.
    pub fn is_in_layer(&self, path: &Path) -> bool {
        self.layers.upper(path).symlink_metadata().is_ok()
    }

    /// A path to one of those exceptions that crosses no mount of ours, which a hard link cannot.
    pub fn uncovered(&self, exception: &Path) -> Option<PathBuf> {
        let (_, real) = self.real.get()?.iter().find(|(path, _)| path == exception)?;
        Some(link_to(real).into())
    }

    /// The file that an overlay shows at `path` as `shown`, and the folder `folder`, both on their
    /// mounts without the overlays. Only there can one be linked into the other.
    pub fn beneath(&self, path: &Path, shown: &Stat, folder: &Path) -> Option<[OwnedFd; 2]> {
        let pin_outside = |path: &Path| {
            let flags = OFlags::PATH | OFlags::CLOEXEC;
            let resolve = ResolveFlags::NO_SYMLINKS | ResolveFlags::IN_ROOT;
            rustix::fs::openat2(&self.outside, path, flags, Mode::empty(), resolve).ok()
        };
        // An overlay may show another device and inode.
        let version = |stat: &Stat| (stat.st_mode, stat.st_size, stat.st_ctime, stat.st_ctime_nsec);
        let file = pin_outside(&self.layers.upper(path)).or_else(|| pin_outside(path))?;
        (version(&rustix::fs::fstat(&file).ok()?) == version(shown)).then_some(())?;
        Some([file, pin_outside(folder)?])
    }

    /// Whether there is anything at `path` outside the overlays.
    pub fn exists_outside(&self, path: &Path) -> bool {
        let relative = path.strip_prefix("/").unwrap_or(path);
        let found = rustix::fs::statat(self.outside.as_fd(), relative, AtFlags::SYMLINK_NOFOLLOW);
        !matches!(found, Err(Errno::NOENT | Errno::NOTDIR))
    }

    /// Gives the layers up, once nothing of the session runs.
    pub fn leave(&self) -> io::Result<()> {
        let gate = self.layers.pass_gate()?;
        self.holder.end();
        if self.in_use.try_lock().is_ok() {
            gate.note_unmounted()?;
        }
        self.in_use.unlock()
    }
}

/// From here on this process sees the folder `source` at `target`. It must not have a second thread.
pub fn show_at(source: &Path, target: &Path) -> io::Result<()> {
    let bind = || {
        namespace::unshare()?;
        let [source, target] = [pin(source)?, pin(target)?];
        io::Result::Ok(rustix::mount::mount_bind(link_to(&source), link_to(&target))?)
    };
    // Where namespaces are restricted, entering one can succeed and leave nothing usable.
    if !namespace::may_mount() {
        let child = paddock_sys::process::fork(|| bind().is_err().into())?;
        let ended = rustix::process::waitpid(Some(child), rustix::process::WaitOptions::empty())?;
        if ended.and_then(|(_, status)| status.exit_status()) != Some(0) {
            return Err(io::Error::other("user namespaces are refused"));
        }
    }
    bind()
}

/// Tries whether this process could have overlays, with a layer in the empty folder `scratch`.
pub fn probe(scratch: &Path) -> io::Result<()> {
    let lower = scratch.join("lower");
    std::fs::create_dir(&lower)?;
    let layers = Layers::new(scratch.join("layers"), lower.clone());
    Holder::found(&layers, &[lower]).map(|holder| holder.end())
}

/// A session may have left a link anywhere in a layer.
fn pin(path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let pinned = rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
    pinned.map_err(|errno| io::Error::new(errno.kind(), format!("{}: {errno}", path.display())))
}
