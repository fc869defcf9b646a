//! The broker: receives trapped calls, has them judged, and performs them on its own copy of their
//! arguments. The kernel continues a call only when nothing that another thread could change
//! bears on the verdict.

mod call;
pub(crate) mod exec;
pub(crate) mod files;
pub(crate) mod ipc;
pub(crate) mod net;
mod parking;
pub(crate) mod processes;
pub(crate) mod signals;

use std::os::fd::{OwnedFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{io, thread};

use paddock_policy::Ticket;
use paddock_sys::Errno;
use paddock_sys::seccomp::{Listener, Notification};
use parking_lot::{Mutex, RwLock};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub(crate) use self::call::Call;
use crate::{Overseer, Tree, procfs, syscalls};

/// A session that makes fewer calls than this is served by one thread, and starts sooner for it.
const CALLS_BEFORE_MORE_THREADS: u64 = 24;

pub(crate) type Handler = fn(&Call) -> Outcome;
pub(crate) type Outcome<T = Reply> = Result<T, Stop>;

/// How a call ends.
pub(crate) enum Reply {
    Value(i64),
    /// The caller gets this descriptor, under the number `at` if there is one.
    File {
        fd: OwnedFd,
        cloexec: bool,
        at: Option<RawFd>,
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
    /// The rest may block. It runs on a thread of its own, and again after each `EINTR`.
    Block(Box<dyn FnMut(&Call) -> Result<Reply, Errno> + Send>),
}

impl From<Errno> for Stop {
    fn from(errno: Errno) -> Self {
        Self::Fail(errno)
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
    overseer: Arc<dyn Overseer>,
    handlers: Vec<Option<Handler>>,
    keeper: i32,
    abi: u32,
    /// Shared from resolving a path to acting on it, and exclusive while a name moves, so that
    /// what was judged is still what is there.
    names: RwLock<()>,
    /// Shared while the broker holds a file open for writing, which would make `execve` fail.
    writers: RwLock<()>,
    parking: parking::Parking,
    staged: files::staged::Staged,
    terminals: Mutex<files::terminals::Terminals>,
    sockets: Mutex<net::served::Served>,
    ipc: Mutex<ipc::Objects>,
    grown: AtomicBool,
}

impl Broker {
    /// Starts serving. `terminal` is the agent's private terminal.
    pub fn start(
        tree: &Tree,
        listener: Listener,
        overseer: Arc<dyn Overseer>,
        terminal: Option<std::os::fd::BorrowedFd>,
    ) -> io::Result<Arc<Self>> {
        let broker = Arc::new(Self {
            listener,
            overseer,
            handlers: syscalls::handlers(tree.abi),
            keeper: tree.keeper(),
            abi: tree.abi,
            names: RwLock::default(),
            writers: RwLock::default(),
            parking: Default::default(),
            staged: Default::default(),
            terminals: Mutex::new(files::terminals::Terminals::with(terminal)?),
            sockets: Mutex::default(),
            ipc: Mutex::default(),
            grown: AtomicBool::new(false),
        });
        broker.add_receiver()?;
        Ok(broker)
    }

    /// Completes what is still under way, once the tree has ended.
    pub fn finish(self: &Arc<Self>) {
        files::staged::settle(self);
        drop(self.names.write());
    }

    fn add_receiver(self: &Arc<Self>) -> io::Result<()> {
        let broker = Arc::clone(self);
        thread::Builder::new().name("broker".into()).spawn(move || broker.receive()).map(drop)
    }

    fn receive(self: &Arc<Self>) {
        for served in 0.. {
            match self.listener.receive() {
                Ok(notification) => self.serve(notification),
                // The caller was interrupted before it could be received, or the tree has ended.
                Err(Errno::NOENT | Errno::INTR) if !self.is_deserted() => {}
                Err(Errno::NOENT | Errno::INTR) => return,
                // The keeper ends the tree when the supervisor goes.
                Err(errno) => panic!("the broker cannot receive calls: {errno}"),
            }
            if served == CALLS_BEFORE_MORE_THREADS && !self.grown.swap(true, Relaxed) {
                let cores = thread::available_parallelism().map_or(1, usize::from);
                let threads = std::env::var("PDK_THREADS")
                    .ok()
                    .and_then(|n| n.parse().ok())
                    .unwrap_or(cores.clamp(2, 16));
                // With fewer threads it is only slower.
                (1..threads).for_each(|_| drop(self.add_receiver()));
            }
        }
    }

    fn is_deserted(&self) -> bool {
        let mut listener = [PollFd::new(&self.listener, PollFlags::empty())];
        poll(&mut listener, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
    }

    fn serve(self: &Arc<Self>, notification: Notification) {
        files::staged::settle(self);
        let call = Call::new(self, notification);
        let handler =
            usize::try_from(notification.number).ok().and_then(|n| *self.handlers.get(n)?);
        match handler.map_or(Err(Errno::NOSYS.into()), |handler| handler(&call)) {
            Ok(reply) => call.reply(Ok(reply)),
            Err(Stop::Fail(errno)) => call.reply(Err(errno)),
            Err(Stop::Ask(ticket)) => parking::ask(&call, ticket),
            Err(Stop::Block(work)) => parking::block(&call, work),
        }
    }

    /// Whether a process or thread belongs to the session. The keeper does not.
    fn contains(&self, pid: i32) -> Result<bool, Errno> {
        procfs::descends_from(pid, self.keeper)
    }
}
