//! The entry for the fuzz target, which needs no socket.

use super::{Protocol, hello, host_in, request_line};

impl crate::Gateway {
    /// Once a client is known to speak HTTP or not, further bytes must not change that.
    pub fn fuzz_protocol(opening: &[u8]) {
        let _ = (hello(opening), host_in(opening));
        let is_http =
            |bytes| request_line(bytes).map(|protocol| matches!(protocol, Protocol::Http));
        let early = is_http(&opening[..opening.len() / 2]);
        assert!(early.is_none() || early == is_http(opening));
    }
}
