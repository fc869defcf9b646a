//! npmrc, netrc, Maven's XML and other tools' config: only tokens change.
#![no_main]

use std::path::Path;

use paddock_fuzz::texts;
use paddock_services::{registries, toolconfig};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [name, content] = texts(data);
    let path = Path::new(&name);
    assert_eq!(toolconfig::rewrite(path, &content, &mut |token| token.value.into()), content);
    toolconfig::references(path, &content);
    registries::configured([(path, &*content)], [(&*name, &*content)]);
});
