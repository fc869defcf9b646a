//! WebSocket frames: the messages that are sent on read the same.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| paddock_gateway::Gateway::fuzz_frames(data));
