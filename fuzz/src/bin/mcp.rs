//! MCP requests and lists of tools: a list stays JSON, and hiding once is enough.
#![no_main]

use std::sync::LazyLock;

use paddock_fuzz::{calls, with_request};
use paddock_services::{Service, hide_tools};

static SERVICE: LazyLock<Service> = LazyLock::new(|| {
    let table = "kind = 'mcp'\nurl = 'https://tools.test/mcp'\ndeny = ['tool:delete*']\n\
        allow = ['tool:search', { action = 'tool:read', targets = ['path=/srv/*'] }]";
    toml::from_str(table).unwrap()
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    with_request(data, |request| drop(calls(&SERVICE, request)));
    if let Some(shorter) = hide_tools(&SERVICE, data) {
        let is_json = |bytes| serde_json::from_slice::<serde_json::Value>(bytes).is_ok();
        assert!(is_json(&shorter) || !is_json(data));
        assert_eq!(hide_tools(&SERVICE, &shorter), None);
    }
});
