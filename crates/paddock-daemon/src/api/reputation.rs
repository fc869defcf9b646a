//! What was learned from answers.

use axum::Json;
use axum::extract::State;
use paddock_store::memory::Outcome;
use paddock_store::now;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::error::{Error, Result, blocking};
use crate::input::Input;
use crate::state::{Routes, Shared};

const MAX_KEYS: usize = 32;
const MAX_KEY: usize = 512;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(show_reputation))
        .routes(routes!(observe))
        .routes(routes!(reset_reputation))
        .routes(routes!(save_reputation))
}

#[derive(Serialize, ToSchema)]
struct Table {
    entries: usize,
    /// An array of rows, as a JSON string.
    table_json: String,
}

/// Show the table
#[utoipa::path(get, path = "/api/reputation/table", tag = "reputation",
    responses((status = 200, description = "The table", body = Table)))]
async fn show_reputation(State(daemon): Shared) -> Result<Json<Table>> {
    let rows = blocking(move || Ok(daemon.memory.lock().reputation_table(now())?)).await?;
    let table_json = serde_json::to_string(&rows).map_err(Error::internal)?;
    Ok(Json(Table { entries: rows.len(), table_json }))
}

#[derive(Deserialize, ToSchema)]
struct Observation {
    #[schema(max_items = 32)]
    keys: Vec<Key>,
    /// Weights are clamped to 0–1.5 and 0–5.
    #[schema(pattern = "^(approved|denied)(:.+)?$", example = "approved:1.0")]
    outcome: String,
    /// By default, the one that `evaluate` uses.
    profile: Option<String>,
}

/// What was answered, alone or after a level. The level has no bearing on the score.
#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
enum Key {
    Plain(String),
    Levelled((Value, String)),
}

#[derive(Serialize, ToSchema)]
struct Observed {
    observed: usize,
}

/// Count an answer
#[utoipa::path(post, path = "/api/reputation/observe", tag = "reputation", request_body = Observation,
    responses((status = 200, description = "How many keys it counted for", body = Observed)))]
async fn observe(State(daemon): Shared, Input(body): Input<Observation>) -> Result<Json<Observed>> {
    let text = |(Key::Plain(text) | Key::Levelled((_, text)))| text;
    let keys: Vec<_> = body.keys.into_iter().map(text).collect();
    if keys.len() > MAX_KEYS
        || keys.iter().chain(&body.profile).any(|key| key.chars().count() > MAX_KEY)
    {
        return Err(Error::invalid(format!(
            "send at most {MAX_KEYS} keys of at most {MAX_KEY} characters"
        )));
    }
    let outcome = parse_outcome(&body.outcome)
        .ok_or_else(|| Error::invalid("write the outcome like `approved:1.0` or `denied:3.0`"))?;
    let profile =
        body.profile.map_or_else(|| daemon.rules.get().map(|rules| rules.profile.clone()), Ok)?;
    blocking(move || {
        daemon.memory.lock().observe(&profile, &keys, outcome, now())?;
        Ok(Json(Observed { observed: keys.len() }))
    })
    .await
}

fn parse_outcome(text: &str) -> Option<Outcome> {
    match text.split_once(':').map_or((text, None), |(word, weight)| (word, Some(weight))) {
        ("approved", weight) => weight.map_or(Ok(1.0), str::parse).ok().map(Outcome::Approved),
        ("denied", weight) => weight.map_or(Ok(3.0), str::parse).ok().map(Outcome::Denied),
        _ => None,
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ToReset {
    profile: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Reset {
    /// The number of a profile's rows, or `"all"`.
    reset: Value,
}

/// Forget one profile, or all
#[utoipa::path(post, path = "/api/reputation/reset", tag = "reputation", request_body = Option<ToReset>,
    responses((status = 200, description = "What was forgotten", body = Reset)))]
async fn reset_reputation(
    State(daemon): Shared,
    Input(body): Input<ToReset>,
) -> Result<Json<Reset>> {
    blocking(move || {
        let rows = daemon.memory.lock().reset_reputation(body.profile.as_deref())?;
        Ok(Json(Reset { reset: body.profile.map_or("all".into(), |_| rows.into()) }))
    })
    .await
}

#[derive(Serialize, ToSchema)]
struct Saved {
    saved: bool,
    entries: usize,
    path: String,
}

/// Put the table on disk
#[utoipa::path(post, path = "/api/reputation/save", tag = "reputation",
    responses((status = 200, description = "Where it is", body = Saved)))]
async fn save_reputation(State(daemon): Shared) -> Result<Json<Saved>> {
    blocking(move || {
        let memory = daemon.memory.lock();
        let entries = memory.reputation_table(now())?.len();
        // Each answer is already committed to the write-ahead log, which only a power cut can lose.
        if let Ok(log) = std::fs::File::open(memory.path().with_extension("db-wal")) {
            log.sync_all().map_err(Error::internal)?;
        }
        Ok(Json(Saved { saved: true, entries, path: memory.path().display().to_string() }))
    })
    .await
}
