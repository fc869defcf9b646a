//! The threads that receive trapped calls.
//!
//! The kernel wakes every thread that waits for a call, so each further waiter makes all calls
//! slower. Two wait, so that one is ready while the other hands a descriptor over. The others stand
//! by, and step in when calls queue up or when all who are at work are held up by something slow.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use paddock_base::Trace;
use paddock_sys::Errno;
use parking_lot::{Condvar, Mutex};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::Broker;

/// A call that took longer to receive than this was not waiting already.
const AT_ONCE: Duration = Duration::from_micros(3);
/// After this many waiting calls in a row, from different threads, another receiver steps in.
const BACKLOG: u32 = 8;
const MAX_WAITING: usize = 2;
/// A session that ends within this many calls is not worth a second thread.
const FEW_CALLS: u64 = 64;
/// How long all receivers may be busy with the same calls before another steps in.
const STALL: Duration = Duration::from_millis(4);
const MAX_THREADS: usize = 64;

#[derive(Default)]
pub struct Receivers {
    /// How many wait for a call.
    waiting: AtomicUsize,
    /// How many wait for a call or serve one.
    at_work: AtomicUsize,
    received: AtomicU64,
    /// The watch has gone to sleep, because no calls came.
    is_asleep: AtomicBool,
    pool: Mutex<ThreadPool>,
    is_wanted: Condvar,
}

#[derive(Default)]
struct ThreadPool {
    threads: usize,
    standing_by: usize,
    wanted: usize,
    watch: Option<std::thread::Thread>,
}

impl Broker {
    /// Has one more thread receive calls.
    pub(super) fn add_receiver(self: &Arc<Self>) -> io::Result<()> {
        let all = &self.receivers;
        let broker = Arc::clone(self);
        let mut pool = all.pool.lock();
        if pool.standing_by > pool.wanted {
            pool.wanted += 1;
            all.is_wanted.notify_one();
        } else if pool.threads < MAX_THREADS {
            std::thread::Builder::new().name("broker".into()).spawn(move || broker.receive())?;
            pool.threads += 1;
        } else {
            return Ok(());
        }
        all.at_work.fetch_add(1, SeqCst);
        Ok(())
    }

    /// Starts the thread that notices when all receivers are held up.
    pub fn start_watch(self: &Arc<Self>) -> io::Result<()> {
        let broker = Arc::clone(self);
        let watch =
            std::thread::Builder::new().name("watch".into()).spawn(move || broker.watch())?;
        self.receivers.pool.lock().watch = Some(watch.thread().clone());
        Ok(())
    }

    fn receive(self: &Arc<Self>) {
        let all = &self.receivers;
        let mut last_caller = 0;
        let mut backlog = 0;
        let mut cores = None;
        // A caller that has taken its descriptor wakes us only so that we close ours. That can wait.
        paddock_sys::process::wake_without_preempting();
        loop {
            let join = |now| (now < MAX_WAITING).then_some(now + 1);
            if all.waiting.fetch_update(SeqCst, SeqCst, join).is_err() {
                self.stand_by();
                continue;
            }
            let since = Instant::now();
            let received = self.listener.receive();
            all.waiting.fetch_sub(1, SeqCst);
            let notification = match received {
                Ok(notification) => notification,
                // The caller was interrupted before it could be received, or the tree has ended.
                Err(Errno::NOENT | Errno::INTR) if !self.is_deserted() => continue,
                Err(Errno::NOENT | Errno::INTR) => {
                    return all.waiting.store(usize::MAX / 2, SeqCst);
                }
                Err(errno) => {
                    // The keeper ends the tree when the supervisor goes.
                    paddock_base::notice(format_args!("the broker cannot receive calls: {errno}"));
                    paddock_sys::process::exit_now(125)
                }
            };
            let count = all.received.fetch_add(1, SeqCst);
            if all.is_asleep.load(SeqCst)
                && all.is_asleep.swap(false, SeqCst)
                && let Some(watch) = &all.pool.lock().watch
            {
                watch.unpark();
            }
            let was_queued = notification.tid != last_caller && since.elapsed() < AT_ONCE;
            last_caller = notification.tid;
            backlog = if was_queued { backlog + 1 } else { 0 };
            if backlog >= BACKLOG || count == FEW_CALLS {
                backlog = 0;
                let cores = *cores.get_or_insert_with(|| {
                    std::thread::available_parallelism().map_or(1, usize::from)
                });
                // One who hands a descriptor over waits for the caller, and needs no core meanwhile.
                if all.at_work.load(Relaxed) < 2 * cores {
                    // With fewer threads it is only slower.
                    self.add_receiver().or_trace("starting a receiver");
                }
            }
            self.serve(notification);
        }
    }

    fn stand_by(&self) {
        let all = &self.receivers;
        let mut pool = all.pool.lock();
        all.at_work.fetch_sub(1, SeqCst);
        pool.standing_by += 1;
        all.is_wanted.wait_while(&mut pool, |pool| pool.wanted == 0);
        pool.standing_by -= 1;
        pool.wanted -= 1;
    }

    fn watch(self: &Arc<Self>) {
        let all = &self.receivers;
        loop {
            let before = all.received.load(SeqCst);
            std::thread::sleep(STALL);
            all.is_asleep.store(true, SeqCst);
            match (all.received.load(SeqCst) == before, all.waiting.load(SeqCst)) {
                (true, 0) => drop(self.add_receiver().or_trace("starting a receiver")),
                (true, _) => std::thread::park(),
                (false, _) => {}
            }
            all.is_asleep.store(false, SeqCst);
        }
    }

    fn is_deserted(&self) -> bool {
        let mut listener = [PollFd::new(&self.listener, PollFlags::empty())];
        poll(&mut listener, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
    }
}
