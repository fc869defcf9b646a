//! Requests to Docker, and the replies whose variables are hidden.
#![no_main]

use paddock_fuzz::with_request;
use paddock_services::docker::{calls, hide_environment, needs_body, shows_environment};
use paddock_services::{Body, Request};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    hide_environment(data);
    with_request(data, |request| {
        let class = |request: &Request| calls(request, &|path| path.starts_with("/home/ada/shop"));
        let whole = class(request);
        shows_environment(request);
        if needs_body(request) == Body::No {
            assert_eq!(class(&Request { body: None, ..*request }), whole);
        }
    });
});
