//! Copying to and from another process's memory.

use crate::{Result, check};

/// Fills `buffer` from `address` in thread `tid`. Stops short at an unmapped page.
pub fn read(tid: i32, address: u64, buffer: &mut [u8]) -> Result<usize> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
    // SAFETY: the kernel writes only within `buffer`; the remote address is never dereferenced here.
    check(unsafe { libc::process_vm_readv(tid, &local, 1, &remote, 1, 0) })
}

/// Copies `bytes` to `address` in thread `tid`, which must belong to another process.
pub fn write(tid: i32, address: u64, bytes: &[u8]) -> Result<usize> {
    let local = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
    // SAFETY: the kernel only reads `bytes`, and what it changes is in another address space.
    check(unsafe { libc::process_vm_writev(tid, &local, 1, &remote, 1, 0) })
}
