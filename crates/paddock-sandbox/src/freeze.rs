//! Holds every process of a tree still, and lets them go on.
//!
//! Parents stop before their children and go on after them, so that none sees a child stop.

use std::time::{Duration, Instant};

use paddock_sys::signal;

use crate::procfs;

/// How long a thread gets to finish the call that it is in.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_micros(200);

/// The processes that were stopped. Dropping it lets them go on.
pub struct Frozen(Vec<i32>);

/// Stops all descendants of this process, which must be a subreaper and must not reap meanwhile.
pub fn descendants() -> Frozen {
    let keeper = rustix::process::getpid().as_raw_pid();
    let mut seen = std::collections::HashSet::new();
    let mut stopped = Vec::new();
    // A process can fork, or be orphaned, just before it stops.
    loop {
        let known = seen.len();
        let mut parents = vec![keeper];
        while let Some(parent) = parents.pop() {
            for child in procfs::children(parent) {
                if seen.insert(child) && stop(child) {
                    stopped.push(child);
                }
                parents.push(child);
            }
        }
        if seen.len() == known {
            return Frozen(stopped);
        }
    }
}

/// Says whether it was running. One that the user or a debugger has stopped stays so.
fn stop(pid: i32) -> bool {
    let state = |tid| procfs::stat(tid).map_or('Z', |stat| stat.state);
    if matches!(state(pid), 'T' | 't') {
        return false;
    }
    // A thread that waits for the broker takes no signal, and must not keep the others running.
    for tid in procfs::threads(pid) {
        // It fails only for a thread that has just ended.
        let _ = signal::send_to_thread(pid, tid, libc::SIGSTOP);
    }
    let started = Instant::now();
    let is_busy =
        |tid| state(tid) == 'R' || state(tid) == 'D' && started.elapsed() < STOP_TIMEOUT / 20;
    while procfs::threads(pid).into_iter().any(is_busy) && started.elapsed() < STOP_TIMEOUT {
        std::thread::sleep(POLL_INTERVAL);
    }
    true
}

impl Drop for Frozen {
    fn drop(&mut self) {
        for &pid in self.0.iter().rev() {
            // Its parent has not run since, so the id cannot have passed to another process.
            let _ = signal::send(pid, libc::SIGCONT);
        }
    }
}
