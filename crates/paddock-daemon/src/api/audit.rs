//! Reading the audit log.

use axum::Json;
use axum::extract::State;
use paddock_store::audit::{Cursor, Enforcement, Entry, Filter, Log, Policy, SessionEntry};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::error::{Error, Result, blocking};
use crate::input::{Named, Query};
use crate::state::{Routes, Shared};

const MAX_PAGE: usize = 500;
const MAX_SEARCH: usize = 1000;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_records))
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
