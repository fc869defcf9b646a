//! A question as a person sees it.

use std::time::{Duration, Instant};

use paddock_terminal::{self as terminal, Answer};
use serde::{Deserialize, Serialize};

/// An open question. Its text is redacted, and must still be escaped for display.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Item {
    /// What `paddock review approve` takes.
    pub id: String,
    /// The session that asks.
    pub session_id: String,
    /// Where that session works.
    #[serde(default)]
    pub workspace: String,
    /// What it is about.
    pub action: serde_json::Value,
    /// The weightiest reason for asking.
    pub reason: String,
    /// `Low`, `Medium`, `High` or `Critical`.
    pub priority: String,
    /// The program and its parents.
    pub who: String,
    /// The action in words.
    pub wants: String,
    /// All reasons.
    pub why: Vec<String>,
    /// Further facts, each with a label.
    pub details: Vec<(String, String)>,
    /// The answers on offer.
    pub choices: Vec<Choice>,
    /// When it is denied unanswered, in microseconds since 1970.
    pub expires: i64,
}

/// An answer on offer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Choice {
    /// Which.
    pub answer: Answer,
    /// What it would do.
    pub effect: String,
}

impl Item {
    /// The same for drawing in a terminal, at the time `now`.
    pub fn question(&self, now: i64) -> terminal::Question {
        let left = Duration::from_micros((self.expires - now).try_into().unwrap_or(0));
        terminal::Question {
            id: self.id.clone(),
            priority: self.priority.to_lowercase(),
            who: self.who.clone(),
            wants: self.wants.clone(),
            why: self.why.clone(),
            details: self.details.clone(),
            choices: self
                .choices
                .iter()
                .map(|choice| (choice.answer, choice.effect.clone()))
                .collect(),
            takes_note: true,
            expires: Some(Instant::now() + left),
        }
    }
}
