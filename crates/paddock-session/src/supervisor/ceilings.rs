//! Holds a session's processes to their ceilings, and to what the machine can spare.
//!
//! Most looks read two small files of the machine's. The processes are counted only if enough have
//! started, or memory is short or has a ceiling.

use std::time::{Duration, Instant};

use paddock_base::text::shorten;
use paddock_policy::settings::{Limits, Size};
use paddock_policy::{Action, Decider, Refusal, Rule};
use paddock_sandbox::Tree;
use paddock_sandbox::resources::{self, Census, Cgroup, Halt, Load, Member, Memory};

use super::offender::{self, Offender};
use crate::decide::Decisions;

const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// While nothing starts. The next program that the session starts ends it.
const IDLE_PAUSE: Duration = Duration::from_secs(2);
/// How fast a program can fill memory, in bytes a second.
const FILL_RATE: f64 = 6e9;
/// Memory is short when less than this part of it is left.
const RESERVE_PARTS: u64 = 25;
/// With this many waiting for a processor, counting would take too long while they run.
const CROWD: u64 = 256;
/// A cgroup leaves room for this many more threads than there were at the last count.
const SPARE_THREADS: u64 = 1024;

pub struct Ceilings<'a> {
    decisions: &'a Decisions,
    keeper: i32,
    cgroup: Option<Cgroup>,
    /// Of those that the kernel has killed there, how many have been told of.
    kills: u64,
    pub next_look: Instant,
    /// The machine's newest process at the last count, and how many may start before the next.
    counted_at: i32,
    room: u64,
    /// The same at the last look.
    looked_at: i32,
    max_threads: Option<u64>,
    /// Whether the agent may have been seen to stop because of a look.
    pub has_halted: bool,
}

/// What a session has too much of.
#[derive(Clone, Copy)]
enum Excess {
    Processes(u64),
    Threads(u64),
    Memory(u64),
    /// The machine has less than this left.
    Shortage(u64),
}

impl<'a> Ceilings<'a> {
    /// The agent must not have started its command yet.
    pub fn new(decisions: &'a Decisions, tree: &Tree) -> Self {
        let limits = decisions.rules.engine().settings().limits.clone();
        resources::put_last(tree.agent(), limits.processes.into());
        // Entering one takes longer than all the rest of a start.
        let is_asked_for = limits.memory.is_some() || limits.processes != Limits::PROCESSES;
        let ceilings = Self {
            decisions,
            keeper: tree.keeper(),
            cgroup: is_asked_for.then(|| Cgroup::around(tree.agent())).flatten(),
            kills: 0,
            next_look: Instant::now() + SHORTEST_PAUSE,
            counted_at: tree.agent(),
            room: 0,
            looked_at: 0,
            max_threads: None,
            has_halted: false,
        };
        ceilings.limit_cgroup(&limits, 1);
        ceilings
    }

    /// Ends the command that is over a ceiling, if there is one.
    pub fn look(&mut self) {
        let began = Instant::now();
        let limits = self.decisions.rules.engine().settings().limits.clone();
        let load = Load::now().unwrap_or_default();
        let memory = Memory::now().ok();
        let mut headroom =
            memory.map_or(u64::MAX, |all| all.available.saturating_sub(reserve(all)));
        // Ids begin again from the bottom when they run out.
        let started = u64::try_from(load.newest - self.counted_at).unwrap_or(u64::MAX);
        if started >= self.room || headroom == 0 || limits.memory.is_some() {
            let used = self.count(&limits, load, memory);
            headroom =
                limits.memory.map_or(headroom, |max| headroom.min(max.0.saturating_sub(used)));
        }
        self.tell_of_kills();
        let pause = Duration::from_secs_f64(headroom as f64 / FILL_RATE);
        let is_idle = std::mem::replace(&mut self.looked_at, load.newest) == load.newest;
        self.decisions.facts.processes.wake_on_start(is_idle);
        let pause = pause.clamp(SHORTEST_PAUSE, if is_idle { IDLE_PAUSE } else { LONGEST_PAUSE });
        // Looking takes no more than a tenth of one processor.
        self.next_look = Instant::now() + pause.max(began.elapsed() * 10).min(IDLE_PAUSE);
    }

    /// Something has happened, and more may follow.
    pub fn wake(&mut self) {
        self.next_look = self.next_look.min(Instant::now() + LONGEST_PAUSE);
    }

    /// Gives the memory in use.
    fn count(&mut self, limits: &Limits, load: Load, memory: Option<Memory>) -> u64 {
        if load.running < CROWD {
            let mut census = Census::take(self.keeper);
            if self.excess(&mut census, limits, memory).is_none() {
                self.note(&census, limits, load);
                return census.memory();
            }
        }
        self.has_halted = true;
        let (_halt, mut census) = Halt::all(self.keeper, load.newest);
        let used = census.memory();
        match self.excess(&mut census, limits, memory) {
            Some(excess) => self.end_offender(&census, excess),
            None => self.note(&census, limits, load),
        }
        used
    }

    fn note(&mut self, census: &Census, limits: &Limits, load: Load) {
        let processes = u64::from(limits.processes).saturating_sub(census.members.len() as u64);
        let threads = self.max_threads().saturating_sub(census.threads());
        self.room = processes.min(threads).min(SPARE_THREADS / 2) + 1;
        self.counted_at = load.newest;
        self.limit_cgroup(limits, census.threads());
    }

    /// The kernel's limits lie a little higher, so that it is mostly the supervisor who chooses.
    fn limit_cgroup(&self, limits: &Limits, threads: u64) {
        let Some(cgroup) = &self.cgroup else { return };
        if let Some(Size(bytes)) = limits.memory {
            cgroup.limit_memory(bytes.saturating_add(bytes / 8));
        }
        cgroup.limit_tasks(threads + u64::from(limits.processes) + SPARE_THREADS);
    }

    fn max_threads(&mut self) -> u64 {
        *self.max_threads.get_or_insert_with(|| resources::max_tasks() / 2)
    }

    fn excess(
        &mut self,
        census: &mut Census,
        limits: &Limits,
        memory: Option<Memory>,
    ) -> Option<Excess> {
        if census.members.len() > limits.processes as usize {
            return Some(Excess::Processes(limits.processes.into()));
        }
        if census.threads() > self.max_threads() {
            return Some(Excess::Threads(self.max_threads()));
        }
        let over = |census: &Census| {
            let used = census.memory();
            let is_short = |all: &Memory| {
                let is_last =
                    all.available + all.free_swap < reserve(*all) && used > 2 * reserve(*all);
                is_last || all.available < reserve(*all) && used > all.total / 2
            };
            let ceiling = limits.memory.filter(|max| used > max.0).map(|max| Excess::Memory(max.0));
            ceiling.or(memory.filter(is_short).map(|all| Excess::Shortage(reserve(all))))
        };
        over(census)?;
        census.share_out();
        over(census)
    }

    fn end_offender(&mut self, census: &Census, excess: Excess) {
        let engine = self.decisions.rules.engine();
        let facts = self.decisions.facts.under(engine.places());
        let commands = facts.commands();
        let Some(Offender { members, is_agent }) = offender::find(
            census,
            &commands,
            |member| excess.weight(member),
            excess.agents_limit(),
        ) else {
            return;
        };
        let weight = members.iter().map(|&at| excess.weight(&census.members[at])).sum();
        // Ending a small command would free nothing.
        if matches!(excess, Excess::Shortage(reserve) if weight < reserve) {
            return;
        }
        let top = &census.members[members[0]];
        let is_heard = !is_agent && top.parent.is_some();
        let line = shorten(&commands.line_of(top.pid), 200).into_owned();
        self.record(line, is_heard.then_some(top.pid), &excess.reason(census, weight));
        census.kill(&members);
        self.room = 0;
    }

    /// The kernel does not say whom it has killed.
    pub fn tell_of_kills(&mut self) {
        let kills = self.cgroup.as_ref().map_or(0, Cgroup::kills);
        if std::mem::replace(&mut self.kills, kills) < kills {
            let limit = self.decisions.rules.engine().settings().limits.memory.unwrap_or_default();
            let reason = format!(
                "The kernel ended it, since the session may use {limit} of memory (--memory)."
            );
            self.record("the largest process".into(), None, &reason);
        }
    }

    fn record(&self, command: String, caller: Option<i32>, reason: &str) {
        let command = self.decisions.state.redact(&command);
        if caller.is_none() && self.decisions.facts.has_agent() {
            self.decisions
                .teller
                .tell_next_command(&format!("earlier, {command} was stopped. {reason}"));
        }
        let refusal = Refusal::new(Rule::Ceiling, reason);
        self.decisions.record_refusal(&Action::KeepRunning { command }, caller, &refusal);
    }
}

impl Excess {
    fn weight(self, member: &Member) -> u64 {
        match self {
            Self::Processes(_) => 1,
            Self::Threads(_) => member.threads,
            Self::Memory(_) | Self::Shortage(_) => member.memory,
        }
    }

    /// What the agent must have by itself to be the one that ends.
    fn agents_limit(self) -> u64 {
        match self {
            Self::Processes(limit) | Self::Threads(limit) | Self::Memory(limit) => limit,
            Self::Shortage(reserve) => reserve * RESERVE_PARTS / 2,
        }
    }

    fn reason(self, census: &Census, weight: u64) -> String {
        let (had, why) = match self {
            Self::Processes(limit) => (
                format!("{weight} of the session's {} processes", census.members.len()),
                format!("the ceiling is {limit} (--processes)"),
            ),
            Self::Threads(limit) => (
                format!("{weight} threads"),
                format!("this machine can spare {limit} for a session"),
            ),
            Self::Memory(limit) => (
                format!("{} of the session's {} of memory", Size(weight), Size(census.memory())),
                format!("the ceiling is {} (--memory)", Size(limit)),
            ),
            Self::Shortage(reserve) => (
                format!("{} of memory", Size(weight)),
                format!("this machine had less than {} left", Size(reserve)),
            ),
        };
        format!("It was ended, since it had {had}, and {why}.")
    }
}

fn reserve(memory: Memory) -> u64 {
    memory.total / RESERVE_PARTS
}
