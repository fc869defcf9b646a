//! Compressed bodies: whole, cut off and streamed.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| paddock_gateway::Gateway::fuzz_encodings(data));
