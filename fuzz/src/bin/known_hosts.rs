//! `known_hosts`, and keys and certificates in the wire format.
#![no_main]

use paddock_fuzz::fields;
use paddock_relays::ssh::{fingerprint, host_names};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [file, key] = fields(data);
    fingerprint(key);
    let names = host_names(&String::from_utf8_lossy(file), key, &["a.test".into()]);
    assert!(names.iter().all(|name| !name.is_empty() && !name.starts_with('!')));
});
