//! Binding one more overlay while the session runs. The supervisor sends its namespace, the overlay
//! and the real folder as descriptors, and the holder answers with an error number.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::Errno;
use rustix::mount::{MoveMountFlags, OpenTreeFlags};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use rustix::process::{self, WaitOptions};
use rustix::thread::{CapabilitySet, CapabilitySets, LinkNameSpaceType};

const ROOM: usize = rustix::cmsg_space!(ScmRights(3));

/// Has the holder at the other end of `lifeline` bind `overlay` over `target` for this process.
pub fn ask(mut lifeline: &UnixStream, overlay: BorrowedFd, target: BorrowedFd) -> io::Result<()> {
    let namespace = std::fs::File::open("/proc/self/ns/mnt")?;
    let descriptors = [namespace.as_fd(), overlay, target];
    let mut room = [MaybeUninit::uninit(); ROOM];
    let mut control = SendAncillaryBuffer::new(&mut room);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    rustix::net::sendmsg(lifeline, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
    let mut errno = [0];
    lifeline.read_exact(&mut errno)?;
    match errno {
        [0] => Ok(()),
        [errno] => Err(io::Error::from_raw_os_error(errno.into())),
    }
}

/// Runs in the holder, until the supervisor has gone.
pub fn serve(mut lifeline: &UnixStream) -> io::Result<()> {
    loop {
        let mut room = [MaybeUninit::uninit(); ROOM];
        let mut control = RecvAncillaryBuffer::new(&mut room);
        let mut byte = [0];
        let mut buffers = [IoSliceMut::new(&mut byte)];
        rustix::net::recvmsg(lifeline, &mut buffers, &mut control, RecvFlags::empty())?;
        let Some(RecvAncillaryMessage::ScmRights(descriptors)) = control.drain().next() else {
            return Ok(());
        };
        let descriptors: Vec<_> = descriptors.collect();
        // The holder itself must stay where other sessions look for it.
        let child = paddock_sys::process::fork(|| match bind(&descriptors) {
            Ok(()) => 0,
            Err(errno) => errno.raw_os_error(),
        })?;
        let ended = process::waitpid(Some(child), WaitOptions::empty())?;
        let errno = ended.and_then(|(_, status)| status.exit_status()).unwrap_or(libc::EIO);
        lifeline.write_all(&[errno as u8])?;
    }
}

pub fn keep_only_its_rights() -> io::Result<()> {
    let held = rustix::thread::capabilities(None)?.permitted;
    let kept = held & (CapabilitySet::SYS_ADMIN | CapabilitySet::SYS_CHROOT);
    let sets =
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}

fn bind(descriptors: &[OwnedFd]) -> Result<(), Errno> {
    let [namespace, overlay, target] = descriptors else { return Err(Errno::INVAL) };
    rustix::thread::move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Mount))?;
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::AT_EMPTY_PATH;
    let copy = rustix::mount::open_tree(overlay, "", flags)?;
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    rustix::mount::move_mount(copy, "", target, "", flags)
}
