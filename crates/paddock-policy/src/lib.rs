//! Actions, rules, filters and scoring. Pure: no I/O, no clock, no `unsafe`.
//!
//! Time, the session's [`State`] and [`Facts`] about files are arguments of [`Engine::evaluate`].

mod action;
mod attempt;
pub mod code;
pub mod dbus;
mod decision;
mod engine;
mod facts;
mod filters;
mod grant;
pub mod host;
pub mod pattern;
pub mod places;
mod rule;
pub mod settings;
pub mod shell;
mod state;
mod target;

pub use action::{Action, MAX_PATH};
pub use attempt::{
    Attempt, Connection, Decider, Details, FileUse, Halt, OnAnswer, Permit, Refusal, Rewrite,
    Sending, Spawn, Ticket,
};
pub use decision::{
    DENY, Decision, Fact, Filter, Finding, Phase, Preparation, Priority, Stance, Substitute, Taint,
    Verdict,
};
pub use engine::Engine;
pub use facts::{Command, Entry, Facts, GitUse, Holding, Version};
pub use filters::{DOCKER, HostService, mask, private_process};
pub use grant::{Grant, Work};
pub use host::{Host, HostRule, Origin, Reach};
pub use rule::{Rule, is_noise};
pub use settings::Settings;
pub use state::State;
pub use target::{Format, Operation, PathBufText, Signing, Target, shell_at};
