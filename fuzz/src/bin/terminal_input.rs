//! The terminal's input, through the tokenizer and the gate.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| paddock_terminal::fuzzing::input(data));
