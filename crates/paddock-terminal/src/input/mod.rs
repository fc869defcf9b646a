//! From the bytes that a terminal sends to a deliberate key press.

mod gate;
mod guard;
mod note;
#[cfg(test)]
mod tests;
mod tokens;

pub use gate::Gate;
pub use guard::Guard;
pub use note::{Ending, MAX_NOTE, Note};
pub use tokens::{Key, Motion, Token, Tokenizer};
