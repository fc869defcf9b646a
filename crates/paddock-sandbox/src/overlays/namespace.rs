//! Founding and joining the namespace that a workspace's sessions share.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use paddock_base::Trace;
use rustix::fs::{FlockOperation, Mode, OFlags};
use rustix::mount::MountPropagationFlags;
use rustix::process::{self, Flock, FlockType, Pid, PidfdFlags, Signal, WaitOptions};
use rustix::thread::{CapabilitySet, ThreadNameSpaceType};

use super::binder;
use super::layers::{Gate, Layers};
use crate::NOBODY;

/// Each holder has a record lock on this file, which tells others its process id.
const HOLDERS: &str = "holders";
/// A session that is being killed takes a moment to let go.
const ATTEMPTS: usize = 50;

/// A child that stays in the shared namespace until the supervisor and the keeper are gone, and
/// binds overlays for the supervisor, which has no right to.
#[derive(Debug)]
pub struct Holder {
    pid: Pid,
    pub lifeline: UnixStream,
}

/// Moves this process into the shared namespace. Gives its holder, and its lock on the layers.
pub fn join(layers: &Layers, gate: &Gate, folders: &[PathBuf]) -> io::Result<(Holder, File)> {
    let in_use = layers.open("in-use")?;
    for _ in 0..ATTEMPTS {
        if in_use.try_lock().is_ok() {
            in_use.lock_shared()?;
            gate.note_mounted()?;
            let holder = Holder::found(layers, folders).inspect_err(|_| {
                let _ = gate.note_unmounted();
            })?;
            return enter(holder.pid).inspect_err(|_| holder.end()).map(|()| (holder, in_use));
        }
        if !gate.is_same_view()? {
            break;
        }
        let held = process::fcntl_getlk(layers.open(HOLDERS)?, &Flock::from(FlockType::WriteLock))?;
        if held.and_then(|lock| lock.pid).is_some_and(|other| enter(other).is_ok()) {
            in_use.lock_shared()?;
            return Ok((Holder::start(layers, || Ok(()))?, in_use));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Err(io::Error::other("a session that cannot be joined is using them"))
}

impl Holder {
    /// Where namespaces are restricted, entering one can succeed and leave nothing usable. So the
    /// child goes first.
    pub fn found(layers: &Layers, folders: &[PathBuf]) -> io::Result<Self> {
        Self::start(layers, || {
            let refused = |error| io::Error::other(format!("user namespaces are refused: {error}"));
            unshare().map_err(refused)?;
            let failed = |error| io::Error::other(format!("the kernel refuses the mount: {error}"));
            layers.mount_first(folders).map_err(failed)
        })
    }

    fn start(layers: &Layers, prepare: impl FnOnce() -> io::Result<()>) -> io::Result<Self> {
        let (near, mut far) = UnixStream::pair()?;
        let mut near = Some(near);
        let pid = paddock_sys::process::fork(|| {
            drop(near.take());
            match prepare().and_then(|()| hold(layers)) {
                Ok(_lock) => {
                    far.write_all(b"\0").and_then(|()| binder::serve(&far)).map_or(1, |()| 0)
                }
                Err(error) => write!(far, "{error}").map_or(1, |()| 1),
            }
        })?;
        drop(far);
        let mut lifeline = near.ok_or(io::ErrorKind::BrokenPipe)?;
        let mut news = [0; 512];
        let length = lifeline.read(&mut news).unwrap_or(0);
        let holder = Self { pid, lifeline };
        if news[..length] == *b"\0" {
            return Ok(holder);
        }
        holder.end();
        Err(io::Error::other(String::from_utf8_lossy(&news[..length]).into_owned()))
    }

    pub fn end(&self) {
        // Its id is not reused before it has been waited for, which may have happened.
        if matches!(process::waitpid(Some(self.pid), WaitOptions::NOHANG), Ok(None)) {
            process::kill_process(self.pid, Signal::KILL).or_trace("ending the holder");
            process::waitpid(Some(self.pid), WaitOptions::empty())
                .or_trace("waiting for the holder");
        }
    }
}

fn hold(layers: &Layers) -> io::Result<File> {
    paddock_sys::signal::Mask::EXTERNAL.install()?;
    rustix::thread::set_name(c"holder")?;
    let lock = layers.open(HOLDERS)?;
    rustix::fs::fcntl_lock(&lock, FlockOperation::NonBlockingLockShared)?;
    binder::keep_only_its_rights()?;
    Ok(lock)
}

/// Whoever may mount needs no user namespace, and so sees all owners as they are.
pub fn may_mount() -> bool {
    rustix::thread::capabilities(None)
        .is_ok_and(|held| held.effective.contains(CapabilitySet::SYS_ADMIN))
}

pub fn unshare() -> io::Result<()> {
    let user = process::geteuid().as_raw();
    let group = process::getegid().as_raw();
    let needs_rights = !may_mount();
    if needs_rights && user == NOBODY {
        return Err(io::Error::other("in one, the user `nobody` would seem to own every file"));
    }
    paddock_sys::namespace::unshare(needs_rights)?;
    if needs_rights {
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    let one_way = MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC;
    Ok(rustix::mount::mount_change("/", one_way)?)
}

fn enter(holder: Pid) -> io::Result<()> {
    let here = std::env::current_dir()?;
    let process = process::pidfd_open(holder, PidfdFlags::empty())?;
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let root =
        rustix::fs::open(format!("/proc/{}/root", holder.as_raw_pid()), flags, Mode::empty())?;
    let mut kinds = ThreadNameSpaceType::MOUNT;
    kinds.set(ThreadNameSpaceType::USER, !may_mount());
    rustix::thread::move_into_thread_name_spaces(process.as_fd(), kinds)?;
    // Entering has moved this process to the top of the namespace, out of any chroot.
    process::fchdir(root)?;
    process::chroot(".")?;
    std::env::set_current_dir(here)
}
