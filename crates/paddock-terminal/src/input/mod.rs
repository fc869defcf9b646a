//! From the bytes that a terminal sends to a deliberate key press.

mod gate;
mod guard;
#[cfg(test)]
mod tests;
mod tokens;

pub use gate::Gate;
pub use guard::Guard;
pub use tokens::{Key, Motion, Token, Tokenizer};
