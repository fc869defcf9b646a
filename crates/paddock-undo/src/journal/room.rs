//! Keeps all journals together within their limit.
//!
//! Each journal adds what it grows by to a shared tally. Only when that passes the limit are the
//! journals measured, so a session does not pay for the number of those before it.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::disk::Space;
use crate::sessions::{self, Session, Turn};
use crate::store::{self, SPARE, Store};
use paddock_base::Trace;

const TALLY: &str = ".sizes";
/// A tally with more entries is measured anew.
const MAX_ENTRIES: usize = 8192;
/// This many journals are never evicted for what can be rebuilt.
const RECENT: usize = 50;

/// What had to go to make room.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Evicted {
    /// The journals that are gone.
    pub journals: BTreeSet<String>,
    /// Those that lack old versions of dependencies, or of what their own session wrote.
    pub thinned: BTreeSet<String>,
}

/// Whether the work must wait for a person if the content cannot be saved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Essential,
    Optional,
}

pub(super) struct Room {
    state_dir: PathBuf,
    id: String,
    pub max_size: u64,
    /// How much of this journal the tally holds.
    counted: u64,
    /// The size up to which this journal is known to fit.
    fits_until: u64,
    /// Optional content of this size has found no room.
    too_large: u64,
    pub evicted: Evicted,
}

impl Room {
    pub fn new(state_dir: &Path, id: &str, max_size: u64) -> Self {
        Self {
            state_dir: state_dir.into(),
            id: id.into(),
            max_size,
            counted: 0,
            fits_until: 0,
            too_large: u64::MAX,
            evicted: Evicted::default(),
        }
    }

    /// A sixteenth of the limit: how far journals grow between two looks at the tally, and how far
    /// below the limit an eviction goes.
    pub fn margin(&self) -> u64 {
        self.max_size / 16
    }

    /// Makes room for `bytes` more in `store`, and says whether they may be added.
    pub fn make(&mut self, store: &mut Store, bytes: u64, need: Need) -> bool {
        let size = store.size().saturating_add(bytes);
        if size <= self.fits_until {
            return true;
        }
        if store.essential_size().saturating_add(bytes) > self.max_size {
            return false;
        }
        match need {
            // Other sessions that are running can fill the limit, and must not stop this one.
            Need::Essential if size <= self.counted + self.margin() => true,
            Need::Essential => {
                self.count(store, bytes, need);
                true
            }
            Need::Optional if bytes >= self.too_large => false,
            Need::Optional => {
                let fits = self.count(store, bytes, need);
                if !fits {
                    self.too_large = bytes;
                }
                fits
            }
        }
    }

    /// Whether the disk is too full for `bytes` that need not be saved. It frees what it can.
    pub fn is_disk_tight(&mut self, store: &mut Store, bytes: u64) -> bool {
        let is_tight = Space::at(&store.folder).is_some_and(|space| space.is_tight_with(bytes));
        if is_tight && self.too_large > 0 {
            self.too_large = 0;
            self.drop_all_spare(store);
        }
        is_tight
    }

    pub fn drop_all_spare(&mut self, store: &mut Store) {
        if let Ok(_turn) = Turn::take(&self.state_dir) {
            let all = sessions::sessions(&self.state_dir, None).unwrap_or_default();
            for session in all.iter().filter(|session| !session.running) {
                self.thin(session);
            }
            while self.drop_own_spare(store) {}
        }
    }

    /// Others may have ended or been removed since room was last refused.
    pub fn try_again(&mut self) {
        self.too_large = u64::MAX;
    }

    pub fn note_unsaved(&mut self) {
        self.evicted.thinned.insert(self.id.clone());
    }

    /// Brings the tally up to date, evicts if need be, and says whether `bytes` more fit.
    pub fn count(&mut self, store: &mut Store, bytes: u64, need: Need) -> bool {
        let grown = (store.size() + bytes).saturating_sub(self.counted);
        let total = match self.add_to_tally(grown).filter(|total| *total <= self.max_size) {
            Some(total) => total,
            None => self.evict(store, bytes, need),
        };
        let fits = total <= self.max_size;
        self.counted = store.size() + bytes;
        self.fits_until =
            if fits { self.counted + self.margin().min(self.max_size - total) } else { 0 };
        fits
    }

    /// Measures all journals, and removes the least valuable parts until `bytes` more fit.
    /// Gives the total with those bytes.
    fn evict(&mut self, store: &mut Store, bytes: u64, need: Need) -> u64 {
        let mut others = sessions::sessions(&self.state_dir, None).unwrap_or_default();
        let is_newest = others.last().is_none_or(|newest| newest.id == self.id);
        others.retain(|session| session.id != self.id);
        let size_of = |session: &Session| sessions::size_of(&self.state_dir, session);
        let mut total = others.iter().map(size_of).sum::<u64>() + store.size() + bytes;
        // Nothing is removed while an undo may be reading it.
        if total > self.max_size
            && let Ok(_turn) = Turn::take(&self.state_dir)
        {
            // The newest journal stays, whoever needs the room.
            others.truncate(others.len().saturating_sub(usize::from(!is_newest)));
            total = self.free(store, &others, total, need);
        }
        let is_added = need == Need::Essential || total <= self.max_size;
        let tally = if is_added { total } else { total - bytes };
        // Without a tally the journals are measured again next time.
        store::private()
            .create(true)
            .truncate(true)
            .open(self.tally())
            .and_then(|mut file| file.write_all(&tally.to_le_bytes()))
            .or_trace("noting an eviction");
        total
    }

    fn free(&mut self, store: &mut Store, others: &[Session], mut total: u64, need: Need) -> u64 {
        let goal = self.max_size - self.margin();
        for session in others.iter().filter(|session| !session.running) {
            if total > goal {
                total = total.saturating_sub(self.thin(session));
            }
        }
        let older = others.len().saturating_sub(RECENT);
        total = self.remove_until(goal, &others[..older], total);
        while total > self.max_size {
            let before = store.size();
            if !self.drop_own_spare(store) {
                break;
            }
            total -= before - store.size();
        }
        if need == Need::Essential {
            total = self.remove_until(self.max_size, &others[older..], total);
        }
        total
    }

    fn remove_until(&mut self, goal: u64, sessions: &[Session], mut total: u64) -> u64 {
        for session in sessions.iter().filter(|session| !session.running) {
            if total <= goal {
                break;
            }
            let folder = sessions::root(&self.state_dir).join(&session.id);
            let size = sessions::size(&folder);
            if fs::remove_dir_all(&folder).is_ok() {
                total = total.saturating_sub(size);
                self.evicted.thinned.remove(&session.id);
                self.evicted.journals.insert(session.id.clone());
            }
        }
        total
    }

    /// Removes the spare shelves of an ended session, and gives what they took.
    fn thin(&mut self, session: &Session) -> u64 {
        let entries = fs::read_dir(sessions::root(&self.state_dir).join(&session.id));
        let mut freed = 0;
        for entry in entries.into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(SPARE.as_bytes()) {
                let size = sessions::size(&entry.path());
                if fs::remove_dir_all(entry.path()).is_ok() {
                    freed += size;
                    self.evicted.thinned.insert(session.id.clone());
                }
            }
        }
        freed
    }

    fn drop_own_spare(&mut self, store: &mut Store) -> bool {
        let is_dropped = store.drop_spare();
        if is_dropped {
            self.note_unsaved();
        }
        is_dropped
    }

    /// Gives the new total, which may be too high, or `None` if there is no tally to rely on.
    fn add_to_tally(&self, bytes: u64) -> Option<u64> {
        let mut tally = store::private().append(true).open(self.tally()).ok()?;
        tally.write_all(&bytes.to_le_bytes()).ok()?;
        let all = fs::read(self.tally()).ok()?;
        let (entries, rest) = all.as_chunks();
        let is_sound = rest.is_empty() && (2..=MAX_ENTRIES).contains(&entries.len());
        let total =
            entries.iter().map(|entry| u64::from_le_bytes(*entry)).fold(0, u64::saturating_add);
        is_sound.then_some(total)
    }

    fn tally(&self) -> PathBuf {
        sessions::root(&self.state_dir).join(TALLY)
    }
}
