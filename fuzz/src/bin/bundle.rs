//! Policy bundles: none verifies unsigned, and what is signed reads back.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| paddock_fleet::fuzzing::bundle(data));
