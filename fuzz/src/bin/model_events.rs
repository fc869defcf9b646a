//! A model's server-sent events, in both protocols.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| paddock_agent::fuzzing::events(data));
