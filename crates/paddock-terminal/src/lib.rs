//! A private terminal for the agent, and Paddock's questions drawn over it.
//!
//! The agent never holds the user's terminal. A [`Relay`] copies bytes between the two, so it can
//! hold the agent's output back while a [`Question`] shows, and keep the answer from the agent.

#![forbid(unsafe_code)]

#[cfg(fuzzing)]
pub mod fuzzing;
mod input;
mod private;
mod question;
mod relay;
mod review;
mod screen;
mod tty;
mod view;

pub use input::MAX_NOTE;
pub use private::PrivateTerminal;
pub use question::{Answer, OnAnswer, Question};
pub use relay::Relay;
pub use review::review_queue;
