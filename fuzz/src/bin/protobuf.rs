//! A collector's answer, and the encoder whose output must read back.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| paddock_fleet::fuzzing::protobuf(data));
