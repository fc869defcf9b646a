//! Decisions over time, for charts.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use paddock_store::audit::{Bucket, Enforcement, Log, Policy};
use parking_lot::Mutex;
use serde::Serialize;
use utoipa::ToSchema;

use crate::error::Result;

const MINUTE: i64 = 60_000_000;
/// How far back a chart can reach.
pub const MAX_MINUTES: i64 = 32 * 24 * 60;

/// The calls in one stretch of time.
#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub struct Stretch {
    /// In microseconds since 1970.
    start: i64,
    allowed: u64,
    /// Queued, and then allowed.
    approved: u64,
    blocked: u64,
    /// Not enforced.
    observed: u64,
}

/// Decisions by the minute, so that a chart reads only the records that are new.
#[derive(Default)]
pub struct Tally(Mutex<Counted>);

#[derive(Default)]
struct Counted {
    log: Option<(u64, Option<SystemTime>)>,
    position: i64,
    minutes: BTreeMap<i64, Stretch>,
}

impl Tally {
    /// The last `count` stretches of `minutes` each, oldest first.
    pub fn stretches(&self, minutes: i64, count: i64) -> Vec<Stretch> {
        let width = minutes * MINUTE;
        let counted = self.0.lock();
        let last = paddock_store::now().div_euclid(width);
        let stretch = |number: i64| {
            let start = number * width;
            let minutes = counted.minutes.range(start..start + width);
            minutes.fold(Stretch { start, ..Stretch::default() }, |sum, (_, minute)| Stretch {
                start,
                allowed: sum.allowed + minute.allowed,
                approved: sum.approved + minute.approved,
                blocked: sum.blocked + minute.blocked,
                observed: sum.observed + minute.observed,
            })
        };
        (last + 1 - count..=last).map(stretch).collect()
    }

    pub fn update(&self, state: &Path) -> Result<()> {
        let log = Log::open(state)?;
        let reader = log.reader()?;
        let mut counted = self.0.lock();
        // The log was set aside, and this is a new one.
        if counted.log != log.identity() {
            *counted = Counted { log: log.identity(), ..Counted::default() };
        }
        let (buckets, last) = reader.counts_after(counted.position, MINUTE)?;
        for Bucket { start, policy, enforcement, calls } in buckets {
            let minute = counted.minutes.entry(start).or_default();
            let counter = match (enforcement, policy) {
                (Enforcement::Blocked, _) => &mut minute.blocked,
                (Enforcement::NotEnforced, _) => &mut minute.observed,
                (_, Policy::Queue) => &mut minute.approved,
                _ => &mut minute.allowed,
            };
            *counter += calls;
        }
        let oldest = paddock_store::now() - MAX_MINUTES * MINUTE;
        counted.minutes = counted.minutes.split_off(&oldest);
        counted.position = last;
        Ok(())
    }
}
