//! The stand-alone proxy: the gateway, for agents that run elsewhere and hold a token.

mod delegate;
mod forward;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;

use crate::openapi;
use crate::state::Daemon;

pub fn router(daemon: &Arc<Daemon>) -> Router {
    let describe =
        || async { openapi::describe("Paddock's proxy", delegate::routes().into_openapi()) };
    let (router, _) = delegate::routes().split_for_parts();
    router
        .route("/openapi.json", get(describe))
        .fallback(forward::forward)
        .with_state(Arc::clone(daemon))
}
