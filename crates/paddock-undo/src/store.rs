//! The writing end of one journal's folder: the log, the pack, and a numbered file per large blob.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};

use rustix::fs::AtFlags;

use crate::content::Content;
use crate::record::{Blob, Header, Record, VERSION};
use crate::{content, place};

pub(crate) const LOG: &str = "log";
pub(crate) const PACK: &str = "pack";
/// How often a running journal refreshes the time of its log.
pub(crate) const HEARTBEAT: Duration = Duration::from_millis(200);
/// Up to this size, appending to the pack is cheaper than making a file.
pub(crate) const PACK_LIMIT: u64 = 64 * 1024;

pub(crate) struct Store {
    pub folder: PathBuf,
    /// Locked for as long as the store lives, which is what "running" means.
    log: File,
    log_end: u64,
    pack: File,
    pack_end: u64,
    whole_bytes: u64,
    buffer: Vec<u8>,
    heartbeat: Option<mpsc::Sender<()>>,
}

impl Store {
    pub fn create(folder: &Path, header: &Header) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let log = private().create_new(true).open(folder.join(LOG))?;
        let start = || {
            log.lock()?;
            log.write_all_at(VERSION, 0)?;
            let mut store = Self::resume(folder, log, VERSION.len() as u64)?;
            store.append(&[Record::Header(header.clone())])?;
            Ok(store)
        };
        // A log without a header would make the next attempt fail too.
        start().inspect_err(|_| drop(fs::remove_file(folder.join(LOG))))
    }

    /// Continues a locked log whose last whole record ends at `log_end`.
    pub fn resume(folder: &Path, log: File, log_end: u64) -> io::Result<Self> {
        crate::seal::open(folder)?;
        if log.metadata()?.len() > log_end {
            log.set_len(log_end)?;
        }
        let pack = private().create(true).open(folder.join(PACK))?;
        Ok(Self {
            folder: folder.canonicalize()?,
            pack_end: pack.metadata()?.len(),
            log,
            log_end,
            pack,
            whole_bytes: 0,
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
                let _ = log.set_modified(SystemTime::now());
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
        self.log_end + self.pack_end + self.whole_bytes
    }

    /// Fails if the journal has been removed, so that what is written to it would be lost.
    pub fn check_present(&self) -> io::Result<()> {
        if self.log.metadata()?.nlink() == 0 {
            return Err(io::Error::new(io::ErrorKind::NotFound, "the journal has been removed"));
        }
        Ok(())
    }

    /// The checksum of the blob that was saved last.
    pub fn checksum(&self, blob: Blob) -> io::Result<u32> {
        match blob {
            Blob::Packed { length, .. } => Ok(crc32fast::hash(&self.buffer[..length as usize])),
            Blob::Whole(_) => Content::saved(&self.folder, blob)?.checksum(),
        }
    }

    pub fn copy(&mut self, file: &File, size: u64) -> io::Result<Blob> {
        if size > PACK_LIMIT {
            self.copy_as(file, self.log_end)?;
            self.whole_bytes += size;
            return Ok(Blob::Whole(self.log_end));
        }
        self.buffer.resize(size as usize, 0);
        let mut length = 0;
        while length < self.buffer.len() {
            match file.read_at(&mut self.buffer[length..], length as u64)? {
                0 => break,
                read => length += read,
            }
        }
        let offset = self.pack_end;
        self.pack.write_all_at(&self.buffer[..length], offset)?;
        self.pack_end += length as u64;
        Ok(Blob::Packed { offset, length: length as u64 })
    }

    /// Saves a file by hard link into `folder`, which leads to this one's. A record follows each blob,
    /// so the log's length is a new number.
    pub fn link(&mut self, path: &Path, size: u64, folder: &Path) -> io::Result<u64> {
        let blob = folder.join(self.log_end.to_string());
        place::at(path, |folder, name| {
            Ok(rustix::fs::linkat(folder, name, rustix::fs::CWD, &blob, AtFlags::empty())?)
        })?;
        self.whole_bytes += size;
        Ok(self.log_end)
    }

    /// Replaces a hard link by a copy, so that the original is free to change.
    pub fn detach(&self, number: u64) -> io::Result<()> {
        let blob = self.folder.join(number.to_string());
        self.copy_as(&place::open(&blob, rustix::fs::OFlags::RDONLY)?, number)
    }

    /// Detaches each blob whose original still exists, because its removal never happened.
    pub fn detach_all(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            if let Ok(number) = entry.file_name().to_string_lossy().parse()
                && entry.metadata()?.nlink() > 1
            {
                self.detach(number)?;
            }
        }
        Ok(())
    }

    fn copy_as(&self, file: &File, number: u64) -> io::Result<()> {
        let partial = self.folder.join("partial");
        content::copy(file, &private().create(true).truncate(true).open(&partial)?)
            .and_then(|()| fs::rename(&partial, self.folder.join(number.to_string())))
            .inspect_err(|_| drop(fs::remove_file(&partial)))
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        // Closing is not enough while a forked child still shares the descriptor.
        let _ = self.log.unlock();
    }
}

/// Opens for reading and writing. The mode is explicit because the supervisor's umask is 0.
pub(crate) fn private() -> OpenOptions {
    let mut options = File::options();
    options.read(true).write(true).mode(0o600);
    options
}
