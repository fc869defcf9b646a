//! The sessions that are running.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use paddock_session::supervisor::{self, Member};
use paddock_store::audit::SessionInfo;
use paddock_store::seats;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::error::{Error, Result, blocking};
use crate::input::{Named, Query};
use crate::state::guests::ENDED_FROM_OUTSIDE;
use crate::state::{Daemon, Routes, Shared};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_sessions))
        .routes(routes!(show_session, heartbeat, end_session))
        .routes(routes!(kill_session))
}

#[derive(Serialize, ToSchema)]
struct LiveSession {
    id: String,
    /// The supervisor, unless another program runs the session.
    pid: Option<u32>,
    workspace: String,
    command: String,
    profile: String,
    /// In microseconds since 1970.
    started: i64,
    /// Whether it has been stopped, as by Ctrl-Z.
    stopped: bool,
    /// What its model calls have used, if it has made any since the daemon started.
    #[schema(value_type = Option<Object>)]
    tokens: Option<serde_json::Value>,
    /// Each parent before its children, with `pid`, `depth` and `command`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Object>>)]
    processes: Option<Vec<Member>>,
}

#[derive(Serialize, ToSchema)]
struct LiveSessions {
    sessions: Vec<LiveSession>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Detail {
    /// Add each session's process tree.
    processes: Option<bool>,
}

/// List the running sessions
#[utoipa::path(get, path = "/api/ipc/sessions", tag = "sessions", params(Detail),
    responses((status = 200, description = "Oldest first", body = LiveSessions)))]
async fn list_sessions(
    State(daemon): Shared,
    Query(detail): Query<Detail>,
) -> Result<Json<LiveSessions>> {
    blocking(move || {
        let describe = |seat| LiveSession::new(&daemon, seat, detail.processes == Some(true));
        Ok(Json(LiveSessions { sessions: running(&daemon)?.into_iter().map(describe).collect() }))
    })
    .await
}

/// Show a running session
#[utoipa::path(get, path = "/api/ipc/sessions/{id}", tag = "sessions", params(("id" = String, Path)),
    responses((status = 200, description = "It and its processes", body = LiveSession)))]
async fn show_session(State(daemon): Shared, Named(id): Named) -> Result<Json<LiveSession>> {
    blocking(move || Ok(Json(LiveSession::new(&daemon, find(&daemon, &id)?, true)))).await
}

/// Keep an activated session's seat
#[utoipa::path(method(put, post), path = "/api/ipc/sessions/{id}", tag = "sessions", params(("id" = String, Path)),
    responses((status = 200, description = "It may go on", body = LiveSession)))]
async fn heartbeat(State(daemon): Shared, Named(id): Named) -> Result<Json<LiveSession>> {
    blocking(move || {
        daemon.guests.heartbeat(&id);
        Ok(Json(LiveSession::new(&daemon, find(&daemon, &id)?, false)))
    })
    .await
}

/// Say that a session is over
#[utoipa::path(delete, path = "/api/ipc/sessions/{id}", tag = "sessions", params(("id" = String, Path)),
    responses((status = 204, description = "Its seat is free")))]
async fn end_session(State(daemon): Shared, Named(id): Named) -> Result<StatusCode> {
    blocking(move || end(&daemon, &find(&daemon, &id)?, 0)).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Serialize, ToSchema)]
struct Killed {
    killed: String,
}

/// End a session and all its processes
#[utoipa::path(post, path = "/api/ipc/sessions/{id}/kill", tag = "sessions", params(("id" = String, Path)),
    responses((status = 200, description = "It has ended", body = Killed)))]
async fn kill_session(State(daemon): Shared, Named(id): Named) -> Result<Json<Killed>> {
    blocking(move || {
        // A seat that is only reserved is freed too.
        if !daemon.guests.end(&id, ENDED_FROM_OUTSIDE) {
            supervisor::kill(&daemon.dirs, &find(&daemon, &id)?)?;
        }
        Ok(Json(Killed { killed: id }))
    })
    .await
}

/// Ends all sessions at once, and says how many there were.
pub fn kill_all(daemon: &Daemon) -> Result<usize> {
    let seats = seats::list(&daemon.dirs.state)?;
    std::thread::scope(|scope| {
        let threads: Vec<_> = seats
            .iter()
            .map(|seat| scope.spawn(|| end(daemon, seat, ENDED_FROM_OUTSIDE)))
            .collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()).collect::<Result<()>>()
    })?;
    Ok(seats.len())
}

fn end(daemon: &Daemon, seat: &SessionInfo, status: i32) -> Result<()> {
    if !daemon.guests.end(&seat.id, status) {
        supervisor::kill(&daemon.dirs, seat)?;
    }
    Ok(())
}

fn running(daemon: &Daemon) -> Result<Vec<SessionInfo>> {
    let mut seats = seats::list(&daemon.dirs.state)?;
    seats.retain(|seat| !daemon.guests.is_reserved(&seat.id));
    Ok(seats)
}

fn find(daemon: &Daemon, id: &str) -> Result<SessionInfo> {
    let seat = running(daemon)?.into_iter().find(|seat| seat.id == id);
    seat.ok_or_else(|| Error::not_found("session_not_tracked", "no such session is running"))
}

impl LiveSession {
    fn new(daemon: &Daemon, seat: SessionInfo, with_processes: bool) -> Self {
        let stopped = supervisor::is_stopped(&seat);
        let tokens = daemon.events.tokens.lock().get(&seat.id).cloned();
        let processes = with_processes.then(|| supervisor::processes(&seat));
        let SessionInfo { id, pid, workspace, command, profile, started } = seat;
        Self {
            id,
            pid: (pid != 0).then_some(pid),
            workspace,
            command,
            profile,
            started,
            stopped,
            tokens,
            processes,
        }
    }
}
