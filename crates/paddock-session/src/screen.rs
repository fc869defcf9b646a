//! Where the user is asked and told things: the editor, the session's terminal, or standard error.

use std::io::Write;
use std::sync::{Arc, OnceLock};

use paddock_base::Trace;
use paddock_base::text::escape;
use paddock_terminal::{OnAnswer, Question, Relay};

use crate::editor::Editor;

#[derive(Default)]
pub struct Screen {
    terminal: OnceLock<Relay>,
    pub editor: OnceLock<Arc<Editor>>,
}

impl Screen {
    pub fn attach(&self, terminal: Relay) {
        self.terminal.get_or_init(|| terminal);
    }

    pub fn terminal(&self) -> Option<&Relay> {
        self.terminal.get()
    }

    /// The terminal, while somebody can still answer at it.
    pub fn open_terminal(&self) -> Option<&Relay> {
        // An editor that runs in the terminal needs it for itself.
        self.terminal().filter(|terminal| terminal.is_open() && self.editor.get().is_none())
    }

    pub fn can_ask(&self) -> bool {
        self.editor.get().is_some_and(|editor| editor.can_ask()) || self.open_terminal().is_some()
    }

    /// Shows a question, if there is a place for it.
    pub fn ask(&self, question: Question, on_answer: OnAnswer) {
        match (self.editor.get(), self.open_terminal()) {
            (Some(editor), _) => editor.ask(&question, on_answer),
            (None, Some(terminal)) => terminal.ask(question, on_answer),
            (None, None) => {}
        }
    }

    pub fn withdraw(&self, id: &str) {
        match (self.editor.get(), self.terminal()) {
            (Some(editor), _) => editor.withdraw(id),
            (None, Some(terminal)) => terminal.withdraw(id),
            (None, None) => {}
        }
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
