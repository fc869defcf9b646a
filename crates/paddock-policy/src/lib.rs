//! Actions, rules, filters and scoring. Pure: no I/O, no clock, no `unsafe`.
//!
//! Time, the session's [`State`] and [`Facts`] about files are arguments of [`Engine::evaluate`].

mod action;
pub mod code;
pub mod dbus;
mod decision;
mod engine;
mod filters;
mod grant;
pub mod host;
mod judge;
pub mod pattern;
pub mod places;
pub mod settings;
pub mod shell;
mod state;
mod target;

pub use action::{Action, MAX_PATH};
pub use decision::{
    DENY, Decision, Fact, Filter, Finding, Phase, Priority, Stance, Substitute, Taint, Verdict,
};
pub use engine::Engine;
pub use filters::{DOCKER, HostService, mask, private_process};
pub use grant::Grant;
pub use host::{Host, HostRule, Origin, Reach};
pub use judge::{
    Circumstances, Entry, Facts, GitUse, Holding, Judge, OnAnswer, Refusal, Rewrite, Ruling, Ticket,
};
pub use settings::Settings;
pub use state::State;
pub use target::{Operation, PathBufText, Target};
