//! The processes of a tree, with what each uses.

use std::collections::HashSet;

use paddock_sys::process::share_memory;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use crate::procfs::{self, Fields};

const MAX_READINGS: usize = 8;

/// One process.
#[derive(Clone, Debug)]
pub struct Member {
    /// Its id.
    pub pid: i32,
    /// Where its parent stands in the census. `None` for a child of the keeper.
    pub parent: Option<usize>,
    /// How many threads it has.
    pub threads: u64,
    /// Its memory that no file backs, in bytes. Files can always be read again.
    pub memory: u64,
}

/// All of them, parents before their children.
pub struct Census {
    /// The processes.
    pub members: Vec<Member>,
    keeper: i32,
}

impl Census {
    /// Counts the descendants of `keeper`. Memory that several share counts for each.
    pub fn take(keeper: i32) -> Self {
        Self::visiting(keeper, |_| {})
    }

    /// The same, with each process handed to `visit` before its children are listed.
    pub(super) fn visiting(keeper: i32, mut visit: impl FnMut(i32)) -> Self {
        let mut members: Vec<Member> = Vec::new();
        let mut unseen: Vec<_> =
            procfs::children(keeper).into_iter().map(|pid| (pid, None)).collect();
        while let Some((pid, parent)) = unseen.pop() {
            visit(pid);
            let Ok(status) = Fields::status(pid) else { continue };
            let memory = ["RssAnon", "RssShmem", "VmSwap"].map(|name| status.bytes(name));
            let threads = status.number("Threads", 10).unwrap_or(1);
            unseen.extend(
                procfs::children(pid).into_iter().map(|child| (child, Some(members.len()))),
            );
            members.push(Member { pid, parent, threads, memory: memory.iter().sum() });
        }
        Self { members, keeper }
    }

    /// Divides shared memory among those who share it. That takes about 10 ms for each gigabyte.
    pub fn share_out(&mut self) {
        let pids: Vec<_> = self.members.iter().map(|member| member.pid).collect();
        for member in &mut self.members {
            if member.parent.is_some_and(|parent| share_memory(pids[parent], member.pid)) {
                member.memory = 0;
            } else if let Ok(sums) = Fields::read(&format!("/proc/{}/smaps_rollup", member.pid)) {
                let parts = ["Pss_Anon", "Pss_Shmem", "SwapPss"].map(|name| sums.bytes(name));
                member.memory = parts.iter().sum();
            } else if Fields::status(member.pid).map_or(true, |now| now.bytes("VmRSS") == 0) {
                // It has ended since it was counted.
                member.memory = 0;
            }
        }
    }

    /// The memory of them all.
    pub fn memory(&self) -> u64 {
        self.members.iter().map(|member| member.memory).sum()
    }

    /// The threads of them all.
    pub fn threads(&self) -> u64 {
        self.members.iter().map(|member| member.threads).sum()
    }

    /// Kills the members at `indexes` of a halted tree, and what they were forking as it was counted.
    pub fn kill(&self, indexes: &[usize]) {
        let doomed: Vec<_> = indexes.iter().rev().map(|&at| self.members[at].pid).collect();
        doomed.iter().for_each(|&pid| self.kill_process(pid));
        // Those can complete no fork now. A child that is new is theirs still, or else the keeper's.
        let counted: HashSet<_> = self.members.iter().map(|member| member.pid).collect();
        // A list of children can skip some while others leave it, so it is read until it settles.
        let mut last = Vec::new();
        for _ in 0..MAX_READINGS {
            let parents = doomed.iter().chain([&self.keeper]);
            let children: Vec<_> = parents.flat_map(|&pid| procfs::children(pid)).collect();
            let new = children.iter().filter(|child| !counted.contains(child));
            new.for_each(|&child| self.kill_process(child));
            if children == last {
                break;
            }
            last = children;
        }
    }

    /// Does nothing if the id has passed to a process outside the tree.
    fn kill_process(&self, pid: i32) {
        let process = Pid::from_raw(pid).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
        if let Some(process) =
            process.filter(|_| procfs::descends_from(pid, self.keeper) == Ok(true))
        {
            // It fails only for one that has just ended.
            let _ = pidfd_send_signal(process, Signal::KILL);
        }
    }
}
