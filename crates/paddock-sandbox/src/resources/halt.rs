//! Stops a tree at once, also one that forks as fast as it can.
//!
//! Among thousands of busy processes the supervisor gets too little time to stop each by itself. One
//! signal stops a whole group, and no fork slips past it.

use paddock_sys::signal;
use rustix::process::{Pid, getpgid};

use super::Census;
use crate::procfs;

/// The groups that were stopped. Dropping it lets them go on.
pub struct Halt {
    keeper: i32,
    groups: Vec<i32>,
}

impl Halt {
    /// Stops the descendants of `keeper`, and counts them. `newest` may be one that has just started.
    pub fn all(keeper: i32, newest: i32) -> (Self, Census) {
        let mut halt = Self { keeper, groups: Vec::new() };
        if procfs::descends_from(newest, keeper) == Ok(true) {
            halt.stop_group_of(newest);
        }
        let mut census = Census::visiting(keeper, |pid| halt.stop_group_of(pid));
        // What ran meanwhile may have started further groups.
        for _ in 0..8 {
            let known = halt.groups.len();
            census = Census::visiting(keeper, |pid| halt.stop_group_of(pid));
            if halt.groups.len() == known {
                break;
            }
        }
        (halt, census)
    }

    /// A group lies within one terminal session, and the keeper has begun its own.
    fn stop_group_of(&mut self, pid: i32) {
        let Some(group) = Pid::from_raw(pid).and_then(|pid| getpgid(Some(pid)).ok()) else {
            return;
        };
        let group = group.as_raw_pid();
        let target = if group == self.keeper { pid } else { -group };
        if self.groups.contains(&target) {
            return;
        }
        // A job that the user has stopped stays so.
        let is_running = procfs::stat(pid).is_ok_and(|stat| stat.state != 'T');
        let is_inside = || procfs::descends_from(pid, self.keeper) == Ok(true);
        if is_running && is_inside() && signal::send(target, libc::SIGSTOP).is_ok() {
            self.groups.push(target);
        }
    }
}

impl Drop for Halt {
    fn drop(&mut self) {
        for &target in self.groups.iter().rev() {
            // It fails only for a group that has been killed.
            let _ = signal::send(target, libc::SIGCONT);
        }
    }
}
