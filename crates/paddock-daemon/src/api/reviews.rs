//! The open questions of all sessions.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use paddock_session::review::{self, Answer, Item};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::error::{Error, Result, blocking};
use crate::input::{Input, Named};
use crate::state::{Routes, Shared};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_reviews)).routes(routes!(answer_review))
}

/// List the open questions
#[utoipa::path(get, path = "/api/reviews", tag = "reviews",
    responses((status = 200, description = "As `paddock review list --json` prints them", body = Vec<Object>)))]
async fn list_reviews(State(daemon): Shared) -> Result<Json<Vec<Item>>> {
    blocking(move || Ok(Json(review::list(&daemon.dirs)))).await
}

#[derive(Deserialize, ToSchema)]
struct ToAnswer {
    /// The `answer` of one of the question's `choices`.
    #[schema(value_type = String, example = "deny")]
    answer: Answer,
    /// With `deny`, what the agent is told.
    #[serde(default)]
    message: String,
}

/// Answer a question
#[utoipa::path(post, path = "/api/reviews/{id}", tag = "reviews", params(("id" = String, Path)), request_body = ToAnswer,
    responses((status = 204, description = "This was the first answer")))]
async fn answer_review(
    State(daemon): Shared,
    Named(id): Named,
    Input(body): Input<ToAnswer>,
) -> Result<StatusCode> {
    blocking(move || {
        review::answer(&daemon.dirs, &id, body.answer, &body.message).map_err(|error| {
            match review::list(&daemon.dirs).iter().any(|item| item.id == id) {
                true => Error::invalid(error),
                false => Error::not_found("review_not_open", error),
            }
        })?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}
