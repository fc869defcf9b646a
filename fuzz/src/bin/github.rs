//! GitHub's REST routes, GraphQL and git protocol: no request gets by without a call.
#![no_main]

use paddock_fuzz::{calls, with_request};
use paddock_services::{Kind, Service, is_download};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    with_request(data, |request| {
        is_download("forge.test", request);
        let calls = calls(&Service::new(Kind::Github, "https://github.test"), request);
        assert!(calls.is_none_or(|calls| !calls.is_empty()));
    });
});
