//! A client's first bytes, which tell HTTP from TLS and all else.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| paddock_gateway::Gateway::fuzz_protocol(data));
