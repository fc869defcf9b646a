//! The dashboard's files, and signing in to it.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Json, Router};
use paddock_base::Trace;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::input::Query;
use crate::state::logins::{LINK_LIFETIME, Login};
use crate::state::{Daemon, Routes, Shared};

const SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// So that a login outlasts the browser. The daemon forgets it when it stops.
const COOKIE_SECONDS: u32 = 365 * 24 * 3600;

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../dashboard/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "index.html" "icon.svg" "base.css" "pages.css"
    "app.js" "actions.js" "api.js" "changes.js" "chart.js" "dom.js" "format.js" "records.js"
    "live.js" "morph.js" "patch.js" "plan.js" "undo.js" "pages/answers.js" "pages/forks.js"
    "widgets.js" "pages/overview.js" "pages/reviews.js" "pages/services.js" "pages/session.js"
    "pages/sessions.js" "pages/timeline.js"
];

/// What a browser may fetch without a login. None of it holds any data.
pub fn pages() -> Router<Arc<Daemon>> {
    let add = |router: Router<_>, &(name, content): &(&'static str, &'static str)| {
        let path = format!("/{}", name.trim_end_matches("index.html"));
        router.route(&path, get(move || async move { (headers(name), content) }))
    };
    FILES.iter().fold(Router::new(), add).route("/login", get(log_in))
}

pub fn routes() -> Routes {
    Routes::new().routes(routes!(create_link))
}

fn headers(name: &str) -> [(HeaderName, &'static str); 7] {
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
        (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ]
}

#[derive(Serialize, ToSchema)]
struct Link {
    url: String,
    expires_in_seconds: u64,
}

/// Make a link that opens the dashboard once
#[utoipa::path(post, path = "/api/dashboard/links", tag = "server",
    responses((status = 201, description = "The link", body = Link)))]
async fn create_link(State(daemon): Shared) -> (StatusCode, Json<Link>) {
    let code = daemon.logins.new_code();
    let url = format!("http://127.0.0.1:{}/login?code={code}", daemon.port);

    // The first chart reads the whole log, which can be done while the browser starts.
    tokio::task::spawn_blocking(move || {
        daemon.tally.update(&daemon.dirs.state).or_trace("counting decisions")
    });
    (StatusCode::CREATED, Json(Link { url, expires_in_seconds: LINK_LIFETIME.as_secs() }))
}

#[derive(Deserialize)]
struct Code {
    code: String,
}

async fn log_in(State(daemon): Shared, Query(Code { code }): Query<Code>) -> Response {
    let Some(Login { cookie, csrf }) = daemon.logins.redeem(&code, daemon.port) else {
        let message =
            "This link has been used or has expired. Run `paddock dashboard` for a new one.\n";
        return (StatusCode::FORBIDDEN, message).into_response();
    };
    let set = format!("{cookie}; Path=/; HttpOnly; SameSite=Strict; Max-Age={COOKIE_SECONDS}");
    let redirect = Redirect::to(&format!("/#csrf={csrf}"));

    ([(header::SET_COOKIE, set), (header::CACHE_CONTROL, "no-store".into())], redirect)
        .into_response()
}
