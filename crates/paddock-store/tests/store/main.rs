//! The store through its public interface, with real files and real processes.

#![cfg(test)]

mod faults;
mod reading;
mod retention;
mod seats;
mod support;
mod tampering;
