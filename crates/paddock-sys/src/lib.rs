//! Thin safe wrappers over the syscalls that libraries lack. The only crate with `unsafe`.
#![allow(unsafe_code)]

pub mod file;
pub mod memory;
pub mod namespace;
pub mod process;
pub mod seccomp;
pub mod signal;
pub mod socket;

pub use rustix::io::{Errno, Result};

/// Turns a C-style return value into a result.
fn check(value: impl TryInto<usize>) -> Result<usize> {
    value.try_into().map_err(|_| errno(&std::io::Error::last_os_error()))
}

/// The error number behind an I/O error, or `EIO` if it has none.
pub fn errno(error: &std::io::Error) -> Errno {
    Errno::from_io_error(error).unwrap_or(Errno::IO)
}

/// The version of Landlock that the kernel offers.
pub fn landlock_abi() -> Result<u32> {
    const VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory and only reports a number.
    let abi = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, VERSION) };
    check(abi).map(|abi| abi as u32)
}
