//! The HTTP API. Each route is declared once, for both the router and the OpenAPI description.
#![allow(unused_qualifications, reason = "utoipa expands `params` to full paths")]

mod audit;
mod changes;
mod counts;
mod evaluate;
mod events;
mod guard;
mod guests;
pub mod input;
mod launch;
pub mod openapi;
mod reputation;
mod reviews;
mod server;
mod services;
mod sessions;

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Router, middleware};
use utoipa_axum::router::OpenApiRouter;

pub use self::counts::Tally;
pub use self::evaluate::Conversations;
pub use self::events::Events;
pub use self::guard::{Guard, bearer, is_same};
pub use self::guests::Guests;
pub use self::server::Status;
pub use self::services::{Issued, expiry_after};
use crate::dashboard;
use crate::error::Error;
use crate::server::Daemon;

pub type Shared = State<Arc<Daemon>>;
pub type Routes = OpenApiRouter<Arc<Daemon>>;

pub fn router(daemon: &Arc<Daemon>) -> Router {
    let (api, _) = routes().split_for_parts();
    let describe = || async { openapi::describe("Paddock", routes().into_openapi()) };
    let wrong_method = || async {
        Error::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "method_not_allowed",
            "the route has no such method",
        )
    };
    api.route("/api/openapi.json", get(describe))
        .method_not_allowed_fallback(wrong_method)
        .fallback(|| async {
            Error::not_found("not_found", "there is no such route; see /api/openapi.json")
        })
        .layer(middleware::from_fn_with_state(Arc::clone(daemon), guard::admit))
        .merge(dashboard::pages())
        .layer(middleware::from_fn_with_state(Arc::clone(daemon), guard::refuse_foreign))
        .with_state(Arc::clone(daemon))
}

fn routes() -> Routes {
    let all = [
        evaluate::routes(),
        reputation::routes(),
        guests::routes(),
        sessions::routes(),
        launch::routes(),
        events::routes(),
        reviews::routes(),
        audit::routes(),
        counts::routes(),
        changes::routes(),
        services::routes(),
        server::routes(),
        dashboard::routes(),
    ];
    all.into_iter().fold(Routes::new(), Routes::merge)
}
