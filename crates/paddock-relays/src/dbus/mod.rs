//! A relay to a D-Bus message bus that has every call and signal of the client judged.
//!
//! A message from the client may have 8 MiB and 16 descriptors, one from the bus 32 MiB and 253.
//! A message that is malformed or over these limits ends the connection, as on a real bus.

#[cfg(fuzzing)]
pub mod fuzzing;
mod handshake;
mod message;
mod transport;

use std::collections::VecDeque;
use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;

use message::{Kind, Message};
use paddock_base::Trace;
use transport::{Frame, Limits};

const FROM_CLIENT: Limits = Limits { bytes: 8 << 20, descriptors: 16 };
const FROM_BUS: Limits = Limits { bytes: 32 << 20, descriptors: transport::MAX_DESCRIPTORS };

/// Beyond this many, the client loses the right to answer the oldest call made to it.
const MAX_UNANSWERED: usize = 1024;

const BUS_NAME: &str = "org.freedesktop.DBus";

/// A method call or signal that the client wants to send.
///
/// The names hold only the ASCII characters that D-Bus allows in them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Call {
    /// A well-known name, or a unique one such as `:1.42`. Empty for a broadcast.
    pub destination: String,
    /// The object's path.
    pub path: String,
    /// Empty if the client named none; the service then picks any that has the member.
    pub interface: String,
    /// The name of the method or signal.
    pub member: String,
    /// The first argument, if it is a string. Any text, up to the size of a message.
    pub first_string_argument: Option<String>,
}

/// Serves `client` from the freshly connected `bus` until either hangs up.
///
/// A call that `judge` refuses is answered with `AccessDenied` and the judge's text. While the
/// judge decides, the client's later messages wait in order and those from the bus keep flowing.
///
/// # Errors
///
/// `InvalidData` if a side breaks the protocol or a limit; otherwise what the sockets report.
pub fn relay(
    client: UnixStream,
    bus: UnixStream,
    judge: &dyn Fn(&Call) -> Result<(), String>,
) -> io::Result<()> {
    if !handshake::perform(&client, &bus)? {
        return Ok(());
    }
    let link = Link { client, bus, writing: Mutex::default(), unanswered: Mutex::default() };
    let (greeting, greeted) = mpsc::channel();
    thread::scope(|scope| {
        let inbound =
            thread::Builder::new().name("dbus-inbound".into()).spawn_scoped(scope, || {
                let _hang_up = HangUp(&link);
                link.inbound(greeting)
            })?;
        let outbound = {
            let _hang_up = HangUp(&link);
            link.outbound(judge, &greeted)
        };
        outbound.and(inbound.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

struct Link {
    client: UnixStream,
    bus: UnixStream,
    /// Held while writing to the client, so that a refusal never lands inside another message.
    writing: Mutex<()>,
    /// Sender and serial of the calls that were made to the client.
    unanswered: Mutex<VecDeque<(String, u32)>>,
}

impl Link {
    fn outbound(
        &self,
        judge: &dyn Fn(&Call) -> Result<(), String>,
        greeted: &mpsc::Receiver<()>,
    ) -> io::Result<()> {
        while let Some(frame) = Frame::receive(&self.client, FROM_CLIENT)? {
            let message = Message::parse(&frame.bytes)?;
            // A bus would keep spare descriptors and attach them to a later message.
            if message.descriptors != frame.descriptors.len() {
                return Err(crate::invalid("D-Bus message miscounts its descriptors"));
            }
            let passes = match message.kind {
                Kind::Reply => self.take_unanswered(&message),
                Kind::MethodCall | Kind::Signal => match judge(&message.call) {
                    Ok(()) => true,
                    Err(reason) => {
                        self.refuse(&message, &reason);
                        false
                    }
                },
            };
            if !passes {
                continue;
            }
            frame.send(&self.bus)?;
            // sd-bus gives up if anything, such as a refusal, overtakes the answer to Hello.
            let Call { destination, member, .. } = &message.call;
            if message.expects_reply && destination == BUS_NAME && member == "Hello" {
                greeted.recv().or_trace("waiting for the answer to Hello");
            }
        }
        Ok(())
    }

    /// Drops `greeting` once the first message is delivered.
    fn inbound(&self, greeting: mpsc::Sender<()>) -> io::Result<()> {
        let mut greeting = Some(greeting);
        while let Some(frame) = Frame::receive(&self.bus, FROM_BUS)? {
            if let Ok(Message { expects_reply: true, sender, serial, .. }) =
                Message::parse(&frame.bytes)
            {
                let mut unanswered = lock(&self.unanswered);
                if unanswered.len() == MAX_UNANSWERED {
                    unanswered.pop_front();
                }
                unanswered.push_back((sender, serial));
            }
            self.deliver(&frame);
            greeting.take();
        }
        Ok(())
    }

    /// A session bus delivers replies that nobody asked for. Those would be an unjudged way to
    /// start services and to forge answers to other programs.
    fn take_unanswered(&self, reply: &Message) -> bool {
        let mut unanswered = lock(&self.unanswered);
        let position = unanswered.iter().position(|(sender, serial)| {
            *sender == reply.call.destination && *serial == reply.reply_serial
        });
        position.and_then(|position| unanswered.remove(position)).is_some()
    }

    fn refuse(&self, message: &Message, reason: &str) {
        if message.expects_reply {
            let bytes = message::access_denied(message.serial, reason);
            self.deliver(&Frame { bytes, descriptors: Vec::new() });
        }
    }

    fn deliver(&self, frame: &Frame) {
        let _writing = lock(&self.writing);
        // A client may send and leave at once. What it sent must still be read and judged.
        if frame.send(&self.client).or_trace("writing to the client").is_none() {
            self.client.shutdown(Shutdown::Write).or_trace("closing the way to the client");
        }
    }
}

/// Wakes the other direction when this one ends, by a panic in the judge too.
struct HangUp<'a>(&'a Link);

impl Drop for HangUp<'_> {
    fn drop(&mut self) {
        self.0.client.shutdown(Shutdown::Both).or_trace("hanging up on the client");
        self.0.bus.shutdown(Shutdown::Both).or_trace("hanging up on the bus");
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
