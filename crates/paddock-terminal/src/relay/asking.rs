//! The queue of questions, and the one that shows.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::output::Output;
use crate::input::{Ending, Gate, Note};
use crate::question::Choice;
use crate::view::{MIN_SIZE, Overlay, Panel};
use crate::{Answer, OnAnswer, Question};

/// How long a question waits for the agent to finish a sequence or a frame.
const FRAME_TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Asking {
    pub gate: Gate,
    queue: VecDeque<(Question, Vec<OnAnswer>)>,
    overlay: Option<Overlay>,
    /// When the first question cuts in, whatever the agent is in the middle of.
    cut_in: Option<Instant>,
    details: bool,
    /// Whether the question has changed since it was last drawn.
    stale: bool,
    piped: bool,
}

impl Asking {
    pub fn new(piped: bool) -> Self {
        Self { piped, ..Self::default() }
    }

    pub fn add(&mut self, question: Question, on_answer: OnAnswer) {
        let Some(index) = self.position(&question.id) else {
            return self.queue.push_back((question, vec![on_answer]));
        };
        self.queue[index].0 = question;
        self.queue[index].1.push(on_answer);
        if index == 0 {
            self.gate.guard.changed();
            self.stale = true;
        }
    }

    pub fn withdraw(&mut self, id: &str) {
        match self.position(id) {
            Some(0) => drop(self.pop()),
            Some(index) => drop(self.queue.remove(index)),
            None => {}
        }
    }

    pub fn resized(&mut self) {
        if let Some(overlay) = &mut self.overlay {
            overlay.resized();
            self.gate.guard.changed();
            self.stale = true;
        }
    }

    pub fn needs_terminal(&self) -> bool {
        !self.queue.is_empty() || self.is_showing()
    }

    pub fn is_showing(&self) -> bool {
        self.overlay.is_some()
    }

    pub fn input(&mut self, bytes: &[u8], now: Instant) {
        let showing = self.queue.front().filter(|_| self.overlay.is_some());
        self.gate.feed(bytes, showing.map(|(question, _)| question), now);
        match self.gate.note.as_ref().and_then(|note| note.ending) {
            Some(Ending::Sent) => self.answer(Some(Answer::Deny)),
            Some(Ending::Dropped) => {
                self.gate.note = None;
                // What is typed on must not count as an answer.
                self.gate.guard.typed(None, now);
            }
            None => {}
        }
        // A question that has not been drawn yet cannot be the one that is meant.
        if self.gate.take_interrupt() && self.gate.guard.has_shown() {
            self.answer(Some(Answer::Deny));
        }
    }

    /// Acts on a key that has stayed alone. All waiting input must be read first.
    pub fn settle(&mut self, output: &Output, now: Instant) {
        match self.gate.take_choice(now) {
            Some(choice) if choice.grants() && !output.screen.size().holds(MIN_SIZE) => {}
            Some(Choice::Answer(answer)) => self.answer(Some(answer)),
            Some(Choice::Explain) => self.gate.note = Some(Note::default()),
            Some(Choice::Details) => self.details = !self.details,
            None => {}
        }
    }

    /// Shows, updates or removes the question, given whether the keyboard is ours.
    pub fn draw(&mut self, output: &mut Output, has_keyboard: bool, now: Instant) {
        let Some((question, _)) = self.queue.front().filter(|_| has_keyboard) else {
            self.hide(output);
            return self.input(&[], now);
        };
        if self.overlay.is_none() {
            let cut_in = *self.cut_in.get_or_insert(now + FRAME_TIMEOUT);
            if now < cut_in && (output.is_holding() || !output.screen.is_at_rest()) {
                return;
            }
            self.cut_in = None;
            self.overlay = Some(Overlay::open(&output.screen, self.piped, &mut output.ready));
            self.gate.unwrap_pastes = !output.screen.wants_bracketed_paste();
            self.stale = true;
        }
        // Drawing waits for a slow terminal, so that frames do not pile up.
        if let Some(overlay) = self.overlay.as_mut().filter(|_| output.ready.is_empty()) {
            let panel = Panel {
                more_waiting: self.queue.len() - 1,
                details: self.details,
                holding: self.gate.is_holding(),
                note: self.gate.note.as_ref().map(|note| &*note.text),
                ..Panel::new(question, &self.gate.guard, now)
            };
            overlay.draw(panel, &output.screen, &mut output.ready);
            self.stale = false;
        }
    }

    /// The terminal has taken all our output.
    pub fn flushed(&mut self, now: Instant) {
        if self.is_showing() && !self.stale {
            self.gate.guard.visible(now);
        }
    }

    pub fn hide(&mut self, output: &mut Output) {
        self.cut_in = None;
        if let Some(overlay) = self.overlay.take() {
            overlay.close(&output.screen, &mut output.ready);
            self.gate.guard.gone();
            self.gate.unwrap_pastes = false;
        }
    }

    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let expires = self.queue.front().filter(|_| self.is_showing()).and_then(|q| q.0.expires);
        let left = expires.and_then(|at| at.checked_duration_since(now));
        let tick = left.map(|left| now + Duration::from_nanos(left.subsec_nanos().into()));
        [self.cut_in, tick, self.gate.deadline(now)].into_iter().flatten().min()
    }

    pub fn abandon(&mut self) {
        while !self.queue.is_empty() {
            self.answer(None);
        }
    }

    fn answer(&mut self, answer: Option<Answer>) {
        let note = self.gate.note.take().unwrap_or_default().text;
        self.pop().into_iter().for_each(|on_answer| on_answer(answer, note.clone()));
    }

    fn pop(&mut self) -> Vec<OnAnswer> {
        self.gate.guard.gone();
        self.gate.note = None;
        (self.details, self.stale) = (false, true);
        self.queue.pop_front().map(|(_, callbacks)| callbacks).unwrap_or_default()
    }

    fn position(&self, id: &str) -> Option<usize> {
        self.queue.iter().position(|(question, _)| question.id == id)
    }
}
