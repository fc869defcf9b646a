//! Runs the relays between real clients and real services, all started in scratch folders.

// Clippy's allowance for tests does not reach their helpers.
#![allow(clippy::unwrap_used)]

mod dbus;
mod dbus_wire;
mod gpg;
mod ssh;
mod support;
