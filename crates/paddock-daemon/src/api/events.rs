//! The stream of events.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{CloseFrame, Message, Utf8Bytes, WebSocket, WebSocketUpgrade, close_code};
use axum::http::StatusCode;
use axum::response::Response;
use paddock_store::events;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{broadcast, mpsc};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::heartbeat;
use crate::error::{Error, Result};
use crate::input::{self, Query};
use crate::state::{Daemon, Routes, Shared};

const MAX_EVENT: usize = (64 << 10) - 1;
/// A reader that takes nothing for that long is dropped.
const SEND_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_READERS: usize = 128;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(post_event)).routes(routes!(stream_events))
}

/// Put an event on the stream
#[utoipa::path(post, path = "/api/ipc/events", tag = "events",
    request_body(content = Object, description = "An object with `type`, under 64 KiB", example = json!({ "type": "deployed" })),
    responses((status = 202, description = "Every reader will get it")))]
async fn post_event(State(daemon): Shared, body: Body) -> Result<StatusCode> {
    let refuse = |name, message| Error::new(StatusCode::BAD_REQUEST, name, message);
    let event =
        serde_json::from_slice(&input::read(body, MAX_EVENT).await?).ok().filter(Value::is_object);
    let event = event.ok_or_else(|| refuse("invalid_event", "an event is a JSON object"))?;
    if event["type"].as_str().is_none_or(str::is_empty) {
        return Err(refuse("missing_type", "an event needs a `type`, as a string"));
    }
    if event["source"] == events::SOURCE {
        return Err(refuse("invalid_event", "only Paddock's own events have that `source`"));
    }
    daemon.events.post(&event);
    Ok(StatusCode::ACCEPTED)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wishes {
    /// Also send a `heartbeat` each second.
    heartbeat: Option<bool>,
}

/// Read events over a WebSocket
#[utoipa::path(get, path = "/ws/live", tag = "events", params(Wishes),
    responses((status = 101, description = "One text message for each event. What the client sends is ignored")))]
async fn stream_events(
    State(daemon): Shared,
    Query(wishes): Query<Wishes>,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response> {
    let upgrade = upgrade.map_err(Error::invalid)?;
    if daemon.events.readers.receiver_count() >= MAX_READERS {
        let message = format!("the stream has {MAX_READERS} readers already");
        return Err(Error::new(StatusCode::TOO_MANY_REQUESTS, "reader_limit_reached", message));
    }
    let events = daemon.events.readers.subscribe();
    let upgrade =
        upgrade.read_buffer_size(4096).max_message_size(MAX_EVENT).max_frame_size(MAX_EVENT);
    Ok(upgrade
        .max_write_buffer_size(1 << 20)
        .protocols(["paddock"])
        .on_upgrade(move |socket| relay(daemon, socket, events, wishes.heartbeat == Some(true))))
}

async fn relay(
    daemon: Arc<Daemon>,
    mut socket: WebSocket,
    mut events: broadcast::Receiver<Utf8Bytes>,
    has_heartbeat: bool,
) {
    let mut stopping = daemon.stopping.subscribe();
    let (beat, mut beats) = mpsc::channel(1);
    if has_heartbeat {
        tokio::spawn(heartbeat::keep_beating(daemon, beat));
    }
    let (code, reason) = loop {
        let event = tokio::select! {
            biased;
            Some(beat) = beats.recv() => Ok(beat),
            event = events.recv() => event,
            () = async { drop(stopping.wait_for(|stopping| *stopping).await) } => {
                send(&mut socket, Message::text(r#"{"type":"server_shutdown"}"#)).await;
                break (close_code::AWAY, "the daemon stops");
            }
            // Reading answers pings, and notices the end.
            received = socket.recv() => match received {
                Some(Ok(_)) => continue,
                _ => return,
            },
        };
        let Ok(event) = event else { break (close_code::AGAIN, "events were read too slowly") };
        if !send(&mut socket, Message::Text(event)).await {
            return;
        }
    };
    send(&mut socket, Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await;
}

async fn send(socket: &mut WebSocket, message: Message) -> bool {
    matches!(tokio::time::timeout(SEND_TIMEOUT, socket.send(message)).await, Ok(Ok(())))
}
