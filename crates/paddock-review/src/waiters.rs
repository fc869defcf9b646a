//! The calls that wait for one question.

use std::sync::Arc;

use paddock_policy::{OnAnswer, Ticket};
use parking_lot::Mutex;

const MAX_WAITERS: usize = 16_384;

/// One that comes after the answer gets it at once.
#[derive(Clone, Default)]
pub struct Waiters(Arc<Mutex<Waiting>>);

#[derive(Default)]
struct Waiting {
    calls: Vec<OnAnswer>,
    is_allowed: Option<bool>,
}

impl Waiters {
    /// `None` if too many wait already.
    pub fn ticket(&self) -> Option<Ticket> {
        let shared = Arc::clone(&self.0);
        let register = move |call: OnAnswer| {
            let mut waiting = shared.lock();
            let Some(is_allowed) = waiting.is_allowed else { return waiting.calls.push(call) };
            drop(waiting);
            call(is_allowed);
        };
        (self.0.lock().calls.len() < MAX_WAITERS).then(|| Box::new(register) as _)
    }

    /// Tells each call the answer.
    pub fn release(&self, is_allowed: bool) {
        let answered = Waiting { calls: Vec::new(), is_allowed: Some(is_allowed) };
        let waiting = std::mem::replace(&mut *self.0.lock(), answered);
        for call in waiting.calls {
            call(is_allowed);
        }
    }
}
