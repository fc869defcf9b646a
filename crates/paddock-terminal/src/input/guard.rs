//! The rule against accidents: a key answers only if it comes alone.

use std::time::{Duration, Instant};

use crate::question::Choice;

/// The quiet before an answer, since the question appeared and since the last key.
pub const QUIET_BEFORE: Duration = Duration::from_millis(600);
/// The quiet after it, in which the second letter of a word would come.
pub const QUIET_AFTER: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Guard {
    /// When the question reached the screen.
    shown: Option<Instant>,
    /// When its present text did.
    updated: Option<Instant>,
    last_key: Option<Instant>,
    candidate: Option<Candidate>,
}

/// A key that will count if no other follows it.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub choice: Choice,
    /// False once the question that the person was looking at has changed or gone.
    pub valid: bool,
    pressed: Instant,
}

impl Guard {
    /// The question, as it reads now, is on the screen.
    pub fn visible(&mut self, now: Instant) {
        self.shown.get_or_insert(now);
        self.updated.get_or_insert(now);
    }

    /// The question reads differently. Refusing stays possible, or an agent that keeps changing
    /// its question could not be stopped.
    pub fn changed(&mut self) {
        self.updated = None;
        if let Some(candidate) = &mut self.candidate {
            candidate.valid &= !candidate.choice.grants();
        }
    }

    /// The question is gone, or another has taken its place.
    pub fn gone(&mut self) {
        (self.shown, self.updated) = (None, None);
        if let Some(candidate) = &mut self.candidate {
            candidate.valid = false;
        }
    }

    /// Takes note of typing, with its meaning at this question if it has one.
    pub fn typed(&mut self, choice: Option<Choice>, now: Instant) {
        let follows_another = self.candidate.is_some();
        let in_time = |choice: &Choice| {
            let since = if choice.grants() { self.updated } else { self.shown };
            self.pause_ends(since).is_some_and(|end| end <= now)
        };
        let choice = choice.filter(|choice| in_time(choice) && !follows_another);
        self.candidate = choice.map(|choice| Candidate { choice, valid: true, pressed: now });
        self.last_key = Some(now);
    }

    /// Hands over the candidate once it has stayed alone. All waiting input must be read first.
    pub fn settled(&mut self, now: Instant) -> Option<Candidate> {
        self.candidate.take_if(|candidate| candidate.pressed + QUIET_AFTER <= now)
    }

    pub fn candidate(&self) -> Option<Candidate> {
        self.candidate
    }

    pub fn has_shown(&self) -> bool {
        self.shown.is_some()
    }

    /// Whether any offered key would count now.
    pub fn is_armed(&self, now: Instant) -> bool {
        self.pause_ends(self.updated).is_some_and(|end| end <= now)
    }

    /// When time alone next changes something.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        match self.candidate {
            Some(candidate) => Some(candidate.pressed + QUIET_AFTER),
            None => self.pause_ends(self.updated).filter(|&end| end > now),
        }
    }

    fn pause_ends(&self, since: Option<Instant>) -> Option<Instant> {
        since.map(|since| since.max(self.last_key.unwrap_or(since)) + QUIET_BEFORE)
    }
}
