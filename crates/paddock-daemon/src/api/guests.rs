//! Seats for sessions that another program runs. They count against the same limit as `exec`.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use paddock_base::text::shorten;
use paddock_secrets::redact;
use paddock_store::audit::{self, Log, SessionInfo};
use paddock_store::seats;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::error::{Error, Result, blocking};
use crate::input::{Input, Named};
use crate::state::guests::{ACTIVE_FOR, RESERVED_FOR};
use crate::state::{Routes, Shared};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(reserve))
        .routes(routes!(activate))
        .routes(routes!(cancel_reservation))
}

/// What lists show for the session. Other fields are ignored.
#[derive(Deserialize, ToSchema)]
struct About {
    command: Option<String>,
    workspace: Option<String>,
    profile: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Reserved {
    reservation_id: String,
    expires_in_seconds: u64,
}

/// Reserve a seat before anything is spawned
#[utoipa::path(post, path = "/api/ipc/session-reservations", tag = "sessions", request_body = Option<About>,
    responses((status = 201, description = "It lapses unless it is activated", body = Reserved)))]
async fn reserve(
    State(daemon): Shared,
    Input(about): Input<About>,
) -> Result<(StatusCode, Json<Reserved>)> {
    blocking(move || {
        let rules = daemon.rules.get()?;
        Log::open(&daemon.dirs.state)?.check_writable()?;
        // It names no process, because the holder of a seat is sent Paddock's own signals.
        let mut info = SessionInfo {
            id: audit::new_session_id(),
            started: paddock_store::now(),
            ..SessionInfo::default()
        };
        about.fill(&mut info);
        let limit = rules.settings.supervisor.max_concurrent_sessions.into();
        let seat = seats::take(&daemon.dirs.state, limit, &info)?;
        let id = info.id.clone();
        daemon.guests.reserve(seat, info);
        let reserved = Reserved { reservation_id: id, expires_in_seconds: RESERVED_FOR.as_secs() };
        Ok((StatusCode::CREATED, Json(reserved)))
    })
    .await
}

#[derive(Serialize, ToSchema)]
struct Activated {
    session_id: String,
    /// The longest pause between heartbeats.
    expires_in_seconds: u64,
}

/// Turn a reservation into a session
#[utoipa::path(post, path = "/api/ipc/session-reservations/{id}/activate", tag = "sessions",
    params(("id" = String, Path)), request_body = Option<About>,
    responses((status = 200, description = "The session is on record", body = Activated)))]
async fn activate(
    State(daemon): Shared,
    Named(id): Named,
    Input(about): Input<About>,
) -> Result<Json<Activated>> {
    blocking(move || {
        if !daemon.guests.activate(&id, &daemon.dirs.state, |info| about.fill(info))? {
            return Err(no_reservation());
        }
        Ok(Json(Activated { session_id: id, expires_in_seconds: ACTIVE_FOR.as_secs() }))
    })
    .await
}

/// Give a reserved seat back
#[utoipa::path(delete, path = "/api/ipc/session-reservations/{id}", tag = "sessions",
    params(("id" = String, Path)), responses((status = 204, description = "The seat is free")))]
async fn cancel_reservation(State(daemon): Shared, Named(id): Named) -> Result<StatusCode> {
    blocking(move || match daemon.guests.is_reserved(&id) && daemon.guests.end(&id, 0) {
        true => Ok(StatusCode::NO_CONTENT),
        false => Err(no_reservation()),
    })
    .await
}

fn no_reservation() -> Error {
    Error::not_found("reservation_not_found", "there is no such reservation; it may have lapsed")
}

impl About {
    fn fill(self, info: &mut SessionInfo) {
        let fields = [
            (self.command, &mut info.command),
            (self.workspace, &mut info.workspace),
            (self.profile, &mut info.profile),
        ];
        for (given, field) in fields {
            if let Some(text) = given {
                *field = shorten(&redact(&text), 1024).into_owned();
            }
        }
    }
}
