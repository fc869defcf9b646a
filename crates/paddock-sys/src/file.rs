//! Opening files in ways that libraries do not know yet.

use std::ffi::CStr;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use rustix::fs::OFlags;

use crate::{Result, check};

/// Opens `path` if it holds no link and is a regular file. Nothing else is opened, not even briefly.
///
/// A kernel that cannot promise this fails with `EINVAL`.
pub fn open_regular(path: &CStr, flags: OFlags) -> Result<OwnedFd> {
    const OPENAT2_REGULAR: u64 = 1 << 32;
    let how = [u64::from(flags.bits()) | OPENAT2_REGULAR, 0, libc::RESOLVE_NO_SYMLINKS];
    let from = libc::AT_FDCWD;
    let size = size_of_val(&how);
    // SAFETY: `struct open_how` is these three integers, and the kernel only reads them and `path`.
    let fd = check(unsafe { libc::syscall(libc::SYS_openat2, from, path.as_ptr(), &how, size) })?;
    // SAFETY: the kernel has just made this descriptor, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}
