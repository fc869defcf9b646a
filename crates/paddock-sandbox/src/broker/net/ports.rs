//! Ports of a session's own. Its servers listen elsewhere than they ask to, and neither they nor
//! its clients see that. So several sessions can each have their server on port 3000.

use std::collections::HashMap;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::Range;

use paddock_sys::{Errno, Result};
use rustix::net::SocketType;

use super::served::try_bind;
use super::{Socket, address};
use crate::broker::{Call, Outcome, Reply};

/// These always move. The kernel hands out higher ones, which move only when they are taken.
const CHOSEN: Range<u16> = 1024..32768;
const REAL: Range<u16> = 20000..32768;

pub struct Ports {
    /// With the same seed a port moves to the same place, so that a browser's tab stays valid.
    seed: u64,
    moved: HashMap<u16, Moved>,
}

struct Moved {
    real: u16,
    /// Until then the session's clients still mean a server outside.
    has_listened: bool,
}

impl Ports {
    pub fn new(seed: u64) -> Self {
        Self { seed, moved: HashMap::new() }
    }

    /// The port to bind in place of `port`, which `is_taken` if somebody outside has it.
    pub(super) fn for_server(&mut self, port: u16, is_taken: impl FnOnce() -> bool) -> Result<u16> {
        if let Some(moved) = self.moved.get(&port) {
            return Ok(moved.real);
        }
        if port < CHOSEN.start || !CHOSEN.contains(&port) && !is_taken() {
            return Ok(port);
        }
        let count = REAL.len() as u64;
        let first = self.seed % count + u64::from(port);
        let mut candidates = (first..first + count).map(|at| REAL.start + (at % count) as u16);
        let real =
            candidates.find(|&real| self.asked_for(real) == real && real != port && is_free(real));
        let real = real.ok_or(Errno::ADDRINUSE)?;
        self.moved.insert(port, Moved { real, has_listened: false });
        Ok(real)
    }

    /// Where a client gets to that connects to `port`, if the session has served that.
    pub(super) fn for_client(&self, port: u16) -> Option<u16> {
        self.moved.get(&port).filter(|moved| moved.has_listened).map(|moved| moved.real)
    }

    /// The port that the server on `real` has asked for.
    pub(super) fn asked_for(&self, real: u16) -> u16 {
        self.moved.iter().find(|(_, moved)| moved.real == real).map_or(real, |(port, _)| *port)
    }

    /// Says whether it has moved, and has had no listener yet.
    pub(super) fn listens_on(&mut self, port: u16) -> bool {
        self.moved
            .get_mut(&port)
            .is_some_and(|moved| !std::mem::replace(&mut moved.has_listened, true))
    }
}

fn is_free(port: u16) -> bool {
    let everywhere: [SocketAddr; 2] =
        [(Ipv4Addr::UNSPECIFIED, port).into(), (Ipv6Addr::UNSPECIFIED, port).into()];
    everywhere.into_iter().all(|at| try_bind(SocketType::STREAM, at) != Err(Errno::ADDRINUSE))
}

/// `getsockname`. No verdict rests on it, so the kernel answers for any other socket.
pub fn local_name(call: &Call) -> Outcome {
    let socket = Socket::of(call, call.int(0))?;
    let ports = call
        .broker
        .ports
        .as_ref()
        .filter(|_| socket.is_inet() && socket.kind == SocketType::STREAM);
    let Some(ports) = ports else { return Ok(Reply::Continue) };
    let mut at = socket.local_address()?;
    let port = ports.lock().asked_for(at.port());
    if port == at.port() {
        return Ok(Reply::Continue);
    }
    at.set_port(port);
    address::write(call, call.arg(1), call.arg(2), &address::encode(at, socket.family))?;
    Ok(Reply::Value(0))
}
