//! The open questions of all sessions.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use paddock_session::review::{self, Answer, Item};
use serde::{Deserialize, Serialize};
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
    /// The question's `expires`, as it was shown. The answer then counts only while that very
    /// question is open, and the reply says what it has done.
    expires: Option<i64>,
}

#[derive(Serialize, ToSchema)]
struct Answered {
    /// For a person.
    outcome: String,
}

/// Answer a question
#[utoipa::path(post, path = "/api/reviews/{id}", tag = "reviews", params(("id" = String, Path)), request_body = ToAnswer,
    responses((status = 204, description = "This was the first answer"),
        (status = 200, description = "The same, for a request with `expires`", body = Answered)))]
async fn answer_review(
    State(daemon): Shared,
    Named(id): Named,
    Input(body): Input<ToAnswer>,
) -> Result<Response> {
    blocking(move || {
        let open = || review::list(&daemon.dirs).into_iter().find(|item| item.id == id);
        if body.expires.is_some() && open().map(|item| item.expires) != body.expires {
            let message = "that question is no longer open, so your answer was not used";
            return Err(Error::not_found("review_not_open", message));
        }
        let outcome = review::answer(&daemon.dirs, &id, body.answer, &body.message);
        let outcome = outcome.map_err(|error| match open() {
            Some(_) => Error::invalid(error),
            None => Error::not_found("review_not_open", error),
        })?;
        Ok(match body.expires {
            Some(_) => Json(Answered { outcome }).into_response(),
            None => StatusCode::NO_CONTENT.into_response(),
        })
    })
    .await
}
