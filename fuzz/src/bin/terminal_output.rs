//! The agent's output, through the escape parser and our copy of its screen.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| paddock_terminal::fuzzing::output(data));
