//! Standing between an editor and an agent that speak the Agent Client Protocol.
//!
//! Each message is parsed and written anew, so that the editor reads what was judged.

mod protocol;
mod servers;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use paddock_base::Trace;
use paddock_base::text::{escape, from_bytes, shorten};
use paddock_policy::{Action, Decider, Refusal, Rule};
use paddock_store::audit::new_session_id;
use paddock_terminal::{Answer, OnAnswer, Question};
use parking_lot::Mutex;
use serde_json::Value;

use crate::decide::Decisions;
use crate::setup::profiles;

const MAX_MESSAGE: u64 = 128 << 20;
/// So many messages may wait for an agent that does not read.
const MAX_UNREAD: usize = 1024;
/// How long the agent's last messages may take to reach the editor.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
const OUTSIDE: &str = "The editor would do this outside the session. Use your own tools instead.";

/// Whether `command` starts a known agent, or an adapter, for an editor.
pub fn is_meant_for_editor(command: &[OsString]) -> bool {
    let words = || command.iter().filter_map(|word| word.to_str());
    let is_switch = |word: &str| {
        let word = word.strip_suffix("=true").unwrap_or(word);
        matches!(word, "acp" | "--acp" | "--experimental-acp" | "--experimentalAcp")
    };
    let is_adapter = |word: &str| word.split(['/', '@']).any(|name| name.ends_with("-acp"));
    let program = profiles::launched(command).and_then(|at| command[at].to_str());
    program.is_some_and(is_adapter)
        || profiles::find_agent(command).is_some() && words().any(is_switch)
}

/// The editor's streams, and our ends of the pipes that have taken their place.
pub struct Streams {
    from_editor: File,
    to_editor: File,
    from_agent: PipeReader,
    to_agent: PipeWriter,
}

pub struct Editor {
    /// Begins the ids of our requests. The agent never sees it, and so can neither answer nor change them.
    prefix: String,
    to_editor: mpsc::Sender<Value>,
    state: Mutex<State>,
    /// Disconnects when the agent's output has ended.
    drained: Mutex<mpsc::Receiver<()>>,
}

#[derive(Default)]
struct State {
    /// The conversation that the user last wrote in.
    session: Option<String>,
    open: Vec<Asked>,
    asked: u64,
}

struct Asked {
    question: String,
    request: String,
    session: String,
    on_answer: OnAnswer,
}

impl Streams {
    /// Puts pipes in the place of standard input and output, for the agent to inherit.
    pub fn interpose() -> io::Result<Self> {
        let from_editor = io::stdin().as_fd().try_clone_to_owned()?.into();
        let to_editor = io::stdout().as_fd().try_clone_to_owned()?.into();
        let id = |fd| rustix::fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
        let is_terminal = rustix::termios::isatty(io::stderr());
        // It would be a way round the pipe.
        if !is_terminal && id(rustix::stdio::stderr()) == id(rustix::stdio::stdout()) {
            rustix::stdio::dup2_stderr(nothing()?)?;
        }
        let (agents_input, to_agent) = io::pipe()?;
        let (from_agent, agents_output) = io::pipe()?;
        rustix::stdio::dup2_stdin(agents_input)?;
        rustix::stdio::dup2_stdout(agents_output)?;
        Ok(Self { from_editor, to_editor, from_agent, to_agent })
    }

    /// Starts to pass messages on, once the agent has been forked.
    pub fn relay(self, parts: Arc<Decisions>) -> io::Result<Arc<Editor>> {
        let Self { from_editor, to_editor, from_agent, mut to_agent } = self;
        rustix::stdio::dup2_stdin(nothing()?)?;
        rustix::stdio::dup2_stdout(nothing()?)?;
        let (ours, for_editor) = mpsc::channel();
        let (sender, for_agent) = mpsc::sync_channel(MAX_UNREAD);
        let (draining, drained) = mpsc::channel();
        let editor = Arc::new(Editor {
            prefix: format!("paddock-{}{}-", new_session_id(), new_session_id()),
            to_editor: ours,
            state: Mutex::default(),
            drained: Mutex::new(drained),
        });
        let to_editor = Arc::new(Mutex::new(to_editor));
        let shared = Arc::clone(&to_editor);
        spawn(move || {
            for_editor.iter().try_for_each(|message| send(&mut *shared.lock(), &message))
        })?;
        // `None` says that the editor has gone.
        spawn(move || {
            for_agent.iter().map_while(|next| next).try_for_each(|next| send(&mut to_agent, &next))
        })?;
        let replies = sender.clone();
        let decider = Arc::clone(&parts);
        spawn(move || {
            let _draining = draining;
            each_message(from_agent, |message| match screened(message, &*decider) {
                Ok(message) => send(&mut *to_editor.lock(), &message),
                Err(reply) => {
                    reply.and_then(|reply| {
                        replies.try_send(Some(reply)).or_trace("refusing a request")
                    });
                    Ok(())
                }
            })
        })?;
        let reading = Arc::clone(&editor);
        spawn(move || {
            let ended = each_message(from_editor, |message| match reading.take(message) {
                Some(mut message) => {
                    servers::scrub(&mut message, &parts);
                    sender.send(Some(message)).map_err(io::Error::other)
                }
                None => Ok(()),
            });
            reading.abandon();
            sender.send(None).map_err(io::Error::other).and(ended)
        })?;
        Ok(editor)
    }
}

impl Editor {
    /// A question needs a conversation to show in.
    pub fn can_ask(&self) -> bool {
        self.state.lock().session.is_some()
    }

    pub fn ask(&self, question: &Question, on_answer: OnAnswer) {
        let mut state = self.state.lock();
        let Some(session) = state.session.clone() else { return on_answer(None, String::new()) };
        state.asked += 1;
        let request = format!("{}{}", self.prefix, state.asked);
        self.send(protocol::permission_request(&request, &session, question));
        state.open.push(Asked { question: question.id.clone(), request, session, on_answer });
    }

    pub fn withdraw(&self, id: &str) {
        for asked in self.state.lock().open.extract_if(.., |asked| asked.question == id) {
            self.send(protocol::cancellation(&asked.request));
        }
    }

    /// Waits until all that the agent wrote has been passed on.
    pub fn finish(&self) {
        self.drained.lock().recv_timeout(DRAIN_TIMEOUT).unwrap_or_default();
    }

    /// Takes a message of the editor's, and gives what the agent is to get.
    fn take(&self, mut message: Value) -> Option<Value> {
        let id = message["id"].as_str().or(message["params"]["requestId"].as_str());
        if let Some(id) = id.filter(|id| id.starts_with(&self.prefix)) {
            let asked =
                self.state.lock().open.extract_if(.., |asked| asked.request == id).next()?;
            let answer = protocol::answer_in(&message);
            let is_allowed = !matches!(answer, None | Some(Answer::Deny | Answer::Terminate));
            self.send(protocol::conclusion(id, &asked.session, is_allowed));
            (asked.on_answer)(answer, String::new());
            return None;
        }
        if message["method"] == "session/prompt" {
            self.state.lock().session = message["params"]["sessionId"].as_str().map(String::from);
        }
        protocol::withhold_capabilities(&mut message);
        Some(message)
    }

    fn abandon(&self) {
        let state = std::mem::take(&mut *self.state.lock());
        state.open.into_iter().for_each(|asked| (asked.on_answer)(None, String::new()));
    }

    fn send(&self, message: Value) {
        self.to_editor.send(message).or_trace("writing to the editor");
    }
}

/// What the editor is to get for a message of the agent's, or else the reply to it, if it wants one.
fn screened(mut message: Value, decider: &dyn Decider) -> Result<Value, Option<Value>> {
    let Some(method) = protocol::forbidden_method(&message) else {
        protocol::withhold_logins(&mut message);
        return Ok(message);
    };
    let operation = format!("the editor's {}", shorten(&method, 100));
    decider.record_refusal(
        &Action::Privileged { operation },
        None,
        &Refusal::new(Rule::Editor, OUTSIDE),
    );
    Err(message.get("id").map(|id| protocol::refusal(id, OUTSIDE)))
}

/// Calls `take` for each message, also for those of a batch. Other text goes to standard error.
fn each_message(from: impl Read, mut take: impl FnMut(Value) -> io::Result<()>) -> io::Result<()> {
    let mut from = BufReader::new(from);
    let mut line = Vec::new();
    while (&mut from).take(MAX_MESSAGE).read_until(b'\n', &mut line)? > 0 {
        match serde_json::from_slice(&line) {
            Ok(Value::Array(batch)) => {
                batch.into_iter().filter(Value::is_object).try_for_each(&mut take)?
            }
            Ok(message @ Value::Object(_)) => take(message)?,
            _ if line.trim_ascii().is_empty() => {}
            _ => {
                let text = from_bytes(line.trim_ascii_end());
                let text = escape(&shorten(&text, 200)).into_owned();
                writeln!(
                    io::stderr(),
                    "paddock: dropped what is no message, or is over 128 MiB: {text}"
                )
                .or_trace("reporting a stray line");
            }
        }
        line.clear();
    }
    Ok(())
}

fn send(to: &mut impl Write, message: &Value) -> io::Result<()> {
    to.write_all(format!("{message}\n").as_bytes())
}

fn spawn(work: impl FnOnce() -> io::Result<()> + Send + 'static) -> io::Result<()> {
    let run = move || work().or_trace("relaying for the editor");
    std::thread::Builder::new().name("editor".into()).spawn(run).map(drop)
}

fn nothing() -> io::Result<File> {
    File::options().read(true).write(true).open("/dev/null")
}
