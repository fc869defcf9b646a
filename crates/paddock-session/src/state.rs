//! What the session has been granted, has read and has done, and the secrets that it must not show.

use std::path::Path;

use anyhow::Result;
use paddock_base::text::shorten;
use paddock_policy::{Action, Engine, State};
use paddock_secrets::{Watchlist, is_secret_variable, is_worth_watching};
use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use serde_json::Value;

/// The most of one piece of text that a record keeps.
const MAX_TEXT: usize = 8 << 10;
const MAX_LISTED: usize = 1000;

/// Nothing that the engine's facts lock can reach this, so it may be held while they are asked.
pub struct SharedState(RwLock<State>);

impl SharedState {
    pub fn new(state: State) -> Self {
        Self(RwLock::new(state))
    }

    pub fn read(&self) -> RwLockReadGuard<'_, State> {
        self.0.read()
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, State> {
        self.0.write()
    }

    /// From now on these values, each after its label, are watched for in all that leaves, and kept
    /// out of the log.
    pub fn watch(&self, values: impl IntoIterator<Item = (String, String)>) {
        for (label, value) in values {
            if is_worth_watching(&value) && !self.read().secrets.contains(&value) {
                self.write().secrets.insert(&label, &value);
            }
        }
    }

    /// `text` without secrets, and short enough to keep.
    pub fn redact(&self, text: &str) -> String {
        shorten(&self.read().redact(text), MAX_TEXT).into_owned()
    }

    /// An action as JSON and in words, without secrets.
    pub fn shown(&self, action: &Action) -> (Value, String) {
        let mut value = serde_json::to_value(action).unwrap_or_default();
        self.redact_json(&mut value);
        let words = serde::Deserialize::deserialize(&value).map(|clean: Action| clean.to_string());
        let words = words.unwrap_or_else(|_| self.redact(&action.to_string()));
        (value, shorten(&words, 2048).into_owned())
    }

    /// Redacts every string in `value`. Lists of strings are taken for arguments.
    pub fn redact_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.redact(text),
            Value::Object(members) => {
                members.values_mut().for_each(|member| self.redact_json(member))
            }
            Value::Array(items) => {
                let listed = items.iter().take(MAX_LISTED).filter_map(Value::as_str);
                let mut words: Vec<_> = listed.map(|word| self.redact(word)).collect();
                paddock_secrets::redact_args(&mut words);
                if items.len() > MAX_LISTED {
                    words.push(format!("[… {} more …]", items.len() - MAX_LISTED));
                }
                *items = words.into_iter().map(Value::String).collect();
            }
            _ => {}
        }
    }
}

/// A state that knows the secrets in the user's environment, and the planted values.
pub fn initial(engine: &Engine, state_dir: &Path) -> Result<State> {
    let mut state = State::default();
    state.secrets = watched_variables(engine);
    state.canaries = planted(state_dir)?;
    Ok(state)
}

pub fn planted(state_dir: &Path) -> Result<Watchlist> {
    let mut watched = Watchlist::default();
    for canary in paddock_store::canaries::list(state_dir)? {
        watched.insert(&canary.label, &canary.value);
    }
    Ok(watched)
}

pub fn watched_variables(engine: &Engine) -> Watchlist {
    let mut watched = Watchlist::default();
    for (name, value) in &engine.places().site().variables {
        if is_secret_variable(name, value) && is_worth_watching(value) {
            watched.insert(name, value);
        }
    }
    watched
}
