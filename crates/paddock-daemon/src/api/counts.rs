//! Decisions over time, for charts.

use std::collections::BTreeMap;
use std::path::Path;

use axum::Json;
use axum::extract::State;
use paddock_store::audit::{Bucket, Enforcement, Log, Policy};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::input::Query;
use super::{Routes, Shared};
use crate::error::{Error, Result, blocking};

const MINUTE: i64 = 60_000_000;
/// How far back a chart can reach.
const MAX_MINUTES: i64 = 32 * 24 * 60;
const MAX_BARS: i64 = 500;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(count_decisions))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Span {
    /// The width of one stretch. 60 by default.
    #[param(minimum = 1, maximum = 46080)]
    minutes: Option<u16>,
    /// How many stretches, up to now. 24 by default, and at most 32 days' worth.
    #[param(minimum = 1, maximum = 500)]
    stretches: Option<u16>,
}

/// The calls in one stretch of time.
#[derive(Clone, Copy, Default, Serialize, ToSchema)]
struct Stretch {
    /// In microseconds since 1970.
    start: i64,
    allowed: u64,
    /// Queued, and then allowed.
    approved: u64,
    blocked: u64,
    /// Not enforced.
    observed: u64,
}

/// Count decisions over time
#[utoipa::path(get, path = "/api/audit/counts", tag = "audit", params(Span),
    responses((status = 200, description = "Oldest first", body = Vec<Stretch>)))]
async fn count_decisions(
    State(daemon): Shared,
    Query(span): Query<Span>,
) -> Result<Json<Vec<Stretch>>> {
    let (minutes, count) =
        (i64::from(span.minutes.unwrap_or(60)), i64::from(span.stretches.unwrap_or(24)));
    if count > MAX_BARS || !(1..=MAX_MINUTES).contains(&(minutes * count)) {
        return Err(Error::invalid(format!("ask for 1 to {MAX_BARS} stretches, within 32 days")));
    }
    blocking(move || {
        daemon.tally.update(&daemon.dirs.state)?;
        let (width, counted) = (minutes * MINUTE, daemon.tally.0.lock());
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
        Ok(Json((last + 1 - count..=last).map(stretch).collect()))
    })
    .await
}

/// Decisions by the minute, so that a chart reads only the records that are new.
#[derive(Default)]
pub struct Tally(Mutex<Counted>);

#[derive(Default)]
struct Counted {
    position: i64,
    minutes: BTreeMap<i64, Stretch>,
}

impl Tally {
    pub fn update(&self, state: &Path) -> Result<()> {
        let (reader, mut counted) = (Log::open(state)?.reader()?, self.0.lock());
        let (mut buckets, mut last) = reader.counts_after(counted.position, MINUTE)?;
        // The log was set aside, and this is a new one.
        if last < counted.position {
            counted.minutes.clear();
            (buckets, last) = reader.counts_after(0, MINUTE)?;
        }
        for Bucket { start, policy, enforcement, calls } in buckets {
            let minute = counted.minutes.entry(start).or_default();
            *match (enforcement, policy) {
                (Enforcement::Blocked, _) => &mut minute.blocked,
                (Enforcement::NotEnforced, _) => &mut minute.observed,
                (_, Policy::Queue) => &mut minute.approved,
                _ => &mut minute.allowed,
            } += calls;
        }
        let oldest = paddock_store::now() - MAX_MINUTES * MINUTE;
        counted.minutes = counted.minutes.split_off(&oldest);
        counted.position = last;
        Ok(())
    }
}
