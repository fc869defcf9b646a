//! The store through its public interface, with real files and real processes.

#![cfg(test)]

mod faults;
mod memory;
mod reading;
mod retention;
mod seats;
mod small_files;
mod support;
mod tampering;
mod tokens;
mod vault;
