//! Socket calls on addresses and control messages that were copied as bytes from another process.

use std::os::fd::{AsRawFd, BorrowedFd};

use crate::{Result, check};

/// `connect`, to a `struct sockaddr` of any family.
pub fn connect(socket: BorrowedFd, address: &[u8]) -> Result<()> {
    let pointer = address.as_ptr().cast();
    let length = address.len() as u32;
    // SAFETY: the kernel reads no more than `length` bytes of the live slice.
    check(unsafe { libc::connect(socket.as_raw_fd(), pointer, length) }).map(drop)
}

/// `bind`, to a `struct sockaddr` of any family.
pub fn bind(socket: BorrowedFd, address: &[u8]) -> Result<()> {
    let pointer = address.as_ptr().cast();
    let length = address.len() as u32;
    // SAFETY: the kernel reads no more than `length` bytes of the live slice.
    check(unsafe { libc::bind(socket.as_raw_fd(), pointer, length) }).map(drop)
}

/// `sendmsg`. An empty `address` means the connected peer.
pub fn send(
    socket: BorrowedFd,
    address: &[u8],
    data: &[u8],
    control: &[u8],
    flags: i32,
) -> Result<usize> {
    let pointer = |bytes: &[u8]| match bytes {
        [] => std::ptr::null_mut(),
        bytes => bytes.as_ptr().cast_mut().cast(),
    };
    let mut part = libc::iovec { iov_base: pointer(data), iov_len: data.len() };
    // SAFETY: all zeroes is a valid `msghdr`.
    let mut message: libc::msghdr = unsafe { std::mem::zeroed() };
    (message.msg_name, message.msg_namelen) = (pointer(address), address.len() as _);
    (message.msg_iov, message.msg_iovlen) = (&raw mut part, 1);
    (message.msg_control, message.msg_controllen) = (pointer(control), control.len() as _);
    // With zero-copy the kernel would go on reading `data` after the call.
    let flags = flags & !libc::MSG_ZEROCOPY | libc::MSG_NOSIGNAL;
    // SAFETY: every pointer is to a live slice of the stated length, and is only read.
    check(unsafe { libc::sendmsg(socket.as_raw_fd(), &message, flags) })
}

/// Ties a socket to the loopback interface. Without `CAP_NET_RAW` this cannot be undone.
pub fn tie_to_loopback(socket: BorrowedFd) -> Result<()> {
    const LOOPBACK: i32 = 1;
    let fd = socket.as_raw_fd();
    let level = libc::SOL_SOCKET;
    let name = libc::SO_BINDTOIFINDEX;
    let mut index = 0i32;
    let mut length = 4;
    // SAFETY: the kernel writes at most `length` bytes to the live integer.
    check(unsafe { libc::getsockopt(fd, level, name, (&raw mut index).cast(), &mut length) })?;
    if index == LOOPBACK {
        return Ok(());
    }
    index = LOOPBACK;
    // SAFETY: the kernel reads four bytes of the live integer.
    check(unsafe { libc::setsockopt(fd, level, name, (&raw const index).cast(), 4) }).map(drop)
}
