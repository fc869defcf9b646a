//! A DNS query, and its answer.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| paddock_fuzz::gateway().fuzz_query(data));
