//! Seats for sessions that another program runs. They count against the same limit as `exec`.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use paddock_base::text::shorten;
use paddock_secrets::redact;
use paddock_store::audit::{self, Log, Writer};
use paddock_store::seats::{self, Seat, SeatInfo};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::input::{Input, Named};
use super::{Routes, Shared};
use crate::error::{Error, Result, blocking};

const RESERVED_FOR: Duration = Duration::from_secs(30);
/// Without a heartbeat.
const ACTIVE_FOR: Duration = Duration::from_secs(90);
/// The status on record for a session that did not say goodbye.
pub const ENDED_FROM_OUTSIDE: i32 = 128 + libc::SIGKILL;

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
        let mut info = SeatInfo {
            id: audit::new_session_id(),
            started: paddock_store::now(),
            ..SeatInfo::default()
        };
        about.fill(&mut info);
        let limit = rules.settings.supervisor.max_concurrent_sessions.into();
        let seat = seats::take(&daemon.dirs.state, limit, &info)?;
        let id = info.id.clone();
        let guest = Guest { seat, info, record: None, until: Instant::now() + RESERVED_FOR };
        daemon.guests.0.lock().insert(id.clone(), guest);
        Ok((
            StatusCode::CREATED,
            Json(Reserved { reservation_id: id, expires_in_seconds: RESERVED_FOR.as_secs() }),
        ))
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
        let mut guests = daemon.guests.0.lock();
        let guest = guests.get_mut(&id).ok_or_else(no_reservation)?;
        // A caller that missed the reply may ask again.
        if guest.record.is_none() {
            about.fill(&mut guest.info);
            guest.seat.update(&guest.info)?;
            let SeatInfo { id, pid, workspace, command, profile, started } = guest.info.clone();
            let session = audit::Session { id, workspace, command, profile, started, pid };
            guest.record = Some(Log::open(&daemon.dirs.state)?.begin(&session)?);
        }
        guest.until = Instant::now() + ACTIVE_FOR;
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
    fn fill(self, info: &mut SeatInfo) {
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

#[derive(Default)]
pub struct Guests(Mutex<HashMap<String, Guest>>);

struct Guest {
    seat: Seat,
    info: SeatInfo,
    /// Once it is active.
    record: Option<Writer>,
    until: Instant,
}

impl Guests {
    pub fn is_reserved(&self, id: &str) -> bool {
        self.0.lock().get(id).is_some_and(|guest| guest.record.is_none())
    }

    pub fn heartbeat(&self, id: &str) {
        if let Some(guest) = self.0.lock().get_mut(id).filter(|guest| guest.record.is_some()) {
            guest.until = Instant::now() + ACTIVE_FOR;
        }
    }

    /// Frees a seat, and says whether it was one of these.
    pub fn end(&self, id: &str, status: i32) -> bool {
        let guest = self.0.lock().remove(id);
        guest.map(|guest| guest.end(status)).is_some()
    }

    /// Frees the seats whose time is up.
    pub fn sweep(&self) {
        let now = Instant::now();
        let lapsed: Vec<_> = self.0.lock().extract_if(|_, guest| guest.until <= now).collect();
        lapsed.into_iter().for_each(|(_, guest)| guest.end(ENDED_FROM_OUTSIDE));
    }

    pub fn end_all(&self) {
        self.0.lock().drain().for_each(|(_, guest)| guest.end(ENDED_FROM_OUTSIDE));
    }
}

impl Guest {
    fn end(self, status: i32) {
        // A log that cannot be written must not keep the seat taken.
        let _ = self.record.map(|mut record| record.end(status, json!({})));
    }
}
