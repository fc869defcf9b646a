//! A service's table, and a request to it: a canonical target stays as it is.
#![no_main]

use paddock_fuzz::{calls, fields, with_request};
use paddock_services::{Service, canonical_target, is_download, is_model_call};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [table, request] = fields(data);
    let service = toml::from_slice::<Service>(table).ok().filter(|own| own.validate().is_ok());
    with_request(request, |request| {
        if let Ok(target) = canonical_target(request.path_and_query) {
            assert_eq!(canonical_target(&target).as_deref(), Ok(&*target));
        }
        is_download("forge.test", request);
        is_model_call(request);
        service.and_then(|service| calls(&service, request));
    });
});
