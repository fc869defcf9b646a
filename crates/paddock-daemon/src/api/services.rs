//! Services, the tokens that reach them, and the kill switch.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use paddock_services::Service;
use paddock_session::budget_limits;
use paddock_store::memory::{NewToken, Token};
use paddock_store::now;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::sessions;
use crate::error::{Error, Result, blocking};
use crate::input::{Input, Named, Query};
use crate::state::{Routes, Shared};
use crate::tokens::{Issued, expiry_after};

const DEFAULT_TTL: u32 = 8 * 3600;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_services))
        .routes(routes!(list_tokens, create_token))
        .routes(routes!(revoke_token))
        .routes(routes!(kill_switch))
}

#[derive(Serialize, ToSchema)]
struct ServiceInUse {
    name: String,
    /// Its table in the settings, which names its credential and never holds it.
    #[schema(value_type = Object)]
    settings: Service,
    /// Whether its schedule permits calls now.
    open: bool,
    budgets: Vec<Window>,
}

#[derive(Serialize, ToSchema)]
struct Window {
    seconds: u64,
    limit: u64,
    used: u64,
}

/// List the services, with the use of their budgets
#[utoipa::path(get, path = "/api/services", tag = "services",
    responses((status = 200, description = "By name", body = Vec<ServiceInUse>)))]
async fn list_services(State(daemon): Shared) -> Result<Json<Vec<ServiceInUse>>> {
    blocking(move || {
        let describe = |(name, service): (&String, &Service)| {
            let limits = service.budget.as_ref().map(budget_limits).unwrap_or_default();
            let usage = daemon.memory.lock().usage(name, &limits, now())?.into_iter();
            let budgets = usage.map(|usage| Window {
                seconds: usage.window.as_secs(),
                limit: usage.limit,
                used: usage.used,
            });
            let open = service.is_open(jiff::Timestamp::now());
            Ok(ServiceInUse {
                name: name.clone(),
                settings: service.clone(),
                open,
                budgets: budgets.collect(),
            })
        };
        daemon.rules.get()?.settings.services.iter().map(describe).collect::<Result<_>>().map(Json)
    })
    .await
}

/// List the proxy's live tokens
#[utoipa::path(get, path = "/api/tokens", tag = "services",
    responses((status = 200, description = "Oldest first, without their secrets", body = Vec<Object>)))]
async fn list_tokens(State(daemon): Shared) -> Result<Json<Vec<Token>>> {
    blocking(move || Ok(Json(daemon.memory.lock().tokens(now())?))).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ToIssue {
    name: String,
    /// All of them by default.
    services: Option<Vec<String>>,
    /// Eight hours by default.
    #[schema(minimum = 1)]
    ttl_seconds: Option<u32>,
}

/// Make a token for the proxy
#[utoipa::path(post, path = "/api/tokens", tag = "services", request_body = ToIssue,
    responses((status = 201, description = "It is shown this once", body = Issued)))]
async fn create_token(
    State(daemon): Shared,
    Input(body): Input<ToIssue>,
) -> Result<(StatusCode, Json<Issued>)> {
    let rules = daemon.rules.get()?;
    let known = &rules.settings.services;
    let services = body.services.unwrap_or_else(|| known.keys().cloned().collect());
    if services.is_empty() || !services.iter().all(|name| known.contains_key(name)) {
        return Err(Error::invalid("name one or more of the services in config.toml"));
    }
    let expires = Some(expiry_after(body.ttl_seconds.unwrap_or(DEFAULT_TTL)));
    let new = NewToken { name: body.name, services, rules: None, expires, parent: None };
    blocking(move || Issued::create(&daemon, &new)).await
}

#[derive(Serialize, ToSchema)]
struct Revoked {
    revoked: u32,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Which {
    /// Only the token of that name which has this `id`.
    id: Option<i64>,
}

/// Revoke the tokens of one name, and all that were delegated from them
#[utoipa::path(delete, path = "/api/tokens/{name}", tag = "services", params(("name" = String, Path), Which),
    responses((status = 200, description = "How many that were", body = Revoked)))]
async fn revoke_token(
    State(daemon): Shared,
    Named(name): Named,
    Query(which): Query<Which>,
) -> Result<Json<Revoked>> {
    let revoke = move || match which.id {
        Some(id) => Ok(daemon.memory.lock().revoke_token(&name, id, now())?),
        None => Ok(daemon.memory.lock().revoke_tokens(Some(&name), now())?),
    };
    match blocking(revoke).await? {
        0 => Err(Error::not_found("token_not_found", "no live token has that name")),
        revoked => Ok(Json(Revoked { revoked })),
    }
}

#[derive(Serialize, ToSchema)]
struct Stopped {
    sessions: usize,
    tokens: u32,
}

/// End every session and revoke every token
#[utoipa::path(post, path = "/api/kill-switch", tag = "services",
    responses((status = 200, description = "How many there were", body = Stopped)))]
async fn kill_switch(State(daemon): Shared) -> Result<Json<Stopped>> {
    blocking(move || {
        // Neither half may keep the other from happening.
        let tokens = daemon.memory.lock().revoke_tokens(None, now());
        Ok(Json(Stopped { sessions: sessions::kill_all(&daemon)?, tokens: tokens? }))
    })
    .await
}
