//! The answers that were saved for projects and profiles.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use paddock_session::review::{Saved, saved_answers};
use paddock_session::supervisor;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::error::{Error, Result, blocking};
use crate::input::Named;
use crate::state::{Routes, Shared};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_saved_answers)).routes(routes!(forget_answer))
}

#[derive(Serialize, ToSchema)]
struct SavedAnswer {
    id: String,
    /// The project or profile that it holds in.
    scope: String,
    /// The list of the settings that it adds to.
    key: String,
    entry: String,
}

/// List the saved answers
#[utoipa::path(get, path = "/api/rules", tag = "reviews",
    responses((status = 200, description = "As `paddock rules --all` lists them", body = Vec<SavedAnswer>)))]
async fn list_saved_answers(State(daemon): Shared) -> Result<Json<Vec<SavedAnswer>>> {
    let all = blocking(move || Ok(saved_answers(&daemon.dirs)?)).await?;
    let describe = |Saved { id, scope, key, entry, .. }| SavedAnswer { id, scope, key, entry };
    Ok(Json(all.into_iter().map(describe).collect()))
}

/// Forget a saved answer
#[utoipa::path(delete, path = "/api/rules/{id}", tag = "reviews", params(("id" = String, Path)),
    responses((status = 204, description = "Running sessions have been told")))]
async fn forget_answer(State(daemon): Shared, Named(id): Named) -> Result<StatusCode> {
    blocking(move || {
        let found = saved_answers(&daemon.dirs)?.into_iter().find(|saved| saved.id == id);
        let gone = || Error::not_found("rule_not_found", "that answer is no longer saved");
        found.ok_or_else(gone)?.forget()?;
        supervisor::reload_all(&daemon.dirs)?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}
