//! Actions, rules, filters and scoring. Pure: no I/O, no clock, no `unsafe`.

pub mod secrets;
pub mod shell;
