//! The stream of events.

use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{CloseFrame, Message, Utf8Bytes, WebSocket, WebSocketUpgrade, close_code};
use axum::http::StatusCode;
use axum::response::Response;
use paddock_base::Trace;
use serde_json::Value;
use tokio::sync::{broadcast, watch};
use utoipa_axum::routes;

use crate::error::{Error, Result};
use crate::input;
use crate::state::{Routes, Shared};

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
    // It fails only if nobody reads.
    daemon.events.0.send(event.to_string().into()).or_trace("passing an event on");
    Ok(StatusCode::ACCEPTED)
}

/// Read events over a WebSocket
#[utoipa::path(get, path = "/ws/live", tag = "events",
    responses((status = 101, description = "One text message for each event. What the client sends is ignored")))]
async fn stream_events(
    State(daemon): Shared,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response> {
    let upgrade = upgrade.map_err(Error::invalid)?;
    if daemon.events.0.receiver_count() >= MAX_READERS {
        let message = format!("the stream has {MAX_READERS} readers already");
        return Err(Error::new(StatusCode::TOO_MANY_REQUESTS, "reader_limit_reached", message));
    }
    let events = daemon.events.0.subscribe();
    let stopping = daemon.stopping.subscribe();
    let upgrade =
        upgrade.read_buffer_size(4096).max_message_size(MAX_EVENT).max_frame_size(MAX_EVENT);
    Ok(upgrade
        .max_write_buffer_size(1 << 20)
        .protocols(["paddock"])
        .on_upgrade(|socket| relay(socket, events, stopping)))
}

async fn relay(
    mut socket: WebSocket,
    mut events: broadcast::Receiver<Utf8Bytes>,
    mut stopping: watch::Receiver<bool>,
) {
    let (code, reason) = loop {
        let event = tokio::select! {
            biased;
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
