//! Reading the audit log.

use std::collections::BTreeMap;
use std::path::Path;

use axum::Json;
use axum::extract::State;
use paddock_store::audit::{Bucket, Cursor, Enforcement, Entry, Filter, Log, Policy, SessionEntry};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::input::{Named, Query};
use super::{Routes, Shared};
use crate::error::{Error, Result, blocking};

const MINUTE: i64 = 60_000_000;
/// How far back a chart can reach.
const MAX_MINUTES: i64 = 32 * 24 * 60;
const MAX_BARS: i64 = 500;
const MAX_PAGE: usize = 500;
const MAX_SEARCH: usize = 1000;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_records))
        .routes(routes!(count_decisions))
        .routes(routes!(list_past_sessions))
        .routes(routes!(show_past_session))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Search {
    session: Option<String>,
    #[param(value_type = Option<String>, pattern = "^(allow|queue|deny|not_governed)$")]
    policy: Option<Policy>,
    #[param(value_type = Option<String>, pattern = "^(allowed|blocked|not_enforced)$")]
    enforcement: Option<Enforcement>,
    /// The action's `type`.
    action: Option<String>,
    /// Text in the summary, reason, rule or action.
    #[param(max_length = 1000)]
    text: Option<String>,
    /// In microseconds since 1970.
    since: Option<i64>,
    until: Option<i64>,
    /// The `last` of an earlier search, to get only what has come since.
    after: Option<i64>,
    /// The `next` of the page before.
    before: Option<i64>,
    /// At most 500.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Records {
    /// As `paddock audit export` prints them.
    #[schema(value_type = Vec<Object>)]
    records: Vec<Entry>,
    /// Set while some of the log is unsearched. A slow search returns early, with few records or none.
    next: Option<i64>,
    /// Where the search began.
    last: i64,
}

/// Search the records, newest first
#[utoipa::path(get, path = "/api/audit/records", tag = "audit", params(Search),
    responses((status = 200, description = "One page", body = Records)))]
async fn list_records(
    State(daemon): Shared,
    Query(search): Query<Search>,
) -> Result<Json<Records>> {
    let Search { session, policy, enforcement, action, text, since, until, after, before, limit } =
        search;
    if text.as_ref().is_some_and(|text| text.chars().count() > MAX_SEARCH) {
        return Err(Error::invalid(format!("search for at most {MAX_SEARCH} characters")));
    }
    let filter =
        Filter { session, policy, enforcement, action_type: action, text, since, until, after };
    blocking(move || {
        let cursor = before.map_or(Cursor::NEWEST, Cursor::Before);
        let page =
            Log::open(&daemon.dirs.state)?.reader()?.page(&filter, cursor, page_size(limit))?;
        let (Cursor::Before(next) | Cursor::After(next)) = page.next;
        Ok(Json(Records {
            records: page.entries,
            next: page.more.then_some(next),
            last: page.last,
        }))
    })
    .await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// The `position` of the last session on the page before.
    before: Option<i64>,
    /// At most 500.
    limit: Option<usize>,
}

/// List the sessions on record, newest first
#[utoipa::path(get, path = "/api/audit/sessions", tag = "audit", params(Paging),
    responses((status = 200, description = "Each with its start and its end", body = Vec<Object>)))]
async fn list_past_sessions(
    State(daemon): Shared,
    Query(page): Query<Paging>,
) -> Result<Json<Vec<SessionEntry>>> {
    blocking(move || {
        let reader = Log::open(&daemon.dirs.state)?.reader()?;
        Ok(Json(reader.sessions(None, page.before, page_size(page.limit))?))
    })
    .await
}

/// Show a session on record
#[utoipa::path(get, path = "/api/audit/sessions/{id}", tag = "audit", params(("id" = String, Path)),
    responses((status = 200, description = "Its start and its end", body = Object)))]
async fn show_past_session(State(daemon): Shared, Named(id): Named) -> Result<Json<SessionEntry>> {
    let found =
        blocking(move || Ok(Log::open(&daemon.dirs.state)?.reader()?.session(&id)?)).await?;
    found
        .map(Json)
        .ok_or_else(|| Error::not_found("session_not_tracked", "no such session is on record"))
}

fn page_size(wanted: Option<usize>) -> usize {
    wanted.unwrap_or(100).clamp(1, MAX_PAGE)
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
