//! New namespaces.

use rustix::thread::UnshareFlags;

use crate::Result;

/// Gives this process mounts of its own, and with `rights` a user namespace in which it may change them.
pub fn unshare(rights: bool) -> Result<()> {
    let mut flags = UnshareFlags::NEWNS;
    flags.set(UnshareFlags::NEWUSER, rights);
    // SAFETY: neither flag touches the table of descriptors.
    unsafe { rustix::thread::unshare_unsafe(flags) }
}
