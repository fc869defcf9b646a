//! Limits on a service's use over sliding windows, shared by all processes.
//!
//! A row holds the running total before and after it, so a window's use is a difference of two
//! lookups, however large the budget.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension};

use super::StateDb;
use crate::error::Result;
use crate::{DAY, micros};

pub const SCHEMA: &str = "
    CREATE TABLE spending(service TEXT, second INTEGER, before INTEGER, after INTEGER,
        PRIMARY KEY(service, second)) WITHOUT ROWID;
    CREATE INDEX totals ON spending(service, after);";

/// Spending is kept by the second, and counts until all of its second has left the window.
const SECOND: i64 = 1_000_000;

/// Kept at least this long, since another session may have a longer window for the same service.
const MIN_RETENTION: i64 = 32 * DAY;

/// The answer to [`StateDb::reserve`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Reservation {
    /// The weight is spent.
    Granted,
    /// Nothing is spent.
    Refused {
        /// The window that stays full the longest.
        usage: Usage,
        /// When the same request will fit. `None` if it is larger than the limit itself.
        retry_after: Option<Duration>,
    },
}

/// How full one window is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// Its length.
    pub window: Duration,
    /// What it may hold.
    pub limit: u64,
    /// What it holds.
    pub used: u64,
}

impl StateDb {
    /// Spends `weight` if it fits within every `(window, limit)`.
    pub fn reserve(
        &self,
        service: &str,
        weight: u32,
        limits: &[(Duration, u64)],
        now: i64,
    ) -> Result<Reservation> {
        if weight == 0 || limits.is_empty() {
            return Ok(Reservation::Granted);
        }
        self.write(|db| {
            let ledger = Ledger::read(db, service, now)?;
            let mut full = Vec::new();
            for &(window, limit) in limits {
                let usage = ledger.usage(window, limit)?;
                if usage.used + u64::from(weight) > limit {
                    full.push((usage, ledger.wait(&usage, weight)?));
                }
            }
            let longest = full.into_iter().max_by_key(|(_, wait)| wait.unwrap_or(Duration::MAX));
            if let Some((usage, retry_after)) = longest {
                return Ok(Reservation::Refused { usage, retry_after });
            }
            let history =
                limits.iter().map(|(window, _)| micros(*window)).fold(MIN_RETENTION, i64::max);
            ledger.spend(weight, history)?;
            Ok(Reservation::Granted)
        })
    }

    /// How full each `(window, limit)` is.
    pub fn usage(&self, service: &str, limits: &[(Duration, u64)], now: i64) -> Result<Vec<Usage>> {
        let snapshot = self.db()?.unchecked_transaction()?;
        let ledger = Ledger::read(&snapshot, service, now)?;
        limits.iter().map(|&(window, limit)| ledger.usage(window, limit)).collect()
    }
}

/// One service's spending, inside a transaction.
struct Ledger<'a> {
    db: &'a Connection,
    service: &'a str,
    now: i64,
    last_second: i64,
    total: i64,
}

impl<'a> Ledger<'a> {
    fn read(db: &'a Connection, service: &'a str, now: i64) -> Result<Self> {
        let sql = "SELECT second, after FROM spending WHERE service = ? ORDER BY second DESC";
        let last = db.prepare_cached(sql)?.query_row([service], |row| row.try_into()).optional()?;
        let (last_second, total) = last.unwrap_or((i64::MIN, 0));
        Ok(Self { db, service, now, last_second, total })
    }

    fn usage(&self, window: Duration, limit: u64) -> Result<Usage> {
        let sql = "SELECT before FROM spending WHERE service = ? AND second >= ? ORDER BY second";
        let before = self.first(sql, self.second_ago(micros(window)))?.unwrap_or(self.total);
        Ok(Usage { window, limit, used: self.total.abs_diff(before) })
    }

    /// How long until enough has left a full window to make room for `weight`.
    fn wait(&self, usage: &Usage, weight: u32) -> Result<Option<Duration>> {
        let Some(may_stay) = usage.limit.checked_sub(weight.into()) else { return Ok(None) };
        let sql = "SELECT second FROM spending WHERE service = ? AND after >= ? ORDER BY after";
        Ok(self.first(sql, self.total.saturating_sub_unsigned(may_stay))?.map(|second| {
            let free = (second + 1).saturating_mul(SECOND).saturating_add(micros(usage.window));
            Duration::from_micros(free.abs_diff(self.now))
        }))
    }

    fn spend(&self, weight: u32, history: i64) -> Result<()> {
        // Totals must rise with time, also when clocks disagree or were set back.
        let second = self.second_ago(0).max(self.last_second);
        let sql =
            "INSERT INTO spending VALUES(?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET after = ?4";
        let values = (self.service, second, self.total, self.total + i64::from(weight));
        self.db.prepare_cached(sql)?.execute(values)?;
        let sql = "DELETE FROM spending WHERE service = ? AND second < ?";
        self.db.prepare_cached(sql)?.execute((self.service, self.second_ago(history)))?;
        Ok(())
    }

    fn second_ago(&self, micros: i64) -> i64 {
        self.now.saturating_sub(micros).div_euclid(SECOND)
    }

    fn first(&self, sql: &str, bound: i64) -> Result<Option<i64>> {
        let mut select = self.db.prepare_cached(sql)?;
        Ok(select.query_row((self.service, bound), |row| row.get(0)).optional()?)
    }
}
