//! The dashboard's files, and signing in to it.
//!
//! A login has two halves: a cookie that no script can read, and a CSRF token that the page keeps.
//! Browsers send cookies to every port of a host, an agent's own server included, so reads need
//! both halves too.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::api::input::Query;
use crate::api::{Routes, Shared, is_same};
use crate::error::{Error, Result};
use crate::new_secret;
use crate::server::Daemon;

const LINK_TIME: Duration = Duration::from_secs(120);
/// Of links and of logins. The oldest makes room.
const MAX_KEPT: usize = 32;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../dashboard/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "index.html" "icon.svg" "base.css" "pages.css"
    "app.js" "actions.js" "api.js" "changes.js" "chart.js" "dom.js" "format.js" "records.js"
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
        (header::CONTENT_SECURITY_POLICY, POLICY),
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
    let code = new_secret();
    let url = format!("http://127.0.0.1:{}/login?code={code}", daemon.port);
    keep(&daemon.logins.links, (code, Instant::now()));
    // The first chart reads the whole log, which can be done while the browser starts.
    tokio::task::spawn_blocking(move || daemon.tally.update(&daemon.dirs.state));
    (StatusCode::CREATED, Json(Link { url, expires_in_seconds: LINK_TIME.as_secs() }))
}

#[derive(Deserialize)]
struct Code {
    code: String,
}

async fn log_in(State(daemon): Shared, Query(Code { code }): Query<Code>) -> Response {
    let link = {
        let mut links = daemon.logins.links.lock();
        links.iter().position(|(own, _)| is_same(own, &code)).and_then(|at| links.remove(at))
    };
    if link.is_none_or(|(_, made)| made.elapsed() > LINK_TIME) {
        let message =
            "This link has been used or has expired. Run `paddock dashboard` for a new one.\n";
        return (StatusCode::FORBIDDEN, message).into_response();
    }
    let (cookie, csrf) = (new_secret(), new_secret());
    let set = format!("{}{cookie}; Path=/; HttpOnly; SameSite=Strict", cookie_prefix(daemon.port));
    let redirect = Redirect::to(&format!("/#csrf={csrf}"));
    keep(&daemon.logins.logins, (cookie, csrf));
    ([(header::SET_COOKIE, set), (header::CACHE_CONTROL, "no-store".into())], redirect)
        .into_response()
}

#[derive(Default)]
pub struct Logins {
    links: Mutex<VecDeque<(String, Instant)>>,
    /// Each cookie with its CSRF token.
    logins: Mutex<VecDeque<(String, String)>>,
}

impl Logins {
    /// Whether a request comes from a dashboard that is signed in. Its cookie alone is an error.
    pub fn admits(&self, headers: &HeaderMap, port: u16) -> Result<bool> {
        let items = |name: &str, separator| {
            let lines = headers.get_all(name).iter().filter_map(|value| value.to_str().ok());
            lines.flat_map(move |line| line.split(separator)).map(str::trim)
        };
        let (prefix, logins) = (cookie_prefix(port), self.logins.lock());
        let mut cookies = items("cookie", ';').filter_map(|cookie| cookie.strip_prefix(&prefix));
        let login = cookies.find_map(|cookie| logins.iter().find(|(own, _)| is_same(own, cookie)));
        let Some((_, csrf)) = login else { return Ok(false) };
        // A page can add no header to a WebSocket, but it can offer protocols.
        let mut offered = items("x-csrf-token", ',').chain(items("sec-websocket-protocol", ','));
        if offered.any(|token| is_same(token, csrf)) {
            return Ok(true);
        }
        let message =
            "the CSRF token is missing or wrong; run `paddock dashboard` to sign in again";
        Err(Error::new(StatusCode::FORBIDDEN, "csrf_failed", message))
    }
}

fn cookie_prefix(port: u16) -> String {
    format!("paddock_{port}=")
}

fn keep<T>(list: &Mutex<VecDeque<T>>, item: T) {
    let mut list = list.lock();
    list.push_front(item);
    list.truncate(MAX_KEPT);
}
