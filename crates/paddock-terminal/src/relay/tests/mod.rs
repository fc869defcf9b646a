//! The relay between two real pseudo-terminals. The test plays both the person and the agent.

mod jobs;
mod passing;
mod questions;

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::termios::{self, LocalModes, OptionalActions, Termios, Winsize};

use crate::private::{Stream, open_pair};
use crate::question::example;
use crate::screen::tests::{dimension, emulator};
use crate::tty::{Size, Tty, poll_until};
use crate::{Answer, PrivateTerminal, Relay};

const SIZE: Size = Size { rows: 24, cols: 80 };
const ALONE: [Stream; 3] = [Stream::Terminal; 3];
const PIPED: [Stream; 3] = [Stream::Terminal, Stream::Pipe, Stream::Terminal];
/// Only a failing test waits this long.
const FOREVER: Duration = Duration::from_secs(60);

/// The person's terminal window.
struct Window {
    master: File,
    /// What a shell, or another program of the pipeline, would hold.
    tty: OwnedFd,
    terminal: vt100::Parser,
    received: Vec<u8>,
}

impl Window {
    fn new() -> Self {
        let (master, tty) = open_pair().unwrap();
        rustix::io::ioctl_fionbio(&tty, true).unwrap();
        let master = master.into();
        let terminal = emulator(SIZE);
        let mut window = Self { master, tty, terminal, received: Vec::new() };
        window.resize(SIZE);
        window
    }

    /// Returns the relay and the agent's terminal.
    fn start(&self, streams: [Stream; 3]) -> (Relay, File) {
        let user = Tty::new(self.tty.try_clone().unwrap());
        let private = PrivateTerminal::like(user, streams).unwrap();
        let agent = private.slave().try_clone_to_owned().unwrap();
        (private.start().unwrap(), agent.into())
    }

    /// The same, with an agent that has turned raw mode on.
    fn start_raw(&self) -> (Relay, File) {
        let (relay, agent) = self.start(ALONE);
        change_modes(&agent, Termios::make_raw);
        (relay, agent)
    }

    fn resize(&mut self, size: Size) {
        let rows = dimension(size.rows);
        let cols = dimension(size.cols);
        let size = Winsize { ws_row: rows.get(), ws_col: cols.get(), ws_xpixel: 0, ws_ypixel: 0 };
        termios::tcsetwinsize(&self.master, size).unwrap();
        self.terminal.set_size(rows, cols);
    }

    fn send(&self, bytes: &[u8]) {
        (&self.master).write_all(bytes).unwrap();
    }

    /// Shows what has arrived.
    fn refresh(&mut self) {
        while let Some(bytes) = read_within(&self.master, Duration::ZERO) {
            self.terminal.process(&bytes);
            self.received.extend(bytes);
        }
    }

    fn until(&mut self, done: impl Fn(&Self) -> bool) {
        let give_up = Instant::now() + FOREVER;
        while !done(self) {
            assert!(Instant::now() < give_up, "stuck at:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(2));
            self.refresh();
        }
    }

    fn until_it_shows(&mut self, text: &str) {
        self.until(|window| window.text().contains(text));
    }

    /// Waits for the keys to light up, as a person would, and presses one.
    fn answer(&mut self, key: &[u8]) {
        self.until(Self::is_armed);
        self.send(key);
    }

    fn is_armed(&self) -> bool {
        let screen = self.terminal.screen();
        let row = screen.rows(0, 12).position(|row| row.contains("[a] Allow"));
        row.is_some_and(|row| screen.cell(row as u16, 3).unwrap().bold())
    }

    fn text(&self) -> String {
        self.terminal.screen().contents()
    }

    fn is_raw(&self) -> bool {
        !termios::tcgetattr(&self.tty).unwrap().local_modes.contains(LocalModes::ICANON)
    }

    fn modes(&self) -> String {
        format!("{:?}", termios::tcgetattr(&self.tty).unwrap())
    }
}

fn ask(relay: &Relay, id: &str) -> Receiver<Option<Answer>> {
    let (sender, receiver) = mpsc::channel();
    relay.ask(example(id), Box::new(move |answer, _| _ = sender.send(answer)));
    receiver
}

fn answer_to(question: &Receiver<Option<Answer>>) -> Option<Answer> {
    question.recv_timeout(FOREVER).unwrap()
}

fn change_modes(tty: impl AsFd, change: impl FnOnce(&mut Termios)) {
    let mut modes = termios::tcgetattr(&tty).unwrap();
    change(&mut modes);
    termios::tcsetattr(&tty, OptionalActions::Now, &modes).unwrap();
}

fn read_within(fd: impl AsFd, patience: Duration) -> Option<Vec<u8>> {
    let mut fds = [PollFd::new(&fd, PollFlags::IN)];
    poll_until(&mut fds, Some(Instant::now() + patience)).unwrap();
    let mut buffer = [0; 4096];
    let length = (!fds[0].revents().is_empty()).then(|| rustix::io::read(&fd, &mut buffer))?;
    Some(buffer[..length.unwrap_or(0)].to_vec())
}

fn expect(fd: impl AsFd, expected: &[u8]) {
    let mut bytes = Vec::new();
    while bytes.len() < expected.len() {
        bytes.extend(read_within(&fd, FOREVER).filter(|more| !more.is_empty()).unwrap());
    }
    assert!(bytes == expected, "got {:.200}", bytes.escape_ascii().to_string());
}
