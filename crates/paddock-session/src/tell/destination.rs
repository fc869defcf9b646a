//! Which stream a line for the agent goes to.
//!
//! It is the standard error that the agent gave to the command as a whole. That of the refused
//! process may lead into a pipeline or a file, and so into the user's data.

use std::sync::Arc;

use paddock_policy::places::{Places, Zone};
use paddock_sandbox::{Stream, StreamKind};

use crate::inspect::HostFacts;

pub enum Destination {
    /// A stream that was made for one command.
    Command(Stream),
    /// The standard error of the whole session.
    Session(Arc<Stream>),
    /// The caller is the agent itself, or a command of its that discards its errors.
    Agent,
    Nowhere,
}

pub fn find(
    facts: &HostFacts,
    places: &Places,
    sessions: Option<Arc<Stream>>,
    caller: i32,
) -> Destination {
    let lineage = facts.under(places).commands().lineage(caller);
    let (top, commands) = match (lineage.agent, &lineage.below[..]) {
        (Some(_), []) => return Destination::Agent,
        (Some(agent), commands) => (agent, commands),
        (None, [first, commands @ ..]) => (*first, commands),
        (None, []) => return Destination::Nowhere,
    };
    let screen = [1, 2].map(|number| Stream::of(top, number).map(|stream| stream.id()));
    let of_command = || {
        let mut streams = commands.iter().filter_map(|pid| Stream::of(*pid, 2));
        let stream = streams.find(|stream| !screen.contains(&Some(stream.id())))?;
        is_for_output(&stream, places).then_some(Destination::Command(stream))
    };
    let of_session = || {
        let stream = sessions?;
        let is_free = !matches!(stream.kind(), StreamKind::Terminal { by_line: false });
        is_free.then_some(Destination::Session(stream))
    };
    let found = match lineage.agent {
        Some(_) => of_command().or(Some(Destination::Agent)),
        None if lineage.begins_with_shell => of_session(),
        None => of_command().or_else(of_session),
    };
    found.unwrap_or(Destination::Nowhere)
}

/// Some agents collect a command's output in a temp file.
fn is_for_output(stream: &Stream, places: &Places) -> bool {
    match stream.kind() {
        StreamKind::Pipe | StreamKind::Terminal { by_line: true } => true,
        StreamKind::File(path) => matches!(places.zone(&path), Zone::Temp | Zone::Scratch),
        StreamKind::Terminal { .. } | StreamKind::Other => false,
    }
}
