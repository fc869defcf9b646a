//! A relay to keyboxd, whose public keys a client may search and not change.

use std::io::{self, BufReader, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::fs::FileType;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};

use super::{FORBIDDEN, Link, MAX_LINE, Peer};
use crate::line;

/// Serves `client` from the freshly connected keyboxd.
///
/// # Errors
///
/// As for [`super::relay`].
pub fn relay_keybox(client: UnixStream, keybox: UnixStream) -> io::Result<()> {
    let mut commands = BufReader::new(Commands { socket: client.try_clone()?, pipe: None });
    let mut link =
        Link { client: Peer(BufReader::new(client)), agent: Peer(BufReader::new(keybox)) };
    link.pass_response()?;
    while let Some(line) = line::read(&mut commands, MAX_LINE)? {
        let line = String::from_utf8(line).ok().filter(|line| !line.contains(char::is_control));
        let line = line.unwrap_or_default();
        match line.split(' ').next().unwrap_or_default() {
            "#" => {}
            "SEARCH" | "NEXT" | "RESET" | "NOP" => drop(link.forward(&line)?),
            "GETINFO" if line == "GETINFO version" => drop(link.forward(&line)?),
            "OUTPUT" => {
                if let Some(pipe) = commands.get_mut().pipe.take() {
                    send_pipe(link.agent.0.get_ref(), &pipe)?;
                }
                link.forward("OUTPUT FD")?;
            }
            "OPTION" => link.client.send(b"OK")?,
            "BYE" => return link.client.send(b"OK closing connection"),
            _ => link.refuse(FORBIDDEN, "Paddock refuses this command")?,
        }
    }
    Ok(())
}

/// What a client sends.
struct Commands {
    socket: UnixStream,
    /// The latest pipe that came along. gpg takes the keys through one.
    pipe: Option<OwnedFd>,
}

impl Read for Commands {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let parts = &mut [IoSliceMut::new(bytes)];
        let received =
            rustix::net::recvmsg(&self.socket, parts, &mut control, RecvFlags::CMSG_CLOEXEC)?;
        let is_pipe = |fd: &OwnedFd| {
            rustix::fs::fstat(fd).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_fifo())
        };
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(mut descriptors) = message {
                self.pipe = descriptors.find(is_pipe);
            }
        }
        Ok(received.bytes)
    }
}

fn send_pipe(keybox: &UnixStream, pipe: &OwnedFd) -> io::Result<()> {
    let descriptors = [pipe.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    rustix::net::sendmsg(keybox, &[IoSlice::new(b"#\n")], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}
