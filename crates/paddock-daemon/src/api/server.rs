//! The daemon itself.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::state::{Routes, Shared};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(show_status)).routes(routes!(shut_down))
}

/// What the daemon says about itself.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Status {
    /// Paddock's version.
    pub version: String,
    /// Its process id.
    pub pid: u32,
    /// When it started, in microseconds since 1970.
    pub started: i64,
    /// The user's home folder.
    pub home: String,
    /// The address of the API and the dashboard.
    pub api: String,
    /// The address of the stand-alone proxy.
    pub proxy: String,
    /// What is failing: the settings, a pull or an export.
    pub problems: Vec<String>,
}

/// Show the daemon's state
#[utoipa::path(get, path = "/api/server/status", tag = "server",
    responses((status = 200, description = "It runs", body = Status)))]
async fn show_status(State(daemon): Shared) -> Json<Status> {
    Json(Status {
        version: env!("CARGO_PKG_VERSION").into(),
        pid: std::process::id(),
        started: daemon.started,
        home: daemon.dirs.home.display().to_string(),
        api: format!("http://127.0.0.1:{}", daemon.port),
        proxy: daemon.proxy_address.clone(),
        problems: daemon.problems.list(),
    })
}

#[derive(Serialize, ToSchema)]
struct Stopping {
    stopping: bool,
}

/// Send `server_shutdown` to every reader of events, and stop
#[utoipa::path(post, path = "/api/server/shutdown", tag = "server",
    responses((status = 200, description = "Sessions go on", body = Stopping)))]
async fn shut_down(State(daemon): Shared) -> Json<Stopping> {
    daemon.stop();
    Json(Stopping { stopping: true })
}
