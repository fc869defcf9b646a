//! What the callers of `evaluate` have done so far.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use axum::http::StatusCode;
use paddock_policy::State as Memory;
use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::rules::Rules;

const MAX_CONVERSATIONS: usize = 4096;
const MAX_ID: usize = 512;

/// What callers' sessions have done, each with the time of its last call.
#[derive(Default)]
pub struct Conversations(Mutex<HashMap<Scope, (Instant, Remembered)>>);

type Remembered = Arc<Mutex<Memory>>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Scope {
    Session(String),
    Conversation(String),
}

impl Conversations {
    pub fn memory_of(&self, scope: Scope, rules: &Rules) -> Result<Remembered> {
        let (Scope::Session(id) | Scope::Conversation(id)) = &scope;
        if id.chars().count() > MAX_ID {
            return Err(Error::invalid(format!("an id may have at most {MAX_ID} characters")));
        }
        let mut all = self.0.lock();
        if let Some((used, memory)) = all.get_mut(&scope) {
            *used = Instant::now();
            return Ok(Arc::clone(memory));
        }
        if all.len() >= MAX_CONVERSATIONS {
            // To forget a contained one would be to reset it.
            let is_free = |memory: &Remembered| {
                memory.try_lock().is_some_and(|memory| memory.contained_by().is_none())
            };
            let free = all.iter().filter(|(_, (_, memory))| is_free(memory));
            let oldest = free.min_by_key(|(_, (used, _))| *used).map(|(scope, _)| scope.clone());
            all.remove(&oldest.ok_or_else(|| {
                let message = "too many conversations are under containment; restart the daemon";
                Error::new(StatusCode::TOO_MANY_REQUESTS, "conversation_limit_reached", message)
            })?);
        }
        let memory = Arc::new(Mutex::new(rules.dry.fresh_state()?));
        all.insert(scope, (Instant::now(), Arc::clone(&memory)));
        Ok(memory)
    }
}
