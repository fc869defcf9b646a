//! Most of the time that removing a file takes goes into freeing its blocks, which the kernel does
//! when the last hold on it ends. While many files are removed in a row, another thread ends those holds.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use paddock_base::Trace;
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};

use super::resolve::Entry;

/// Removals that follow each other this closely are in a row. No file is held much longer.
const INTERVAL: Duration = Duration::from_millis(1);
/// So many in a row are worth a thread.
const MANY: usize = 32;
/// With these, the space that is yet to be freed stays below 16 MiB.
const MAX_HELD: usize = 128;
const MAX_BLOCKS: i64 = 128;

#[derive(Default)]
pub struct Release(Arc<Mutex<Row>>);

#[derive(Default)]
struct Row {
    last_removal: Option<Instant>,
    length: usize,
    held: Vec<OwnedFd>,
    has_thread: bool,
}

impl Release {
    /// Runs `remove`, which removes `entry`.
    pub fn after<T>(&self, entry: &Entry, remove: impl FnOnce() -> T) -> T {
        // A network file system would leave a name behind for a file that is held.
        let is_small_and_local = entry.stat.is_some_and(|stat| {
            stat.st_blocks <= MAX_BLOCKS && rustix::fs::major(stat.st_dev) != 0
        });
        let hold = (self.is_in_long_row() && is_small_and_local)
            .then(|| entry.open(OFlags::PATH | OFlags::NOFOLLOW, Mode::empty()).ok());
        let removed = remove();
        if let Some(hold) = hold.flatten() {
            self.hand_over(hold);
        }
        removed
    }

    fn is_in_long_row(&self) -> bool {
        let now = Instant::now();
        let mut row = self.0.lock();
        let follows = row.last_removal.replace(now).is_some_and(|last| now - last < INTERVAL);
        row.length = if follows { row.length + 1 } else { 0 };
        row.length >= MANY && row.held.len() < MAX_HELD
    }

    fn hand_over(&self, hold: OwnedFd) {
        let mut row = self.0.lock();
        if !row.has_thread {
            let shared = Arc::clone(&self.0);
            let thread = std::thread::Builder::new().name("release".into());
            let started = thread.spawn(move || release(&shared)).or_trace("starting a thread");
            row.has_thread = started.is_some();
        }
        if row.has_thread {
            row.held.push(hold);
        }
    }
}

/// Ends holds until none has come for a while.
fn release(shared: &Mutex<Row>) {
    loop {
        std::thread::sleep(INTERVAL);
        let mut row = shared.lock();
        if row.held.is_empty() {
            row.has_thread = false;
            return;
        }
        let held = std::mem::take(&mut row.held);
        drop(row);
        drop(held);
    }
}
