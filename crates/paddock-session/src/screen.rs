//! Where the user is told things: the session's terminal, or else standard error.

use std::io::Write;
use std::sync::OnceLock;

use paddock_base::Trace;
use paddock_base::text::escape;
use paddock_terminal::Relay;

#[derive(Default)]
pub struct Screen(OnceLock<Relay>);

impl Screen {
    pub fn attach(&self, terminal: Relay) {
        self.0.get_or_init(|| terminal);
    }

    pub fn terminal(&self) -> Option<&Relay> {
        self.0.get()
    }

    /// The terminal, while somebody can still answer at it.
    pub fn open_terminal(&self) -> Option<&Relay> {
        self.terminal().filter(|terminal| terminal.is_open())
    }

    /// Prints a line. At a terminal it waits until no question shows.
    pub fn tell(&self, text: &str) {
        let line = format!("paddock: {}", escape(text));
        match self.terminal() {
            Some(terminal) => terminal.print(&line),
            None => drop(writeln!(std::io::stderr(), "{line}").or_trace("telling the user")),
        }
    }
}
