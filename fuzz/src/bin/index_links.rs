//! A registry's index, in JSON or HTML and cut off anywhere: only origins come out.
#![no_main]

use paddock_services::registries::linked_origins;

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for kind in ["application/json", "text/html", "text/plain"] {
        for origin in linked_origins(kind, body) {
            assert!(origin.starts_with("http") && origin.matches('/').count() == 2);
        }
    }
});
