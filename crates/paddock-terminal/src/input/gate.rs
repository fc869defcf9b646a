//! Decides which of the terminal's input reaches the agent, and when.

use std::mem;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::{Guard, Key, Motion, Note, Token, Tokenizer};
use crate::question::{Choice, Question};

/// A question must stay answerable while the agent reads nothing, so input beyond this is dropped.
const MAX_HELD_INPUT: usize = 4 << 20;
/// How long an unfinished sequence is kept back in case it is the release of the answering key.
const KEY_RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Gate {
    pub guard: Guard,
    /// Ready for the agent.
    pub passed: Vec<u8>,
    /// Whether it was we who turned bracketed paste on, so that the agent expects no brackets.
    pub unwrap_pastes: bool,
    /// While there is one, all typing goes into it.
    pub note: Option<Note>,
    tokenizer: Tokenizer,
    /// How much of the unfinished token has passed already.
    passed_early: usize,
    held: Vec<u8>,
    /// Where in `held` the guard's candidate and its release lie.
    candidate: Vec<Range<usize>>,
    /// The answering key and when it counted, until it is released.
    still_down: Option<(char, Instant)>,
    unwrapping: bool,
    interrupted: bool,
}

impl Gate {
    /// Takes input, while `question` is on the screen if there is one.
    pub fn feed(&mut self, bytes: &[u8], question: Option<&Question>, now: Instant) {
        let mut tokenizer = mem::take(&mut self.tokenizer);
        tokenizer.feed(bytes, now, &mut |token, bytes| self.route(token, bytes, question, now));
        self.tokenizer = tokenizer;
        if question.is_some() || self.guard.candidate().is_some() {
            return;
        }
        self.release();
        let awaits_release = self.still_down.is_some_and(|(_, at)| now < at + KEY_RELEASE_TIMEOUT);
        if !awaits_release && !self.unwrapping {
            // It may be the Escape key, which must not wait.
            let unfinished = self.tokenizer.unfinished();
            keep(&mut self.passed, &unfinished[self.passed_early..]);
            self.passed_early = unfinished.len();
        }
    }

    /// Whether Ctrl-C was pressed at the question. It has passed, behind all that was held.
    pub fn take_interrupt(&mut self) -> bool {
        mem::take(&mut self.interrupted)
    }

    /// The key that has now come alone. The agent never sees it.
    pub fn take_choice(&mut self, now: Instant) -> Option<Choice> {
        let candidate = self.guard.settled(now)?;
        if self.tokenizer.unfinished().len() > self.passed_early {
            // Something has followed the key, and we cannot tell yet that it is not typing.
            return None;
        }
        let released = self.candidate.len() > 1;
        self.still_down = (!released).then_some((candidate.choice.key(), now));
        for range in self.candidate.drain(..).rev() {
            self.held.drain(range);
        }
        candidate.valid.then_some(candidate.choice)
    }

    /// Whether input waits for the question to go.
    pub fn is_holding(&self) -> bool {
        self.candidate
            .first()
            .filter(|_| self.guard.candidate().is_some())
            .map_or(self.held.len(), |candidate| candidate.start)
            > 0
    }

    /// When [`Self::feed`] and [`Self::take_choice`] are due, even without input.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let is_waiting = self.tokenizer.unfinished().len() > self.passed_early;
        let token = self.tokenizer.deadline().filter(|_| is_waiting);
        token.into_iter().chain(self.guard.deadline(now)).min()
    }

    fn route(&mut self, token: Token, bytes: &[u8], question: Option<&Question>, now: Instant) {
        let early = mem::take(&mut self.passed_early).min(bytes.len());
        if early == 0 && self.swallows(token) {
            return;
        }
        if let Some(note) = self.note.as_mut().filter(|_| early == 0 && token != Token::Reply) {
            return note.feed(token, bytes);
        }
        let was_holding = question.is_some() || self.guard.candidate().is_some();
        let is_candidate = self.tell_guard(token, question.filter(|_| early == 0), now);
        if token == Token::Reply || early > 0 {
            return keep(&mut self.passed, &bytes[early..]);
        }
        if !was_holding {
            self.release();
            return keep(&mut self.passed, bytes);
        }
        let start = self.held.len();
        keep(&mut self.held, bytes);
        if is_candidate {
            self.candidate.push(start..self.held.len());
        }
        if question.is_some() && token == Token::Key(Key::CtrlC, Motion::Press) {
            self.interrupted = true;
            self.release();
        }
    }

    /// Whether the token exists only because of a question.
    fn swallows(&mut self, token: Token) -> bool {
        match token {
            Token::Key(Key::Plain(key), motion) if self.still_down.is_some_and(|d| d.0 == key) => {
                self.still_down.take_if(|_| motion != Motion::Repeat);
                motion != Motion::Press
            }
            Token::PasteStart => {
                self.unwrapping = self.unwrap_pastes;
                self.unwrapping
            }
            Token::PasteEnd => mem::take(&mut self.unwrapping),
            _ => false,
        }
    }

    /// Returns whether the token is the press or release of the guard's candidate.
    fn tell_guard(&mut self, token: Token, question: Option<&Question>, now: Instant) -> bool {
        let choice = match token {
            Token::Reply | Token::Mouse => return false,
            Token::Key(key, Motion::Release) => {
                return self.guard.candidate().is_some_and(|c| key == Key::Plain(c.choice.key()));
            }
            Token::Key(Key::Plain(key), Motion::Press) => question.and_then(|q| q.choice(key)),
            _ => None,
        };
        self.guard.typed(choice, now);
        self.candidate.clear();
        self.guard.candidate().is_some()
    }

    fn release(&mut self) {
        keep(&mut self.passed, &mem::take(&mut self.held));
    }
}

fn keep(buffer: &mut Vec<u8>, bytes: &[u8]) {
    if buffer.len() < MAX_HELD_INPUT {
        buffer.extend_from_slice(bytes);
    }
}
