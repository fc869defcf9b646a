//! Telling the agent what it would otherwise have to guess: why a call was refused, that the user is
//! being asked, or that files were put back. Each is one line on a command's standard error.

mod destination;
pub mod lines;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use paddock_base::Trace;
use paddock_base::text::{escape, shorten};
use paddock_policy::settings::LogLevel;
use paddock_sandbox::{Stream, StreamKind};
use parking_lot::Mutex;

use self::destination::Destination;
use crate::inspect::HostFacts;
use crate::rules::Rules;

/// Within this time a stream gets no line twice, and no more than [`MAX_LINES`].
const WINDOW: Duration = Duration::from_secs(10);
const MAX_LINES: usize = 6;
const MAX_REMEMBERED: usize = 256;
/// In characters. A pipe takes 4,096 bytes in one piece.
const MAX_LENGTH: usize = 900;
const LONG_WAIT: Duration = Duration::from_secs(3);
const MAX_WAITS: usize = 32;
const MAX_NEWS: usize = 4;
/// An agent runs shells of its own too, whose output no model reads.
const NEWS_TRIES: usize = 4;

pub struct Teller {
    rules: Arc<Rules>,
    facts: Arc<HostFacts>,
    /// The standard error that the session began with, while it runs.
    pub stream: Mutex<Option<Arc<Stream>>>,
    told: Mutex<VecDeque<Told>>,
    /// What is to go to the next commands, each with the number of them.
    news: Mutex<Vec<(String, usize)>>,
    waits: AtomicUsize,
}

struct Told {
    time: Instant,
    stream: (u64, u64),
    text: String,
}

impl Teller {
    pub fn new(rules: Arc<Rules>, facts: Arc<HostFacts>) -> Arc<Self> {
        let waits = AtomicUsize::new(0);
        Arc::new(Self {
            rules,
            facts,
            stream: Mutex::default(),
            told: Mutex::default(),
            news: Mutex::default(),
            waits,
        })
    }

    /// Tells the command that `caller` is part of. The agent itself hears with its next command.
    pub fn tell(&self, caller: i32, text: &str) {
        match self.destination(caller) {
            Destination::Agent => self.tell_next_command(&format!("earlier, {text}")),
            destination => drop(self.write(destination, text)),
        }
    }

    /// Tells `text` in a few seconds, unless what it returns has been dropped by then.
    pub fn tell_if_waiting(self: &Arc<Self>, caller: i32, text: String) -> mpsc::Sender<()> {
        let (sender, ended) = mpsc::channel();
        if self.waits.load(Relaxed) >= MAX_WAITS {
            return sender;
        }
        let teller = Arc::clone(self);
        let wait = move || {
            teller.waits.fetch_add(1, Relaxed);
            if ended.recv_timeout(LONG_WAIT) == Err(mpsc::RecvTimeoutError::Timeout) {
                match teller.destination(caller) {
                    // The question itself shows there.
                    Destination::Session(stream)
                        if matches!(stream.kind(), StreamKind::Terminal { .. }) => {}
                    destination => drop(teller.write(destination, &text)),
                }
            }
            teller.waits.fetch_sub(1, Relaxed);
        };
        std::thread::Builder::new().name("waiting".into()).spawn(wait).or_trace("timing a wait");
        sender
    }

    pub fn tell_next_command(&self, text: &str) {
        let mut news = self.news.lock();
        news.retain(|(known, _)| known != text);
        news.insert(0, (text.to_owned(), if self.facts.has_agent() { NEWS_TRIES } else { 1 }));
        news.truncate(MAX_NEWS);
    }

    /// The process `pid` is about to become one of the agent's commands.
    pub fn command_starts(&self, pid: i32) {
        let due = self.news.lock().clone();
        for (text, _) in due.iter().rev() {
            if self.write(self.destination(pid), text) {
                self.news.lock().retain_mut(|(known, tries)| {
                    *tries -= usize::from(known == text);
                    *tries > 0
                });
            }
        }
    }

    /// Drops the news that a request to the model holds.
    pub fn model_hears(&self, body: &[u8]) {
        let is_held = |text: &str| {
            let start =
                serde_json::Value::from(text.chars().take(100).collect::<String>()).to_string();
            memchr::memmem::find(body, start.trim_matches('"').as_bytes()).is_some()
        };
        self.news.lock().retain(|(text, tries)| *tries == NEWS_TRIES || !is_held(text));
    }

    fn destination(&self, caller: i32) -> Destination {
        let sessions = self.stream.lock().clone();
        destination::find(&self.facts, self.rules.engine().places(), sessions, caller)
    }

    /// Says whether it has written the line.
    fn write(&self, destination: Destination, text: &str) -> bool {
        let is_quiet = self.rules.engine().settings().general.log_level < LogLevel::Warn;
        let stream = match destination {
            Destination::Command(stream) => Arc::new(stream),
            Destination::Session(stream) if !is_quiet => stream,
            _ => return false,
        };
        let mut told = self.told.lock();
        told.retain(|earlier| earlier.time.elapsed() < WINDOW);
        let here = told.iter().filter(|earlier| earlier.stream == stream.id());
        let text = if here.clone().count() < MAX_LINES { text } else { lines::MORE };
        if here.clone().any(|earlier| earlier.text == text) {
            return false;
        }
        told.push_front(Told { time: Instant::now(), stream: stream.id(), text: text.into() });
        told.truncate(MAX_REMEMBERED);
        drop(told);
        let line = format!("paddock: {}\n", shorten(&escape(text), MAX_LENGTH));
        stream.write(&line).or_trace("telling the agent").is_some()
    }
}
