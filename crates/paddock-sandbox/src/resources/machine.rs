//! What the machine has to give, and what the kernel does when that runs out.

use std::path::Path;

use paddock_base::Trace;
use paddock_sys::{Errno, Result};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use super::cgroup;
use crate::procfs::{self, Fields};

/// Makes the kernel count a process as if it held half of all memory besides its own.
const OOM_SCORE: i32 = 500;
/// How many more threads than the machine has at the start the kernel lets the user have.
const SPARE_TASKS: u64 = 16_384;

/// The machine's memory, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    /// All of it.
    pub total: u64,
    /// What can be had without swapping.
    pub available: u64,
    /// What is left of the swap space.
    pub free_swap: u64,
}

impl Memory {
    /// As it is now.
    pub fn now() -> Result<Self> {
        let fields = Fields::read("/proc/meminfo")?;
        Ok(Self {
            total: fields.number("MemTotal", 10)? << 10,
            available: fields.number("MemAvailable", 10)? << 10,
            free_swap: fields.bytes("SwapFree"),
        })
    }
}

/// The machine's processes and threads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    /// How many want a processor.
    pub running: u64,
    /// How many there are.
    pub tasks: u64,
    /// The id of the latest.
    pub newest: i32,
}

impl Load {
    /// As it is now.
    pub fn now() -> Result<Self> {
        let text = procfs::read("/proc/loadavg")?;
        let mut numbers = text.split([' ', '/', '\n']).skip(3).map(|word| word.parse().ok());
        let mut next = || numbers.next().flatten().ok_or(Errno::INVAL);
        Ok(Self { running: next()?, tasks: next()?, newest: next()? as i32 })
    }
}

/// How many processes and threads the user can have at most.
pub fn max_tasks() -> u64 {
    let number = |path: &Path| std::fs::read_to_string(path).ok()?.trim().parse::<u64>().ok();
    let of_kernel = ["/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"].map(Path::new);
    let own = cgroup::own().unwrap_or_default();
    let of_cgroups = own.ancestors().filter_map(|group| number(&group.join("pids.max")));
    let limits = of_kernel.into_iter().filter_map(number).chain(of_cgroups);
    limits.chain(getrlimit(Resource::Nproc).current).min().unwrap_or(u64::MAX)
}

/// Has the kernel put `agent` and its descendants after the user's other programs, for when they
/// grow faster than the supervisor looks. It may have `processes` all the same.
pub fn put_last(agent: i32, processes: u64) {
    let score = format!("/proc/{agent}/oom_score_adj");
    let is_lower = |text: String| text.trim().parse().is_ok_and(|now: i32| now < OOM_SCORE);
    if procfs::read(&score).is_ok_and(is_lower) {
        std::fs::write(&score, OOM_SCORE.to_string()).or_trace("raising the agent's OOM score");
    }
    let share = getrlimit(Resource::Nproc).current.map(|users| users - users / 4);
    let wanted = Load::now().ok().map(|load| load.tasks + SPARE_TASKS.max(4 * processes));
    let limit = share.into_iter().chain(wanted).min();
    if limit.is_some() {
        prlimit(Pid::from_raw(agent), Resource::Nproc, Rlimit { current: limit, maximum: limit })
            .or_trace("limiting the agent's processes");
    }
}
