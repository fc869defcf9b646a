//! `struct sockaddr`, as a caller passes it.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| paddock_sandbox::fuzzing::address(data));
