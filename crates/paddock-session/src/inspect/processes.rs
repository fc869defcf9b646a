//! The session's processes, by what they really run now.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use paddock_base::Trace;
use paddock_base::text::from_path;
use paddock_policy::Command;
use paddock_sandbox::procfs;
use parking_lot::Mutex;
use serde::Serialize;

const MAX_PARENTS: usize = 32;
const MAX_CLIENTS: usize = 32;

/// The stand-alone proxy and a dry run have none.
#[derive(Default)]
pub struct Processes {
    roots: OnceLock<Roots>,
    wakes_supervisor: AtomicBool,
    /// The latest threads that have opened a file whose content is judged, each with its command.
    pub(super) writers: Mutex<VecDeque<(i32, Command)>>,
    /// The latest threads that have sent a request, each as it was then.
    clients: Mutex<VecDeque<Process>>,
}

struct Roots {
    /// The parent of them all.
    keeper: i32,
    /// The first of them.
    agent: i32,
}

/// Who acts.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Process {
    pub pid: i32,
    pub program: String,
    /// The nearest first, up to the session's first process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parents: Option<Vec<Process>>,
}

impl Process {
    pub fn name(&self) -> &str {
        self.program.rsplit('/').next().unwrap_or_default()
    }
}

impl Processes {
    pub fn start(&self, keeper: i32, agent: i32) {
        self.roots.get_or_init(|| Roots { keeper, agent });
    }

    /// Whether the supervisor's main thread is to hear of the next program that starts.
    pub fn wake_on_start(&self, wakes: bool) {
        self.wakes_supervisor.store(wakes, Relaxed);
    }

    pub fn program_starts(&self) {
        if self.wakes_supervisor.swap(false, Relaxed) {
            paddock_sys::signal::send(std::process::id() as i32, libc::SIGCHLD)
                .or_trace("waking the supervisor");
        }
    }

    pub fn exist(&self) -> bool {
        self.roots.get().is_some()
    }

    pub fn is_agent(&self, pid: i32) -> bool {
        self.roots.get().is_some_and(|roots| roots.agent == pid)
    }

    pub fn contains(&self, pid: i32) -> bool {
        self.roots.get().is_some_and(|roots| procfs::descends_from(pid, roots.keeper) == Ok(true))
    }

    pub fn describe(&self, tid: i32) -> Process {
        self.describe_below(tid, parent_of(tid))
    }

    /// The same for a thread that sends requests. Reading `/proc` costs more than a request does, so
    /// that is done once for the connections that the thread has.
    pub fn describe_client(&self, tid: i32) -> Process {
        let mut clients = self.clients.lock();
        if let Some(known) = clients.iter().find(|client| client.pid == tid) {
            return known.clone();
        }
        let client = self.describe(tid);
        clients.truncate(MAX_CLIENTS - 1);
        clients.push_front(client.clone());
        client
    }

    /// The thread connects anew or starts a program, so its id may now mean another.
    pub fn forget_client(&self, tid: i32) {
        self.clients.lock().retain(|client| client.pid != tid);
    }

    /// Describes a thread whose parent is known already.
    pub fn describe_below(&self, tid: i32, parent: Option<i32>) -> Process {
        let one = |pid| {
            let program = procfs::program(pid).unwrap_or_default();
            Process { pid, program: from_path(&program).into_owned(), parents: None }
        };
        let up = |pid: &i32| (!self.is_agent(*pid)).then(|| parent_of(*pid)).flatten();
        let is_keeper = |pid: i32| self.roots.get().is_some_and(|roots| roots.keeper == pid);
        let parents = std::iter::successors(parent.filter(|_| !self.is_agent(tid)), up)
            .take_while(|&pid| pid > 1 && !is_keeper(pid));
        Process { parents: Some(parents.take(MAX_PARENTS).map(one).collect()), ..one(tid) }
    }
}

fn parent_of(pid: i32) -> Option<i32> {
    procfs::stat(pid).ok().map(|stat| stat.parent)
}
