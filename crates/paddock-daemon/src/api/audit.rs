//! Reading the audit log.

use axum::Json;
use axum::extract::State;
use paddock_store::audit::{
    Cursor, Enforcement, Entry, Filter, Log, Policy, SessionEntry, SessionInfo,
};
use paddock_store::seats;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::error::{Error, Result, blocking};
use crate::input::{Named, Query};
use crate::state::{Routes, Shared};

const MAX_PAGE: usize = 500;
const MAX_SEARCH: usize = 1000;
const MAX_WORDS: usize = 100;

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
    /// Words that must each be in the summary, reason, rule, action, program or session's id.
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
    check_search(text.as_deref())?;
    let texts = text.unwrap_or_default().split_whitespace().map(String::from).collect();
    let filter =
        Filter { session, policy, enforcement, action_type: action, texts, since, until, after };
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
    /// Words that must each be in the id, command, workspace or profile.
    #[param(max_length = 1000)]
    text: Option<String>,
    #[param(value_type = Option<String>, pattern = "^(running|changed|blocked|failed)$")]
    only: Option<Only>,
    /// The `position` of the last session on the page before.
    before: Option<i64>,
    /// At most 500.
    limit: Option<usize>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Only {
    Running,
    Changed,
    Blocked,
    Failed,
}

impl Only {
    fn admits(self, entry: &SessionEntry, seats: &[SessionInfo]) -> bool {
        let is_running = seats.iter().any(|seat| seat.id == entry.session.id);
        let has = |count: &str| entry.end.iter().any(|end| end.summary[count].as_u64() > Some(0));
        match self {
            Self::Running => is_running,
            Self::Changed => ["created", "modified", "deleted"].into_iter().any(has),
            Self::Blocked => has("blocked_calls"),
            Self::Failed => {
                entry.end.as_ref().map_or(!is_running && !entry.session.is_proxy(), |end| {
                    end.exit_status != 0 && end.summary["ended_by_user"] != true
                })
            }
        }
    }
}

/// List the sessions on record, newest first
#[utoipa::path(get, path = "/api/audit/sessions", tag = "audit", params(Paging),
    responses((status = 200, description = "Each with its start and its end", body = Vec<Object>)))]
async fn list_past_sessions(
    State(daemon): Shared,
    Query(page): Query<Paging>,
) -> Result<Json<Vec<SessionEntry>>> {
    check_search(page.text.as_deref())?;
    blocking(move || {
        let reader = Log::open(&daemon.dirs.state)?.reader()?;
        let seats = seats::list(&daemon.dirs.state)?;
        let (text, wanted) = (page.text.unwrap_or_default(), page_size(page.limit));
        let at_once = if page.only.is_some() { MAX_PAGE } else { wanted };
        let mut found = Vec::new();
        let mut before = page.before;
        while found.len() < wanted {
            let older = reader.search_sessions(&text, before, at_once)?;
            let Some(oldest) = older.last() else { break };
            before = Some(oldest.position);
            let is_wanted = |entry: &_| page.only.is_none_or(|only| only.admits(entry, &seats));
            found.extend(older.into_iter().filter(is_wanted));
        }
        found.truncate(wanted);
        Ok(Json(found))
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

fn check_search(text: Option<&str>) -> Result<()> {
    let text = text.unwrap_or_default();
    if text.chars().count() > MAX_SEARCH || text.split_whitespace().count() > MAX_WORDS {
        let limits = format!("{MAX_SEARCH} characters and {MAX_WORDS} words");
        return Err(Error::invalid(format!("search for at most {limits}")));
    }
    Ok(())
}

fn page_size(wanted: Option<usize>) -> usize {
    wanted.unwrap_or(100).clamp(1, MAX_PAGE)
}
