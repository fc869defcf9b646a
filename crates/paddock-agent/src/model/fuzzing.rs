//! The entry for the fuzz target, which needs no server.

use std::io::BufReader;

use super::failure::Failure;
use super::{Reply, anthropic, events, openai};
use crate::Config;
use crate::conversation::{Conversation, Turn};

/// Reads a reply, which must not depend on how it is cut up, and makes the next request of it.
pub fn events(stream: &[u8]) {
    let read = |capacity| {
        let mut stream = BufReader::with_capacity(capacity, stream);
        Vec::from_iter(std::iter::from_fn(|| events::next(&mut stream).ok()?))
    };
    let events = read(8192);
    assert_eq!(read(3), events);
    for protocol in [anthropic::PROTOCOL, openai::PROTOCOL] {
        let mut reply = Reply::default();
        for event in &events {
            Failure::in_stream(event);
            (protocol.absorb)(&mut reply, event);
        }
        let mut conversation = Conversation::new(String::new(), "task");
        conversation.turns.push(Turn { parts: reply.parts, results: Vec::new(), nudge: None });
        (protocol.request)(&Config::default(), &conversation);
        while conversation.shrink() {}
    }
}
