//! Asking the user: at the terminal, over the control socket, and by notification.

mod announce;
mod command;
mod links;
mod outcome;
mod questions;
mod saved;
mod wording;

pub use paddock_review::{Answer, Choice, Item};

pub(crate) use self::announce::Announcer;
pub(crate) use self::links::Links;
pub use self::questions::Asking;
pub(crate) use self::questions::{KILL, Questions, is_learned};
pub use self::saved::{Saved, all as saved_answers};
pub(crate) use self::wording::Wording;
pub use crate::control::{answer, list};
