//! Issuing tokens for the proxy, which both the API and delegation do.

use axum::Json;
use axum::http::StatusCode;
use paddock_store::memory::{NewToken, Token};
use paddock_store::now;
use paddock_store::vault::ExposeSecret;
use serde::Serialize;
use utoipa::ToSchema;

use crate::error::Result;
use crate::state::Daemon;

/// A new token. Only its hash is kept.
#[derive(Serialize, ToSchema)]
pub struct Issued {
    token: String,
    name: String,
    services: Vec<String>,
    /// In microseconds since 1970.
    expires: Option<i64>,
}

impl Issued {
    pub fn create(daemon: &Daemon, new: &NewToken) -> Result<(StatusCode, Json<Self>)> {
        let (Token { name, services, expires, .. }, secret) =
            daemon.memory.lock().create_token(new, now())?;
        let token = secret.expose_secret().into();
        Ok((StatusCode::CREATED, Json(Self { token, name, services, expires })))
    }
}

pub fn expiry_after(seconds: u32) -> i64 {
    now() + i64::from(seconds) * 1_000_000
}
