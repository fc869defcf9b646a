//! Removing the oldest records and giving their space back.
//!
//! Only the start of the chain is ever removed, and a sealed mark takes its place. Work is done
//! in short transactions, so running sessions wait for one step at most.

use std::fs;
use std::time::Duration;

use serde::Serialize;

use super::folder::DATABASE;
use super::store::{self, BASE, Store};
use super::verify::Walk;
use super::{Log, row};
use crate::error::Result;

/// Rows or pages in one transaction.
const STEP_SIZE: i64 = 2000;

/// Longer than a waiting writer sleeps, so that one gets its turn between two steps.
const STEP_PAUSE: Duration = Duration::from_millis(3);

/// What [`Log::compact`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Compacted {
    /// Rows removed, the starts and ends of sessions included.
    pub removed: u64,
    /// The log's size on disk before.
    pub bytes_before: u64,
    /// Its size afterwards.
    pub bytes_after: u64,
}

impl Log {
    /// Applies retention in full and shrinks the file.
    pub fn compact(&self) -> Result<Compacted> {
        let store = Store::open_to_write(&self.state_dir)?;
        let bytes_before = store.size();
        let removed =
            self.retain_days.map_or(Ok(0), |days| store.expire(crate::now(), days, i64::MAX))?;
        while store.write(|_| store.release_pages())? == STEP_SIZE {
            std::thread::sleep(STEP_PAUSE);
        }
        store.sync()?;
        // This holds up writers while it waits for readers, so it must not wait.
        store.db.busy_timeout(Duration::ZERO)?;
        store.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        Ok(Compacted { removed: removed.cast_unsigned(), bytes_before, bytes_after: store.size() })
    }
}

impl Store {
    /// The last time at which a session began or ended that the clock has kept to for a while.
    /// Counting from there, a clock that has jumped ahead removes nothing before it is put right.
    pub fn settled_time(&self, days: u32) -> Result<Option<i64>> {
        let settled = crate::now() - i64::from(days.min(2)) * crate::DAY / 2;
        let sql = "SELECT time FROM log INDEXED BY bounds
            WHERE seq<1 AND time <= ? ORDER BY position DESC LIMIT 1";
        let mut select = self.db.prepare_cached(sql)?;
        Ok(select.query([settled])?.next()?.map(|row| row.get(0)).transpose()?)
    }

    /// Removes about `most` rows at most that were older than `days` at `time`, and counts them.
    pub fn expire(&self, time: i64, days: u32, most: i64) -> Result<i64> {
        let cutoff = time.saturating_sub(i64::from(days).saturating_mul(crate::DAY));
        let mut removed = 0;
        loop {
            let step = self.write(|_| self.expire_step(cutoff, STEP_SIZE.min(most - removed)))?;
            removed += step;
            if step < STEP_SIZE {
                return Ok(removed);
            }
            std::thread::sleep(STEP_PAUSE);
        }
    }

    /// Checks each row before it goes, so that retention never covers up tampering.
    fn expire_step(&self, cutoff: i64, most: i64) -> Result<i64> {
        let base = self.mark(BASE)?;
        let mut walk = Walk::new(&self.key, base);
        let sql = "SELECT * FROM log WHERE position <= ? ORDER BY position LIMIT ?";
        let mut select = self.db.prepare_cached(sql)?;
        let mut rows = select.query([self.slowest_cursor()?.unwrap_or(i64::MAX), most])?;
        while let Some(row) = rows.next()? {
            if row.get::<_, i64>(row::TIME)? >= cutoff {
                break;
            }
            walk.step(row)?;
        }
        drop(rows);
        if walk.link != base {
            self.db.execute("DELETE FROM log WHERE position <= ?", [walk.link.position])?;
            store::put_mark(&self.db, &self.key, BASE, &walk.link)?;
        }
        Ok(walk.link.position - base.position)
    }

    fn release_pages(&self) -> Result<i64> {
        let mut released = 0;
        self.db.pragma(None, "incremental_vacuum", STEP_SIZE, |_| {
            released += 1;
            Ok(())
        })?;
        Ok(released)
    }

    fn size(&self) -> u64 {
        let database = self.folder.path.join(DATABASE);
        let files = [database.with_extension("db-wal"), database];
        files.iter().flat_map(fs::metadata).map(|file| file.len()).sum()
    }
}
