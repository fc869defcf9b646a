//! Runs a program on a private terminal and asks a sample question over it, to see how that looks.
//!
//! `ask_over SECONDS PROGRAM [ARGUMENT…]` asks after that many seconds. It handles no signals, so
//! Ctrl-Z does nothing. `ask_over` alone shows the review screen. Needs the `setsid` program.

use std::cell::RefCell;
use std::io;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use paddock_terminal::{Answer, PrivateTerminal, Question, review_queue};
use rustix::termios::tcgetwinsize;

fn main() -> io::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [seconds, program @ ..] = &arguments[..] else { return review() };
    let delay = Duration::from_secs(seconds.parse().map_err(io::Error::other)?);
    let terminal = PrivateTerminal::open()?.ok_or_else(|| io::Error::other("no terminal"))?;
    let stream = |index: usize| match terminal.replaces()[index] {
        true => terminal.slave().try_clone_to_owned().map(Stdio::from),
        false => Ok(Stdio::inherit()),
    };
    let mut child = Command::new("setsid")
        .arg("-c")
        .args(program)
        .stdin(terminal.slave().try_clone_to_owned()?)
        .stdout(stream(1)?)
        .stderr(stream(2)?)
        .spawn()?;
    let relay = terminal.start()?;
    let (sender, answers) = mpsc::channel();
    let (mut due, size) = (Some((Instant::now() + delay, sender)), || tcgetwinsize(io::stdin()));
    let mut last_size = size();
    while child.try_wait()?.is_none() {
        std::thread::sleep(Duration::from_millis(50));
        if std::mem::replace(&mut last_size, size()) != last_size {
            relay.resize();
        }
        if let Some((_, sender)) = due.take_if(|(at, _)| *at <= Instant::now()) {
            relay.ask(sample(".env"), Box::new(move |answer, _| _ = sender.send(answer)));
        }
    }
    relay.finish();
    eprintln!("answer: {:?}", answers.try_recv().ok().flatten());
    Ok(())
}

fn review() -> io::Result<()> {
    let open = RefCell::new(Vec::from([".env", "deploy/.env.production", ".npmrc"].map(sample)));
    let answer = |id: &str, _, _: &str| {
        open.borrow_mut().retain(|question| question.id != id);
        Ok(())
    };
    review_queue(|| Ok(open.borrow().clone()), answer)
}

fn sample(file: &str) -> Question {
    let choices = [
        (Answer::Allow, "this file, for this session"),
        (Answer::Widen, "everything in ~/projects/shop"),
        (Answer::Mask, "a read-only copy with the values hidden"),
        (Answer::Deny, "the agent carries on without it"),
        (Answer::Terminate, "deny, and stop the agent"),
    ];
    Question {
        takes_note: true,
        id: file.into(),
        priority: "high".into(),
        who: "cat ← bash ← claude".into(),
        wants: format!("read ~/projects/shop/{file}"),
        why: vec!["It holds secrets, and what the agent reads goes to its model".into()],
        details: vec![("command".into(), format!("cat {file}")), ("pid".into(), "4182".into())],
        choices: choices.map(|(answer, grant)| (answer, grant.into())).into(),
        expires: Some(Instant::now() + Duration::from_secs(120)),
    }
}
