//! Hosts, host rules and URLs: each reads back as it is shown, and a URL keeps its port.
#![no_main]

use paddock_policy::{Host, HostRule, Origin};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(rule) = text.parse::<HostRule>() {
        assert_eq!(rule.to_string().parse(), Ok(rule));
    }
    if let Some(Origin { host, .. }) = Origin::parse(text) {
        host.reach();
    }
    let Some(host) = Host::parse(text) else { return };
    assert_eq!(Host::parse(&host.to_string()).as_ref(), Some(&host));
    assert!(HostRule::exactly(&host, 8080).matches(&host, 8080));
    // An address's zone is dropped unread, and may hold what ends a URL's host.
    if let Some(origin) =
        Origin::parse(&format!("http://{text}:8080/")).filter(|_| !text.contains('%'))
    {
        assert_eq!((origin.host, origin.port), (host, 8080));
    }
});
