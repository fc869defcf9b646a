//! Entries for the fuzz targets, without the relay's second thread.

use std::os::unix::net::UnixStream;

use super::message::{self, Message};
use super::transport::Frame;
use super::{FROM_CLIENT, handshake};

/// Authenticates `client`, if it can.
pub fn handshake(client: &UnixStream, bus: &UnixStream) {
    let _ = handshake::perform(client, bus);
}

/// Reads messages. The refusal of each must be a whole message that answers it.
pub fn messages(client: &UnixStream) {
    while let Ok(Some(frame)) = Frame::receive(client, FROM_CLIENT) {
        let Ok(Message { serial, call, .. }) = Message::parse(&frame.bytes) else { return };
        let refusal =
            message::access_denied(serial, &call.first_string_argument.unwrap_or_default());
        assert_eq!(message::length(&refusal), Some(refusal.len() as u64));
        assert!(Message::parse(&refusal).is_ok_and(|reply| reply.reply_serial == serial));
    }
}
