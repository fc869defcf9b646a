//! Strict JSON: what it accepts is JSON, and holds no method override.
#![no_main]

use paddock_fuzz::with_request;
use paddock_services::{Kind, Service, calls};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    with_request(&[b"POST /\ncontent-type: application/json\n\n", body].concat(), |request| {
        if !body.is_empty() && calls(&Service::new(Kind::Http, "https://a.test"), request).is_ok() {
            let value: serde_json::Value = serde_json::from_slice(body).unwrap();
            assert!(value["_method"].is_null());
        }
    });
});
