//! The HTTP API. Each route is declared once, for both the router and the OpenAPI description.
#![allow(unused_qualifications, reason = "utoipa expands `params` to full paths")]

mod audit;
mod changes;
mod counts;
mod evaluate;
mod events;
mod forks;
mod guard;
mod guests;
mod heartbeat;
mod launch;
mod listing;
mod reputation;
mod reviews;
mod saved;
mod server;
mod services;
mod sessions;

use std::sync::Arc;

use axum::http::StatusCode;
use axum::routing::get;
use axum::{Router, middleware};

pub use self::server::Status;
use crate::error::Error;
use crate::state::{Daemon, Routes};
use crate::{dashboard, openapi};

pub fn router(daemon: &Arc<Daemon>) -> Router {
    let (api, _) = routes().split_for_parts();
    let describe = || async { openapi::describe("Paddock", routes().into_openapi()) };
    let wrong_method = || async {
        let message = "the route has no such method";
        Error::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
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
        forks::routes(),
        saved::routes(),
        services::routes(),
        server::routes(),
        dashboard::routes(),
    ];
    all.into_iter().fold(Routes::new(), Routes::merge)
}
