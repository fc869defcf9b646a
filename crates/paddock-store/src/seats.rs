//! Which sessions are running, and the limit on their number.
//!
//! A seat is a locked file, so the kernel frees it when its holder dies. Files are reused, and
//! one more lock, the gate, keeps a look at a seat from being mistaken for holding it.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use paddock_base::text::hex;
use serde::Deserialize;

use crate::audit::SessionInfo;
use crate::error::{Context, Error, Result};
use crate::files::{self, Format};

const FORMAT: Format = Format("seat", 1);
const GATE: &str = "gate";

/// A seat, held until every copy of its descriptor is closed. The descriptor is close-on-exec,
/// and a forked child may drop its copy without freeing the seat.
#[derive(Debug)]
pub struct Seat {
    file: File,
    path: PathBuf,
}

/// Takes a seat, unless `limit` are taken.
pub fn take(state_dir: &Path, limit: usize, info: &SessionInfo) -> Result<Seat> {
    let folder = state_dir.join("seats");
    files::with_lock(&folder.join(GATE), || {
        let paths = seat_files(&folder)?;
        let mut free = None;
        let mut active = 0;
        for path in &paths {
            let seat = Seat::open(path.clone())?;
            if !seat.try_lock()? {
                active += 1;
            } else if free.is_some() {
                fs::remove_file(path).cannot("remove", path)?;
            } else {
                free = Some(seat);
                // With no more files than seats and one of them free, there is no need to count.
                if paths.len() <= limit {
                    break;
                }
            }
        }
        if active >= limit {
            return Err(Error::SessionLimit { limit, active });
        }
        let seat = match free {
            Some(seat) => seat,
            None => Seat::create(&folder)?,
        };
        seat.write(info)?;
        Ok(seat)
    })
}

/// The holders of all seats, oldest first.
pub fn list(state_dir: &Path) -> Result<Vec<SessionInfo>> {
    let folder = state_dir.join("seats");
    files::with_lock(&folder.join(GATE), || {
        let mut holders = Vec::new();
        for path in seat_files(&folder)? {
            let mut seat = Seat::open(path)?;
            if seat.try_lock()? {
                seat.file.unlock().cannot("unlock", &seat.path)?;
            } else {
                holders.push(seat.read()?);
            }
        }
        holders.sort_by_key(|info| info.started);
        Ok(holders)
    })
}

impl Seat {
    /// Changes what [`list`] shows for this seat.
    pub fn update(&self, info: &SessionInfo) -> Result<()> {
        files::with_lock(&self.path.with_file_name(GATE), || self.write(info))
    }

    fn open(path: PathBuf) -> Result<Self> {
        Ok(Self { file: files::open_or_create(&path)?, path })
    }

    fn create(folder: &Path) -> Result<Self> {
        loop {
            let seat = Self::open(folder.join(hex(&crate::random::<8>())))?;
            if seat.try_lock()? {
                return Ok(seat);
            }
        }
    }

    fn try_lock(&self) -> Result<bool> {
        files::try_lock(&self.file).cannot("lock", &self.path)
    }

    /// Truncating is slow, so the end of a longer entry stays behind and `read` ignores it.
    fn write(&self, info: &SessionInfo) -> Result<()> {
        let json = serde_json::to_vec(info).cannot("write", &self.path)?;
        self.file.write_all_at(&FORMAT.wrap(&json), 0).cannot("write", &self.path)
    }

    fn read(&mut self) -> Result<SessionInfo> {
        let mut content = Vec::new();
        self.file.read_to_end(&mut content).cannot("read", &self.path)?;
        let mut json = serde_json::Deserializer::from_slice(FORMAT.body(&self.path, &content)?);
        SessionInfo::deserialize(&mut json).map_err(|_| Error::damaged(&self.path, "not a seat"))
    }
}

fn seat_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).cannot("list", folder)? {
        let entry = entry.cannot("list", folder)?;
        if entry.file_name() != GATE {
            paths.push(entry.path());
        }
    }
    Ok(paths)
}
