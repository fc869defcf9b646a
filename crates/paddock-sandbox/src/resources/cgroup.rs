//! A cgroup for one session, where the user may make one. With it a ceiling also holds between two
//! looks of the supervisor's.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use paddock_base::Trace;

const ROOT: &str = "/sys/fs/cgroup";
const PREFIX: &str = "paddock-";
/// A session beside the supervisor's own group would escape these.
const OWN_LIMITS: [&str; 4] = ["memory.max", "memory.high", "memory.swap.max", "cpu.max"];

/// It is removed when this is dropped, by when its processes must have ended.
pub struct Cgroup(PathBuf);

/// The folder of this process's group, in version 2 of the hierarchy.
pub(super) fn own() -> Option<PathBuf> {
    let listed = fs::read_to_string("/proc/self/cgroup").ok()?;
    let path = listed.lines().find_map(|line| line.strip_prefix("0::/"))?;
    Some(Path::new(ROOT).join(path))
}

impl Cgroup {
    /// Makes one beside the supervisor's own, since a group with processes can have no controllers
    /// beneath it, and moves `agent` there.
    pub fn around(agent: i32) -> Option<Self> {
        let own = own()?;
        let parent = own.parent().filter(|parent| parent.starts_with(ROOT))?;
        let user = rustix::process::geteuid();
        // Root owns them all, also those that are the service manager's.
        let is_delegated = !user.is_root() && parent.metadata().ok()?.uid() == user.as_raw();
        let is_set = |name: &&str| {
            fs::read_to_string(own.join(name)).is_ok_and(|text| !text.starts_with("max"))
        };
        if !is_delegated || OWN_LIMITS.iter().any(is_set) {
            return None;
        }
        remove_abandoned(parent);
        let folder = parent.join(format!("{PREFIX}{}", std::process::id()));
        fs::create_dir(&folder).or_trace("making a cgroup")?;
        let group = Self(folder);
        group.set("cgroup.procs", agent as u64).or_trace("entering a cgroup")?;
        Some(group)
    }

    /// Past this many bytes the kernel kills the largest process.
    pub fn limit_memory(&self, bytes: u64) {
        self.set("memory.max", bytes).or_trace("limiting a cgroup's memory");
    }

    /// Past this many processes and threads no further one starts.
    pub fn limit_tasks(&self, tasks: u64) {
        self.set("pids.max", tasks).or_trace("limiting a cgroup's tasks");
    }

    /// How many processes the kernel has killed here for want of memory.
    pub fn kills(&self) -> u64 {
        let events = fs::read_to_string(self.0.join("memory.events")).unwrap_or_default();
        events.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok()).unwrap_or(0)
    }

    fn set(&self, name: &str, value: u64) -> io::Result<()> {
        fs::write(self.0.join(name), value.to_string())
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        fs::remove_dir(&self.0).or_trace("removing a cgroup");
    }
}

/// Those of supervisors that were killed. One that holds processes cannot be removed.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let Some(pid) = name.to_str().and_then(|name| name.strip_prefix(PREFIX)) else { continue };
        let is_gone =
            |pid: u32| pid == std::process::id() || !Path::new(&format!("/proc/{pid}")).exists();
        if pid.parse().is_ok_and(is_gone) {
            fs::remove_dir(entry.path()).or_trace("removing an abandoned cgroup");
        }
    }
}
