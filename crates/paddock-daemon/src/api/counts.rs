//! Decisions over time, for charts.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use crate::error::{Error, Result, blocking};
use crate::input::Query;
use crate::state::tally::{MAX_MINUTES, Stretch};
use crate::state::{Routes, Shared};

const MAX_STRETCHES: i64 = 500;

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

/// Count decisions over time
#[utoipa::path(get, path = "/api/audit/counts", tag = "audit", params(Span),
    responses((status = 200, description = "Oldest first", body = Vec<Stretch>)))]
async fn count_decisions(
    State(daemon): Shared,
    Query(span): Query<Span>,
) -> Result<Json<Vec<Stretch>>> {
    let minutes = i64::from(span.minutes.unwrap_or(60));
    let count = i64::from(span.stretches.unwrap_or(24));
    if count > MAX_STRETCHES || !(1..=MAX_MINUTES).contains(&(minutes * count)) {
        return Err(Error::invalid(format!(
            "ask for 1 to {MAX_STRETCHES} stretches, within 32 days"
        )));
    }
    blocking(move || {
        daemon.tally.update(&daemon.dirs.state)?;
        Ok(Json(daemon.tally.stretches(minutes, count)))
    })
    .await
}
