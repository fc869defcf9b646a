//! Gets one complete reply from the model, however many requests that takes.
//!
//! A reply is handed on only when it is whole, so a retry can never run a tool twice.

mod anthropic;
mod events;
mod failure;
#[cfg(fuzzing)]
pub mod fuzzing;
mod http;
mod openai;

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::thread;
use std::time::Duration;

use paddock_base::text::escape;
use serde_json::Value;

use self::failure::Failure;
use crate::conversation::{Conversation, Part};
use crate::screen::Screen;
use crate::{Config, Error, Provider, Usage};

const MAX_RETRIES: u32 = 8;
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// A server that asks for more than this has run out of quota, not of breath.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);

pub struct Model {
    config: Config,
    protocol: &'static Protocol,
    endpoint: http::Endpoint,
    /// The first pause before a retry, which then doubles.
    pub backoff: Duration,
    call_ids: HashSet<String>,
}

/// All that differs between the two wire formats.
struct Protocol {
    path: &'static str,
    headers: fn(key: Option<String>) -> Vec<(&'static str, String)>,
    request: fn(&Config, &Conversation) -> Value,
    /// Adds an event to the reply, and returns the text to show for it.
    absorb: for<'e> fn(&mut Reply, &'e Value) -> &'e str,
}

#[derive(Default)]
pub struct Reply {
    pub parts: Vec<Part>,
    /// Set once the server has said that the reply is over.
    pub stop: Option<Stop>,
    is_refusal: bool,
    usage: Usage,
    /// The stream's own numbers for parts, each with its place in `parts`.
    slots: Vec<(Option<u64>, usize)>,
}

#[derive(PartialEq, Eq)]
pub enum Stop {
    Done,
    CutOff,
    Declined,
    /// For a reason that does not say whether the reply is whole.
    Unknown(String),
}

impl Model {
    pub fn new(config: &Config, key: Option<String>) -> Result<Self, Error> {
        let protocol = match config.provider {
            Provider::Anthropic => &anthropic::PROTOCOL,
            _ => &openai::PROTOCOL,
        };
        Ok(Self {
            config: config.clone(),
            protocol,
            endpoint: http::Endpoint::new(config.url() + protocol.path, (protocol.headers)(key))?,
            backoff: Duration::from_millis(500),
            call_ids: HashSet::new(),
        })
    }

    /// Shrinks `conversation` if it must, and adds every attempt's tokens to `usage`.
    pub fn ask(
        &mut self,
        conversation: &mut Conversation,
        usage: &mut Usage,
        screen: &mut Screen,
    ) -> Result<Reply, Error> {
        let mut retries = 0;
        loop {
            let mut reply = Reply::default();
            let result = self.stream(conversation, &mut reply, screen);
            *usage += reply.usage;
            screen.end_line().map_err(Error::Output)?;
            match result {
                Ok(()) => return Ok(self.repair(reply)),
                Err(Failure::Output(error)) => return Err(Error::Output(error)),
                Err(Failure::Fatal(reason)) => return Err(self.error(&reason)),
                Err(Failure::Overflow(reason)) => {
                    if !conversation.shrink() {
                        return Err(Error::Overflow(escape(&reason).into()));
                    }
                    screen.note("the context is full; going on with a shorter history");
                }
                Err(Failure::Transient { reason, wait }) => {
                    let wait = wait.unwrap_or_else(|| self.pause(retries));
                    let seconds = wait.as_secs_f32();
                    if wait > MAX_RETRY_AFTER {
                        return Err(self.error(&format!("{reason}; try again in {seconds:.0} s")));
                    }
                    if retries == MAX_RETRIES {
                        return Err(
                            self.error(&format!("{reason}; gave up after {MAX_RETRIES} retries"))
                        );
                    }
                    retries += 1;
                    screen.note(&format!(
                        "{reason}; retry {retries} of {MAX_RETRIES} in {seconds:.1} s"
                    ));
                    thread::sleep(wait);
                }
            }
        }
    }

    fn stream(
        &mut self,
        conversation: &Conversation,
        reply: &mut Reply,
        screen: &mut Screen,
    ) -> Result<(), Failure> {
        let mut body = self.endpoint.post(&(self.protocol.request)(&self.config, conversation))?;
        loop {
            match events::next(&mut body) {
                Ok(Some(event)) if !event["error"].is_null() => {
                    return Err(Failure::in_stream(&event));
                }
                Ok(Some(event)) => {
                    screen.say((self.protocol.absorb)(reply, &event)).map_err(Failure::Output)?;
                }
                _ if let Some(Stop::Unknown(reason)) = &reply.stop => {
                    let reason = crate::text::clip(reason, 100);
                    return Err(Failure::Fatal(format!("the model stopped with `{reason}`")));
                }
                // Only token counts follow the stop reason, and they are not worth a retry.
                _ if reply.stop.is_some() => return Ok(()),
                Ok(None) => return Err(Failure::transient("the reply broke off".into())),
                Err(error) => {
                    return Err(Failure::transient(format!("the reply broke off: {error}")));
                }
            }
        }
    }

    /// Servers reject a history with nameless calls or missing or repeated ids, even their own.
    fn repair(&mut self, mut reply: Reply) -> Reply {
        for part in &mut reply.parts {
            let Part::Call(call) = part else { continue };
            if call.name.is_empty() {
                call.name = "unnamed".into();
            }
            let mut number = self.call_ids.len();
            while call.id.is_empty() || !self.call_ids.insert(call.id.clone()) {
                call.id = format!("call{number:05}");
                number += 1;
            }
        }
        reply
    }

    /// Up to a quarter is taken off at random, so that many agents do not retry in step.
    fn pause(&self, retries: u32) -> Duration {
        let full = (self.backoff * 2u32.pow(retries)).min(MAX_BACKOFF);
        full - full / 1024 * u32::from(RandomState::new().hash_one(retries) as u8)
    }

    fn error(&self, reason: &str) -> Error {
        Error::Request { url: self.endpoint.url.clone(), reason: escape(reason).into() }
    }
}

impl Reply {
    fn open(&mut self, slot: Option<u64>, part: Part) {
        self.slots.push((slot, self.parts.len()));
        self.parts.push(part);
    }

    /// The newest part under that number, as some servers use one number for every call.
    fn part(&mut self, slot: Option<u64>) -> Option<&mut Part> {
        let &(_, place) = self.slots.iter().rfind(|(known, _)| *known == slot)?;
        self.parts.get_mut(place)
    }
}

/// A string field, where absent and null mean empty.
fn string(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

/// Adds a streamed piece to a string field of `object`.
fn append(object: &mut Value, field: &str, piece: &str) {
    match object.as_object_mut().map(|object| object.entry(field).or_insert(Value::Null)) {
        Some(Value::String(text)) => text.push_str(piece),
        Some(other) => *other = piece.into(),
        None => {}
    }
}
