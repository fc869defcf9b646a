//! Calls that wait, for a person or for the kernel, without holding up a receiving thread.
//!
//! A parked caller runs no signal handler until it gets a reply. So one thread watches for pending
//! signals, and has the kernel restart the call after the handler. A question stays open meanwhile.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use paddock_policy::Ticket;
use paddock_sys::seccomp::{ERESTARTSYS, Notification};
use paddock_sys::{Errno, Result, signal};
use parking_lot::Mutex;

use super::{Broker, Call, Work};
use crate::procfs::{self, Fields};

/// More calls than this fail instead of waiting.
const MAX_PARKED: usize = 1024;
const POLL_INTERVAL: Duration = Duration::from_millis(40);

type Job = Box<dyn FnOnce(&Arc<Broker>) + Send>;

#[derive(Default)]
pub struct Parking {
    calls: Mutex<HashMap<u64, Parked>>,
    watcher: OnceLock<Option<Sender<Job>>>,
}

struct Parked {
    notification: Notification,
    /// The thread that is blocked on its behalf, and the flag that tells it to give up.
    worker: Option<(JoinHandle<()>, Arc<AtomicBool>)>,
    /// The signals that were pending for the whole process at the last poll.
    shared_before: u64,
}

pub fn ask(call: &Call, ticket: Ticket) {
    let notification = call.notification;
    if let Err(errno) = park(call, || Ok(None)) {
        return call.reply(Err(errno));
    }
    let broker = Arc::clone(call.broker);
    ticket(Box::new(move |allowed| {
        later(&broker, move |broker| {
            let still_parked = broker.parking.calls.lock().remove(&notification.id).is_some();
            match (still_parked, allowed) {
                (false, _) => {}
                (true, true) => broker.serve(notification),
                (true, false) => Call::new(broker, notification).reply(Err(Errno::ACCESS)),
            }
        });
    }));
}

pub fn block(call: &Call, mut work: Work) {
    let broker = Arc::clone(call.broker);
    let notification = call.notification;
    let give_up = Arc::new(AtomicBool::new(false));
    let told = Arc::clone(&give_up);
    let run = move || {
        let call = Call::new(&broker, notification);
        let outcome = signal::accept_interrupts().and_then(|()| {
            loop {
                match work(&call) {
                    Err(Errno::INTR) if told.load(Relaxed) => {
                        break Err(Errno::from_raw_os_error(ERESTARTSYS));
                    }
                    Err(Errno::INTR) => {}
                    outcome => break outcome,
                }
            }
        });
        // Its copies of the caller's descriptors must be gone before the caller carries on.
        drop(work);
        broker.parking.calls.lock().remove(&notification.id);
        call.reply(outcome);
    };
    let spawn =
        || thread::Builder::new().name("parked".into()).spawn(run).map_err(|_| Errno::AGAIN);
    if let Err(errno) = park(call, || Ok(Some((spawn()?, give_up)))) {
        call.reply(Err(errno));
    }
}

fn park(
    call: &Call,
    worker: impl FnOnce() -> Result<Option<(JoinHandle<()>, Arc<AtomicBool>)>>,
) -> Result<()> {
    let mut calls = call.broker.parking.calls.lock();
    if calls.len() >= MAX_PARKED || !later(call.broker, |_| {}) {
        return Err(Errno::AGAIN);
    }
    let notification = call.notification;
    calls.insert(notification.id, Parked { notification, worker: worker()?, shared_before: 0 });
    Ok(())
}

/// Runs `job` on the watcher's thread, which this starts or wakes. Returns whether there is one.
pub fn later(broker: &Arc<Broker>, job: impl FnOnce(&Arc<Broker>) + Send + 'static) -> bool {
    let watcher = broker.parking.watcher.get_or_init(|| {
        let ((jobs, queue), broker) = (mpsc::channel(), Arc::clone(broker));
        thread::Builder::new()
            .name("parking".into())
            .spawn(move || watch(&broker, &queue))
            .ok()
            .map(|_| jobs)
    });
    watcher.as_ref().is_some_and(|jobs| jobs.send(Box::new(job)).is_ok())
}

fn watch(broker: &Arc<Broker>, queue: &Receiver<Job>) {
    let mut next_poll = Instant::now();
    loop {
        let patience = if broker.parking.calls.lock().is_empty() {
            next_poll = Instant::now() + POLL_INTERVAL;
            Duration::MAX
        } else {
            next_poll.saturating_duration_since(Instant::now())
        };
        match queue.recv_timeout(patience) {
            Ok(job) => job(broker),
            Err(RecvTimeoutError::Timeout) => {
                broker.parking.calls.lock().retain(|_, parked| keeps_waiting(broker, parked));
                next_poll = Instant::now() + POLL_INTERVAL;
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

fn keeps_waiting(broker: &Arc<Broker>, parked: &mut Parked) -> bool {
    let call = Call::new(broker, parked.notification);
    if call.confirm().is_ok() && !is_signalled(parked).unwrap_or(false) {
        return true;
    }
    match &parked.worker {
        Some((thread, give_up)) => {
            give_up.store(true, Relaxed);
            signal::interrupt(thread);
        }
        None => call.reply(Err(Errno::from_raw_os_error(ERESTARTSYS))),
    }
    parked.worker.is_some()
}

/// Whether this very thread has a signal to handle. Otherwise it would see `ERESTARTSYS` itself.
fn is_signalled(parked: &mut Parked) -> Result<bool> {
    let tid = parked.notification.tid;
    let status = Fields::status(tid)?;
    let open = !status.number("SigBlk", 16)?;
    let process = status.number("Tgid", 10)? as i32;
    let shared = status.number("ShdPnd", 16)? & open;
    let lingering = shared & std::mem::replace(&mut parked.shared_before, shared);
    if status.number("SigPnd", 16)? & open != 0 {
        return Ok(true);
    }
    if status.number("Threads", 10)? == 1 {
        return Ok(shared != 0);
    }
    // The kernel picks the main thread if it can, and any other thread would have taken the signal
    // by now. When one thread has stopped, all are meant to.
    if tid == process {
        let other = procfs::threads(tid).into_iter().find(|&other| other != tid);
        return Ok(lingering != 0
            || other.is_some_and(|other| procfs::stat(other).is_ok_and(|s| s.state == 'T')));
    }
    let main = Fields::status(process)?;
    Ok(lingering & main.number("SigBlk", 16)? != 0 || main.word("State") == Some("T"))
}
