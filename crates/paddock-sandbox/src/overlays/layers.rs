//! One workspace's layers on disk, and mounting them.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use paddock_base::{Trace, make_private};
use rustix::fs::{AtFlags, CWD, StatxFlags};
use rustix::mount::MountFlags;

use super::pin;
use crate::NOBODY;
use crate::broker::files::link_to;

/// Another session holds the gate for milliseconds, unless it has been stopped.
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

/// In its folder, `upper` holds what sessions wrote, each file under its whole real path.
#[derive(Debug)]
pub struct Layers {
    folder: PathBuf,
    home: PathBuf,
}

/// The sole right to mount, join or leave. Its file says where and when the layers were mounted.
pub struct Gate(File);

impl Layers {
    /// Does no I/O.
    pub fn new(folder: PathBuf, home: PathBuf) -> Self {
        Self { folder, home }
    }

    pub(super) fn open(&self, name: &str) -> io::Result<File> {
        let mut options = File::options();
        options.read(true).write(true).create(true).mode(0o600);
        options.open(self.folder.join(name)).or_else(|_| {
            make_private(&self.folder)?;
            options.open(self.folder.join(name))
        })
    }

    pub(super) fn pass_gate(&self) -> io::Result<Gate> {
        let file = self.open("gate")?;
        let start = Instant::now();
        while file.try_lock().is_err() {
            if start.elapsed() > LOCK_TIMEOUT {
                return Err(io::Error::other("another session here is stuck in its start"));
            }
            std::thread::sleep(Duration::from_micros(300));
        }
        Ok(Gate(file))
    }

    /// Whether the machine went down while they were mounted. A layer is never synced, so files in
    /// it may then be torn.
    pub fn were_cut_off(&self) -> bool {
        let noted = fs::read_to_string(self.folder.join("gate")).unwrap_or_default();
        let boot = noted.lines().next().filter(|line| !line.trim().is_empty());
        boot.is_some_and(|boot| this_boot().is_ok_and(|current| current.trim() != boot))
    }

    /// Each mount takes time, so one for the home folder serves all the folders that it can.
    pub(super) fn mount_first(&self, folders: &[PathBuf]) -> io::Result<()> {
        if folders.iter().any(|folder| self.is_at_home(folder)) && self.mount(&self.home).is_ok() {
            return Ok(());
        }
        let mounted = folders.iter().map(|folder| self.overlay_of(folder).map(drop));
        mounted.reduce(Result::or).unwrap_or(Ok(()))
    }

    /// Where the overlay of `folder` is. It is mounted if it has to be.
    pub(super) fn overlay_of(&self, folder: &Path) -> io::Result<PathBuf> {
        for base in folder.ancestors().take_while(|base| !self.home.starts_with(base)) {
            if is_mounted(&self.place_of(base)) && mount_of(base)? == mount_of(folder)? {
                return self.within(base, folder);
            }
        }
        if folder.starts_with(&self.home) && is_mounted(&self.place_of(&self.home)) {
            // Its own layer would lie within that of the home folder.
            if !self.is_at_home(folder) {
                return Err(ErrorKind::CrossesDevices.into());
            }
            return self.within(&self.home, folder);
        }
        check_owners(folder.parent().unwrap_or(folder), folder)?;
        self.mount(folder)
    }

    pub(super) fn home(&self) -> &Path {
        &self.home
    }

    pub(super) fn overlay_of_home(&self) -> Option<PathBuf> {
        Some(self.place_of(&self.home)).filter(|place| is_mounted(place))
    }

    /// Where the overlay of the home folder has `folder`.
    pub(super) fn within_home<'a>(&self, folder: &'a Path) -> io::Result<&'a Path> {
        check_owners(&self.home, folder)?;
        let relative = folder.strip_prefix(&self.home).ok().filter(|_| self.is_at_home(folder));
        relative.ok_or(ErrorKind::CrossesDevices.into())
    }

    /// Where what sessions have written to `real` is kept.
    pub fn upper(&self, real: &Path) -> PathBuf {
        self.folder.join("upper").join(real.strip_prefix("/").unwrap_or(real))
    }

    fn within(&self, base: &Path, folder: &Path) -> io::Result<PathBuf> {
        check_owners(base, folder)?;
        let overlay = self.place_of(base).join(folder.strip_prefix(base).unwrap_or(folder));
        pin(&overlay).map(|_| overlay)
    }

    fn is_at_home(&self, folder: &Path) -> bool {
        folder.starts_with(&self.home) && mount_of(folder).ok() == mount_of(&self.home).ok()
    }

    fn mount(&self, real: &Path) -> io::Result<PathBuf> {
        let upper = self.upper(real);
        let place = self.place_of(real);
        let work = place.with_added_extension("work");
        for folder in [&upper, &work, &place] {
            make_private(folder)?;
        }
        tidy(&work);
        // Without such attributes the mount would succeed, and removing a folder would not.
        if rustix::fs::getxattr(&work, "user.paddock", &mut [0u8; 0]).is_err() {
            rustix::fs::setxattr(&work, "user.paddock", b"", rustix::fs::XattrFlags::empty())?;
        }

        // By descriptor, since the paths may hold commas and colons. Without `volatile`, each
        // unmount would wait for the whole disk.
        let pinned = [pin(real)?, pin(&upper)?, pin(&work)?];
        let [lower, upper, aside] = pinned.each_ref().map(link_to);
        let options =
            format!("lowerdir={lower},upperdir={upper},workdir={aside},userxattr,volatile");
        let options = std::ffi::CString::new(options)?;
        let flags = MountFlags::NOSUID | MountFlags::NODEV;
        rustix::mount::mount("paddock", &place, "overlay", flags, Some(options.as_c_str()))?;
        tidy(&work);
        // Where the kernel cannot use the layer's file system, it mounts read-only.
        rustix::fs::access(&place, rustix::fs::Access::WRITE_OK)?;
        Ok(place)
    }

    fn place_of(&self, real: &Path) -> PathBuf {
        let name = real.as_os_str().as_bytes().escape_ascii().to_string();
        self.mounts().join(name.replace('%', "%25").replace('/', "%2F"))
    }

    /// Holds the places where the overlays are mounted.
    pub(super) fn mounts(&self) -> PathBuf {
        self.folder.join("mounts")
    }
}

impl Gate {
    /// Notes that the layers are being mounted, from this process's view of the file system.
    pub fn note_mounted(&self) -> io::Result<()> {
        self.0.write_all_at(view()?.as_bytes(), 0)
    }

    /// Truncating is slow, so the note is blanked.
    pub fn note_unmounted(&self) -> io::Result<()> {
        self.0.write_all_at(b"\n", 0)
    }

    /// Whether that was done from the same view. A container may share the home folder, and no more.
    pub fn is_same_view(&self) -> io::Result<bool> {
        let current = view()?;
        let mut noted = vec![0; current.len()];
        Ok(self.0.read_exact_at(&mut noted, 0).is_ok() && noted == current.as_bytes())
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        // Closing would not do, since the holder shares the descriptor.
        self.0.unlock().or_trace("unlocking a layer");
    }
}

/// The kernel copies nothing into a layer whose owner or group this namespace does not know.
fn check_owners(base: &Path, folder: &Path) -> io::Result<()> {
    let mut on_the_way =
        folder.ancestors().take_while(|above| *above != base).flat_map(fs::metadata);
    let own_group = rustix::process::getegid().as_raw();
    let is_unknown_group = |group| group == NOBODY && group != own_group;
    if on_the_way.any(|about| about.uid() == NOBODY || is_unknown_group(about.gid())) {
        return Err(ErrorKind::PermissionDenied.into());
    }
    Ok(())
}

/// The kernel leaves a mark that refuses the next mount, in a folder that nobody may enter. That
/// would trip the user's backups. The gate's note does the mark's job.
fn tidy(work: &Path) {
    let mark = work.join("work/incompat/volatile");
    fs::remove_file(mark.join("dirty")).or_trace("clearing a mark");
    mark.ancestors().take(2).try_for_each(fs::remove_dir).or_trace("clearing a mark");
    fs::set_permissions(work.join("work"), fs::Permissions::from_mode(0o700))
        .or_trace("opening a work folder");
}

fn view() -> io::Result<String> {
    Ok(format!("{}{}\n", this_boot()?, fs::metadata("/proc/self/ns/mnt")?.ino()))
}

fn this_boot() -> io::Result<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id")
}

fn mount_of(path: &Path) -> io::Result<u64> {
    Ok(rustix::fs::statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::MNT_ID)?.stx_mnt_id)
}

fn is_mounted(place: &Path) -> bool {
    mount_of(place)
        .is_ok_and(|mount| mount_of(&place.with_file_name(".")).is_ok_and(|up| up != mount))
        && rustix::fs::access(place, rustix::fs::Access::WRITE_OK).is_ok()
}
