//! The writing end of one journal's folder: the log, and the shelves that hold saved content.

pub mod blobs;
pub mod blocks;
pub mod seal;
mod shelf;

use std::collections::VecDeque;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};

pub(crate) use self::shelf::{PACK_LIMIT, SPARE, Shelf};
use crate::record::{Record, VERSION};
use paddock_base::{Trace, make_private};

pub(crate) const LOG: &str = "log";
/// How often a running journal refreshes the time of its log.
pub(crate) const HEARTBEAT: Duration = Duration::from_millis(200);

pub(crate) struct Store {
    pub folder: PathBuf,
    /// Locked for as long as the store lives, which is what "running" means.
    log: File,
    log_end: u64,
    pub main: Shelf,
    /// The oldest first. Only the last is still filled.
    spare: VecDeque<Shelf>,
    /// The highest number that a spare shelf has had.
    last_spare: u32,
    buffer: Vec<u8>,
    heartbeat: Option<mpsc::Sender<()>>,
}

impl Store {
    /// `start` is the header, and what must follow it.
    pub fn create(folder: &Path, start: &[Record]) -> io::Result<Self> {
        make_private(folder)?;
        let log = private().create_new(true).open(folder.join(LOG))?;
        let begin = || {
            log.lock()?;
            log.write_all_at(VERSION, 0)?;
            let mut store = Self::resume(folder, log, VERSION.len() as u64, 0)?;
            store.append(start)?;
            Ok(store)
        };
        // A log without a header would make the next attempt fail too.
        begin().inspect_err(|_| drop(fs::remove_file(folder.join(LOG))))
    }

    /// Continues a locked log whose last whole record ends at `log_end`.
    pub fn resume(folder: &Path, log: File, log_end: u64, last_spare: u32) -> io::Result<Self> {
        seal::open(folder)?;
        if log.metadata()?.len() > log_end {
            log.set_len(log_end)?;
        }
        let folder = folder.canonicalize()?;
        Ok(Self {
            main: Shelf::open(&folder, 0, log_end)?,
            spare: VecDeque::new(),
            last_spare,
            folder,
            log,
            log_end,
            buffer: Vec::new(),
            heartbeat: None,
        })
    }

    /// Writes through held descriptors leave no record. So after a crash only the time of the log
    /// tells the session's last writes from the user's first.
    pub fn start_heartbeat(&mut self) -> io::Result<()> {
        if self.heartbeat.is_some() {
            return Ok(());
        }
        let log = private().open(self.folder.join(LOG))?;
        let (alive, dropped) = mpsc::channel();
        std::thread::Builder::new().name("undo-heartbeat".into()).spawn(move || {
            while dropped.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                // A missed beat only makes a later undo keep more.
                log.set_modified(SystemTime::now()).or_trace("touching a journal");
            }
        })?;
        self.heartbeat = Some(alive);
        Ok(())
    }

    /// Appends all of the records or none.
    pub fn append(&mut self, records: &[Record]) -> io::Result<()> {
        self.buffer.clear();
        for record in records {
            record.encode(&mut self.buffer)?;
        }
        if let Err(error) = self.log.write_all_at(&self.buffer, self.log_end) {
            self.log.set_len(self.log_end)?;
            return Err(error);
        }
        self.log_end += self.buffer.len() as u64;
        Ok(())
    }

    pub fn size(&self) -> u64 {
        self.essential_size() + self.spare.iter().map(Shelf::size).sum::<u64>()
    }

    /// What it takes without its spare shelves.
    pub fn essential_size(&self) -> u64 {
        self.log_end + self.main.size()
    }

    /// The spare shelf to fill. A new one is begun once the last holds `enough` bytes.
    pub fn spare(&mut self, enough: u64) -> io::Result<&mut Shelf> {
        if self.spare.back().is_none_or(|shelf| shelf.size() >= enough) {
            self.last_spare += 1;
            self.spare.push_back(Shelf::open(&self.folder, self.last_spare, self.log_end)?);
        }
        Ok(self.spare.back_mut().ok_or(io::ErrorKind::NotFound)?)
    }

    /// Removes the oldest spare shelf, and says whether there was one.
    pub fn drop_spare(&mut self) -> bool {
        self.spare.pop_front().is_some_and(|shelf| fs::remove_dir_all(&shelf.folder).is_ok())
    }

    /// The shelf with this number, unless it has been dropped.
    pub fn shelf(&self, number: u32) -> Option<&Shelf> {
        [&self.main].into_iter().chain(&self.spare).find(|shelf| shelf.number == number)
    }

    /// Fails if the journal has been removed, so that what is written to it would be lost.
    pub fn check_present(&self) -> io::Result<()> {
        if self.log.metadata()?.nlink() == 0 {
            return Err(io::Error::new(io::ErrorKind::NotFound, "the journal has been removed"));
        }
        Ok(())
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        // Closing is not enough while a forked child still shares the descriptor.
        self.log.unlock().or_trace("unlocking a journal");
    }
}

/// A file's length, without its holes.
pub(crate) fn bytes_on_disk(about: &fs::Metadata) -> u64 {
    about.len().min(about.blocks() * 512)
}

/// Opens for reading and writing. The mode is explicit because the supervisor's umask is 0.
pub(crate) fn private() -> OpenOptions {
    let mut options = File::options();
    options.read(true).write(true).mode(0o600);
    options
}
