//! The entry for the fuzz target, which needs no caller.

use rustix::net::AddressFamily;

use crate::broker::net::address;

/// The address that is acted on must read as the one that was judged.
pub fn address(bytes: &[u8]) {
    let _ = address::unix(bytes);
    let Ok(judged) = address::destination(bytes) else { return };
    for family in [AddressFamily::INET, AddressFamily::INET6] {
        assert_eq!(address::inet(&address::encode(judged, family)), Ok(judged));
    }
}
