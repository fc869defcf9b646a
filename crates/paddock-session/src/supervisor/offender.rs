//! Which command is to end, when a session has too much of something.

use std::collections::HashMap;

use paddock_sandbox::procfs;
use paddock_sandbox::resources::{Census, Member};

use crate::inspect::commands::{self, Commands};

/// An agent lies no deeper than this beneath its launchers.
const MAX_LAUNCHERS: usize = 4;

/// Processes that end together, by their places in the census. The topmost comes first.
pub struct Offender {
    pub members: Vec<usize>,
    /// It is the agent itself, or one of its launchers.
    pub is_agent: bool,
}

/// The command with the most `weight`. It is the agent only if that has more than `limit` alone.
pub fn find(
    census: &Census,
    commands: &Commands,
    weight: impl Fn(&Member) -> u64,
    limit: u64,
) -> Option<Offender> {
    let members = &census.members;
    let is_host = hosts(members, commands);
    let hosts = (0..members.len()).filter(|&at| is_host[at]);
    let groups = by_command(members, &is_host);
    let weigh = |group: &Vec<usize>| group.iter().map(|&at| weight(&members[at])).sum::<u64>();
    if weigh(&hosts.clone().collect()) > limit || groups.is_empty() {
        let heaviest = hosts.max_by_key(|&at| weight(&members[at]))?;
        return Some(Offender { members: vec![heaviest], is_agent: true });
    }
    groups.into_iter().max_by_key(weigh).map(|members| Offender { members, is_agent: false })
}

/// Which processes start the commands: the first, the agent, those between, and their shells.
fn hosts(members: &[Member], commands: &Commands) -> Vec<bool> {
    let mut is_host = vec![false; members.len()];
    let mut depths = vec![usize::MAX; members.len()];
    for (at, member) in members.iter().enumerate() {
        let is_first = commands.processes.is_agent(member.pid);
        depths[at] = match member.parent {
            _ if is_first => 0,
            Some(parent) => depths[parent].saturating_add(1),
            None => usize::MAX,
        };
        let is_beneath_host = member.parent.is_some_and(|parent| is_host[parent]);
        if is_first
            || depths[at] <= MAX_LAUNCHERS && commands.starts_commands(member.pid, is_beneath_host)
        {
            let upwards = std::iter::successors(Some(at), |&at| members[at].parent);
            upwards.for_each(|at| is_host[at] = true);
        }
    }
    is_host
}

/// Each child of a host is a command, with all beneath it. Copies of one process count as one
/// command, since that is all that ties the orphans of a fork bomb together.
fn by_command(members: &[Member], is_host: &[bool]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut group_of = vec![0; members.len()];
    let mut by_line = HashMap::new();
    for (at, member) in members.iter().enumerate().filter(|(at, _)| !is_host[*at]) {
        let is_copy = || procfs::stat(member.pid).is_ok_and(|stat| !stat.has_executed);
        group_of[at] = match member.parent.filter(|&parent| !is_host[parent]) {
            Some(parent) => group_of[parent],
            None if member.parent.is_some() && !is_copy() => groups.len(),
            None => *by_line.entry(commands::arguments(member.pid)).or_insert(groups.len()),
        };
        if group_of[at] == groups.len() {
            groups.push(Vec::new());
        }
        groups[group_of[at]].push(at);
    }
    groups
}
