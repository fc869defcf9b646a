//! The only way into the user's tree: paths of any length, and never through a symbolic link.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use paddock_base::Trace;
use rustix::fs::{self, CWD, Dir, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

const PATH_MAX: usize = 4096;

/// Runs `work` on the folder that holds `path` and on the last name of `path`.
///
/// If the user owns a folder on the way but may not search it, it is unlocked for the call.
pub(crate) fn at<T>(
    path: &Path,
    mut work: impl FnMut(BorrowedFd, &OsStr) -> io::Result<T>,
) -> io::Result<T> {
    let folder = path.parent().unwrap_or(path);
    let name = path.file_name().unwrap_or(OsStr::new("."));
    if folder.as_os_str().len() < PATH_MAX {
        match open_folder(CWD, folder.as_os_str()).and_then(|folder| work(folder.as_fd(), name)) {
            Err(error) if is(&error, Errno::ACCESS) => {}
            result => return result,
        }
    }
    let mut unlocked = Vec::new();
    let mut current = open_folder(CWD, OsStr::new("/"))?;
    for part in folder.iter().skip(1) {
        current = open_folder(current.as_fd(), part)?;
        unlocked.extend(Unlocked::new(current.as_fd(), Mode::XUSR));
    }
    work(current.as_fd(), name)
}

/// [`at`] for many paths in a row, while no folder moves. Neighbours share one look-up.
#[derive(Default)]
pub(crate) struct Tour(Option<(OsString, io::Result<OwnedFd>)>);

impl Tour {
    pub fn at<T>(
        &mut self,
        path: &Path,
        mut work: impl FnMut(BorrowedFd, &OsStr) -> io::Result<T>,
    ) -> io::Result<T> {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else {
            return at(path, work);
        };
        self.0.take_if(|(known, _)| known != folder.as_os_str());
        let look_up = || (folder.into(), open_folder(CWD, folder.as_os_str()));
        match &self.0.get_or_insert_with(look_up).1 {
            Ok(folder) => match work(folder.as_fd(), name) {
                Err(error) if is(&error, Errno::ACCESS) => at(path, work),
                result => result,
            },
            Err(error) if is(error, Errno::NOENT) => Err(Errno::NOENT.into()),
            Err(_) => at(path, work),
        }
    }
}

fn open_folder(base: BorrowedFd, path: &OsStr) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Ok(fs::openat2(base, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

/// Opens a file or folder, also one of the user's own whose mode forbids it.
pub(crate) fn open(path: &Path, access: OFlags) -> io::Result<File> {
    at(path, |folder, name| Ok(open_in(folder, name, access)?.0))
}

/// Like [`open`]. A mode that had to be widened stays so while the second value lives.
pub(crate) fn open_in(
    folder: BorrowedFd,
    name: &OsStr,
    access: OFlags,
) -> io::Result<(File, Option<Unlocked>)> {
    // Without NONBLOCK, a FIFO that has just taken the name would hang us.
    let flags = access | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    match fs::openat(folder, name, flags, Mode::empty()) {
        Err(Errno::ACCESS) => {}
        result => return Ok((result?.into(), None)),
    }
    let needed = if access.contains(OFlags::WRONLY) { Mode::WUSR } else { Mode::RUSR };
    let unlocked = Unlocked::new(pin(folder, name)?.as_fd(), needed);
    Ok((fs::openat(folder, name, flags, Mode::empty())?.into(), unlocked))
}

/// A descriptor for the name itself, whatever it is and whatever its mode.
pub(crate) fn pin(folder: BorrowedFd, name: &OsStr) -> io::Result<OwnedFd> {
    Ok(fs::openat(folder, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?)
}

/// A path to a pinned object, for the calls that refuse an `O_PATH` descriptor.
pub(crate) fn pinned_path(pinned: BorrowedFd) -> String {
    format!("/proc/self/fd/{}", pinned.as_raw_fd())
}

/// One entry of a folder.
pub(crate) struct Entry {
    pub path: PathBuf,
    pub inode: u64,
    pub is_folder: bool,
}

/// The entries of a folder; none if `path` is not a folder.
pub(crate) fn list(path: &Path) -> io::Result<Vec<Entry>> {
    let opened = at(path, |folder, name| open_in(folder, name, OFlags::DIRECTORY));
    let Some((folder, _unlocked)) = if_present(opened)? else { return Ok(Vec::new()) };
    let mut entries = Vec::new();
    for entry in Dir::new(folder)? {
        let entry = entry?;
        let name = OsString::from(OsStr::from_bytes(entry.file_name().to_bytes()));
        if name == "." || name == ".." {
            continue;
        }
        let path = path.join(name);
        let is_folder = match entry.file_type() {
            FileType::Unknown => {
                at(&path, |folder, name| open_folder(folder, name).map(drop)).is_ok()
            }
            kind => kind == FileType::Directory,
        };
        entries.push(Entry { path, inode: entry.ino(), is_folder });
    }
    Ok(entries)
}

/// Visits everything beneath `root`, parents first. `visit` says whether to enter a folder.
pub(crate) fn walk(root: &Path, mut visit: impl FnMut(&Entry) -> bool) -> io::Result<()> {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in list(&folder)? {
            if visit(&entry) && entry.is_folder {
                folders.push(entry.path);
            }
        }
    }
    Ok(())
}

/// A name behind a link or a file does not exist, as far as we are concerned.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    let absent = [Errno::NOENT, Errno::NOTDIR, Errno::LOOP, Errno::NAMETOOLONG];
    match result {
        Err(error) if absent.iter().any(|errno| is(&error, *errno)) => Ok(None),
        result => result.map(Some),
    }
}

pub(crate) fn is(error: &io::Error, errno: Errno) -> bool {
    error.raw_os_error() == Some(errno.raw_os_error())
}

/// Permission bits added for the owner, and taken away again on drop.
pub(crate) struct Unlocked {
    pinned: OwnedFd,
    mode: Mode,
}

impl Unlocked {
    /// `None` if there is nothing to add, or if the object is not ours.
    pub fn new(pinned: BorrowedFd, needed: Mode) -> Option<Self> {
        let mode = Mode::from_raw_mode(fs::fstat(pinned).ok()?.st_mode);
        if mode.contains(needed) {
            return None;
        }
        let pinned = pinned.try_clone_to_owned().ok()?;
        fs::chmod(pinned_path(pinned.as_fd()), mode | needed).ok()?;
        Some(Self { pinned, mode })
    }
}

impl Drop for Unlocked {
    fn drop(&mut self) {
        // The same call has just succeeded, and a drop has nobody to tell.
        fs::chmod(pinned_path(self.pinned.as_fd()), self.mode).or_trace("restoring a mode");
    }
}
