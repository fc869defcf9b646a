//! Questions, answers and the queue of one session, as a pure state machine. Times are arguments,
//! and whoever drives it shows, records and stores.

#![forbid(unsafe_code)]

mod grants;
mod item;
mod queue;
mod waiters;

pub use paddock_terminal::Answer;

pub use crate::grants::{grants, reputation_keys};
pub use crate::item::{Choice, Item};
pub use crate::queue::{Admission, Answered, Open, Queue, Settled};
pub use crate::waiters::Waiters;
