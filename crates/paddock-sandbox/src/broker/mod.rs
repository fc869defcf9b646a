//! The broker: receives trapped calls, has them judged, and performs them on its own copy of their
//! arguments. The kernel continues a call only when nothing that another thread could change
//! bears on the verdict.

mod call;
pub(crate) mod callers;
pub(crate) mod exec;
pub(crate) mod files;
pub(crate) mod ipc;
pub(crate) mod net;
mod parking;
pub(crate) mod processes;
mod receivers;
pub(crate) mod signals;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use paddock_policy::{Halt, Rule, Ticket};
use paddock_sys::Errno;
use paddock_sys::seccomp::{Listener, Notification};
use parking_lot::{Mutex, RwLock};

pub(crate) use self::call::Call;
use crate::locks::Locks;
use crate::{Hooks, Tree, Unmade, procfs, syscalls};

pub(crate) type Handler = fn(&Call) -> Outcome;
pub(crate) type Outcome<T = Reply> = Result<T, Stop>;

pub(crate) type Work = Box<dyn FnMut(&Call) -> Result<Reply, Errno> + Send>;

/// How a call ends.
pub(crate) enum Reply {
    Value(i64),
    /// The caller gets this descriptor.
    File {
        fd: OwnedFd,
        cloexec: bool,
    },
    /// The kernel performs the call.
    Continue,
    /// The handler has replied itself.
    Sent,
}

/// Why a handler did not get to the end.
pub(crate) enum Stop {
    Fail(Errno),
    /// A person is being asked. If they allow it, the call is served again from the start.
    Ask(Ticket),
    /// The call is served again from the start, after this work that needs no lock.
    After(Box<dyn FnOnce()>),
    /// The rest may block. It runs on a thread of its own, and again after each `EINTR`.
    Block(Work),
}

impl From<Errno> for Stop {
    fn from(errno: Errno) -> Self {
        Self::Fail(errno)
    }
}

impl From<Halt> for Stop {
    fn from(halt: Halt) -> Self {
        match halt {
            // After this error alone, ssh carries on by itself.
            Halt::Refused(refusal) if refusal.rule == Rule::SharedConnection => {
                Self::Fail(Errno::ADDRINUSE)
            }
            Halt::Refused(_) => Self::Fail(Errno::ACCESS),
            Halt::Wait(ticket) => Self::Ask(ticket),
        }
    }
}

impl From<Unmade> for Stop {
    fn from(unmade: Unmade) -> Self {
        match unmade {
            Unmade::Halt(halt) => halt.into(),
            Unmade::After(work) => Self::After(work),
        }
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Fail(paddock_sys::errno(&error))
    }
}

/// Serves the calls of one tree.
pub struct Broker {
    listener: Listener,
    hooks: Hooks,
    handlers: Vec<Option<Handler>>,
    keeper: i32,
    abi: u32,
    locks: Arc<Locks>,
    /// Shared from resolving a path to acting on it, and exclusive while a name moves, so that
    /// what was judged is still what is there.
    names: RwLock<()>,
    /// Shared while the broker holds a file open for writing, which would make `execve` fail and
    /// a stand-in seem unfinished.
    writers: RwLock<()>,
    /// Shared while the broker still holds a file that it has handed over, and with it any lock
    /// that the caller takes and means to release by closing.
    fd_handoff: RwLock<()>,
    /// Whether any two processes may have one table of descriptors.
    shares_descriptors: AtomicBool,
    parking: parking::Parking,
    release: files::release::Release,
    staged: Arc<files::staged::Staged>,
    terminals: Mutex<files::terminals::Terminals>,
    sockets: Mutex<net::served::Served>,
    ports: Option<Mutex<net::ports::Ports>>,
    listeners: net::connect::ListenerPool,
    ipc: Mutex<ipc::Objects>,
    receivers: receivers::Receivers,
}

impl Broker {
    /// Starts serving, for now without [`Broker::start_watch`]. `terminal` is the agent's private terminal.
    pub fn start(
        tree: &Tree,
        listener: Listener,
        hooks: Hooks,
        terminal: Option<std::os::fd::BorrowedFd>,
    ) -> io::Result<Arc<Self>> {
        let broker = Arc::new(Self {
            listener,
            hooks,
            handlers: syscalls::handlers(tree.abi, tree.port_seed.is_some()),
            keeper: tree.keeper(),
            abi: tree.abi,
            locks: Arc::clone(&tree.locks),
            names: RwLock::default(),
            writers: RwLock::default(),
            fd_handoff: RwLock::default(),
            shares_descriptors: AtomicBool::new(false),
            parking: Default::default(),
            release: Default::default(),
            staged: Default::default(),
            terminals: Mutex::new(files::terminals::Terminals::with(terminal)?),
            sockets: Mutex::default(),
            ports: tree.port_seed.map(|seed| Mutex::new(net::ports::Ports::new(seed))),
            listeners: Default::default(),
            ipc: Mutex::default(),
            receivers: Default::default(),
        });
        broker.add_receiver()?;
        Ok(broker)
    }

    /// Completes what is under way. No call that names a file is served while the result lives.
    pub fn quiesce(self: &Arc<Self>) -> impl Drop {
        files::staged::settle(self);
        self.names.write()
    }

    /// Whether a person is being asked about a file that has been written.
    pub fn awaits_answer(&self) -> bool {
        self.staged.is_asking()
    }

    fn serve(self: &Arc<Self>, notification: Notification) {
        files::staged::settle(self);
        let call = Call::new(self, notification);
        if let Some(ticket) = self.staged.awaited_by(notification.tid) {
            return parking::ask(&call, ticket);
        }
        let handler =
            usize::try_from(notification.number).ok().and_then(|n| *self.handlers.get(n)?);
        match handler.map_or(Err(Errno::NOSYS.into()), |handler| handler(&call)) {
            Ok(reply) => call.reply(Ok(reply)),
            Err(Stop::Fail(errno)) => call.reply(Err(errno)),
            Err(Stop::Ask(ticket)) => parking::ask(&call, ticket),
            Err(Stop::After(work)) => {
                work();
                self.serve(notification);
            }
            Err(Stop::Block(work)) => parking::block(&call, work),
        }
    }

    /// Whether a process or thread belongs to the session. The keeper does not.
    fn contains(&self, pid: i32) -> Result<bool, Errno> {
        procfs::descends_from(pid, self.keeper)
    }
}
