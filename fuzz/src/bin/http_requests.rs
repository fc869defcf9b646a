//! A client's connection to the gateway, up to the verdict on each request.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| paddock_fuzz::gateway().fuzz_connection(data));
